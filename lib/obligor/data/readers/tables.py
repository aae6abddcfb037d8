"""Delta and catalog tables at one version, Parquet files of any layout, and pandas frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import dropwhile

import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from obligor.core.paths import spark_address
from obligor.data.readers.listing import DataFile
from obligor.engine.compat import from_arrow_schema
from obligor.engine.frames import col, literal_path
from obligor.settings.sources import Source

ROW = "_obligor_row"
"""A row's number in its source, from 1."""
FILE = "_obligor_file"
_ROWS_BEFORE = "_obligor_rows_before"


@dataclass(frozen=True)
class DeltaVersion:
    """A table that is dropped and made again starts at version 0 again, but with a new id."""

    table_id: str
    version: int


def _delta_version(spark: SparkSession, table: str, stated: int | None) -> DeltaVersion:
    table_id = spark.sql(f"DESCRIBE DETAIL {table}").collect()[0]["id"]
    if stated is None:
        stated = spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0]["version"]
    return DeltaVersion(table_id, stated)


def delta_folder(
    spark: SparkSession, address: str, version: int | None
) -> tuple[DataFrame, DeltaVersion]:
    pinned = _delta_version(spark, "delta.`" + address.replace("`", "``") + "`", version)
    return spark.read.format("delta").option("versionAsOf", pinned.version).load(address), pinned


def catalog_table(spark: SparkSession, source: Source) -> tuple[DataFrame, DeltaVersion | None]:
    """Pinned, unless it is a view, is not Delta, or has a row filter or column mask."""
    name = str(source.table)
    latest = spark.table(name)
    latest.schema  # noqa: B018  Spark has now parsed the name, so it is safe in SQL.
    try:
        pinned = _delta_version(spark, name, source.version)
        frame = spark.read.option("versionAsOf", pinned.version).table(name)
        frame.schema  # noqa: B018  Spark Connect analyses only when asked.
    except PySparkException as refusal:
        is_refused = isinstance(refusal, AnalysisException) or "TIME_TRAVEL" in str(refusal)
        if source.version is not None or not is_refused:
            raise
        return latest, None
    return frame, pinned


def parquet_files(spark: SparkSession, files: Sequence[DataFile]) -> DataFrame:
    """Exactly these files, `with_positions`.

    Given a folder, Spark would skip sub-folders, and any file that lies beside partitions.
    """
    groups = defaultdict(list)
    for file in files:
        partitioned = list(dropwhile(lambda folder: "=" not in folder, file.folders))
        # The folder above the first partition.
        base = file.path.rsplit("/", len(partitioned) + 1)[0] if partitioned else None
        groups[base, tuple(file.partitions)].append(literal_path(file.path))
    frames = []
    for (base, _), paths in groups.items():
        options = {"basePath": spark_address(base)} if base else {}
        frames.append(
            with_positions(spark.read.options(mergeSchema=True, **options).parquet(*paths))
        )
    union = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
    return union.select(*map(col, union.drop(FILE, ROW).columns), FILE, ROW)


def with_positions(parquet: DataFrame) -> DataFrame:
    """With two last columns: each row's `FILE`, and its `ROW` within that file."""
    file = F.col("_metadata.file_path").alias(FILE)
    return parquet.select("*", file, (F.col("_metadata.row_index") + 1).alias(ROW))


def numbered_across_files(frame: DataFrame) -> DataFrame:
    """Makes `ROW` run on from file to file. Only the files' counts are shuffled, not the rows."""
    earlier = Window.partitionBy(F.lit(0)).orderBy(FILE)
    before = (F.sum("count").over(earlier) - F.col("count")).alias(_ROWS_BEFORE)
    offsets = frame.groupBy(FILE).count().select(FILE, before)
    numbered = frame.join(F.broadcast(offsets), FILE, "left")
    return numbered.withColumn(ROW, F.col(ROW) + F.col(_ROWS_BEFORE)).drop(FILE, _ROWS_BEFORE)


def from_pandas(spark: SparkSession, rows: pd.DataFrame) -> DataFrame:
    """By way of Arrow, so that pandas' several kinds of missing all become null."""
    categories = {name: object for name, kind in rows.dtypes.items() if kind == "category"}
    table = pa.Table.from_pandas(rows.astype(categories), preserve_index=False)
    for index, column in enumerate(table.schema):
        if pa.types.is_timestamp(column.type):  # Spark 3.5 refuses pandas' nanoseconds.
            times = table[index].cast(pa.timestamp("us", column.type.tz), safe=False)
            table = table.set_column(index, column.name, times)
    # A time without a zone must stay without one, or the session's zone would move it.
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return spark.createDataFrame(table if spark.version >= "4" else table.to_pylist(), schema)
