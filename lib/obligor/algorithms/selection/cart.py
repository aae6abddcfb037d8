"""A classification tree on bin numbers, pruned by cost complexity on held-out rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from obligor.algorithms.solvers.compiled import count_by_class
from obligor.algorithms.survival.grid import share

_DEPTH = 6  # Pruning seldom keeps more levels.
_LEAST_ROWS = 20  # A smaller leaf's class shares are noise.


def split_gains(left: np.ndarray, whole: np.ndarray, criterion: str) -> np.ndarray:
    """Classes are on the last axis."""
    right = whole - left
    if criterion == "twoing":
        sizes = [side.sum(axis=-1, keepdims=True) for side in (left, right)]
        gap = np.abs(share(left, sizes[0]) - share(right, sizes[1])).sum(axis=-1)
        return (sizes[0] * sizes[1])[..., 0] / whole.sum() / 4 * gap**2
    impurity = _entropy if criterion == "entropy" else _gini
    return impurity(whole) - impurity(left) - impurity(right)


def _gini(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=-1) - share((counts**2).sum(axis=-1), counts.sum(axis=-1))


def _entropy(counts: np.ndarray) -> np.ndarray:
    counts = counts.clip(0)
    return xlogy(counts.sum(axis=-1), counts.sum(axis=-1)) - xlogy(counts, counts).sum(axis=-1)


class _Subtree(NamedTuple):
    cost: float
    held_out_cost: float
    splits: list["Branch"]


@dataclass
class Branch:
    cost: float
    """Gini impurity, which is the Brier score of the training rows; likewise for held-out ones."""
    held_out_cost: float
    column: int = -1
    gain: float = 0.0
    children: list["Branch"] = field(default_factory=list)

    def pruned(self, price: float) -> _Subtree:
        """The subtree of least cost, with each leaf at `price`."""
        leaf = _Subtree(self.cost + price, self.held_out_cost, [])
        if not self.children:
            return leaf
        left, right = (child.pruned(price) for child in self.children)
        splits = [self, *left.splits, *right.splits]
        split = _Subtree(left.cost + right.cost, left.held_out_cost + right.held_out_cost, splits)
        return split if split.cost < leaf.cost else leaf


def tree_importance(
    codes: np.ndarray, classes: np.ndarray, weight: np.ndarray, held_out: np.ndarray, criterion: str
) -> np.ndarray:
    """Each column's gain in the pruned tree. Missing values, in the top bin, go right."""
    by_column = np.ascontiguousarray(codes.T)
    kinds = classes.max() + 1
    bins = int(codes.max()) + 1

    def grow(rows: np.ndarray, tested: np.ndarray, depth: int) -> Branch:
        whole, seen = (np.bincount(classes[part], weight[part], kinds) for part in (rows, tested))
        probabilities = share(whole, whole.sum())
        branch = Branch(
            float(_gini(whole)),
            float(seen @ (1 - 2 * probabilities + probabilities @ probabilities)),
        )
        if depth == _DEPTH or len(rows) < 2 * _LEAST_ROWS:
            return branch
        counts = np.zeros((len(by_column), bins, kinds))
        count_by_class(by_column, rows, classes[rows], weight[rows], counts)
        left = np.cumsum(counts, axis=1)
        least = _LEAST_ROWS * whole.sum() / len(rows)
        allowed = np.minimum(left.sum(axis=2), whole.sum() - left.sum(axis=2)) >= least
        gains = np.where(allowed, split_gains(left, whole, criterion), 0).round(9)
        column, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains.max() > 0:
            goes_left = by_column[column] <= last
            branch.column = int(column)
            branch.gain = float(gains.max())
            branch.children = [
                grow(rows[side[rows]], tested[side[tested]], depth + 1)
                for side in (goes_left, ~goes_left)
            ]
        return branch

    root = grow(np.flatnonzero(~held_out), np.flatnonzero(held_out), 0)
    subtrees = [root.pruned(price) for price in root.cost * np.geomspace(1, 1e-5, 40)]
    importance = np.zeros(len(by_column))
    for split in min(subtrees, key=lambda subtree: subtree.held_out_cost).splits:
        importance[split.column] += split.gain
    return importance
