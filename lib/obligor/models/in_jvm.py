"""Scores a short formula by its exported SQL, which saves moving the rows to Python."""

from collections.abc import Callable, Iterable, Mapping

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.learners.mars import Splines
from obligor.engine.any_frame import Frame
from obligor.engine.fitted_stage import Learned
from obligor.engine.frames import col, field, readable_columns, refuse_clashes
from obligor.export.query import Query
from obligor.export.terms import RawColumns

_PREFIX = "_obligor_sql"
_MOST_CHARACTERS = 40_000  # About 200 terms. Spark's planning grows with the text.


def scored_in_jvm(
    frame: Frame,
    learned: Learned,
    models: Iterable[object],
    write: Callable[[RawColumns], Mapping[str, str]],
    offset: str | None = None,
) -> DataFrame | None:
    """Adds the outputs that `write` gives in SQL. None if they could differ, or be slower."""
    inputs = learned.inputs
    formulas = all(isinstance(model, LinearFit | Splines) for model in models)
    if isinstance(frame, pd.DataFrame) or learned.vectors or not formulas:
        return None
    # Spark has its own spelling of a number that is a category, and a collation its own matches.
    if any(field(frame, name).dataType != T.StringType() for name in inputs.levels):
        return None
    names = list(dict.fromkeys([*inputs.names, *filter(None, [offset])]))
    aliases = [f"{_PREFIX}_input{number}" for number in range(len(names))]
    query = Query("spark", "input", _PREFIX)
    sources = dict(zip(map(str.lower, names), aliases, strict=True))
    outputs = write(RawColumns.read(query, inputs, {}, offset, sources))
    results = query.add(list(outputs.values()))
    text = "".join(sql for step in query.steps for sql in step.values())
    # Escapes depend on the session's settings, and other alphabets' lower case on the JVM.
    if len(text) > _MOST_CHARACTERS or "\\" in text or not text.isascii():
        return None
    refuse_clashes(frame, outputs)
    frame = frame.select("*", *readable_columns(frame, names, aliases))
    for step in query.steps:
        frame = frame.selectExpr("*", *(f"{sql} AS {name}" for name, sql in step.items()))
    named = (col(result).alias(name) for result, name in zip(results, outputs, strict=True))
    return frame.select("*", *named).drop(
        *aliases, *(name for step in query.steps for name in step)
    )
