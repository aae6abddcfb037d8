"""Appends a model's outputs to a DataFrame in one step. Other columns never leave the JVM."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.columns import ColumnBatch, as_arrow
from obligor.engine.compat import HAS_ARROW_UDF, to_arrow_schema
from obligor.engine.frames import col, positional, refuse_clashes
from obligor.engine.table import Derivation
from obligor.engine.transfer import Transfer, Unpacker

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

    if not inputs:  # A model of no columns still needs to know how many rows there are.
        sent = [F.lit(0).alias("row")]
        unpacker = Unpacker({}, [], [0], {})
        inputs = [""]
    else:  # pandas would make an object of each packed row.
        sent, unpacker = Transfer(frame, inputs).crossing(pack=HAS_ARROW_UDF)

    def derived(batches: Iterator[list[pa.Array]]) -> Iterator[Mapping[str, Any]]:
        reader = unpacker.reader()
        for crossed in batches:
            columns = dict(zip(inputs, unpacker.unpack(crossed, reader), strict=True))
            yield derivation(ColumnBatch.of(columns, vectors))

    def from_arrow(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for made in derived(rows.flatten() for rows in batches):
            arrays = [as_arrow(made[name]).cast(fields.field(plain[name]).type) for name in plain]
            yield pa.StructArray.from_arrays(arrays, fields.names)

    def from_pandas(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for made in derived([as_arrow(rows[name]) for name in rows] for rows in batches):
            yield pd.DataFrame(
                {
                    plain[name]: np.asarray(made[name])
                    if isinstance(made[name], pa.Array)
                    else made[name]
                    for name in plain
                }
            )

    udf: Any = F.arrow_udf if HAS_ARROW_UDF else F.pandas_udf
    score = udf(from_arrow if HAS_ARROW_UDF else from_pandas, schema)
    scored = frame.withColumn(_RESULT, score(F.struct(*sent)))
    results = (col(_RESULT)[plain[name]].alias(name) for name in plain)
    return scored.select("*", *results).drop(_RESULT)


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
            keys = batch.columns[: len(kept)]
            values = batch.columns[len(kept) :]
            for made in derivation(ColumnBatch.of(dict(zip(inputs, values, strict=True)))):
                yield pa.record_batch(
                    [*keys, *(as_arrow(made[name]) for name in outputs)], schema.names
                )

    return selected.mapInArrow(expand, schema).toDF(*kept, *outputs)
