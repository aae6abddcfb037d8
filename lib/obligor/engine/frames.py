"""Choosing a DataFrame's columns by their literal names, and telling numbers from text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias
from weakref import WeakKeyDictionary

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.paths import spark_address
from obligor.errors import ObligorError, suggest

Kind: TypeAlias = Literal["number", "text", "date", "vector"]

_MICROSECONDS_A_DAY = 86_400e6

# A search for each of thousands of columns would take seconds.
_FIELDS: WeakKeyDictionary[DataFrame, dict[str, list[T.StructField]]] = WeakKeyDictionary()


def col(name: str) -> Column:
    """The column of exactly this name: a dot in it is no nested field."""
    return F.col("`" + name.replace("`", "``") + "`")


def field(frame: DataFrame, name: str) -> T.StructField:
    """Matches in any letter case, as Spark does."""
    if frame not in _FIELDS:
        by_name = defaultdict(list)
        for each in frame.schema:
            by_name[each.name.lower()].append(each)
        _FIELDS[frame] = by_name
    matches = _FIELDS[frame].get(name.lower())
    if not matches:
        raise ObligorError(f"There is no column {name!r}.{suggest(name, frame.columns)}")
    if len(matches) > 1:
        twins = " and ".join(repr(each.name) for each in matches)
        raise ObligorError(f"The columns {twins} cannot be told apart. Rename or drop one.")
    return matches[0]


def kind_of(column: T.StructField) -> Kind:
    data_type = column.dataType
    if isinstance(data_type, T.NumericType | T.BooleanType | T.NullType):
        return "number"
    if isinstance(data_type, T.StringType | T.VarcharType | T.CharType):
        return "text"
    if isinstance(data_type, T.DateType | T.TimestampType | T.TimestampNTZType):
        return "date"
    if data_type.simpleString() in ("vector", "array<double>", "array<float>"):
        return "vector"
    raise ObligorError(
        f"Column {column.name!r} is of type {data_type.simpleString()}. "
        "Only numbers, text, dates and vectors can be used."
    )


def kinds(frame: DataFrame, names: Iterable[str]) -> dict[str, Kind]:
    return {name: kind_of(field(frame, name)) for name in names}


def require_numbers(frame: DataFrame, names: Iterable[str]) -> None:
    for name, kind in kinds(frame, names).items():
        if kind in ("text", "vector"):
            raise ObligorError(
                f"Column {name!r} must hold numbers, but holds {kind}. Cast it first."
            )


def readable(frame: DataFrame, name: str) -> Column:
    """The column in a form that Arrow carries to NumPy. A date is its days since 1970."""
    column = field(frame, name)
    if isinstance(column.dataType, T.TimestampType):  # In UTC, whatever the session's time zone.
        return F.floor(F.unix_micros(col(name)) / _MICROSECONDS_A_DAY).cast("int")
    if kind_of(column) == "date":
        return F.unix_date(col(name).cast("date"))
    if isinstance(column.dataType, T.DecimalType | T.NullType):
        return col(name).cast("double")
    if column.dataType.simpleString() == "vector":
        from pyspark.ml.functions import vector_to_array

        return F.when(col(name).isNotNull(), vector_to_array(col(name)))
    return col(name)


def vector_items(frame: DataFrame, name: str) -> tuple[str, ...]:
    """The names of a vector's items: those that VectorAssembler recorded, or else numbered."""
    recorded = field(frame, name).metadata.get("ml_attr", {})
    size = recorded.get("num_attrs")
    if size is None:
        first = frame.where(col(name).isNotNull()).select(F.size(readable(frame, name))).first()
        size = first[0] if first else 0
    attributes = [each for group in recorded.get("attrs", {}).values() for each in group]
    named = {each["idx"]: each["name"] for each in attributes if "name" in each}
    names = tuple(named.get(place, f"{name}_{place}") for place in range(size))
    return names if len(set(names)) == size else tuple(f"{name}_{place}" for place in range(size))


def positional(frame: DataFrame, names: Sequence[str]) -> list[Column]:
    """The columns under plain names, since Arrow UDFs misread dots."""
    return readable_columns(frame, names, [f"c{place}" for place in range(len(names))])


def readable_columns(
    frame: DataFrame, names: Sequence[str], aliases: Sequence[str]
) -> list[Column]:
    return [readable(frame, name).alias(alias) for name, alias in zip(names, aliases, strict=True)]


def refuse_clashes(frame: DataFrame, outputs: Iterable[str]) -> None:
    taken = {name.lower() for name in frame.columns}
    for name in outputs:
        if name.lower() in taken:
            raise ObligorError(f"The input already has a column {name!r}. Drop or rename it.")


def key_hash(*columns: Column) -> Column:
    """Hashed as text, so that a key gives one result whether a file holds it as text or number."""
    return F.xxhash64(*(F.coalesce(each.cast("string"), F.lit("")) for each in columns))


def with_columns(frame: DataFrame, columns: Mapping[str, Column]) -> DataFrame:
    """For columns that may be none, which Spark Connect's `withColumns` refuses."""
    return frame.withColumns(dict(columns)) if columns else frame


def literal_path(path: object) -> str:
    """Spark's file readers take a path for a pattern."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", spark_address(path))
