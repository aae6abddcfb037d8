"""The middle of a sandwich variance, with the rows of each key summed first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from obligor.core.passes import AggregateRequest, Fit, Stack, ask, total

_CELLS_A_TASK = 4_000_000  # 32 MB of sums, which a task sorts in memory.


def _by_key(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(keys)
    distinct, firsts = np.unique(keys[order], return_index=True)
    return distinct, np.add.reduceat(values[order], firsts)


def _outer(values: np.ndarray) -> np.ndarray:
    return values.T @ values


def clustered_products(
    influence: Callable[[Any], np.ndarray], cells: int, clustered: bool
) -> Fit[np.ndarray]:
    """`influence` gives a block's rows by terms; there are about `cells` of them in all."""
    if not clustered:
        return (yield from total(lambda block: _outer(influence(block))))
    buckets = np.uint64(cells // _CELLS_A_TASK + 1)

    def scatter(block: Any) -> dict[int, Stack]:
        keys, sums = _by_key(block.key, influence(block))
        bucket = keys % buckets
        return {
            int(index): Stack(keys[bucket == index], sums[bucket == index])
            for index in np.unique(bucket)
        }

    def gathered(_: int, stack: Stack) -> np.ndarray:
        return _outer(_by_key(*stack.arrays())[1])

    return (yield from ask(AggregateRequest(scatter, per_key=gathered)))
