"""Which offers borrowers of each level of personal risk have really had."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import numpy as np

from obligor.core.passes import Fit, total
from obligor.core.stored import stored

_FEW_VALUES = 8  # So few are a menu of products, not a scale.
_TAIL = 0.001  # The share at each end that is taken for exceptions or typing errors.
_LEAST_LOANS = 5  # In a cell: fewer may be overrides of the policy.
_LEAST_SHARE = 0.0005  # Of a band of risk, so that a large book's rare overrides do not count.


@stored("support")
@dataclass(frozen=True)
class OfferSupport:
    edges: tuple[np.ndarray, ...]
    """Of personal log odds, amount, term and rate. Beyond them are two empty bins."""
    loans: np.ndarray

    def bins(self, axis: int, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[axis], values, side="right")

    def cells(self, values: Iterable[np.ndarray]) -> tuple[np.ndarray, ...]:
        return tuple(starmap(self.bins, enumerate(values)))

    @property
    def supported(self) -> np.ndarray:
        in_band = self.loans.sum(axis=(1, 2, 3), keepdims=True)
        return self.loans >= np.maximum(_LEAST_LOANS, _LEAST_SHARE * in_band)

    def holds(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return self.supported[self.cells(values)]


def _edges(values: np.ndarray, count: int, spacing: str) -> np.ndarray:
    """With few values, each has a bin, and what lies between them has never been seen."""
    distinct = np.unique(values)
    if len(distinct) <= _FEW_VALUES and spacing != "quantiles":
        return np.sort([*distinct * (1 - 1e-9) - 1e-12, *distinct * (1 + 1e-9) + 1e-12])
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    if spacing == "quantiles":
        edges = np.quantile(values, np.linspace(_TAIL, 1 - _TAIL, count + 1))
    else:
        edges = (np.geomspace if spacing == "log" else np.linspace)(low, high, count + 1)
    return np.unique([edges[0] - 1e-9, *edges[1:-1], edges[-1] + 1e-9])


def fit_support(
    read: Callable[[Any], np.ndarray], sample: np.ndarray, rows: int
) -> Fit[OfferSupport]:
    """`read` gives a block's four axes by rows, and `sample` is the same for some rows."""
    count = int(np.clip(np.cbrt(rows / 80), 2, 10))
    spacings = ("quantiles", "log", "even", "even")
    edges = tuple(map(_edges, sample, [count] * len(spacings), spacings))
    edges[0][0] = -np.inf  # Nobody is declined for being safer than any borrower before.
    empty = OfferSupport(edges, np.zeros([len(axis) + 1 for axis in edges], int))

    def counted(block: Any) -> np.ndarray:
        cells = np.ravel_multi_index(empty.cells(read(block)), empty.loans.shape)
        return np.bincount(cells, minlength=empty.loans.size).reshape(empty.loans.shape)

    inner = (yield from total(counted))[1:-1, 1:-1, 1:-1, 1:-1]
    return replace(empty, loans=np.pad(inner, 1))
