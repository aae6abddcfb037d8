"""Local Parquet and SAS files: their columns, their own count of rows, and a copy for Spark."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from obligor.data.readers.csv_layout import column_index, name_key
from obligor.data.readers.faults import Faults
from obligor.data.readers.listing import DataFile
from obligor.errors import ObligorError

if TYPE_CHECKING:
    from pandas.io.sas.sas7bdat import SAS7BDATReader

_BATCH_ROWS = 65_536  # Enough for a good row group, and little memory even for a wide file.
_SAS_ENCODINGS = {"wlatin1": "cp1252", "wlatin2": "cp1250", "wcyrillic": "cp1251"}
"""pandas 1.5 reports these by SAS's names, which Python does not know."""


@dataclass(frozen=True)
class TypedFile:
    """A file that states its columns' types and its number of rows."""

    listed: DataFile
    schema: pa.Schema
    rows: int
    sas_encoding: str | None = None
    """Unset for Parquet."""

    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        if self.sas_encoding is None:
            with pq.ParquetFile(self.listed.local) as parquet:
                yield from parquet.iter_batches(_BATCH_ROWS, columns=names)
            return
        with _sas_reader(self.listed, self.sas_encoding) as reader:
            for chunk in reader:
                yield pa.RecordBatch.from_pandas(chunk[names])


def parquet_file(file: DataFile) -> TypedFile:
    try:
        footer = pq.read_metadata(file.local)
    except (pa.ArrowException, OSError):
        raise ObligorError(f"{file.path} is not a whole Parquet file.") from None
    return TypedFile(file, footer.schema.to_arrow_schema(), footer.num_rows)


def sas_file(file: DataFile, encoding: str) -> TypedFile:
    """The file's header names its encoding, unless the source states one other than UTF-8."""
    if encoding == "utf-8":
        with _sas_reader(file, "latin-1") as reader:  # pandas 1.5 cannot `infer` it.
            named = vars(reader).get("inferred_encoding") or reader.file_encoding
        encoding = _SAS_ENCODINGS.get(named, named)
    with _sas_reader(file, encoding) as reader:
        first = reader.read(1)
        types = {"f": pa.float64(), "M": pa.timestamp("us")}
        columns = [(name, types.get(kind.kind, pa.string())) for name, kind in first.dtypes.items()]
        return TypedFile(file, pa.schema(columns), reader.row_count, encoding)


@contextmanager
def _sas_reader(file: DataFile, encoding: str) -> Iterator["SAS7BDATReader"]:
    import pandas as pd

    try:
        with pd.read_sas(
            file.local, format="sas7bdat", encoding=encoding, chunksize=_BATCH_ROWS
        ) as reader:
            yield reader
    except (UnicodeError, LookupError):
        raise ObligorError(
            f"{file.path} has text in another encoding. Set its `encoding`."
        ) from None
    except (ValueError, AttributeError, struct.error) as failure:
        raise ObligorError(f"{file.path} is not a whole SAS data set: {failure}") from None


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """The nearest type that every Spark reads from Parquet."""
    if pa.types.is_dictionary(kind):
        return _for_spark(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_float16(kind):
        return pa.float32()
    return pa.string() if pa.types.is_time(kind) or pa.types.is_large_string(kind) else kind


@dataclass(frozen=True)
class TypedFiles:
    """The files of one table. They are aligned by name, and one that lacks a column has nulls."""

    files: Sequence[TypedFile]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @cached_property
    def _columns(self) -> dict[str, list[pa.Field]]:
        """Each spelling and type of each column, by its key."""
        columns: dict[str, list[pa.Field]] = {}
        for schema in dict.fromkeys(file.schema.remove_metadata() for file in self.files):
            for field in schema:
                columns.setdefault(name_key(field.name), []).append(field)
        return columns

    @property
    def names(self) -> list[str]:
        partitions = {
            name_key(name): name for file in self.files for name in file.listed.partitions
        }
        stored = {key: fields[0].name for key, fields in self._columns.items()}
        return [*stored.values(), *(name for key, name in partitions.items() if key not in stored)]

    @property
    def spark_can_read(self) -> bool:
        """It cannot read SAS, nanoseconds, times of day, or a column whose type varies by file."""
        for fields in self._columns.values():
            kinds = {field.type for field in fields}
            if len({_for_spark(kind) for kind in kinds}) > 1 or any(map(_is_foreign, kinds)):
                return False
        return self.files[0].sas_encoding is None

    def copy(self, names: Sequence[str], target: Path) -> None:
        """Writes the named columns as c0, c1, ..., with the rows in the files' order."""
        with Faults() as faults:
            types = []
            for name in names:
                with faults.noted():
                    types.append(self._common_type(name))
        schema = pa.schema((f"c{index}", kind) for index, kind in enumerate(types))
        with pq.ParquetWriter(target, schema) as writer:
            for file in self.files:
                for columns in _aligned(file, names):
                    try:
                        cast = list(map(_cast, columns, types))
                    except pa.ArrowInvalid:
                        raise ObligorError(
                            f"{file.listed.path} has values that do not fit exactly into the "
                            "other files' types. Save all the files with one schema."
                        ) from None
                    writer.write_batch(pa.record_batch(cast, schema=schema))

    def _common_type(self, name: str) -> pa.DataType:
        kinds = {_for_spark(field.type) for field in self._columns.get(name_key(name), [])}
        kinds = kinds - {pa.null()} or {pa.string()}
        try:
            schemas = [pa.schema([(name, kind)]) for kind in kinds]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            raise ObligorError(
                f"Column {name!r} is {' and '.join(sorted(map(str, kinds)))} in different files, "
                f"beside {self.files[0].listed.path}. Save all the files with one schema."
            ) from None


def _is_foreign(kind: pa.DataType) -> bool:
    if pa.types.is_timestamp(kind):
        return kind.unit == "ns"
    return pa.types.is_time(kind) or pa.types.is_float16(kind)


def _aligned(file: TypedFile, names: Sequence[str]) -> Iterator[list[pa.Array]]:
    """Batches of the named columns: from the file, or else from its folder's name, or else null."""
    stored = file.schema.names
    keys = set(map(name_key, stored))
    own = {
        name: stored[column_index(stored, name, file.listed.path)]
        for name in names
        if name_key(name) in keys
    }
    partitions = {name_key(name): value for name, value in file.listed.partitions.items()}
    for batch in file.batches(list(dict.fromkeys(own.values())) or stored[:1]):
        yield [
            batch[own[name]]
            if name in own
            else pa.repeat(partitions.get(name_key(name)), batch.num_rows)
            for name in names
        ]


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Only a part of a microsecond may be lost."""
    return column.cast(kind, safe=not pa.types.is_timestamp(kind))
