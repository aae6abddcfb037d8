"""Appends a model's outputs to a DataFrame in one step. Other columns never leave the JVM."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.columns import ColumnBatch, as_arrow
from obligor.engine.compat import to_arrow_schema
from obligor.engine.frames import col, positional, refuse_clashes
from obligor.engine.table import Derivation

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

    schema = T.StructType([T.StructField(plain[name], kind) for name, kind in outputs.items()])
    fields = to_arrow_schema(schema)

    def derived(rows: Sequence[Any]) -> Mapping[str, Any]:
        return derivation(ColumnBatch.of(dict(zip(inputs or [""], rows, strict=True)), vectors))

    def from_arrow(rows: pa.Array) -> pa.Array:
        made = derived(rows.flatten())
        arrays = [as_arrow(made[name]).cast(fields.field(plain[name]).type) for name in plain]
        return pa.StructArray.from_arrays(arrays, fields.names)

    def from_pandas(rows: pd.DataFrame) -> pd.DataFrame:
        made = derived([rows[name] for name in rows])
        return pd.DataFrame({plain[name]: made[name] for name in plain})

    score: Any = (
        F.arrow_udf(from_arrow, schema)  # type: ignore[call-overload]
        if hasattr(F, "arrow_udf")  # From Spark 4.1.
        else F.pandas_udf(from_pandas, schema)  # type: ignore[call-overload]
    )
    rows = F.struct(*positional(frame, inputs) or [F.lit(0).alias("row")])
    scored = frame.withColumn(_RESULT, score(rows))
    return scored.select("*", *(col(_RESULT)[plain[name]].alias(name) for name in plain)).drop(
        _RESULT
    )


def with_several(
    frame: DataFrame,
    kept: Sequence[str],
    inputs: Sequence[str],
    derivation: Callable[[ColumnBatch], Iterator[Mapping[str, Any]]],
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
            for made in derivation(ColumnBatch.of(dict(zip(inputs, values, strict=True)))):
                yield pa.record_batch(
                    [*keys, *(as_arrow(made[name]) for name in outputs)], schema.names
                )

    return selected.mapInArrow(expand, schema).toDF(*kept, *outputs)
