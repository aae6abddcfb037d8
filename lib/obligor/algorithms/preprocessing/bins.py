"""Cutting columns into at most 255 ordered bins."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from obligor.algorithms.solvers.compiled import MISSING_BIN, bin_column

CUT_SAMPLE_ROWS = 100_000  # These fix each quantile to about a third of a percentile.
_READABLE_DIGITS = 4  # A value of no more significant digits makes a good cut as it is.
_ROUNDING_ERROR = 1e-14  # Of their size: 0.1 + 0.2 and 0.3 are one value, which no cut may part.


def spread_values(values: np.ndarray, weight: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` distinct values, from the least upwards, evenly spread by weight.

    No value counts for more than one step, so a column that is mostly zeros keeps its detail.
    """
    present = values < np.inf  # Neither missing nor unseen.
    if weight.min() == weight.max():
        distinct, mass = np.unique(values[present], return_counts=True)
    else:
        distinct, position = np.unique(values[present], return_inverse=True)
        mass = np.bincount(position, weight[present])
    if len(distinct) <= count:
        return distinct
    mass = mass / mass.sum()
    for _ in range(8):
        mass = np.minimum(mass, mass.sum() / count)
    before = (np.cumsum(mass) - mass) / mass.sum()
    steps = np.searchsorted(before, np.arange(count) / count - 1e-9)
    return distinct[np.unique(np.minimum(steps, len(distinct) - 1))]


def find_cuts(values: np.ndarray, weight: np.ndarray, bins: int = MISSING_BIN) -> np.ndarray:
    """The lower edges of all bins but the first. A value on a cut belongs to the bin above."""
    return spread_values(values, weight, bins)[1:]


def round_cuts(cuts: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    """Cuts that are among `values`, as the roundest numbers that divide those in the same way."""
    ordered = np.sort(values)
    firsts = np.unique(np.searchsorted(ordered, cuts - _ROUNDING_ERROR * np.abs(cuts)))
    return tuple(_roundest(*ordered[first - 1 : first + 1].tolist()) for first in firsts if first)


def _roundest(below: float, value: float) -> float:
    """A number of few digits that is above `below`, and no greater than `value`."""
    exact = Decimal(repr(value)).normalize()
    digits = len(exact.as_tuple().digits)
    if digits <= _READABLE_DIGITS:
        return value
    if below < 0 < value:
        return 0.0
    floors = (float(Context(kept, ROUND_FLOOR).plus(exact)) for kept in range(1, digits))
    return next((floor for floor in floors if floor > below), value)


def constant_columns(
    names: Sequence[str], x: np.ndarray, cuts: Sequence[np.ndarray]
) -> dict[str, str]:
    """Those that a tree cannot split, by a cut or by being missing, each with its reason."""
    columns = zip(names, np.isnan(x).mean(axis=0), cuts, strict=True)
    return {name: "constant" for name, gaps, edges in columns if not (len(edges) or 0 < gaps < 1)}


def bin_values(values: np.ndarray, cuts: Sequence[float] | np.ndarray, codes: np.ndarray) -> None:
    padded = np.full(256, np.inf)
    padded[: len(cuts)] = cuts
    bin_column(np.ascontiguousarray(values), padded, codes)


def bin_codes(x: np.ndarray, cuts: Sequence[np.ndarray]) -> np.ndarray:
    """Each value's bin as one byte, in column-major order, with `MISSING_BIN` for NaN."""
    codes = np.empty(x.shape, np.uint8, order="F")
    for column, edges in enumerate(cuts):
        bin_values(x[:, column], edges, codes[:, column])
    return codes


def weighted_quantiles(
    values: np.ndarray, weight: np.ndarray, shares: Sequence[float]
) -> np.ndarray:
    """The least values with at least these shares of the weight at or below them."""
    if weight.min() == weight.max():
        ordered = np.sort(values)
        reached = np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        ordered = values[order]
        reached = np.cumsum(weight[order])
    return ordered[np.searchsorted(reached / reached[-1], np.array(shares) - 1e-12)]
