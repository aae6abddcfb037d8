"""Every private or version-dependent call into Spark. The rest of obligor uses its public API."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.find_spark_home import _find_spark_home as spark_home
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema, to_arrow_type

from obligor.core.paths import on_databricks
from obligor.errors import ObligorError

__all__ = ["from_arrow_schema", "spark_home", "to_arrow_schema", "to_arrow_type"]

SPARK_FAILURES = (PySparkException, Py4JError)
HAS_ARROW_UDF = hasattr(F, "arrow_udf")  # From Spark 4.1.
_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_DELTA = "org.apache.spark.sql.delta.DeltaParquetFileFormat"
# Views, through which masks and row filters are applied, are not among these.
_PLAIN_NODES = ("Project", "Filter", "SubqueryAlias")


def is_connect(spark: SparkSession) -> bool:
    return "connect" in type(spark).__module__


def is_local(spark: SparkSession) -> bool:
    """Whether this process, the driver and the executor are on one machine for certain."""
    return not is_connect(spark) and setting(spark, "spark.master").split("[")[0] == "local"


def setting(spark: SparkSession, name: str, default: str = "") -> str:
    """Serverless compute raises for a key that it does not list, even with a default."""
    try:
        return spark.conf.get(name, None) or default
    except SPARK_FAILURES:
        return default


def collected(frame: DataFrame) -> pa.Table:
    """Several times as fast as `collect`, above all for long binary values."""
    if hasattr(type(frame), "toArrow"):  # From Spark 4.
        return frame.toArrow()
    return pa.Table.from_pandas(frame.toPandas(), preserve_index=False)


def task_slots(spark: SparkSession) -> int:
    """How many tasks the executors that are up can run at once."""
    if is_connect(spark):  # A range has a partition for each core.
        partitions = spark.range(100_000).select(F.spark_partition_id().alias("partition"))
        last = partitions.agg(F.max("partition")).collect()[0][0]
        return max((last + 1) // int(setting(spark, "spark.task.cpus", "1")), 1)
    context = spark.sparkContext._jsc.sc()
    profile = context.resourceProfileManager().defaultResourceProfile()
    return max(context.maxNumConcurrentTasks(profile), 1)


def jvm_has_started() -> bool:
    return SparkContext._gateway is not None


def context_is_running() -> bool:
    return SparkContext._active_spark_context is not None


def start_jvm(conf: SparkConf | None = None) -> None:
    """Launches the JVM, or attaches to spark-submit's."""
    SparkContext._ensure_initialized(conf=conf)


def jvm_cores() -> int:
    """The JVM allows for a container's limit, as `os.cpu_count` does not."""
    return _jvm().java.lang.Runtime.getRuntime().availableProcessors()


def _jvm() -> Any:
    return SparkContext._jvm


def _class_loader() -> Any:
    return _jvm().java.lang.Thread.currentThread().getContextClassLoader()


def jvm_has_class(name: str) -> bool:
    return _class_loader().getResource(name.replace(".", "/") + ".class") is not None


def add_jars_to_jvm(jars: Sequence[Path]) -> None:
    """For a JVM that is already running, as under spark-submit."""
    for jar in jars:
        _class_loader().addURL(_jvm().java.net.URL(jar.as_uri()))


@contextmanager
def hadoop_file(address: str) -> Iterator[tuple[Any, Any, Any]]:
    """The address's file system, its path there, and Java's `org.apache`."""
    spark: Any = SparkSession.active()
    if is_connect(spark):
        raise ObligorError(
            f"{address}: on Spark Connect this must be a mounted path, such as a volume."
        )
    try:
        apache = spark._jvm.org.apache
        path = apache.hadoop.fs.Path(address)
        yield path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()), path, apache
    except Py4JJavaError as failure:
        cause = failure.java_exception.toString().splitlines()[0]
        hint = ". Unity Catalog gives Hadoop no credentials, so use a volume" * on_databricks()
        raise OSError(f"{address}: {cause[:300]}{hint}") from None


