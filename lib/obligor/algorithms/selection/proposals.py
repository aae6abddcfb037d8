"""The terms that a column's profile suggests: logs, squares, indicators and missing flags."""

from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.bins import weighted_quantiles
from obligor.algorithms.preprocessing.design import (
    AtLeast,
    IsCode,
    IsLevel,
    IsMissing,
    IsOther,
    Number,
    Product,
    Term,
)
from obligor.algorithms.selection.profiles import CURVATURE, RESIDUAL, WEIGHT
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch

_MOST_SHAPES, _MOST_LEVELS, _LEAST_ROWS = 4, 12, 10
_SEARCH_SURCHARGE = 2 * np.log(8)
"""A column's 30 or so cuts are worth about eight independent tries."""


@dataclass(frozen=True)
class Proposal:
    term: Term
    kind: str
    surcharge: float = 0.0


def _fenced(bins: Bins, values: np.ndarray, weight: np.ndarray) -> Number:
    """Only wild values are capped: a tight cap leaves a signal for other columns to pick up."""
    low, median, high = weighted_quantiles(values, weight, [0.01, 0.5, 0.99])
    fences = (2 * low - median, 2 * high - median) if low < high else (-np.inf, np.inf)
    return Number(bins.column, bins.special, median, *fences)


def propose(
    bins: Bins, profile: np.ndarray, values: np.ndarray, weight: np.ndarray, price: float
) -> list[Proposal]:
    """`profile` is of all rows, and `values` are a sample's. The plain term comes first."""
    name, information, residual = (
        bins.column,
        profile[: bins.size, CURVATURE],
        profile[: bins.size, RESIDUAL],
    )
    seen = profile[: bins.size, WEIGHT] > 0
    if bins.levels is not None:
        gaps = residual - information * residual.sum() / information.sum()
        levels: list[Term] = [
            *(IsLevel(name, level) for level in bins.levels),
            IsOther(name, (*bins.levels, "")),
            IsLevel(name, ""),
        ]
        places = [*bins.groups, bins.size - 1]
        strength = (gaps**2 / np.maximum(information, 1e-300))[places].round(6)
        order = [at for at in np.argsort(-strength, kind="stable") if seen[places[at]]][
            :_MOST_LEVELS
        ]
        return [
            Proposal(levels[at], "indicator", 2 * np.log(max(len(order) - 1, 1))) for at in order
        ]

    index = bins.index(values)
    present = index < bins.ordinary
    flags: list[Term] = [*(IsCode(name, code) for code in bins.special), IsMissing(name)]
    proposals = [
        Proposal(flag, "missing flag")
        for flag, used in zip(flags, seen[bins.ordinary :], strict=True)
        if used
    ]
    if not present.any():
        return [Proposal(Number(name, bins.special, 0.0), "as it is"), *proposals]
    plain = _fenced(bins, values[present], weight[present])
    options = _shapes(plain, bins, values[present], weight[present])
    columns, index, weight = (
        ColumnBatch.of({name: values[present]}),
        index[present],
        weight[present],
    )
    mass = np.bincount(index, weight, bins.ordinary)
    means = np.array(
        [np.bincount(index, weight * each.term.values(columns), bins.ordinary) for each in options]
    )
    root = np.sqrt(information[: bins.ordinary]) * (mass > 0)
    x = np.vstack([root, means / np.maximum(mass, 1e-300) * root])
    chosen = _greedy(
        x,
        residual[: bins.ordinary] / np.where(root > 0, root, np.inf),
        np.array([price + each.surcharge for each in options]),
    )
    return [*(options[at] for at in chosen), *proposals]


def _shapes(plain: Number, bins: Bins, values: np.ndarray, weight: np.ndarray) -> list[Proposal]:
    shapes, kept = [Proposal(plain, "as it is")], values.clip(plain.floor, plain.cap)
    if len(bins.cuts) < 2:
        return shapes
    least, mean = float(kept.min()), float(np.average(kept, weights=weight))
    for part in (0.01, 0.2):
        shapes.append(
            Proposal(
                replace(plain, floor=least, transform="log", shift=part * (mean - least) - least),
                "log",
            )
        )
    shapes.append(Proposal(replace(plain, transform="square", shift=-mean), "square"))
    distinct, counts = np.unique(values, return_counts=True)
    spikes = distinct[counts >= max(0.02 * len(values), _LEAST_ROWS)]
    steps: list[Term] = [
        *(AtLeast(plain.column, cut, plain.special) for cut in bins.cuts),
        *(IsCode(plain.column, each) for each in spikes.tolist()),
    ]
    return shapes + [Proposal(each, "indicator", _SEARCH_SURCHARGE) for each in steps]


def _greedy(x: np.ndarray, y: np.ndarray, prices: np.ndarray) -> list[int]:
    """Row 0 of x is the intercept and row 1 the plain term. Others must pay their price."""
    sizes, chosen, row = (x**2).sum(axis=1), [0], 0
    for step in range(_MOST_SHAPES + 1):
        unit = x[row] / (np.linalg.norm(x[row]) or 1)
        x, y = x - np.outer(x @ unit, unit), y - y @ unit * unit
        if not step:
            sizes, row = (x**2).sum(axis=1), 1
            continue
        left = (x**2).sum(axis=1)
        gains = ((x @ y) ** 2 / np.where(left > 1e-8 * sizes, left, np.inf))[1:] - prices
        if gains.max() <= 0 or len(chosen) > _MOST_SHAPES:
            break
        chosen.append(int(gains.round(6).argmax()))
        row = chosen[-1] + 1
    return chosen


def product_of(
    left: Term, right: Term, rows: ColumnBatch, sample: Block, surcharge: float
) -> Proposal:
    centres = (
        float(np.average(each.values(rows), weights=sample.weight)) for each in (left, right)
    )
    return Proposal(Product(left, right, *centres), "interaction", surcharge)
