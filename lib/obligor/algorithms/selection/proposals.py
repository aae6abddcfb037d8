"""The terms that a column's profile suggests: logs, squares, indicators and missing flags."""

from dataclasses import dataclass, replace
from itertools import compress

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
from obligor.algorithms.preprocessing.term_search import forward_terms
from obligor.algorithms.preprocessing.unseen import LEAST_LEVEL_ROWS
from obligor.algorithms.selection.profiles import CURVATURE, RESIDUAL, WEIGHT
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch

PLAIN = "as it is"
_MOST_SHAPES = 4  # Beside the plain term: enough for a bend, a step and a spike or two.
_MOST_LEVELS = 12  # A column's weaker categories stay in its reference level.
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
    name = bins.column
    information = profile[: bins.size, CURVATURE]
    residual = profile[: bins.size, RESIDUAL]
    seen = profile[: bins.size, WEIGHT] > 0
    if bins.levels is not None:
        gaps = residual - information * residual.sum() / information.sum()
        levels: list[Term] = [
            *(IsLevel(name, level) for level in bins.levels),
            IsOther(name, (*bins.levels, "")),
            IsLevel(name, ""),
        ]
        indices = [*bins.groups, bins.size - 1]
        strength = (gaps**2 / np.maximum(information, 1e-300))[indices].round(6)
        order = [
            position for position in np.argsort(-strength, kind="stable") if seen[indices[position]]
        ]
        surcharge = 2 * np.log(np.clip(len(order), 2, _MOST_LEVELS) - 1)
        return [
            Proposal(levels[position], "indicator", surcharge) for position in order[:_MOST_LEVELS]
        ]

    index = bins.index(values)
    present = index < bins.ordinary
    flags: list[Term] = [*(IsCode(name, code) for code in bins.special), IsMissing(name)]
    proposals = [Proposal(flag, "missing flag") for flag in compress(flags, seen[bins.ordinary :])]
    if not present.any():
        return [Proposal(Number(name, bins.special, 0.0), PLAIN), *proposals]
    plain = _fenced(bins, values[present], weight[present])
    options = _shapes(plain, bins, values[present], weight[present])
    columns = ColumnBatch.of({name: values[present]})
    index = index[present]
    weight = weight[present]
    mass = np.bincount(index, weight, bins.ordinary)
    shapes = (option.term.values(columns) for option in options)
    means = np.array([np.bincount(index, weight * own, bins.ordinary) for own in shapes])
    root = np.sqrt(information[: bins.ordinary]) * (mass > 0)
    y = residual[: bins.ordinary] / np.where(root > 0, root, np.inf)
    centred = _net_of(root, np.vstack([means / np.maximum(mass, 1e-300) * root, y]))
    spanned = 1e-8 * (centred[:-1] ** 2).sum(axis=1)
    left_over = _net_of(centred[0], centred)
    prices = np.array([price + option.surcharge for option in options])
    chosen = [0, *forward_terms(left_over @ left_over.T, spanned, lambda _: prices, _MOST_SHAPES)]
    return [*(options[position] for position in chosen), *proposals]


def _shapes(plain: Number, bins: Bins, values: np.ndarray, weight: np.ndarray) -> list[Proposal]:
    shapes = [Proposal(plain, PLAIN)]
    kept = values.clip(plain.floor, plain.cap)
    if len(bins.cuts) < 2:
        return shapes
    least = float(kept.min())
    mean = float(np.average(kept, weights=weight))
    for part in (0.01, 0.2):
        shift = part * (mean - least) - least
        shapes.append(Proposal(replace(plain, floor=least, transform="log", shift=shift), "log"))
    shapes.append(Proposal(replace(plain, transform="square", shift=-mean), "square"))
    distinct, counts = np.unique(values, return_counts=True)
    spikes = distinct[counts >= max(0.02 * len(values), LEAST_LEVEL_ROWS)]
    steps: list[Term] = [
        *(AtLeast(plain.column, cut, plain.special) for cut in bins.cuts),
        *(IsCode(plain.column, spike) for spike in spikes.tolist()),
    ]
    return shapes + [Proposal(step, "indicator", _SEARCH_SURCHARGE) for step in steps]


def _net_of(direction: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    unit = direction / (np.linalg.norm(direction) or 1)
    return vectors - np.outer(vectors @ unit, unit)


def product_of(
    left: Term, right: Term, rows: ColumnBatch, sample: Block, surcharge: float
) -> Proposal:
    centres = [
        float(np.average(term.values(rows), weights=sample.weight)) for term in (left, right)
    ]
    return Proposal(Product(left, right, *centres), "interaction", surcharge)
