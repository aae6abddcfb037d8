"""How well a score ranks bads above goods: exact AUC and KS, and DeLong's errors and tests.

A grid of the score's values cuts it into cells, each one value or the gap between two. A small
table's grid holds every value. On a large one, each band of cells is sorted in a task of its own,
which keeps AUC and KS exact; only DeLong's variance then treats the rows in one gap as tied.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtri

from obligor.algorithms.metrics.concordance import GATHERED_ROWS, gather_pairs
from obligor.algorithms.metrics.normal import two_sided_p_value
from obligor.core.passes import AggregateRequest, Fit, Stack, ask, together, total
from obligor.errors import ObligorError

_GRID_VALUES = 4096  # Ties within so fine a cell do not show in DeLong's variance.
_CELLS_A_BAND = 64  # That makes 128 bands to share among the tasks.


@dataclass(frozen=True)
class Flagged:
    """Reads a 0/1 label, weights and scores, without the rows where any of them is missing."""

    label: str
    scores: tuple[str, ...]
    weight: str | None = None

    def __call__(self, columns: Any) -> tuple[np.ndarray, ...]:
        weight = columns.number(self.weight) if self.weight else np.ones(len(columns))
        arrays = (columns.number(self.label), weight, *map(columns.number, self.scores))
        if (weight < 0).any():
            raise ObligorError(f"Column {self.weight!r} has negative weights.")
        kept = ~np.isnan(sum(arrays)) & (weight > 0)
        arrays = arrays if kept.all() else tuple(array[kept] for array in arrays)
        if ((arrays[0] != 0) & (arrays[0] != 1)).any():
            raise ObligorError(f"Column {self.label!r} must hold only 0 and 1, where 1 is bad.")
        return arrays


Reader: TypeAlias = Callable[[Any], tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class Ranking:
    """A higher score means more risk. The figures are NaN if `undefined_reason`."""

    auc: float
    ks: float
    grid: np.ndarray
    counts: np.ndarray
    """Cells by [goods, bads]. Cell 2i + 1 is grid[i] itself."""
    standard_error: float = np.nan

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @property
    def undefined_reason(self) -> str | None:
        return None if self.counts.sum(axis=0).all() else "the rows do not have both goods and bads"

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        reach = ndtri((1 + level) / 2) * self.standard_error
        return float(np.clip(self.auc - reach, 0, 1)), float(np.clip(self.auc + reach, 0, 1))

    def cut_off(self, share: float) -> float:
        """The least grid value with at least this share of the weight at or below it."""
        reached = np.cumsum(self.counts.sum(axis=1))[1::2] / self.counts.sum()
        return float(np.append(self.grid, np.inf)[np.searchsorted(reached, share - 1e-12)])

    def roc(self, points: int = 200) -> np.ndarray:
        """Shares of goods and of bads above each of about `points` cut-offs."""
        above = np.vstack([[0, 0], np.cumsum(self.counts[::-1], axis=0)]) / self.counts.sum(axis=0)
        chosen = np.searchsorted(above.sum(axis=1), np.linspace(0, 2, points) - 1e-12)
        return above[np.unique(np.minimum(chosen, len(above) - 1))]

    def placements(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """For a bad the share of goods below it, and for a good the share of bads above it."""
        below = (np.cumsum(self.counts, axis=0) - self.counts / 2) / self.counts.sum(axis=0)
        cell = _cells(self.grid, score)
        return np.where(y == 1, below[cell, 0], 1 - below[cell, 1])


def _cells(grid: np.ndarray, score: np.ndarray) -> np.ndarray:
    index = np.searchsorted(grid, score)
    return 2 * index + (np.append(grid, np.inf)[index] == score)


def _by_class(index: np.ndarray, y: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(2 * index + y.astype(np.intp), weight, 2 * size).reshape(-1, 2)


def _area_and_gap(
    counts: np.ndarray, before: np.ndarray, totals: np.ndarray
) -> tuple[float, float]:
    reached = (before + np.cumsum(counts, axis=0)) / totals
    area = counts[:, 1] / totals[1] @ (reached[:, 0] - counts[:, 0] / totals[0] / 2)
    return float(area), float(np.abs(reached[:, 0] - reached[:, 1]).max())


def auc_of_counts(goods: np.ndarray, bads: np.ndarray) -> float:
    """Of groups in rising order of risk, within which rows tie. NaN without both classes."""
    return float(bads @ (np.cumsum(goods) - goods / 2) / (goods.sum() * bads.sum() or np.nan))


def _rows_by_band(read: Reader, which: int, edges: np.ndarray, block: Any) -> dict[int, Stack]:
    y, weight, *scores = read(block)
    order = np.argsort(scores[which])
    parts = np.split(order, np.searchsorted(scores[which][order], edges, side="right"))
    stacks = {}
    for band, rows in enumerate(parts):
        if len(rows):  # Equal scores are merged first, so heavy ties make no large band.
            values, index = np.unique(scores[which][rows], return_inverse=True)
            stacks[band] = Stack(values, _by_class(index, y[rows], weight[rows], len(values)))
    return stacks


def _within_band(before: np.ndarray, totals: np.ndarray, band: int, stack: Stack) -> dict:
    values, counts = stack.arrays()
    index = np.unique(values, return_inverse=True)[1]
    merged = np.column_stack([np.bincount(index, column) for column in counts.T])
    return {band: _area_and_gap(merged, before[band], totals)}


def _rank(read: Reader, which: int, gathered_rows: int) -> Fit[Ranking]:
    def pairs(block: Any) -> tuple[np.ndarray, np.ndarray]:
        y, _, *scores = read(block)
        return y, scores[which]

    rows, (_, scores) = yield from gather_pairs(pairs, gathered_rows)
    whole = len(scores) == rows
    grid = np.unique(scores if whole else np.sort(scores)[:: len(scores) // _GRID_VALUES + 1])

    def count(block: Any) -> np.ndarray:
        y, weight, *scores = read(block)
        return _by_class(_cells(grid, scores[which]), y, weight, 2 * len(grid) + 1)

    counts = (yield from total(count)) if rows else np.zeros((1, 2))
    totals = counts.sum(axis=0)
    if not totals.all():
        return Ranking(np.nan, np.nan, grid, counts)
    if whole:
        return Ranking(*_area_and_gap(counts, np.zeros(2), totals), grid, counts)
    step = _CELLS_A_BAND // 2
    before = np.vstack([[0, 0], np.cumsum(counts, axis=0)[1::2][::step]])
    request = AggregateRequest(
        partial(_rows_by_band, read, which, grid[::step]),
        per_key=partial(_within_band, before, totals),
    )
    areas, gaps = zip(*(yield from ask(request)).values(), strict=True)
    return Ranking(sum(areas), max(gaps), grid, counts)


@dataclass(frozen=True)
class Rankings:
    """Several scores of the same rows, with the covariance of their AUCs."""

    each: list[Ranking]
    covariance: np.ndarray

    def difference(self, first: int, second: int) -> "AucDifference":
        own = self.covariance[first, first] + self.covariance[second, second]
        variance = np.maximum(own - 2 * self.covariance[first, second], 0)
        return AucDifference(self.each[first].auc - self.each[second].auc, float(np.sqrt(variance)))


@dataclass(frozen=True)
class AucDifference:
    """DeLong's paired test."""

    value: float
    standard_error: float

    @property
    def p_value(self) -> float:
        return two_sided_p_value(self.value, self.standard_error)