@dataclass(frozen=True)
class ParquetOrigin:
    """What a DataFrame's plan proves about the Parquet files behind it."""

    stored_names: list[str | None]
    """For each column, its name in the files, or None if it is not one of their own."""
    is_whole: bool
    """Nothing filters or deletes the files' rows."""
    size_in_bytes: int
    _index: Any

    def files(self) -> Iterator[str]:
        """The addresses that Spark scans. `inputFiles` also has some that it does not."""
        no_filters = _jvm().PythonUtils.toSeq([])
        for partition in _items(self._index.listFiles(no_filters, no_filters)):
            for file in _items(partition.files()):
                yield file.getPath().toUri().toString()


def parquet_origin(frame: DataFrame) -> ParquetOrigin | None:
    """None unless the frame only selects, derives and filters rows of Parquet or Delta files."""
    if is_connect(frame.sparkSession) or frame.isStreaming:
        return None
    try:
        return _parquet_origin(frame._jdf.queryExecution())
    except SPARK_FAILURES:  # A vendor's Spark may hide its plans, or build them otherwise.
        return None


def _parquet_origin(execution: Any) -> ParquetOrigin | None:
    if _plain_steps(execution.analyzed()) is None:
        return None
    steps = _plain_steps(execution.optimizedPlan())  # None for a cached frame, too.
    if steps is None:
        return None
    *above, scan = steps
    relation = scan.relation()
    if not _class_of(relation).endswith(".HadoopFsRelation"):
        return None
    file_format = relation.fileFormat()
    index = relation.location()
    is_whole = all(step.nodeName() != "Filter" for step in above)
    if _class_of(file_format) == _DELTA:
        if file_format.metadata().columnMappingMode().name() != "none":
            return None
        is_whole &= file_format.protocol().minReaderVersion() == 1
    elif _class_of(file_format) != _PARQUET:
        return None

    partitions = set(relation.partitionSchema().fieldNames())
    # An attribute's text is its name and identity, as in x#12.
    stored = {
        attribute.toString(): attribute.name()
        for attribute in _items(scan.output())
        if attribute.name() not in partitions and not _has_reading_rule(attribute)
    }
    for step in reversed(above):
        if step.nodeName() == "Project":
            stored = dict(_renamed(item, stored) for item in _items(step.projectList()))
    names = [stored.get(attribute.toString()) for attribute in _items(steps[0].output())]
    return ParquetOrigin(names, is_whole, relation.sizeInBytes(), index)


def _has_reading_rule(attribute: Any) -> bool:
    """Spark may find such a column by a number, or fill it with a default."""
    metadata = attribute.metadata().json()
    return "parquet.field.id" in metadata or "EXISTS_DEFAULT" in metadata


def _renamed(item: Any, stored: dict[str, Any]) -> tuple[str, str | None]:
    source = item.child() if item.nodeName() == "Alias" else item
    is_column = source.nodeName() == "AttributeReference"
    return item.toAttribute().toString(), stored.get(source.toString()) if is_column else None


def _plain_steps(plan: Any) -> list[Any] | None:
    """The plan's nodes from the top down to its one table, if all are plain."""
    steps = [plan]
    while steps[-1].nodeName() in _PLAIN_NODES:
        steps.append(steps[-1].child())
    return steps if steps[-1].nodeName() == "LogicalRelation" else None


def file_metadata(frame: DataFrame) -> Column | None:
    """Spark's hidden column of each row's file and place in it, where it has one."""
    try:
        metadata = Column(frame._jdf.metadataColumn("_metadata"))
        frame.select(metadata["file_path"], metadata["row_index"])
    except SPARK_FAILURES:
        return None
    return metadata


def executor_folder() -> Path | None:
    """In a task: a folder on the executor's own disk, which Spark deletes when it stops."""
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
    return Path(folder) if folder else None


def executor_host() -> str:
    """In a task: the name by which other executors reach this one, as Spark chooses it."""
    named = os.environ.get("SPARK_LOCAL_HOSTNAME") or os.environ.get("SPARK_LOCAL_IP")
    return named or socket.gethostname()


def _items(sequence: Any) -> list[Any]:
    """Of a Scala sequence."""
    return list(_jvm().scala.collection.JavaConverters.seqAsJavaList(sequence))


def _class_of(java: Any) -> str:
    return java.getClass().getName()
