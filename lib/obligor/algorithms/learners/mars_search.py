"""MARS's forward pass: adding the hinge, or the pair of hinges, that leaves the least GCV.

A pair on parent B, column x and knot t spans, with B, the same space as u = B x and h = B (x - t)+.
Its gain needs only the products of u and h with each other, with y, and with an orthonormal basis
of the terms so far. Sums by knot bin give these for every knot at once, and a step adds only the
sums that involve its new terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from obligor.algorithms.preprocessing.bins import bin_codes
from obligor.algorithms.solvers.compiled import sum_by_bin
from obligor.algorithms.solvers.moments import Moments, first_best, independent_columns
from obligor.core.blocks import Block
from obligor.core.passes import Fit, total

Hinge: TypeAlias = tuple[int, float, int]
"""(column, knot, sign) is max(0, sign * (x - knot))."""
Term: TypeAlias = tuple[Hinge, ...]

_NOVEL = 1e-7  # A candidate must keep this share of its square outside the span of the terms.
_SIGNS = ((1,), (-1,), (1, -1))  # What a step may add at a knot: either hinge, or both.


def gcv(rss: float, rows: float, terms: int, knot_penalty: float) -> float:
    """Generalised cross-validation error of a model of `terms` terms, the intercept among them."""
    parameters = terms + knot_penalty * (terms - 1) / 2
    return rss / rows / (1 - parameters / rows) ** 2 if parameters < rows else np.inf


def basis(terms: Sequence[Term], x: np.ndarray) -> np.ndarray:
    values = np.ones((len(x), len(terms)), order="F")
    for index, term in enumerate(terms):
        for column, knot, sign in term:
            beyond = x[:, column] - knot if sign > 0 else knot - x[:, column]
            values[:, index] *= np.maximum(beyond, 0)
    return values


def basis_moments(terms: Sequence[Term], block: Block) -> Moments:
    return Moments.of(block.with_x(basis(terms, block.x)))


@dataclass(frozen=True)
class KnotRows:
    """A block, with its centred columns, their squares and their knot bins as columns by rows."""

    block: Block
    centred: np.ndarray
    squared: np.ndarray
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.block)


class KnotGrid:
    """Each column's candidate knots. The first is its least value, which gives a straight line."""

    def __init__(self, knots: Sequence[np.ndarray]) -> None:
        self.knots = knots
        self.centre = np.array([np.median(values) for values in knots])
        self.centred = np.zeros((len(knots), max(map(len, knots))))
        self.exists = np.zeros(self.centred.shape, bool)
        for column, values in enumerate(knots):
            self.centred[column, : len(values)] = values - self.centre[column]
            self.exists[column, : len(values)] = True

    def bin(self, block: Block) -> KnotRows:
        centred = np.ascontiguousarray(block.x.T - self.centre[:, None])
        return KnotRows(block, centred, centred**2, bin_codes(block.x, self.knots).T)


@dataclass(frozen=True)
class _Step:
    """The sums that one step needs. Direction 0 is y, 1 the constant, then one for each term."""

    terms: tuple[Term, ...]
    mean: np.ndarray
    directions: np.ndarray
    """Maps the centred [terms, y] to all directions but the constant."""
    constant: float
    pairs: list[tuple[Term, slice]]
    """Each parent, with the directions that it has not yet met."""
    new_parents: list[Term]
    bins: int

    def sums(self, rows: KnotRows) -> tuple[np.ndarray, np.ndarray]:
        block = rows.block
        values = basis(self.terms, block.x)
        parents = [term for term, _ in self.pairs]
        by_term = dict(zip(self.terms, values.T, strict=True)) | {(): np.ones(len(block))}
        directions = self.directions.T @ (np.vstack([values.T, block.y]) - self.mean[:, None])
        factors = np.vstack(
            [
                *(by_term[term] for term in parents),
                *(by_term[term] > 0 for term in self.new_parents),
                *(directions[:1], np.full(len(block), self.constant), directions[1:]),
            ]
        )
        factors *= np.sqrt(block.weight)
        indices = range(len(parents) + len(self.new_parents), len(factors))
        squares = [(parents.index(term),) * 2 for term in self.new_parents]
        support = [(index,) * 2 for index in range(len(parents), indices.start)]
        products = [
            (position, direction)
            for position, (_, unmet) in enumerate(self.pairs)
            for direction in indices[unmet]
        ]

        def by_bin(x: np.ndarray, pairs: Sequence[tuple[int, ...]]) -> np.ndarray:
            if not pairs:
                return np.zeros(0)
            return sum_by_bin(rows.codes, x, factors, np.array(pairs), self.bins)

        return by_bin(rows.centred, squares + support + products), by_bin(rows.squared, squares)