def rank_scores(
    read: Reader, scores: int = 1, errors: bool = True, gathered_rows: int = GATHERED_ROWS
) -> Fit[Rankings]:
    """In the errors, weights are sampling weights: doubling them all changes nothing."""
    fits = {which: _rank(read, which, gathered_rows) for which in range(scores)}
    rankings = list((yield from together(fits)).values())
    if not errors or rankings[0].undefined_reason:
        return Rankings(rankings, np.full((scores, scores), np.nan))

    def products(block: Any) -> tuple[tuple[int, np.ndarray], ...]:
        y, weight, *values = read(block)
        pairs = zip(rankings, values, strict=True)
        gaps = (
            np.array([ranking.placements(y, score) - ranking.auc for ranking, score in pairs])
            * weight
        )
        return tuple((part.shape[1], part @ part.T) for part in (gaps[:, y == 0], gaps[:, y == 1]))

    covariance = np.zeros((scores, scores))
    by_class = yield from total(products)
    for (rows, summed), weight in zip(by_class, rankings[0].counts.sum(axis=0), strict=True):
        covariance += summed / weight**2 * (rows / (rows - 1) if rows > 1 else np.nan)
    pairs = zip(rankings, np.sqrt(np.diag(covariance)).tolist(), strict=True)
    return Rankings(
        [replace(ranking, standard_error=error) for ranking, error in pairs], covariance
    )
