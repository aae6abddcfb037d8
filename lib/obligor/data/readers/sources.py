"""Opens a source at one version, and reads the columns that a job needs in its spelling."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import StoragePath, is_address, spark_address, staged
from obligor.data.readers import tables
from obligor.data.readers.csv_files import Conversion, csv_to_parquet
from obligor.data.readers.csv_layout import CsvLayout, column_index, name_key
from obligor.data.readers.listing import (
    DataFile,
    format_of_files,
    is_delta,
    is_pattern,
    local_files,
)
from obligor.data.readers.local_files import open_text, open_typed
from obligor.data.readers.remote_files import downloaded, exists, remote_files
from obligor.data.readers.tables import FILE, ROW
from obligor.data.readers.typed_files import TypedFiles
from obligor.engine.frames import literal_path, with_columns
from obligor.engine.session import translate_spark_errors
from obligor.engine.transfer import read_scratch
from obligor.errors import ObligorError
from obligor.settings.sources import Source

_FOREIGN_TYPES = ("PARQUET_TYPE_ILLEGAL", "Illegal Parquet type", "CANNOT_MERGE")
"""In Spark's refusals of Parquet files that Arrow can still read."""


@dataclass
class Opened:
    """A source whose columns are known. Its rows are in `frame`, `layouts` or `typed`."""

    spark: SparkSession
    source: Source
    numbered: bool = False
    """Whether `cells` adds the column `ROW`."""
    names: list[str] = field(default_factory=list)
    version: dict[str, Any] = field(default_factory=dict)
    """What the run records of this input."""
    files: Sequence[DataFile] = ()
    frame: DataFrame | None = None
    layouts: list[CsvLayout] = field(default_factory=list)
    """Of CSV files and sheets."""
    typed: TypedFiles | None = None
    """SAS data sets, or Parquet files that Spark cannot read."""
    copies: TemporaryDirectory = field(default_factory=TemporaryDirectory)
    """Holds sheets and downloaded files for as long as this object lives."""

    @property
    def skipped(self) -> dict[str, int]:
        """The lines that held no row, by kind. Known once the cells have been read."""
        return self.version.get("skipped", {})

    def reconcile(self, rows: int) -> None:
        """Refuses a number of rows that is not the files' own, from their lines or footers."""
        own = self.version.get("rows", rows)
        if own != rows:
            raise ObligorError(
                f"{self.source.label} holds {own:,} rows, but {rows:,} are accounted for. "
                "Check that its files are whole and are not being written, and run again."
            )

    def check_unchanged(self) -> None:
        for file in self.files:
            if not is_address(file.path) and not file.is_unchanged():
                raise ObligorError(
                    f"{file.path} changed while it was being read. Run again, or read a Delta "
                    "table."
                )

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names)

    def cells(
        self, wanted: Mapping[str, str], scratch: StoragePath, convert: Conversion | None = None
    ) -> DataFrame:
        """The columns as they are stored. `wanted` maps the job's names to the source's.

        A CSV file's are text, unless `convert` types them on their way through DuckDB.
        """
        indices = [column_index(self.names, name, self.source.label) for name in wanted.values()]
        copy = scratch / f"{uuid4().hex}.parquet"
        if self.frame is None:
            frame = self._copied(list(wanted.values()), convert, copy)
        else:
            frame = self._selected(self.frame, indices, copy)
        named = [F.col(f"c{index}").alias(name) for index, name in enumerate(wanted)]
        return frame.select(*named, ROW) if self.numbered else frame.select(*named)

    def _copied(self, names: list[str], convert: Conversion | None, copy: StoragePath) -> DataFrame:
        """By way of one Parquet file, which the driver writes."""
        with staged(copy) as local:
            if self.typed:
                self.typed.copy(names, local)
            else:
                lines = csv_to_parquet(self.layouts, names, convert, local)
                self.version["rows"] = lines.rows
                self.version |= {"skipped": lines.skipped} if lines.skipped else {}
        frame = self.spark.read.parquet(literal_path(copy))
        return tables.with_positions(frame) if self.numbered else frame

    def _selected(self, frame: DataFrame, indices: list[int], copy: StoragePath) -> DataFrame:
        # Under plain names, since the source's may hold dots or differ only in letter case.
        plain = [f"s{index}" for index in range(len(self.names))]
        frame = frame.toDF(*plain, *frame.columns[len(plain) :])
        chosen = [F.col(plain[index]).alias(f"c{number}") for number, index in enumerate(indices)]
        if not self.numbered:
            return frame.select(*chosen)
        if self.files:
            frame = frame.select(*chosen, FILE, ROW)
            return frame if len(self.files) == 1 else tables.numbered_across_files(frame)
        # A query may give its rows in another order each time that it runs, so it runs once.
        frame = frame.select(*chosen)
        voids = [name for name, kind in frame.dtypes if kind == "void"]  # Parquet has no such type.
        frame = with_columns(frame, {name: F.col(name).cast("double") for name in voids})
        frame.write.parquet(spark_address(copy))
        written = read_scratch(self.spark, copy, like=frame)
        return tables.numbered_across_files(tables.with_positions(written))


