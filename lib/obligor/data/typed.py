"""Gives a source's cells their meaning."""

from collections.abc import Collection, Mapping

import duckdb
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.core.paths import StoragePath
from obligor.data.csv_values import ColumnReader
from obligor.data.readers.csv_files import Conversion
from obligor.data.readers.sources import Opened
from obligor.data.text_numbers import as_number, is_filled, numeric_texts
from obligor.engine.frames import col, kind_of
from obligor.engine.session import translate_spark_errors
from obligor.errors import ObligorError
from obligor.settings.base import matches
from obligor.settings.sources import Source


def csv_conversion(
    source: Source, names: list[str], kinds: dict[str, str], commas: bool
) -> Conversion:
    def convert(database: duckdb.DuckDBPyConnection) -> list[str]:
        columns = {f"c{index}": name for index, name in enumerate(names)}
        sql = ColumnReader(database, source, commas).conversions(columns, kinds)
        return [sql[column] for column in columns]

    return convert


def read_typed(
    opened: Opened,
    wanted: Mapping[str, str],
    expected: Mapping[str, str],
    scratch: StoragePath,
    features: Collection[str] = (),
) -> DataFrame:
    """`wanted` maps the job's names to the source's. `expected` is by the former."""

    kinds = {wanted[name]: kind for name, kind in expected.items() if name in wanted}
    commas = all(each.separator == "," for each in opened.layouts)
    convert = csv_conversion(opened.source, list(wanted.values()), kinds, commas)
    frame = opened.cells(wanted, scratch, convert)
    if opened.layouts:
        return frame
    with translate_spark_errors(opened.source.label):
        undeclared = [
            name
            for name in wanted
            if name in features and name not in expected and not matches(name, opened.source.text)
        ]
        amounts = dict.fromkeys(numeric_texts(frame, undeclared), "number")
        return conform(frame, amounts | dict(expected), opened.source.label)


def conform(frame: DataFrame, expected: Mapping[str, str], label: str) -> DataFrame:
    """Turns text into the numbers or dates that are expected, or names a value that is not."""
    casts: dict[str, Column] = {}
    copies: dict[str, Column] = {}
    for each in frame.schema:
        wanted = expected.get(each.name)
        if wanted == "number" and kind_of(each) == "text":
            casts[each.name] = as_number(each.name)
        elif wanted == "date" and kind_of(each) == "text":
            plain = f"_obligor_text{len(copies)}"  # In SQL text, Spark would replace any ${name}.
            copies[plain] = col(each.name)
            casts[each.name] = F.expr(f"try_cast({plain} AS date)")
        elif {wanted, wanted and kind_of(each)} == {"number", "date"}:
            raise ObligorError(
                f"{label}: column {each.name!r} holds {kind_of(each)}s, not {wanted}s."
            )
    if not casts:
        return frame
    frame = frame.withColumns(copies)
    unread = [F.when(cast.isNull() & is_filled(name), col(name)) for name, cast in casts.items()]
    (found,) = frame.agg(*(F.struct(F.count(each), F.min(each)) for each in unread)).collect()
    for name, (rows, example) in zip(casts, found, strict=True):
        if rows:
            raise ObligorError(
                f"{label}: column {name!r} has {rows:,} values that are not {expected[name]}s, "
                f"such as {example[:40]!r}. Correct them, convert the column under `derive`, "
                "or list it under the source's `text`."
            )
    return frame.withColumns(casts).drop(*copies)
