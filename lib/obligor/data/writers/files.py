"""Scores as Parquet or CSV. Each is one file, so that one rename replaces the earlier scores."""

import csv
import re
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from obligor.core.moving import move
from obligor.core.paths import StoragePath, children, fetched, remove, spark_address, staged
from obligor.data.readers.csv_files import parquet_to_csv
from obligor.data.writers.target import MONTH, ROW_NUMBER, ScoresFolder, ScoresTarget
from obligor.engine.frames import literal_path
from obligor.errors import ObligorError

_FILE = "scores.parquet"
_SPARK_PART = re.compile(r"\.?part-\d+-[0-9a-f-]{36}[-.]c\d+(\.\w+)?\.parquet(\.crc)?")
_LONGEST_HEADER = 100_000
"""In characters. A stranger's file may have no end of line at all."""


def _one_file(scores: DataFrame, folder: StoragePath) -> StoragePath:
    scores.coalesce(1).write.option("maxRecordsPerFile", 0).parquet(spark_address(folder))
    (file,) = (child for child in children(folder) if child.name.startswith("part-"))
    return file


@dataclass(frozen=True)
class ParquetScores(ScoresFolder):
    def publish(self, scores: DataFrame, scratch: StoragePath) -> None:
        spark = scores.sparkSession
        if self.month and (other := self._any_month()):
            scores = self.like_other_months(scores, spark.read.parquet(literal_path(other)))
        built = scratch / "published"
        self.mark(built)
        self._folder(built).mkdir(exist_ok=True)
        move(_one_file(scores, scratch / "one-file"), self._folder(built) / _FILE)

        self.check(spark, scores.columns)
        superseded = _scores_in(self._folder(self.path))
        move(built, self.path)
        for file in superseded:
            if file.name != _FILE:
                remove(file)

    def _folder(self, table: StoragePath) -> StoragePath:
        return table / f"{MONTH}={self.month}" if self.month else table

    def _any_month(self) -> StoragePath | None:
        folders = children(self.path) if self.path.is_dir() else []
        months = (folder for folder in folders if folder.name.startswith(f"{MONTH}="))
        files = (file for month in months for file in _scores_in(month))
        return next((file for file in files if file.suffix == ".parquet"), None)


def _scores_in(folder: StoragePath) -> list[StoragePath]:
    """Our one file, or else Spark's parts, as version 0.1 wrote them. The rest is the user's."""
    files = children(folder) if folder.is_dir() else []
    ours = [file for file in files if file.name == _FILE]
    return ours or [file for file in files if _SPARK_PART.fullmatch(file.name)]


@dataclass(frozen=True)
class CsvScores(ScoresTarget):
    path: StoragePath

    def __str__(self) -> str:
        return str(self.path)

    def check(self, spark: SparkSession, columns: list[str]) -> None:
        """A file to which the user has added a column is no longer ours."""
        if self.month:
            raise ObligorError(
                "A CSV file cannot hold several months. Leave out --month, or write Parquet "
                "or Delta."
            )
        if not self.path.exists():
            return
        self.require_ours(not self.path.is_dir())
        with fetched(self.path) as local, local.open(encoding="utf-8", errors="replace") as file:
            header = next(csv.reader([file.readline(_LONGEST_HEADER).replace("\0", "")]), [])
        names = [name.lstrip("'") for name in header]  # The guard against formulas.
        wanted = [name.lstrip("'") for name in columns]
        # Version 0.1 wrote no row number before scores without a key.
        self.require_ours(names in (wanted, [name for name in wanted if name != ROW_NUMBER]))

    def publish(self, scores: DataFrame, scratch: StoragePath) -> None:
        parquet = _one_file(scores, scratch / "one-file").parent
        with fetched(parquet) as folder, staged(scratch / "scores.csv") as file:
            parquet_to_csv(folder, file)
        self.check(scores.sparkSession, scores.columns)
        move(scratch / "scores.csv", self.path)