def open_source(
    spark: SparkSession, source: Source, wanted: Collection[str], numbered: bool = False
) -> Opened:
    """`wanted` are names to look for, by which a CSV file's header is found."""
    opened = Opened(spark, source, numbered, version={"source": source.label})
    with translate_spark_errors(source.label):
        if source.path and not _is_delta(spark, source):
            _open_files(opened, source.path, wanted)
        else:
            _open_table(opened)
        if opened.frame is not None:
            positions = (FILE, ROW) if opened.files else ()
            opened.names = [name for name in opened.frame.columns if name not in positions]
    return opened


def _is_delta(spark: SparkSession, source: Source) -> bool:
    path = str(source.path)
    if is_address(path) and not source.format:
        return not is_pattern(path) and exists(spark, f"{path.rstrip('/')}/_delta_log")
    return is_delta(source)


def _open_table(opened: Opened) -> None:
    source = opened.source
    pinned = None
    if source.path:
        opened.version["format"] = "delta"
        address = spark_address(source.path)
        opened.frame, pinned = tables.delta_folder(opened.spark, address, source.version)
    elif source.table:
        opened.version["format"] = "table"
        opened.frame, pinned = tables.catalog_table(opened.spark, source)
    else:
        opened.version["format"] = "DataFrame"
        is_pandas = isinstance(source.frame, pd.DataFrame)
        opened.frame = tables.from_pandas(opened.spark, source.frame) if is_pandas else source.frame
    opened.version |= asdict(pinned) if pinned else {}


def _open_files(opened: Opened, path: str, wanted: Collection[str]) -> None:
    source = opened.source
    files = remote_files(opened.spark, path) if is_address(path) else local_files(path)
    opened.files = files
    file_format = format_of_files(source, files)
    opened.version |= {"format": file_format} | _fingerprint(files)
    copies = Path(opened.copies.name)
    if is_address(path):
        if file_format == "parquet" and _spark_reads_remote(opened):
            return
        files = downloaded(files, copies)
    if file_format in ("csv", "excel"):
        opened.layouts = open_text(source, file_format, files, wanted, copies)
        opened.names = opened.layouts[0].names
        return
    typed = open_typed(source, file_format, files)
    opened.version["rows"] = typed.rows
    if typed.spark_can_read and not is_address(path):
        opened.frame = tables.parquet_files(opened.spark, files)
    else:
        opened.typed = typed
        opened.names = typed.names


def _spark_reads_remote(opened: Opened) -> bool:
    """Only Spark can see these files' footers, so it is asked whether it knows their types."""
    try:
        with translate_spark_errors(opened.source.label):
            frame = tables.parquet_files(opened.spark, opened.files)
            frame.schema  # noqa: B018  Spark Connect analyses only when asked.
    except ObligorError as refusal:
        if not any(code in str(refusal.__cause__) for code in _FOREIGN_TYPES):
            raise
        return False
    opened.frame = frame
    return True


def _fingerprint(files: Sequence[DataFile]) -> dict[str, int | str]:
    """It changes when any file is added, moved or written again."""
    latest = datetime.fromtimestamp(max(file.modified_ns for file in files) / 1e9, UTC)
    return {
        "files": len(files),
        "bytes": sum(file.size for file in files),
        "modified": latest.isoformat(timespec="milliseconds"),
        "listing": sha256(repr(files).encode()).hexdigest()[:16],
    }
