"""Publishes a table of scores whole, and never over anything that obligor did not write."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import Remote, StoragePath, fetched, staged
from obligor.data.readers.csv_files import parquet_to_csv
from obligor.engine.frames import refuse_clashes
from obligor.errors import ObligorError

MONTH = "score_month"
_MARKER, _BY_MONTH, _PROPERTY = "_obligor_scores", "_obligor_by_month", "obligor.scores"


def format_of(path: StoragePath) -> str:
    return {".parquet": "parquet", ".csv": "csv"}.get(path.suffix.lower(), "delta")


def delta_writer(frame: DataFrame) -> DataFrameWriter:
    """Delta takes these characters in a column's name only with column mapping."""
    writer = frame.write.format("delta")
    odd = any(set(name) & set(" ,;{}()\n\t=") for name in frame.columns)
    return writer.option("delta.columnMapping.mode", "name") if odd else writer


def _replacing(frame: DataFrame, month: str | None) -> DataFrameWriter:
    if month is None:
        return delta_writer(frame).mode("overwrite").option("overwriteSchema", True)
    refuse_clashes(frame, [MONTH])
    writer = (
        delta_writer(frame.withColumn(MONTH, F.lit(month))).mode("overwrite").partitionBy(MONTH)
    )
    return writer.option("replaceWhere", f"{MONTH} = '{month}'")


def _refuse(target: object, ours: bool, by_month: bool, month: str | None) -> None:
    if not ours:
        raise ObligorError(
            f"{target} exists, and is not a table of scores. Remove it or choose another."
        )
    if by_month and month is None:
        raise ObligorError(f"{target} holds scores by month. Say which to replace, with --month.")
    if month is not None and not by_month:
        raise ObligorError(f"{target} holds scores without a month. Choose another output.")


@dataclass(frozen=True)
class ScoresTable:
    """A Delta table in the catalog."""

    name: str
    month: str | None = None

    def __str__(self) -> str:
        return self.name

    def check(self, spark: SparkSession, outputs: Sequence[str]) -> None:
        if spark.catalog.tableExists(self.name):  # That has parsed the name, so it is safe in SQL.
            properties = {row[0] for row in spark.sql(f"SHOW TBLPROPERTIES {self.name}").collect()}
            _refuse(
                self, _PROPERTY in properties, MONTH in spark.table(self.name).columns, self.month
            )

    def publish(self, frame: DataFrame, scratch: StoragePath) -> None:
        _replacing(frame, self.month).saveAsTable(self.name)
        frame.sparkSession.sql(
            f"ALTER TABLE {self.name} SET TBLPROPERTIES ('{_PROPERTY}' = 'true')"
        )


@dataclass(frozen=True)
class ScoresPath:
    path: StoragePath
    month: str | None = None

    def __str__(self) -> str:
        return str(self.path)

    def check(self, spark: SparkSession, outputs: Sequence[str]) -> None:
        path = self.path
        if self.month is not None and format_of(path) == "csv":
            raise ObligorError(
                "A CSV file cannot hold several months. Leave out --month, or write Parquet "
                "or Delta."
            )
        if path.is_dir():
            if any(path.iterdir()):
                _refuse(path, (path / _MARKER).exists(), (path / _BY_MONTH).exists(), self.month)
        elif path.exists():
            with fetched(path) as local, local.open(encoding="utf-8", errors="replace") as file:
                header = next(csv.reader([file.readline(100_000).replace("\0", "")]), [])
            _refuse(path, header[-len(outputs) :] == list(outputs), False, self.month)

    def publish(self, frame: DataFrame, scratch: StoragePath) -> None:
        """`scratch` is beside the path, so that the last step is a rename."""
        path, file_format, written = self.path, format_of(self.path), scratch / "scores"
        if file_format == "delta":
            if (path / "_delta_log").exists():
                _replacing(frame, self.month).save(str(path))
                return
            _replacing(frame, self.month).save(str(written))
        elif self.month is None:
            frame.write.parquet(str(written))
        else:
            refuse_clashes(frame, [MONTH])
            part = f"{MONTH}={self.month}"
            frame.write.parquet(str(written / part))
            if (path / _BY_MONTH).exists():
                _move(written / part, path / part, scratch)
                return
        if file_format == "csv":
            with fetched(written) as folder, staged(scratch / "scores.csv") as file:
                parquet_to_csv(folder, file)
            written = scratch / "scores.csv"
        else:
            for marker in (_MARKER, _BY_MONTH)[: 1 + (self.month is not None)]:
                (written / marker).write_bytes(b"")
        _move(written, path, scratch)


def _move(written: StoragePath, target: StoragePath, scratch: StoragePath) -> None:
    if target.is_dir() or (isinstance(target, Remote) and target.exists()):
        target.rename(scratch / "replaced")  # type: ignore[arg-type]
    written.rename(target)  # type: ignore[arg-type]
