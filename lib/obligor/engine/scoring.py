"""Appends a model's outputs to a DataFrame in one step. Other columns never leave the JVM."""

from collections.abc import Mapping, Sequence

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.engine.frames import col, positional, refuse_clashes
from obligor.engine.table import Derivation
from obligor.maths.columns import Columns

_RESULT = "_obligor_result"


def with_outputs(
    frame: DataFrame,
    inputs: Sequence[str],
    derivation: Derivation,
    outputs: Mapping[str, T.DataType],
    vectors: Mapping[str, Sequence[str]] = {},
) -> DataFrame:
    refuse_clashes(frame, outputs)
    plain = {name: f"c{place}" for place, name in enumerate(outputs)}

    def score(rows: pd.DataFrame) -> pd.DataFrame:
        arrays = {name: rows[f"c{place}"] for place, name in enumerate(inputs)}
        made = derivation(Columns.of(arrays or {"": rows["row"]}, vectors))
        return pd.DataFrame({plain[name]: made[name] for name in plain})

    schema = T.StructType([T.StructField(plain[name], kind) for name, kind in outputs.items()])
    rows = F.struct(*positional(frame, inputs) or [F.lit(0).alias("row")])
    scored = frame.withColumn(_RESULT, F.pandas_udf(score, schema)(rows))  # type: ignore[call-overload]
    return scored.select("*", *(col(_RESULT)[plain[name]].alias(name) for name in plain)).drop(
        _RESULT
    )
