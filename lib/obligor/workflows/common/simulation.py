"""`obligor simulate`: raw tables with known truth, and a config that runs on them."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from obligor.core.moving import move
from obligor.core.progress import log
from obligor.engine.compat import from_arrow_schema
from obligor.engine.session import session_for, translate_spark_errors
from obligor.errors import ObligorError
from obligor.runs.scratch import scratch_folder
from obligor.workflows.job import TableMaker
from obligor.workflows.registry import find_job

_CHUNKS_A_TASK = 10


def simulate(
    job_name: str,
    folder: str | Path,
    rows: int,
    seed: int = 0,
    table_format: str = "parquet",
    spark: SparkSession | None = None,
    columns: int | None = None,
) -> Path:
    """Returns the config's path. `columns` is the number of attributes, where that can vary."""
    job, folder = find_job(job_name), Path(folder).resolve()
    world, config = job.parts.simulation, f"{job.name}.yaml"
    make = world.table_maker(columns)
    texts = {config: job.read_file("simulated.yaml")} | world.small_files()
    for name in (*world.tables, *texts):
        if (folder / name).exists():
            raise ObligorError(
                f"{folder / name} exists already. Remove it or choose another folder."
            )
    with (
        scratch_folder(folder) as scratch,
        session_for(spark, table_format == "delta") as session,
        translate_spark_errors("Spark failed"),
    ):
        for name in world.tables:
            log.info("Writing %s", name)
            table = _generated(session, make, name, rows, seed, world.chunk_rows)
            table.write.format(table_format).save(str(scratch / name))
        for name, text in texts.items():
            (scratch / name).write_text(text, "utf-8")
        for name in (*world.tables, *texts):
            move(scratch / name, folder / name)
    return folder / config


def _generated(
    spark: SparkSession, make: TableMaker, name: str, rows: int, seed: int, chunk_rows: int
) -> DataFrame:
    def chunks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for first in [each for batch in batches for each in batch["id"].to_pylist()]:
            yield make(name, first, min(chunk_rows, rows - first), seed)

    tasks = max(-(-rows // (chunk_rows * _CHUNKS_A_TASK)), 2)
    schema = from_arrow_schema(make(name, 0, 10, seed).schema)
    return spark.range(0, rows, chunk_rows, tasks).mapInArrow(chunks, schema)
