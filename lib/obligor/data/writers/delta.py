"""Scores in Delta, by path or in the catalog. Delta's own commit makes each write whole."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import StoragePath, spark_address
from obligor.data.writers.target import MONTH, ScoresFolder, ScoresTarget
from obligor.engine import compat
from obligor.engine.frames import literal_path
from obligor.engine.session import translate_spark_errors

_OURS = "obligor.scores"
"""The table property that marks a table of scores."""
_LOST_RACE = re.compile(r"DELTA_(CONCURRENT|PROTOCOL_CHANGED|METADATA_CHANGED)|ALREADY_EXISTS")
_RETRIES = 3
"""Writers of different months clash only while one of them creates the table."""


def _options(frame: DataFrame) -> dict[str, str]:
    """Delta takes these characters in a column's name only with column mapping."""
    odd = any(set(name) & set(" ,;{}()\n\t=") for name in frame.columns)
    return {"delta.columnMapping.mode": "name"} if odd else {}


def delta_writer(frame: DataFrame) -> DataFrameWriter:
    return frame.write.format("delta").options(**_options(frame))


def _until_committed(write: Callable[[], None]) -> None:
    for _ in range(_RETRIES):
        try:
            return write()
        except (PySparkException, Py4JJavaError) as failure:
            if not _LOST_RACE.search(str(failure)):
                raise
    return write()


@dataclass(frozen=True)
class DeltaScores(ScoresFolder):
    def publish(self, scores: DataFrame, scratch: StoragePath) -> None:
        _until_committed(lambda: self._write(scores))

    def _write(self, scores: DataFrame) -> None:
        spark = scores.sparkSession
        address = spark_address(self.path)
        self.check(spark, scores.columns)
        self.mark(self.path)
        if self.month is None:
            delta_writer(scores).option("overwriteSchema", True).save(address, mode="overwrite")
            return
        with suppress(AnalysisException):  # This is the first month.
            scores = self.like_other_months(scores, spark.read.format("delta").load(address))
        writer = delta_writer(scores.withColumn(MONTH, F.lit(self.month))).partitionBy(MONTH)
        writer.option("replaceWhere", f"{MONTH} = '{self.month}'").save(address, mode="overwrite")


@dataclass(frozen=True)
class CatalogScores(ScoresTarget):
    name: str

    def __str__(self) -> str:
        return self.name

    def check(self, spark: SparkSession, columns: list[str]) -> None:
        # This parses the name, which is then safe in SQL.
        if spark.catalog.tableExists(self.name) or self._found_again(spark):
            self.require_ours(_is_ours(spark, self.name))
            self.require_same_layout(MONTH in spark.table(self.name).columns)

    def try_writing(self, spark: SparkSession) -> None:
        """Shows, changing nothing, that the catalog allows a write. Local mode has no grants."""
        if compat.is_local(spark):
            return
        with translate_spark_errors(f"The table {self} cannot be written"):
            if spark.catalog.tableExists(self.name):
                spark.table(self.name).limit(0).writeTo(self.name).append()
                return
            schema, dot, _ = self.name.rpartition(".")
            trial = f"{schema}{dot}obligor_trial_{token_hex(4)}"
            spark.sql(f"CREATE TABLE {trial} (id INT) USING delta")
            spark.sql(f"DROP TABLE {trial}")

    def _found_again(self, spark: SparkSession) -> bool:
        """A session without a metastore forgets its tables, but their folders stay."""
        schema, _, table = self.name.rpartition(".")
        database = spark.catalog.getDatabase(schema or spark.catalog.currentDatabase())
        if database.catalog != "spark_catalog":  # Unity Catalog never uses a folder twice.
            return False
        folder = f"{database.locationUri}/{table.strip('`').lower()}"
        try:
            spark.read.format("binaryFile").load(literal_path(folder)).schema  # noqa: B018
        except AnalysisException:
            return False
        self.require_ours(_is_ours(spark, "delta.`" + folder.replace("`", "``") + "`"))
        spark.catalog.createTable(self.name, folder, "delta")
        return True

    def publish(self, scores: DataFrame, scratch: StoragePath) -> None:
        _until_committed(lambda: self._write(scores))

    def _write(self, scores: DataFrame) -> None:
        spark = scores.sparkSession
        self.check(spark, scores.columns)
        exists = spark.catalog.tableExists(self.name)
        if self.month and exists:
            scores = self.like_other_months(scores, spark.table(self.name))
        if self.month:
            scores = scores.withColumn(MONTH, F.lit(self.month))
        writer = scores.writeTo(self.name)
        if self.month and exists:
            writer.overwrite(F.col(MONTH) == self.month)
            return
        for name, value in (_options(scores) | {_OURS: "true"}).items():
            writer = writer.tableProperty(name, value)
        if self.month:
            writer = writer.partitionedBy(F.col(MONTH))
        if exists:
            writer.using("delta").replace()
        else:
            writer.using("delta").create()


def _is_ours(spark: SparkSession, table: str) -> bool:
    try:
        return any(row.key == _OURS for row in spark.sql(f"SHOW TBLPROPERTIES {table}").collect())
    except AnalysisException:  # The folder is no Delta table.
        return False
