"""Appends a model's outputs to a DataFrame in one step. Other columns never leave the JVM."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.engine.frames import col, positional, refuse_clashes
from obligor.engine.table import Derivation
from obligor.maths.columns import Columns, as_arrow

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


def with_several(
    frame: DataFrame,
    kept: Sequence[str],
    inputs: Sequence[str],
    derivation: Callable[[Columns], Iterator[Mapping[str, Any]]],
    outputs: Mapping[str, T.DataType],
) -> DataFrame:
    """The `kept` columns beside each set of outputs that `derivation` yields, streamed."""
    refuse_clashes(frame.select(*map(col, kept)), outputs)
    inputs = list(dict.fromkeys(inputs))
    carried = [col(name).alias(f"k{place}") for place, name in enumerate(kept)]
    selected = frame.select(*carried, *positional(frame, inputs))
    schema = T.StructType(
        [*selected.schema.fields[: len(kept)], *(T.StructField(*each) for each in outputs.items())]
    )

    def expand(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            keys, values = batch.columns[: len(kept)], batch.columns[len(kept) :]
            for made in derivation(Columns.of(dict(zip(inputs, values, strict=True)))):
                yield pa.record_batch(
                    [*keys, *(as_arrow(made[name]) for name in outputs)], schema.names
                )

    return selected.mapInArrow(expand, schema).toDF(*kept, *outputs)
