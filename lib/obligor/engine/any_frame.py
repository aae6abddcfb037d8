"""Lets the library take a pandas frame, and a label in words, wherever it takes Spark's numbers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.linalg import Vector
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.words import Words, code_of
from obligor.engine.frames import field, kinds, require_numbers
from obligor.engine.table import Execution, LocalTable, Table, open_table
from obligor.errors import ObligorError

Frame: TypeAlias = DataFrame | pd.DataFrame
SameFrame = TypeVar("SameFrame", bound=Frame)
R = TypeVar("R")

_SPARK_TYPES: dict[str, T.DataType] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "boolean"], T.DoubleType()),
    **dict.fromkeys(["datetime64", "datetime", "date"], T.DateType()),
    **dict.fromkeys(["timedelta64", "timedelta"], T.DayTimeIntervalType()),
    "decimal": T.DecimalType(),
}
"""By the names of pandas' `infer_dtype`. Any other column holds vectors or text."""


class _PandasSchema:
    """What `engine.frames` reads of a DataFrame, so that its checks serve pandas too."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.columns = list(map(str, frame.columns))
        self.schema = [_spark_field(str(name), values) for name, values in frame.items()]
        for column in self.schema:  # A stage records its vector's items in `attrs`.
            column.metadata |= frame.attrs.get(f"obligor.{column.name}", {})


def _spark_field(name: str, values: pd.Series) -> T.StructField:
    present = values.dropna()
    if present.empty:
        return T.StructField(name, T.NullType())
    if isinstance(first := present.iloc[0], list | tuple | np.ndarray | Vector):
        size = {"ml_attr": {"num_attrs": len(first)}}
        return T.StructField(name, T.ArrayType(T.DoubleType()), metadata=size)
    if isinstance(present.dtype, pd.CategoricalDtype):
        present = present.cat.categories
    return T.StructField(name, _SPARK_TYPES.get(pd.api.types.infer_dtype(present), T.StringType()))


def schema_of(frame: Frame) -> DataFrame:
    """For `kinds`, `require_numbers` and the other checks of names and types."""
    return cast(DataFrame, _PandasSchema(frame)) if isinstance(frame, pd.DataFrame) else frame


def pandas_batch(
    frame: pd.DataFrame, names: Sequence[str], vectors: Mapping[str, Sequence[str]] = {}
) -> ColumnBatch:
    """These columns, each in the form in which it would come from Spark."""
    schema = schema_of(frame)
    arrays = {}
    for name in names:
        column = field(schema, name)
        arrays[name] = _as_from_spark(frame.iloc[:, schema.columns.index(column.name)], column)
    return ColumnBatch.of(arrays or {"": pa.nulls(len(frame))}, vectors)


def _as_from_spark(values: pd.Series, column: T.StructField) -> pa.Array | pd.Series:
    match column.dataType:
        case T.NullType():
            return pa.nulls(len(values))
        case T.DateType():
            days = pd.to_datetime(values.astype(object)).dt.tz_localize(None)
            return (days - pd.Timestamp("1970-01-01")).dt.days
        case T.DecimalType():
            return values.astype(float)
        case T.StringType():
            return pa.array(values.astype("string"), pa.string())
        case T.ArrayType():
            return values.map(
                lambda items: items.toArray() if isinstance(items, Vector) else np.array(items),
                na_action="ignore",
            )
    return values.astype(object) if isinstance(values.dtype, pd.CategoricalDtype) else values


@contextmanager
def open_frame(
    frame: Frame,
    names: Sequence[str],
    execution: Execution = "auto",
    vectors: Mapping[str, Sequence[str]] = {},
    light: bool = False,
) -> Iterator[Table]:
    """As `open_table`. A pandas frame is served in this process, with no Spark session."""
    if not isinstance(frame, pd.DataFrame):
        with open_table(frame, names, execution, vectors, light) as table:
            yield table
    elif execution == "spark":
        raise ObligorError("execution='spark' needs a Spark DataFrame, and this one is pandas'.")
    else:
        yield LocalTable([pandas_batch(frame, names, vectors)])


def with_label(schema: DataFrame, label: str, words: Words, fit: Fit[R]) -> Fit[R]:
    """The fit, on rows whose label is a number even if the frame has it in words."""
    if kinds(schema, [label])[label] != "text":
        require_numbers(schema, [label])
        return (yield from fit)

    def coded(rows: ColumnBatch) -> ColumnBatch:
        text = rows.text(label)
        codes = np.array([code_of(level, words) for level in text.levels], float)
        return rows.with_numbers(**{label: codes[text.codes]})

    def first_unknown(rows: ColumnBatch) -> dict[str, int]:
        """One word of each block is enough to name, and free text would fill the driver."""
        text = rows.text(label)
        used = (text.levels[code] for code in np.unique(text.codes))
        word = next((level for level in used if code_of(level, words) is None), None)
        return {} if word is None else {word: 1}

    def refuse_unknown() -> Fit[None]:
        if unknown := (yield from total(first_unknown)):
            known = ", ".join(word for own in words.values() for word in own if len(word) > 1)
            raise ObligorError(
                f"Column {label!r} must hold numbers, or words such as {known}, but holds "
                f"{min(unknown)!r}. Cast or recode it first."
            )

    return (yield from together({"words": refuse_unknown(), "fit": through(coded, fit)}))["fit"]
