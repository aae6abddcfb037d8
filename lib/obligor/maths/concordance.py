"""How often two rows' scores are in the order of their outcomes: exactly, and by sampled pairs.

The exact count cuts outcomes and scores into bands. A pair that differs in both bands is settled
by the table of band counts. Only pairs within one band need sorting, each band in its own task.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from obligor.maths.bins import bin_codes
from obligor.maths.compiled import count_pairs
from obligor.maths.passes import Ask, Fit, Stack, total

Pairs: TypeAlias = Callable[[Any], tuple[np.ndarray, np.ndarray]]
"""Gives a block's outcomes and scores, with nothing missing."""

GATHERED_ROWS = 200_000
_BANDS = 120


@dataclass(frozen=True)
class Concordance:
    """Pair counts. `tied` pairs have equal scores and different outcomes."""

    concordant: int
    discordant: int
    tied: int
    pairs: int
    sampled: bool = False

    @property
    def comparable(self) -> int:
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
        return None if self.comparable else "no two rows have different outcomes"


def _count(outcome: np.ndarray, score: np.ndarray) -> np.ndarray:
    order = np.argsort(outcome)
    distinct, rank = np.unique(score[order], return_inverse=True)
    return count_pairs(outcome[order], rank, len(distinct))


def _rows(pairs: Pairs, block: Any) -> int:
    return len(pairs(block)[0])


def _thinned(pairs: Pairs, share: float, block: Any) -> Stack:
    outcome, score = pairs(block)
    if share < 1:
        content = int(score.view(np.uint64).sum() ^ outcome.view(np.uint64).sum())
        drawn = np.random.default_rng(content).random(len(score)) < share
        outcome, score = outcome[drawn], score[drawn]
    return Stack(outcome, score)


def gather_pairs(pairs: Pairs, most: int) -> Fit[tuple[int, np.ndarray, np.ndarray]]:
    rows = (yield from total(_rows, pairs)) or 0
    if not rows:
        return 0, np.zeros(0), np.zeros(0)
    outcome, score = (yield from total(_thinned, pairs, most / rows)).arrays()
    order = np.lexsort((score, outcome))
    return rows, outcome[order], score[order]


def sampled_concordance(pairs: Pairs, draws: int = 100_000, seed: int = 0) -> Fit[Concordance]:
    """From independent pairs. Past 2 x `draws` rows, the partitioning changes which are drawn."""
    rows, outcome, score = yield from gather_pairs(pairs, 2 * draws)
    random = np.random.default_rng(seed)
    if len(outcome) < 2:
        return Concordance(0, 0, 0, 0, sampled=True)
    if len(outcome) == rows:
        first = random.integers(rows, size=draws)
        second = (first + random.integers(1, rows, size=draws)) % rows
    else:  # No row is used twice, so the error of sampling the rows is in the binomial error.
        first, second = random.permutation(len(outcome))[: len(outcome) // 2 * 2].reshape(2, -1)
    differ = np.sign(outcome[first] - outcome[second])
    agree = (differ * np.sign(score[first] - score[second]))[differ != 0]
    concordant, discordant, tied = (int((agree == sign).sum()) for sign in (1, -1, 0))
    return Concordance(concordant, discordant, tied, len(first), sampled=True)


def exact_concordance(pairs: Pairs, gathered_rows: int = GATHERED_ROWS) -> Fit[Concordance]:
    rows, outcome, score = yield from gather_pairs(pairs, gathered_rows)
    if len(outcome) == rows:
        counts = _count(outcome, score).tolist()
    else:
        bands = _Bands(pairs, _band_edges(outcome), _band_edges(score))
        table, within = yield [Ask(bands.table), Ask(bands.rows_by_band, per_key=_count_within)]
        table = table.astype(object)  # Python's integers cannot overflow.
        below = np.cumsum(table, axis=0) - table
        lower_left = np.cumsum(below, axis=1) - below
        lower_right = below.sum(axis=1, keepdims=True) - lower_left - below
        tied = (table * below)[:, _single_valued(bands.score_edges)].sum()
        counts = [(table * lower_left).sum(), (table * lower_right).sum(), tied]
        if within is not None:
            counts = [across + int(more) for across, more in zip(counts, within, strict=True)]
    concordant, discordant, tied = counts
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

    def _banded(self, block: Any) -> tuple[np.ndarray, ...]:
        outcome, score = self.pairs(block)
        bands = bin_codes(np.array([outcome, score]).T, [self.outcome_edges, self.score_edges])
        return outcome, score, *bands.T

    def table(self, block: Any) -> np.ndarray:
        _, _, outcome_band, score_band = self._banded(block)
        shape = (len(self.outcome_edges) + 1, len(self.score_edges) + 1)
        cell = outcome_band.astype(int) * shape[1] + score_band
        return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)

    def rows_by_band(self, block: Any) -> dict[tuple[str, int], Stack]:
        outcome, score, outcome_band, score_band = self._banded(block)
        # In a score band, outcomes are compared by band: the outcome bands count the rest.
        by_outcome = partial(_split, "outcome", outcome_band, self.outcome_edges)
        by_score = partial(_split, "score", score_band, self.score_edges)
        return by_outcome(outcome, score) | by_score(outcome_band, score)


def _split(
    axis: str, band: np.ndarray, edges: np.ndarray, outcome: np.ndarray, score: np.ndarray
) -> dict[tuple[str, int], Stack]:
    order = np.argsort(band, kind="stable")
    ends = np.cumsum(np.bincount(band, minlength=len(edges) + 1))
    return {
        (axis, number): Stack(outcome[rows], score[rows])
        for number, (rows, single) in enumerate(
            zip(np.split(order, ends[:-1]), _single_valued(edges), strict=True)
        )
        if len(rows) and not single
    }


def _count_within(band: tuple[str, int], stack: Stack) -> np.ndarray:
    outcome, score = stack.arrays()
    return _count(outcome.astype(float), score)
