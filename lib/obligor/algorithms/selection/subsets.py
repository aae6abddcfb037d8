"""A subset's objective from cached cross-products, whatever the number of rows.

The cross-products are swept on the terms in the subset. The value of adding or dropping one term
is then read off, and making that move is a rank-one update.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from obligor.algorithms.solvers.compiled import compiled
from obligor.algorithms.solvers.moments import Moments, pooled, reciprocal

_SPANNED = 1e-9  # A term with less of its variance left repeats those in the subset.


class Criterion(NamedTuple):
    """`squares` * log(RSS) or `squares` * RSS, plus each term's price, plus that of the size."""

    products: np.ndarray
    """Training sets by terms by terms, with the intercept and then y last."""
    held_out: np.ndarray
    """The same for each set's fold. Empty unless the RSS is k-fold error."""
    squares: float
    in_logs: bool
    prices: np.ndarray
    size_prices: np.ndarray
    forced: np.ndarray


@compiled
def sweep(matrix: np.ndarray, pivot: int) -> None:
    """Its own inverse. Afterwards the last column has the swept terms' slopes, then the RSS."""
    divisor = matrix[pivot, pivot]
    column = matrix[:, pivot].copy()
    matrix[pivot] /= divisor
    row = matrix[pivot].copy()
    for other in range(len(matrix)):
        if other != pivot:
            own = matrix[other]
            factor = column[other]
            for index in range(len(row)):
                own[index] -= factor * row[index]
            own[pivot] = -factor / divisor
    matrix[pivot, pivot] = 1 / divisor


@compiled
def value_after(criterion: Criterion, swept: np.ndarray, inside: np.ndarray, term: int) -> float:
    """The objective with `term` flipped, or as it stands for -1. Infinite for a barred move."""
    size = 0
    price = 0.0
    for other in range(len(inside)):
        if inside[other] != (other == term):
            size = size + 1
            price = price + criterion.prices[other]
    if term >= 0 and criterion.forced[term] and inside[term]:
        return np.inf
    rss = 0.0
    for fold in range(len(swept)):
        matrix = swept[fold]
        step = 0.0
        if term >= 0:
            if not inside[term] and matrix[term, term] < _SPANNED:
                return np.inf
            step = matrix[term, -1] / matrix[term, term]
        if not len(criterion.held_out):
            rss += matrix[-1, -1] - step * matrix[-1, term]
            continue
        used = np.append(np.flatnonzero(inside), [len(inside), len(inside) + 1])
        used = np.append(used, term) if term >= 0 and not inside[term] else used
        slopes = np.empty(len(used))
        for index, row in enumerate(used):
            slopes[index] = matrix[row, -1] - step * matrix[row, term]
            if row == term:
                slopes[index] = 0.0 if inside[term] else step
            if row == len(inside) + 1:
                slopes[index] = -1.0
        for first in range(len(used)):
            for second in range(len(used)):
                product = criterion.held_out[fold, used[first], used[second]]
                rss += slopes[first] * slopes[second] * product
    fit = np.log(max(rss, 1e-12)) if criterion.in_logs else rss
    return criterion.squares * fit + price + criterion.size_prices[size]


@compiled
def flip(swept: np.ndarray, inside: np.ndarray, term: int) -> None:
    for fold in range(len(swept)):
        sweep(swept[fold], term)
    inside[term] = not inside[term]


@compiled
def enter(criterion: Criterion, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sweeps the forced terms, then the wanted ones, but for any that those before it span."""
    swept = criterion.products.copy()
    inside = np.zeros(len(wanted), np.bool_)
    for term in np.append(np.flatnonzero(criterion.forced), np.flatnonzero(wanted)):
        if not inside[term] and swept[:, term, term].min() >= _SPANNED:
            flip(swept, inside, term)
    return swept, inside


@compiled
def neighbours(criterion: Criterion, swept: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return np.array([value_after(criterion, swept, inside, term) for term in range(len(inside))])


@compiled
def _among(matrices: np.ndarray, terms: np.ndarray) -> np.ndarray:
    part = np.empty((len(matrices), len(terms), len(terms)))
    for fold in range(len(matrices)):
        for row in range(len(terms)):
            for column in range(len(terms)):
                part[fold, row, column] = matrices[fold, terms[row], terms[column]]
    return part


@compiled
def values_of(criterion: Criterion, subsets: np.ndarray) -> np.ndarray:
    """Each row's objective. Forced terms are added to it, and spanned ones taken out."""
    values = np.empty(len(subsets))
    for index in range(len(subsets)):
        terms = np.flatnonzero(subsets[index] | criterion.forced)
        kept = np.append(terms, [subsets.shape[1], subsets.shape[1] + 1])
        own = Criterion(
            _among(criterion.products, kept),
            _among(criterion.held_out, kept),
            criterion.squares,
            criterion.in_logs,
            criterion.prices[terms],
            criterion.size_prices,
            criterion.forced[terms],
        )
        swept, inside = enter(own, np.ones(len(terms), np.bool_))
        subsets[index, terms] = inside
        values[index] = value_after(own, swept, inside, -1)
    return values


@dataclass(frozen=True)
class Prices:
    """What a term must gain, in units of deviance over dispersion."""

    objective: str
    rows: float
    searched: int = 1
    """The columns among which the terms were found."""
    surcharges: np.ndarray | float = 0.0
    """For terms that were themselves the best of a search."""
    min_gain: float = 0.0

    @property
    def each(self) -> float:
        usual = {"aic": 2.0, "kfold": 0.0}.get(self.objective, math.log(max(self.rows, 2)))
        return max(usual, self.min_gain * self.rows * bool(usual))

    def of_sizes(self, most: int) -> np.ndarray:
        before = np.arange(most)
        steps = 2 * np.log(np.maximum((self.searched - before) / (before + 1), 1))
        return np.append(0, np.cumsum(steps)) * (self.objective == "ebic")

    def of_terms(self, count: int) -> np.ndarray:
        return np.full(count, self.each) + self.surcharges * (self.objective == "ebic")

    def of(self, subset: np.ndarray) -> float:
        return float(self.of_terms(len(subset)) @ subset + self.of_sizes(len(subset))[subset.sum()])


def criterion_of(
    by_fold: dict[int, Moments], prices: Prices, dispersion: float | None, forced: np.ndarray
) -> Criterion:
    """Without a `dispersion`, the objective is the Gaussian one: rows * log(RSS)."""
    whole = pooled(by_fold)
    scale = reciprocal(whole.spread)
    size = len(forced)
    order = [*range(size), size + 1, size]

    def products(moments: Moments) -> np.ndarray:
        mean = np.append((moments.mean - whole.mean) * scale, 1)
        plain = np.pad(moments.scatter * np.outer(scale, scale), (0, 1))
        uncentred = (plain + moments.weight * np.outer(mean, mean)) / whole.weight
        return uncentred[np.ix_(order, order)]

    held_out = np.zeros((0, size + 2, size + 2))
    training = products(whole)[None].copy()
    if prices.objective == "kfold" and len(by_fold) > 1:
        held_out = np.ascontiguousarray([products(moments) for moments in by_fold.values()])
        training = np.ascontiguousarray(training - held_out)
    for matrix in training:
        sweep(matrix, size)
    squares = prices.rows if dispersion is None else whole.scatter[-1, -1] / dispersion
    return Criterion(
        training,
        held_out,
        float(squares),
        dispersion is None,
        prices.of_terms(size),
        prices.of_sizes(size),
        forced,
    )
