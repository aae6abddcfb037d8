"""Centred cross-products, and least squares on them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from obligor.core.blocks import Block

# A column is collinear when the earlier ones leave less than this share of its variance.
COLLINEAR = 1e-10


@dataclass(frozen=True)
class Moments:
    """The weight, means and centred cross-products of [x, y]; y is last.

    Each block is centred on its own means and merged by Chan's rule, so no shift costs digits.
    """

    weight: float
    mean: np.ndarray
    scatter: np.ndarray

    @staticmethod
    def of(block: Block) -> "Moments":
        weight = block.weight.sum()
        mean = np.append(block.weight @ block.x, block.weight @ block.y) / weight
        scatter = np.zeros((len(mean), len(mean)))
        for part in block.cached_slices():
            centred = np.empty((len(part), len(mean)), order="F")
            np.subtract(part.x, mean[:-1], out=centred[:, :-1])
            centred[:, -1] = part.y - mean[-1]
            if (part.weight != 1).any():
                centred *= np.sqrt(part.weight)[:, None]
            scatter += centred.T @ centred
        return Moments(weight, mean, scatter)

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        scatter = np.outer(gap, gap * (self.weight * other.weight / weight))
        scatter += self.scatter
        scatter += other.scatter
        return Moments(weight, self.mean + gap * (other.weight / weight), scatter)

    @property
    def spread(self) -> np.ndarray:
        return _spread(np.diag(self.scatter), self.weight, self.mean)

    @property
    def correlation(self) -> np.ndarray:
        """With rows and columns of zeros for constants."""
        scale = reciprocal(self.spread)
        return self.scatter * np.outer(scale, scale) / self.weight

    def select(self, columns: Iterable[int]) -> "Moments":
        """These columns of x, and y."""
        kept = [*columns, len(self.mean) - 1]
        return Moments(self.weight, self.mean[kept], self.scatter[np.ix_(kept, kept)])

    def squared_error(self, intercept: np.ndarray | float, slopes: np.ndarray) -> np.ndarray:
        """The summed squared error on these rows of a line, or of each row of `slopes`."""
        bias = self.mean[-1] - intercept - slopes @ self.mean[:-1]
        explained = 2 * slopes @ self.scatter[:-1, -1]
        explained -= ((slopes @ self.scatter[:-1, :-1]) * slopes).sum(axis=-1)
        return np.maximum(self.scatter[-1, -1] - explained, 0) + self.weight * bias**2


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0, which takes a constant column out of a fit."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)


def first_best(gains: np.ndarray, tolerance: float = 1e-9) -> int:
    """The first of near-equal positive gains, so that rounding cannot choose among ties."""
    return int(np.argmax(gains >= gains.max() * (1 - tolerance)))


def fold_moments(folds: int, seed: int, block: Block) -> dict[int, Moments]:
    fold = block.folds(folds, seed)
    return {int(number): Moments.of(block.take(fold == number)) for number in np.unique(fold)}


def pooled(by_fold: dict[int, Moments], without: int | None = None) -> Moments:
    return reduce(Moments.__add__, (by_fold[fold] for fold in sorted(by_fold) if fold != without))


def independent_columns(correlation: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The columns that earlier ones do not span, and the Cholesky factor of their correlation."""
    with suppress(np.linalg.LinAlgError):  # Usually none is spanned, and one call shows that.
        factor = np.linalg.cholesky(correlation)
        if (np.diag(factor) ** 2 > COLLINEAR).all():
            return list(range(len(factor))), factor
    kept: list[int] = []
    factor = np.zeros_like(correlation)
    for column in range(len(correlation)):
        size = len(kept)
        row = np.zeros(0)
        if size:
            row = solve_triangular(factor[:size, :size], correlation[kept, column], lower=True)
        left = correlation[column, column] - np.dot(row, row)
        if left > COLLINEAR:
            factor[size, :size] = row
            factor[size, size] = np.sqrt(left)
            kept.append(column)
    return kept, factor[: len(kept), : len(kept)]


@dataclass(frozen=True)
class LeastSquares:
    """`inverse` is that of the centred cross-products, with zeros for the columns left out."""

    intercept: float
    slopes: np.ndarray
    inverse: np.ndarray
    kept: list[int]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes


def least_squares(moments: Moments) -> LeastSquares:
    size = len(moments.mean) - 1
    kept, factor = independent_columns(moments.correlation[:-1, :-1])
    slopes = np.zeros(size)
    inverse = np.zeros((size, size))
    if kept:
        scale = 1 / (moments.spread[kept] * np.sqrt(moments.weight))
        slopes[kept] = scale * cho_solve((factor, True), scale * moments.scatter[kept, -1])
        unit = cho_solve((factor, True), np.eye(len(kept)))
        inverse[np.ix_(kept, kept)] = unit * np.outer(scale, scale)
    return LeastSquares(moments.mean[-1] - slopes @ moments.mean[:-1], slopes, inverse, kept)


def why_dropped(names: Iterable[str], spread: np.ndarray, kept: Iterable[int]) -> dict[str, str]:
    used = set(kept)
    return {
        name: "collinear with earlier columns" if spread[column] else "constant"
        for column, name in enumerate(names)
        if column not in used
    }


def distinct_columns(correlation: np.ndarray) -> np.ndarray:
    """Marks those that vary and repeat no earlier one. A penalised fit can use all of these."""
    repeats = (np.abs(np.tril(correlation, -1)) > 1 - 1e-12).any(axis=1)
    return (np.diag(correlation) > 0) & ~repeats


@dataclass(frozen=True)
class Spreads:
    """The diagonal of `Moments` alone, for x."""

    weight: float
    mean: np.ndarray
    squares: np.ndarray

    @staticmethod
    def of(block: Block) -> "Spreads":
        weight = block.weight.sum()
        mean = block.weight @ block.x / weight
        columns = zip(block.x.T, mean, strict=True)
        squares = [block.weight @ (column - centre) ** 2 for column, centre in columns]
        return Spreads(weight, mean, np.array(squares))

    def __add__(self, other: "Spreads") -> "Spreads":
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        between = gap**2 * (self.weight * other.weight / weight)
        mean = self.mean + gap * (other.weight / weight)
        return Spreads(weight, mean, self.squares + other.squares + between)

    @property
    def spread(self) -> np.ndarray:
        return _spread(self.squares, self.weight, self.mean)


def _spread(squares: np.ndarray, weight: float, mean: np.ndarray) -> np.ndarray:
    """Population standard deviations, exactly zero where all that varies is rounding."""
    spread = np.sqrt(squares / weight)
    return np.where(spread > 1e-13 * np.abs(mean), spread, 0.0)
