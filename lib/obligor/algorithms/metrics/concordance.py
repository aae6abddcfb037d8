"""How often two rows' scores are in the order of their outcomes: exactly, and by sampled pairs.

The exact count cuts outcomes and scores into bands. A pair that differs in both bands is settled
by the table of band counts. Only pairs within one band need sorting, each band in its own task.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from obligor.algorithms.preprocessing.bins import bin_codes
from obligor.algorithms.solvers.compiled import count_pairs
from obligor.core.passes import AggregateRequest, Fit, Stack, total

Pairs: TypeAlias = Callable[[Any], tuple[np.ndarray, ...]]
"""Gives a block's outcomes and scores, with nothing missing. Two weights may follow: a pair counts
for the first of its row of lesser outcome, times the second of the other."""

GATHERED_ROWS = 200_000  # The driver sorts this many quicker than a shuffle starts.
_EDGE_ROWS = 20_000  # These make the bands even enough. The count is exact whatever they are.
_BANDS = 120  # Each quantile makes two edges, and a band's number must fit a byte.


@dataclass(frozen=True)
class Concordance:
    """Pair counts. `tied` pairs have equal scores and different outcomes."""

    concordant: float
    discordant: float
    tied: float
    pairs: int
    sampled: bool = False

    @property
    def comparable(self) -> float:
        return self.concordant + self.discordant + self.tied

    @property
    def value(self) -> float:
        """Outcome ties are dropped and score ties get half credit. NaN if `undefined_reason`."""
        return (self.concordant + self.tied / 2) / self.comparable if self.comparable else np.nan

    @property
    def strict(self) -> float:
        """Every tie counts as discordant."""
        return self.concordant / self.pairs if self.pairs else np.nan

    @property
    def standard_error(self) -> float:
        """Of `value`, from drawing pairs: 0 for the exact count."""
        if not self.sampled or not self.comparable:
            return 0.0
        variance = (self.concordant + self.tied / 4) / self.comparable - self.value**2
        return float(np.sqrt(variance / self.comparable))

    @property
    def undefined_reason(self) -> str | None:
        reason = "no two rows have different outcomes that can be compared"
        return None if self.comparable else reason


def _weighted(arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    return arrays if len(arrays) == 4 else (*arrays, *np.ones((2, len(arrays[0]))))


def _count(*arrays: np.ndarray) -> np.ndarray:
    outcome, score, lower, upper = _weighted(arrays)
    order = np.argsort(outcome)
    distinct, rank = np.unique(score[order], return_inverse=True)
    return count_pairs(outcome[order], rank, len(distinct), lower[order], upper[order])


def _whole(count: float) -> float:
    return int(count) if count == int(count) else float(count)


def _rows(pairs: Pairs, block: Any) -> int:
    return len(pairs(block)[0])


def _thinned(pairs: Pairs, share: float, block: Any) -> Stack:
    arrays = pairs(block)
    if share >= 1:
        return Stack(*arrays)
    content = int(arrays[0].view(np.uint64).sum() ^ arrays[1].view(np.uint64).sum())
    drawn = np.random.default_rng(content).random(len(arrays[0])) < share
    return Stack(*(array[drawn] for array in arrays))


def gather_pairs(
    pairs: Pairs, most: int, sampled: int | None = None
) -> Fit[tuple[int, tuple[np.ndarray, ...]]]:
    """The number of rows, and all of them or, past `most`, about as many as are to be `sampled`."""
    rows = (yield from total(_rows, pairs)) or 0
    if not rows:
        return 0, (np.zeros(0), np.zeros(0))
    wanted = most if rows <= most else min(sampled or most, most)
    return rows, (yield from total(_thinned, pairs, wanted / rows)).arrays()


def sampled_concordance(pairs: Pairs, draws: int = 100_000, seed: int = 0) -> Fit[Concordance]:
    """From independent pairs. Past 2 x `draws` rows, the partitioning changes which are drawn."""
    rows, arrays = yield from gather_pairs(pairs, 2 * draws)
    order = np.lexsort(arrays[::-1])
    outcome, score, lower, upper = (array[order] for array in _weighted(arrays))
    random = np.random.default_rng(seed)
    if len(outcome) < 2:
        return Concordance(0, 0, 0, 0, sampled=True)
    if len(outcome) == rows:
        first = random.integers(rows, size=draws)
        drawn = np.array([first, (first + random.integers(1, rows, size=draws)) % rows])
    else:  # No row is used twice, so the error of sampling the rows is in the binomial error.
        drawn = random.permutation(len(outcome))[: len(outcome) // 2 * 2].reshape(2, -1)
    first, second = np.sort(drawn, axis=0)
    weight = lower[first] * upper[second] * (outcome[first] < outcome[second])
    weight /= weight[weight > 0].mean() if weight.any() else 1
    agree = np.sign(score[second] - score[first])
    concordant, discordant, tied = (_whole(weight @ (agree == sign)) for sign in (1, -1, 0))
    return Concordance(concordant, discordant, tied, len(first), sampled=True)


def exact_concordance(pairs: Pairs, gathered_rows: int = GATHERED_ROWS) -> Fit[Concordance]:
    rows, arrays = yield from gather_pairs(pairs, gathered_rows, _EDGE_ROWS)
    if len(arrays[0]) == rows:
        counts = _count(*arrays)
    else:
        bands = _Bands(pairs, _band_edges(arrays[0]), _band_edges(arrays[1]))
        tables, within = yield [
            AggregateRequest(bands.tables),
            AggregateRequest(bands.rows_by_band, per_key=_count_within),
        ]
        lower, upper = tables
        below = np.cumsum(lower, axis=0) - lower
        lower_left = np.cumsum(below, axis=1) - below
        lower_right = below.sum(axis=1, keepdims=True) - lower_left - below
        tied = below * _single_valued(bands.score_edges)
        counts = (upper * np.array([lower_left, lower_right, tied])).sum(axis=(1, 2))
        counts += 0 if within is None else within
    concordant, discordant, tied = map(_whole, counts)
    return Concordance(concordant, discordant, tied, rows * (rows - 1) // 2)


def _band_edges(sample: np.ndarray) -> np.ndarray:
    """Each quantile gets a band to itself, so heavy ties never make a large band to sort."""
    values = np.sort(sample)[:: len(sample) // _BANDS + 1]
    return np.unique(np.append(values, np.nextafter(values, np.inf)))


def _single_valued(edges: np.ndarray) -> np.ndarray:
    single = np.zeros(len(edges) + 1, bool)
    single[1:-1] = np.nextafter(edges[:-1], np.inf) == edges[1:]
    return single


@dataclass(frozen=True)
class _Bands:
    pairs: Pairs
    outcome_edges: np.ndarray
    score_edges: np.ndarray

    def _banded(self, block: Any) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        arrays = self.pairs(block)
        bands = bin_codes(np.array(arrays[:2]).T, [self.outcome_edges, self.score_edges])
        return arrays, bands[:, 0], bands[:, 1]

    def tables(self, block: Any) -> np.ndarray:
        arrays, outcome_band, score_band = self._banded(block)
        outcomes = len(self.outcome_edges) + 1
        scores = len(self.score_edges) + 1
        cell = outcome_band.astype(int) * scores + score_band
        counts = [np.bincount(cell, weight, outcomes * scores) for weight in _weighted(arrays)[2:]]
        return np.reshape(counts, (2, outcomes, scores))

    def rows_by_band(self, block: Any) -> dict[tuple[str, int], Stack]:
        arrays, outcome_band, score_band = self._banded(block)
        # In a score band, outcomes are compared by band: the outcome bands count the rest.
        by_outcome = _split("outcome", outcome_band, self.outcome_edges, arrays)
        by_score = _split("score", score_band, self.score_edges, (outcome_band, *arrays[1:]))
        return by_outcome | by_score


def _split(
    axis: str, band: np.ndarray, edges: np.ndarray, arrays: tuple[np.ndarray, ...]
) -> dict[tuple[str, int], Stack]:
    order = np.argsort(band, kind="stable")
    ends = np.cumsum(np.bincount(band, minlength=len(edges) + 1))
    parts = zip(np.split(order, ends[:-1]), _single_valued(edges), strict=True)
    return {
        (axis, number): Stack(*(array[rows] for array in arrays))
        for number, (rows, single) in enumerate(parts)
        if len(rows) and not single
    }


def _count_within(band: tuple[str, int], stack: Stack) -> np.ndarray:
    outcome, *others = stack.arrays()
    return _count(outcome.astype(float), *others)
