"""The sessions that a benchmark runs in, and the forms in which its table is kept."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import obligor

BUCKET = "s3a://loans"


@contextmanager
def local(**settings: str) -> Iterator[SparkSession]:
    spark = obligor.start_spark(**settings)
    yield spark
    spark.stop()


def dynamic_allocation() -> AbstractContextManager[SparkSession]:
    """obligor uses no barrier stage here. Local Spark still allows one, which the peer needs."""
    return local(**{"spark.dynamicAllocation.enabled": "true"})


@contextmanager
def connect() -> Iterator[SparkSession]:
    """A local server with the memory and collector of obligor's own sessions."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["PYSPARK_SUBMIT_ARGS"] = (
        "--driver-memory 6g --driver-java-options -XX:+UseParallelGC pyspark-shell"
    )
    settings = {
        "spark.ui.enabled": "false",
        "spark.log.level": "ERROR",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.sql.shuffle.partitions": "32",
    }
    yield SparkSession.builder.remote("local[*]").config(map=settings).getOrCreate()


@contextmanager
def s3(folder: Path) -> Iterator[SparkSession]:
    from s3_server import serving  # Its packages are needed for this alone.

    with serving(folder), local() as spark:
        yield spark


def whole_files(spark: SparkSession, parquet: Path) -> DataFrame:
    return spark.read.parquet(str(parquet))


def filtered_delta(spark: SparkSession, parquet: Path) -> DataFrame:
    """The same rows, among a tenth as many again. Deletion vectors hide half of those, and a
    filter the other half."""
    path = parquet.with_name(f"{parquet.name}-delta")
    if not path.exists():
        fates = F.when(F.rand(0) < 0.1, F.array(F.lit(0), (F.rand(1) * 2 + 1).cast("int")))
        rows = whole_files(spark, parquet).withColumn("fates", F.coalesce(fates, F.array(F.lit(0))))
        rows = rows.withColumn("fate", F.explode("fates")).drop("fates")
        rows.write.format("delta").option("delta.enableDeletionVectors", True).save(str(path))
        spark.sql(f"DELETE FROM delta.`{path}` WHERE fate = 1")
    return spark.read.format("delta").load(str(path)).where("fate != 2")


def with_derived_column(spark: SparkSession, parquet: Path) -> DataFrame:
    return filtered_delta(spark, parquet).withColumn("x49", F.col("x49") * 1.000001)


def on_s3(spark: SparkSession, parquet: Path) -> DataFrame:
    address = f"{BUCKET}/{parquet.name}"
    whole_files(spark, parquet).write.mode("ignore").parquet(address)
    return spark.read.parquet(address)


@dataclass(frozen=True)
class Setup:
    """One table of the results."""

    shape: str
    read: Callable[[SparkSession, Path], DataFrame]
    cases: tuple[str, ...] | None = None
    """All, if None."""
    session: Callable[[Path], AbstractContextManager[SparkSession]] = lambda folder: local()
    spark_peers_only: bool = False
    """The others start from memory, so the table's form is nothing to them."""
