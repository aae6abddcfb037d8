"""Exact order statistics of many series at once, in memory that does not grow with the rows.

Doubles sort as their bit patterns do. Each pass counts the next bits of only those values whose
leading bits match a wanted rank's, so two or three passes usually find every value.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from obligor.core.passes import Fit, total

Series: TypeAlias = Callable[[Any], dict[Any, np.ndarray]]

_FIRST_BITS = 20  # The sign, the exponent, and 256 steps within each power of two.
_NEXT_BITS = 10  # A thousand counts for each wanted value.
_FEW_ENOUGH = 4_000  # With no more candidates than this, all their remaining bits are counted.
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class _Counts:
    keys: np.ndarray
    counts: np.ndarray

    def __add__(self, other: "_Counts") -> "_Counts":
        keys, index = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        return _Counts(keys, np.bincount(index, np.append(self.counts, other.counts)).astype(int))


@dataclass(frozen=True)
class _Search:
    """The wanted values' leading `bits`, and their ranks among the values that share those."""

    bits: int
    next_bits: int
    prefixes: np.ndarray
    ranks: np.ndarray

    def refined(self, counts: _Counts) -> "_Search":
        reached = np.cumsum(counts.counts)
        before = reached - counts.counts
        lowest_child = self.prefixes << np.uint64(self.next_bits - self.bits)
        ranks = before[np.searchsorted(counts.keys, lowest_child)] + self.ranks
        index = np.searchsorted(reached, ranks, side="right")
        step = 64 if counts.counts[index].max() <= _FEW_ENOUGH else _NEXT_BITS
        bits = self.next_bits
        return _Search(bits, min(bits + step, 64), counts.keys[index], ranks - before[index])


def _count(series: Series, searches: dict[Hashable, _Search] | None, block: Any) -> dict:
    counted = {}
    for name, values in series(block).items():
        if not len(values) or (searches is not None and name not in searches):
            continue
        bits = (values + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN)
        next_bits = _FIRST_BITS
        if searches is not None:
            search = searches[name]
            keys = keys[np.isin(keys >> np.uint64(64 - search.bits), search.prefixes)]
            next_bits = search.next_bits
        counted[name] = _Counts(*np.unique(keys >> np.uint64(64 - next_bits), return_counts=True))
    return counted


def order_statistics(
    series: Series, ranks: Callable[[int], Sequence[int] | np.ndarray]
) -> Fit[dict[Any, np.ndarray]]:
    """For each series, its sorted values at `ranks(n)`, from 0. No value may be NaN."""
    counted = (yield from total(_count, series, None)) or {}
    searches = {}
    for name, counts in counted.items():
        rows = int(counts.counts.sum())
        wanted = np.clip(np.array(ranks(rows), int), 0, rows - 1)
        searches[name] = _Search(0, _FIRST_BITS, np.zeros(len(wanted), np.uint64), wanted)
    while True:
        searches |= {name: searches[name].refined(counts) for name, counts in counted.items()}
        unfinished = {name: search for name, search in searches.items() if search.bits < 64}
        if not unfinished:
            break
        counted = yield from total(_count, series, unfinished)
    keys = {name: search.prefixes for name, search in searches.items()}
    return {name: np.where(k >= _SIGN, k ^ _SIGN, ~k).view(float) for name, k in keys.items()}


def medians(series: Series) -> Fit[dict[Any, float]]:
    middles = yield from order_statistics(series, lambda rows: [(rows - 1) // 2, rows // 2])
    return {name: float(pair.mean()) for name, pair in middles.items()}
