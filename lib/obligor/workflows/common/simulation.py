"""`obligor simulate`: raw tables with known truth, and a config that runs on them."""

import math
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from obligor.core.moving import move
from obligor.core.paths import spark_address
from obligor.core.progress import log
from obligor.engine.compat import from_arrow_schema
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.errors import ObligorError
from obligor.runs.scratch import scratch_folder
from obligor.workflows.job import TableMaker
from obligor.workflows.registry import find_job

_CHUNKS_A_TASK = 10  # Enough work to outweigh a task's start, and files of a handy size.


def simulate(
    job_name: str,
    folder: str | Path,
    rows: int,
    seed: int = 0,
    table_format: str = "parquet",
    spark: SparkSession | None = None,
    columns: int | None = None,
) -> Path:
    """Writes invented raw tables for a job, and a config that runs on them.

    Parameters
    ----------
    job_name : str
        One of income, bad_account, lifetime, offer and selection.
    folder : str or Path
        Where the tables and the config go. None of them may exist yet.
    rows : int
        The number of people, accounts or loans.
    seed : int
        The same seed gives the same tables.
    table_format : str
        Either parquet or delta.
    spark : SparkSession, optional
        If unset, the active session or a new one.
    columns : int, optional
        The number of attributes, in a job where that can vary.

    Returns
    -------
    Path
        The config, ready for `obligor.run`.

    Examples
    --------
    >>> import obligor
    >>> obligor.simulate("offer", "invented", rows=1000).suffix
    '.yaml'
    """
    job = find_job(job_name)
    folder = Path(folder).resolve()
    config = f"{job.name}.yaml"
    simulation = job.parts.simulation
    make = simulation.make_table
    if columns is not None:
        if simulation.with_columns is None:
            raise ObligorError(f"The {job.name} simulation has fixed columns. Leave out `columns`.")
        make = simulation.with_columns(columns)
    texts = {config: job.read_file("simulated.yaml")} | simulation.small_files()
    for name in (*simulation.tables, *texts):
        if (folder / name).exists():
            raise ObligorError(
                f"{folder / name} exists already. Remove it or choose another folder."
            )
    with (
        scratch_folder(folder) as scratch,
        session_for(spark, table_format == "delta") as session,
        translate_spark_errors("Spark failed"),
    ):
        check_scratch(session, scratch)
        for name in simulation.tables:
            log.info("Writing %s", name)
            table = _generated(session, make, name, rows, seed, simulation.chunk_rows)
            table.write.format(table_format).save(spark_address(scratch / name))
        for name, text in texts.items():
            (scratch / name).write_text(text, "utf-8")
        for name in (*simulation.tables, *texts):
            move(scratch / name, folder / name)
    return folder / config


def _generated(
    spark: SparkSession, make: TableMaker, name: str, rows: int, seed: int, chunk_rows: int
) -> DataFrame:
    def chunks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for first in [start for batch in batches for start in batch["id"].to_pylist()]:
            yield make(name, first, min(chunk_rows, rows - first), seed)

    tasks = max(math.ceil(rows / (chunk_rows * _CHUNKS_A_TASK)), 2)
    schema = from_arrow_schema(make(name, 0, 10, seed).schema)
    return spark.range(0, rows, chunk_rows, tasks).mapInArrow(chunks, schema)
