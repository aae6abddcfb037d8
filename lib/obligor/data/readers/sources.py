"""Opens a source at one version, and reads the columns that a job needs in its spelling."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import Remote, StoragePath, is_address, staged, storage_path
from obligor.data.readers.csv_files import Conversion, csv_to_parquet
from obligor.data.readers.csv_layout import CsvLayout, find_layout, name_key
from obligor.data.readers.spreadsheets import sheet_to_csv
from obligor.engine.frames import literal_path
from obligor.engine.session import translate_spark_errors
from obligor.errors import ObligorError
from obligor.settings.sources import Source


@dataclass
class Opened:
    """`version` is what the run records of this input."""

    spark: SparkSession
    source: Source
    names: list[str]
    version: dict[str, Any]
    frame: DataFrame | None = None
    layouts: list[CsvLayout] = field(default_factory=list)
    stamps: dict[Path, tuple[int, int]] = field(default_factory=dict)
    """Of the files that Spark reads later."""
    copies: TemporaryDirectory | None = None
    """Holds the CSV form of an Excel or remote file for as long as this object lives."""

    def check_unchanged(self) -> None:
        for file, stamp in self.stamps.items():
            if not file.exists() or _stamp(file) != stamp:
                raise ObligorError(
                    f"{file} changed while it was being read. Run again, or read a Delta table."
                )

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names)

    def cells(
        self, wanted: Mapping[str, str], scratch: StoragePath, convert: Conversion | None = None
    ) -> DataFrame:
        """The columns as they are stored. `wanted` maps the job's names to the source's.

        A CSV file's are text, unless `convert` types them on their way through DuckDB.
        """
        label, places = self.source.label, {}
        for name, theirs in wanted.items():
            found = [at for at, each in enumerate(self.names) if name_key(each) == name_key(theirs)]
            if len(found) > 1:
                raise ObligorError(
                    f"{label} has {len(found)} columns called {theirs!r}. Rename or drop one."
                )
            places[name] = found[0]
        if self.frame is None:
            file = scratch / f"{uuid4().hex}.parquet"
            with staged(file) as local:
                skipped = csv_to_parquet(
                    self.source, self.layouts, list(wanted.values()), convert, local
                )
            self.version |= {"skipped": skipped} if skipped else {}
            return self.spark.read.parquet(literal_path(file)).toDF(*wanted)
        plain = self.frame.toDF(*(f"c{place}" for place in range(len(self.names))))
        return plain.select(*(F.col(f"c{place}").alias(name) for name, place in places.items()))


def open_source(spark: SparkSession, source: Source, wanted: Collection[str]) -> Opened:
    """`wanted` are names to look for, by which a CSV file's header is found."""
    file_format = source.found_format()
    if source.path and is_address(source.path) and file_format in ("delta", "parquet"):
        file_format = _remote_format(spark, source, file_format)
    version: dict[str, Any] = {"source": source.label}
    version["format"] = file_format or ("table" if source.table else "DataFrame")
    stamps = {}
    if source.path and file_format != "delta" and not is_address(source.path):
        stamps = {file: _stamp(file) for file in source.files()}
        sizes, times = zip(*stamps.values(), strict=True)
        changed = datetime.fromtimestamp(max(times) / 1e9, UTC).isoformat(timespec="milliseconds")
        version |= {"files": len(stamps), "bytes": sum(sizes), "modified": changed}
    if source.path and file_format in ("csv", "excel"):
        copies = TemporaryDirectory()
        layouts = [
            find_layout(file, source.encoding, wanted)
            for file in _csv_files(source, Path(copies.name))
        ]
        return Opened(spark, source, layouts[0].names, version, layouts=layouts, copies=copies)

    with translate_spark_errors(source.label):
        frame, delta_version = _frame(spark, source, file_format)
        version |= {} if delta_version is None else {"version": delta_version}
        return Opened(spark, source, frame.columns, version, frame, stamps=stamps)


def _stamp(file: Path) -> tuple[int, int]:
    return file.stat().st_size, file.stat().st_mtime_ns


def _remote_format(spark: SparkSession, source: Source, by_name: str) -> str:
    if "connect" in type(spark).__module__:
        return by_name
    is_delta = (storage_path(source.path) / "_delta_log").exists()
    if is_delta and source.format == "parquet":
        raise ObligorError(
            f"{source.path} is a Delta table. Read it as Delta: its files hold deleted rows."
        )
    return source.format or ("delta" if is_delta else "parquet")


def _csv_files(source: Source, copies: Path) -> list[Path]:
    found = storage_path(source.path)
    if isinstance(found, Remote):
        found.download(copies / found.name)
        source = source.model_copy(
            update={"path": str(copies / found.name), "format": source.found_format()}
        )
    if source.found_format() == "csv":
        return source.files()
    sheet_to_csv(source.files()[0], source.sheet, copies / f"{found.name}.csv")
    return [copies / f"{found.name}.csv"]


def _frame(
    spark: SparkSession, source: Source, file_format: str | None
) -> tuple[DataFrame, int | None]:
    if isinstance(source.frame, pd.DataFrame):
        return _from_pandas(spark, source.frame), None
    if source.frame is not None:
        return source.frame, None
    if source.table:
        frame = spark.table(source.table)
        frame.schema  # noqa: B018  Spark has now parsed the name, so it is safe in SQL.
        try:
            version = _pinned(spark, source, source.table)
        except AnalysisException:  # A view, or a table that is not Delta.
            return frame, None
        return spark.read.option("versionAsOf", version).table(source.table), version
    path = str(source.path)
    if file_format == "delta":
        version = _pinned(spark, source, "delta.`" + path.replace("`", "``") + "`")
        return spark.read.format("delta").option("versionAsOf", version).load(path), version
    reader = spark.read.option("mergeSchema", True)
    return reader.parquet(literal_path(path) if Path(path).exists() else path), None


def _pinned(spark: SparkSession, source: Source, table: str) -> int:
    if source.version is not None:
        return source.version
    return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0]["version"]


def _from_pandas(spark: SparkSession, rows: pd.DataFrame) -> DataFrame:
    """By way of Arrow, so that pandas' several kinds of missing all become null."""
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    categories = {name: object for name, kind in rows.dtypes.items() if kind == "category"}
    table = pa.Table.from_pandas(rows.astype(categories), preserve_index=False)
    if hasattr(DataFrame, "toArrow"):
        return spark.createDataFrame(table)
    return spark.createDataFrame(table.to_pylist(), from_arrow_schema(table.schema))  # Spark 3.5
