"""Reads Parquet in Python, ten times as fast as rows move out of the JVM."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SAME_TYPE = {
    "double": pa.float64(),
    "float": pa.float32(),
    "bigint": pa.int64(),
    "int": pa.int32(),
    "smallint": pa.int16(),
    "tinyint": pa.int8(),
    "boolean": pa.bool_(),
    "string": pa.string(),
}
"""The types that pyarrow reads as Spark does. Dates and decimals have legacy forms."""
_WINDOW_CELLS = 2_000_000
"""Decoded at once, so that a task's memory does not grow with a row group."""


def local_path(address: str) -> str | None:
    parts = urlsplit(address)
    return unquote(parts.path) if parts.scheme == "file" else None


def holds(footer: pq.FileMetaData, types: Mapping[str, pa.DataType]) -> bool:
    """Whether the file has each column, under that very name and type."""
    stored = {field.name: field.type for field in footer.schema.to_arrow_schema()}
    stored |= {name: pa.string() for name, kind in stored.items() if kind == pa.large_string()}
    return all(stored.get(name) == kind for name, kind in types.items())


def _open(path: str, types: Mapping[str, pa.DataType]) -> pq.ParquetFile:
    texts = [name for name, kind in types.items() if kind == pa.string()]
    return pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False)


class RowGroup(NamedTuple):
    path: str
    number: int
    rows: int


@dataclass(frozen=True)
class FileScan:
    """Every row of some files."""

    columns: list[str]
    types: dict[str, pa.DataType]
    row_groups: list[RowGroup]

    @staticmethod
    def of(
        paths: Sequence[str], columns: list[str], types: dict[str, pa.DataType]
    ) -> "FileScan | None":
        """None if only the executors see some file, or if Spark would convert its columns."""
        row_groups = []
        for path in sorted(paths):
            try:
                footer = pq.read_metadata(path)
            except (OSError, pa.ArrowException):
                return None
            if not holds(footer, types):
                return None
            for number in range(footer.num_row_groups):
                row_groups.append(RowGroup(path, number, footer.row_group(number).num_rows))
        return FileScan(columns, types, [group for group in row_groups if group.rows])

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.row_groups)

    def tables(self, task: int, tasks: int, batch_rows: int) -> Iterator[pa.Table]:
        """This task's share of the rows."""
        loads = [0] * tasks
        for group in sorted(self.row_groups, key=lambda group: -group.rows):
            idlest = loads.index(min(loads))
            loads[idlest] += group.rows
            if idlest == task:
                even = math.ceil(group.rows / math.ceil(group.rows / batch_rows))  # No scrap.
                with _open(group.path, self.types) as file:
                    for batch in file.iter_batches(even, [group.number], list(self.types), False):
                        # Under a new schema, as files differ in which columns may be null.
                        yield pa.table([batch[name] for name in self.columns], self.columns)


class RowReader:
    """Fetches rows by file and place. It is quick while they come in the files' order."""

    def __init__(self, types: Mapping[str, pa.DataType]) -> None:
        self._types = types
        self._address = ""
        self._windows: Iterator[pa.Table] = iter(())
        self._window = pa.table({})
        self._first = self._end = self._group_end = 0

    def take(self, addresses: pa.Array, places: np.ndarray) -> pa.Table:
        files = addresses.dictionary_encode()
        codes = files.indices.to_numpy()
        breaks = np.flatnonzero((np.diff(codes) != 0) | (np.diff(places) <= 0)) + 1
        parts: list[pa.Table] = []
        for start, rising in zip([0, *breaks], np.split(places, breaks), strict=True):
            parts += self._take_rising(files.dictionary[codes[start]].as_py(), rising)
        return pa.concat_tables(parts)

    def _take_rising(self, address: str, places: np.ndarray) -> Iterator[pa.Table]:
        while len(places):
            if address != self._address or not self._first <= places[0] < self._group_end:
                self._seek(address, int(places[0]))
            while places[0] >= self._end:
                self._window = next(self._windows)
                self._first = self._end
                self._end = self._end + len(self._window)
            inside, places = np.split(places, [np.searchsorted(places, self._end)])
            if inside[-1] - inside[0] + 1 == len(inside):
                yield self._window.slice(inside[0] - self._first, len(inside))
            else:
                yield self._window.take(inside - self._first)

    def _seek(self, address: str, place: int) -> None:
        """Goes to the start of the row group that holds this row."""
        path = str(local_path(address))
        footer = pq.read_metadata(path)
        sizes = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
        ends = np.cumsum(sizes)
        group = int(np.searchsorted(ends, place, side="right"))
        self._address = address
        self._group_end = int(ends[group])
        self._first = self._end = self._group_end - sizes[group]
        self._windows = self._decode(path, footer, group)

    def _decode(self, path: str, footer: pq.FileMetaData, group: int) -> Iterator[pa.Table]:
        """As Spark does: names match in any case, types widen, and an absent column is null."""
        spelled = {name.lower(): name for name in footer.schema.to_arrow_schema().names}
        present = {
            spelled[name.lower()]: kind
            for name, kind in self._types.items()
            if name.lower() in spelled
        }
        coded = pa.dictionary(pa.int32(), pa.string())
        schema = pa.schema(
            (name, coded if kind == pa.string() else kind) for name, kind in self._types.items()
        )
        window_rows = max(_WINDOW_CELLS // len(schema), 8192)
        with _open(path, present) as file:
            for batch in file.iter_batches(window_rows, [group], list(present), False):
                columns = [
                    batch.column(spelled[field.name.lower()]).cast(field.type)
                    if field.name.lower() in spelled
                    else pa.nulls(len(batch), field.type)
                    for field in schema
                ]
                yield pa.Table.from_arrays(columns, schema=schema)
