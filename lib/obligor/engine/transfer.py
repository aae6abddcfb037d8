"""The cheapest way to bring a DataFrame's columns to Python that gives Spark's own rows.

Spark always says which rows there are, so filters, deletes and the list of files stay its business.
A column that its plan proves to be a local file's own is read from that file. Other numbers cross
from the JVM packed in one array, which costs half of what separate columns do.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import StoragePath
from obligor.engine import compat
from obligor.engine.frames import literal_path, positional
from obligor.engine.parquet import SAME_TYPE, FileScan, RowReader, local_path

_PACKED_TYPES = ("double", "float", "int", "smallint", "tinyint")
"""Those that a double holds exactly."""
_FEWEST_COLUMNS = 6
"""Fewer cross more quickly by themselves than a row's address, or an array, does."""
_MOST_SCANNED_FILES = 5_000
"""Past this, reading the footers on the driver costs more than it saves."""
_OWN_FOLDERS: WeakKeyDictionary[DataFrame, Path] = WeakKeyDictionary()


def read_scratch(
    spark: SparkSession, folder: StoragePath, like: DataFrame | None = None
) -> DataFrame:
    """A Parquet folder that obligor wrote, with the columns of `like` if given.

    Tasks read its files with no proof from Spark's plan, so on Spark Connect too.
    """
    reader = spark.read if like is None else spark.read.schema(like.schema)
    frame = reader.parquet(literal_path(folder))
    if isinstance(folder, Path):
        _OWN_FOLDERS[frame] = folder
    return frame


@dataclass(frozen=True)
class Unpacker:
    """In a task, turns what crossed back into the columns, by their places."""

    stored: dict[int, str]
    """The columns that are read from files, with their names there."""
    packed: list[int]
    separate: list[int]
    types: dict[int, pa.DataType]

    def reader(self) -> RowReader:
        return RowReader({name: self.types[place] for place, name in self.stored.items()})

    def unpack(self, crossed: Sequence[pa.Array], reader: RowReader) -> list[pa.Array]:
        arrays = iter(crossed)
        columns = {place: next(arrays) for place in self.separate}
        if self.packed:
            columns |= self._unpacked(next(arrays).flatten())
        if self.stored:
            rows = reader.take(next(arrays), next(arrays).to_numpy())
            columns |= {place: rows[name] for place, name in self.stored.items()}
        return [columns[place] for place in sorted(columns)]

    def _unpacked(self, cells: pa.Array) -> Iterator[tuple[int, pa.Array]]:
        by_row = cells.to_numpy(zero_copy_only=False).reshape(-1, len(self.packed))
        by_column = np.empty(by_row.shape[::-1])
        for first in range(0, len(by_row), 256):  # A tile stays in the processor's cache.
            by_column[:, first : first + 256] = by_row[first : first + 256].T
        for place, values in zip(self.packed, by_column, strict=True):
            yield place, pa.array(values, from_pandas=cells.null_count > 0).cast(self.types[place])

    def tables(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        reader = self.reader()
        for batch in filter(len, batches):
            columns = self.unpack(batch.columns, reader)
            yield pa.table(columns, [f"c{place}" for place in range(len(columns))])


class Transfer:
    """How these columns of a DataFrame can reach Python."""

    def __init__(self, frame: DataFrame, names: Sequence[str]) -> None:
        self.frame = frame
        self._names = names
        self._columns = positional(frame, names)
        self.selected = frame.select(*self._columns)
        self._spark_types = [field.dataType.simpleString() for field in self.selected.schema]
        self._types = {
            place: SAME_TYPE[kind]
            for place, kind in enumerate(self._spark_types)
            if kind in SAME_TYPE
        }
        self.origin = compat.parquet_origin(self.selected)

    def _stored(self) -> dict[int, str]:
        names = self.origin.stored_names if self.origin else []
        return {place: name for place, name in enumerate(names) if name and place in self._types}

    def whole_files(self) -> FileScan | None:
        """Where the columns are exactly those of whole local files."""
        paths: list[str | None]
        if self.frame in _OWN_FOLDERS:
            stored: Mapping[int, str] = {place: self._names[place] for place in self._types}
            paths = list(map(str, _OWN_FOLDERS[self.frame].glob("part-*.parquet")))
        elif self.origin and self.origin.is_whole:
            stored = self._stored()
            paths = list(map(local_path, islice(self.origin.files(), _MOST_SCANNED_FILES + 1)))
        else:
            return None
        if len(stored) < len(self._names) or not 0 < len(paths) <= _MOST_SCANNED_FILES:
            return None
        if None in paths:
            return None
        types = {name: self._types[place] for place, name in stored.items()}
        return FileScan.of(list(map(str, paths)), list(stored.values()), types)

    def crossing(self, pack: bool = True) -> tuple[list[Column], Unpacker]:
        """What must cross from the JVM, and how a task makes the columns from it."""
        stored = self._stored()
        metadata = compat.file_metadata(self.frame) if len(stored) >= _FEWEST_COLUMNS else None
        if metadata is None or not self._python_reads_files():
            stored = {}
        rest = [place for place in range(len(self._columns)) if place not in stored]
        packed = [place for place in rest if self._spark_types[place] in _PACKED_TYPES]
        if not pack or len(packed) < _FEWEST_COLUMNS:
            packed = []
        separate = sorted(set(rest) - set(packed))

        sent = [self._columns[place] for place in separate]
        if packed:
            sent.append(F.array(*(self._columns[place].cast("double") for place in packed)))
        if stored and metadata is not None:
            sent += [metadata["file_path"], metadata["row_index"]]
        named = [column.alias(f"sent{number}") for number, column in enumerate(sent)]
        return named, Unpacker(stored, packed, separate, self._types)

    def _python_reads_files(self) -> bool:
        """Every file must be local. The first shows whether this machine may open them."""
        spark = self.frame.sparkSession
        if compat.setting(spark, "spark.sql.caseSensitive").lower() == "true":
            return False  # `RowReader` matches names in any case.
        paths = list(map(local_path, self.frame.inputFiles()))
        if not paths or None in paths:
            return False
        return FileScan.of([str(paths[0])], [], {}) is not None