class _Candidates:
    """One parent's pairs, as columns by knots. Products are net of the directions met so far."""

    def __init__(
        self, grid: KnotGrid, term: Term, square: list[np.ndarray], support: np.ndarray
    ) -> None:
        """`square` holds B^2 times 1, x and x^2, and `support` the weight where B > 0."""
        (_, count), (_, first), (self.uu, second) = map(_whole_and_above, square)
        self.knot = knot = grid.centred
        self.uh = second - knot * first
        self.hh = self.uh - knot * (first - knot * count)
        self.least_uu = _NOVEL * self.uu
        self.least_hh = _NOVEL * (second + knot**2 * count)
        self.uy = np.zeros_like(self.uu)
        self.hy = np.zeros_like(self.hh)
        self.met = 0

        # Friedman's end span keeps a knot from fitting a few extreme rows.
        span = int(3 - np.log2(0.05 / len(knot))) * (2 if term else 1)
        whole, above = _whole_and_above(support)
        self.allowed = grid.exists & (above >= span) & (whole - above >= span - 1)
        # His minimum span keeps a knot from following a run of noise: one candidate in each span.
        gap = int(np.log2(len(knot) * max(whole.max(), 1) / -np.log(0.95)) / 2.5)
        self.allowed[:, 1:] &= np.diff((whole - above - span + 1) // gap) != 0
        self.allowed[:, 0] = whole[:, 0] >= span if term else True
        self.allowed[[column for column, _, _ in term]] = False

    def meet(self, sums: np.ndarray, y_along: np.ndarray) -> None:
        """Takes in the next directions' sums. `y_along` is y's product with every direction."""
        _, count = _whole_and_above(sums[:, :, 0])
        u, first = _whole_and_above(sums[:, :, 1])
        h = first - self.knot[:, :, None] * count
        along = y_along[self.met :]
        if not self.met:
            self.uy = u[..., 0]
            self.hy = h[..., 0]
            u = u[..., 1:]
            h = h[..., 1:]
            along = along[1:]
        self.uu = self.uu - (u * u).sum(axis=2)
        self.uh = self.uh - (u * h).sum(axis=2)
        self.hh = self.hh - (h * h).sum(axis=2)
        self.uy = self.uy - u @ along
        self.hy = self.hy - h @ along
        self.met = len(y_along)

    def gains(self, room_for_two: bool) -> np.ndarray:
        """The gains in R2 of each of `_SIGNS`. Net of B, the falling hinge is h - u."""

        def gain(with_y: np.ndarray, square: np.ndarray, least: np.ndarray) -> np.ndarray:
            return with_y**2 / np.where(square > least, square, np.inf)

        least = np.maximum(self.least_hh, self.least_uu)
        rising = gain(self.hy, self.hh, self.least_hh)
        falling = gain(self.hy - self.uy, self.hh - 2 * self.uh + self.uu, least)
        line_is_new = (self.uu > self.least_uu) & room_for_two
        inverse = line_is_new / np.where(line_is_new, self.uu, 1)
        hh = self.hh - self.uh**2 * inverse
        hy = self.hy - self.uh * self.uy * inverse
        pair = (self.uy**2 * inverse + gain(hy, hh, self.least_hh)) * line_is_new
        falling[:, 0] = pair[:, 0] = 0  # No row is below the least value.
        return np.array([rising, falling, pair]) * self.allowed


def _whole_and_above(by_bin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum over all bins, and over the rows at or above each knot."""
    from_top = np.cumsum(by_bin[:, ::-1], axis=1)[:, ::-1]
    return from_top[:, :1], from_top[:, 1:]


def _moments(terms: Sequence[Term], rows: KnotRows) -> Moments:
    return basis_moments(terms, rows.block)


def search_terms(
    grid: KnotGrid, degree: int, max_terms: int, min_gain: float, knot_penalty: float
) -> Fit[tuple[Term, ...]]:
    """The terms that the forward pass adds to the intercept. Runs on `KnotRows` blocks."""
    terms: tuple[Term, ...] = ()
    proposed: tuple[Term, ...] = ()
    candidates: dict[Term, _Candidates] = {}
    while True:
        moments = yield from total(_moments, terms + proposed)
        kept, factor = independent_columns(moments.correlation[:-1, :-1])
        stuck = proposed and len(kept) <= len(terms)
        terms = tuple((terms + proposed)[index] for index in kept)
        moments = moments.select(kept)
        with_one, with_two = (
            gcv(1, moments.weight, len(terms) + 1 + added, knot_penalty) for added in (1, 2)
        )
        if stuck or len(terms) + 1 >= max_terms or np.isinf(with_one) or not moments.spread[-1]:
            return terms

        # With y scaled to unit length, a gain is a gain in R2.
        scale = 1 / np.sqrt(np.diag(moments.scatter))
        directions = np.zeros((len(scale), len(scale)))
        directions[-1, 0] = scale[-1]
        if terms:
            directions[:-1, 1:] = (solve_triangular(factor, np.diag(scale[:-1]), lower=True)).T
        y_along = np.insert(moments.scatter[-1] @ directions * scale[-1], 1, 0.0)
        parents = [term for term in ((), *terms) if len(term) < degree]
        new = [term for term in parents if term not in candidates]
        met = {term: 0 if term in new else candidates[term].met for term in parents}
        pairs = [(term, slice(first, None)) for term, first in met.items()]
        bins = grid.centred.shape[1] + 1
        step = _Step(terms, moments.mean, directions, moments.weight**-0.5, pairs, new, bins)
        sums, second = yield from total(step.sums)

        for index, term in enumerate(new):
            square = [sums[:, :, 0, index], sums[:, :, 1, index], second[:, :, 1, index]]
            candidates[term] = _Candidates(grid, term, square, sums[:, :, 0, len(new) + index])
        first = 2 * len(new)
        for term in parents:
            width = len(y_along) - candidates[term].met
            candidates[term].meet(sums[..., first : first + width], y_along)
            first += width

        room_for_two = len(terms) + 3 <= max_terms and with_two < np.inf
        gains = np.array([candidates[term].gains(room_for_two) for term in parents])
        if gains.max() < max(min_gain, 1e-12):
            return terms
        if room_for_two:  # A pair must also pay for its second term.
            unexplained = 1 - y_along[2:] @ y_along[2:]
            gains[:, -1] = unexplained - (unexplained - gains[:, -1]) * with_two / with_one
        best = first_best(gains, 1e-7)
        index, kind, column, knot = map(int, np.unravel_index(best, gains.shape))
        value = float(grid.knots[column][knot])
        proposed = tuple((*parents[index], (column, value, sign)) for sign in _SIGNS[kind])
