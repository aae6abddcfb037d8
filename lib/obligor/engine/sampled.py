"""A table that keeps a sample of its rows on the driver, and so spares the passes that draw it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from obligor.core.blocks import in_sample
from obligor.core.columns import ColumnBatch
from obligor.core.passes import AggregateRequest, View, answer_from
from obligor.core.paths import StoragePath
from obligor.engine.table import Derivation, Table


class SampledTable(Table):
    """Samples are drawn by key, so a smaller one of the same seed lies within the one that is kept.

    That one is gathered in the first pass. Every fit must draw by the column `key`, and look only
    at the rows of the `view`.
    """

    def __init__(
        self, table: Table, names: Sequence[str], key: str, view: View, share: float
    ) -> None:
        self._table = table
        self._share = share
        self._sample: list[ColumnBatch] | None = None

        def gather(rows: ColumnBatch) -> list[pa.Table]:
            rows = rows.take(in_sample(rows.integer(key).view(np.uint64), share))
            return [pa.table({name: _decoded(rows.arrow(name)) for name in names})]

        self._gathering = AggregateRequest(gather, (view,))

    def _is_at_hand(self, request: AggregateRequest) -> bool:
        share, seed = request.sample or (np.inf, 0)
        return self._sample is not None and share <= self._share and seed == 0

    def answer(self, requests: list[AggregateRequest]) -> list[Any]:
        if self._sample is None:
            *answers, parts = self._table.answer([*requests, self._gathering])
            rows = pa.concat_tables(parts)
            self._sample = [ColumnBatch.of(dict(zip(rows.column_names, rows.columns, strict=True)))]
            return answers
        near = iter(answer_from(self._sample, list(filter(self._is_at_hand, requests))))
        others = [request for request in requests if not self._is_at_hand(request)]
        far = iter(self._table.answer(others) if others else ())
        return [next(near if self._is_at_hand(request) else far) for request in requests]

    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        self._table.derive(derivation, schema, folder)


def _decoded(values: pa.Array) -> pa.Array:
    """Each block has a dictionary of its own."""
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
