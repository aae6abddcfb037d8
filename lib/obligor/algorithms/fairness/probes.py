"""Quick scorecards on a sample in memory, by which proxies and alternatives are tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import expit, logit

from obligor.algorithms.metrics.ranking import auc_of_counts
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.bins import find_cuts

TOGETHER = "(the model's features together)"
_BINS = 16
"""Of a number. Each then has hundreds of rows, even in a small sample."""
_MOST_CATEGORIES = 100
"""The rarer ones share a bin."""
_PRIOR_ROWS = 20
"""Each bin gets this many average rows, so that a thin one says little."""
_NEWTON_STEPS = 5
"""Enough from a start at zero, since each column is already on the scale of log odds."""
_RIDGE = 1e-6
"""Of the rows' weight. It keeps copies of a column, and constants, solvable."""
_CELLS = 2048
"""A score is ranked by so many equal cells, which is ten times as quick as sorting it."""


@dataclass(frozen=True)
class BinnedSample:
    """Training and test rows, with each feature as the number of its bin."""

    bins: dict[str, np.ndarray]
    is_test: np.ndarray
    weight: np.ndarray

    @staticmethod
    def of(
        features: pd.DataFrame,
        special: Mapping[str, Sequence[float]],
        is_test: np.ndarray,
        weight: np.ndarray,
    ) -> "BinnedSample":
        bins = {}
        for name, column in features.items():
            training = column[~is_test]
            if pd.api.types.is_numeric_dtype(column):
                codes = tuple(special.get(name, ()))
                ordinary = training.mask(training.isin(codes)).to_numpy()
                cuts = tuple(find_cuts(ordinary, weight[~is_test], _BINS).tolist())
                bins[name] = Bins(name, cuts, codes).index(column.to_numpy())
            else:
                common = training.fillna("").value_counts().index[:_MOST_CATEGORIES]
                bins[name] = common.get_indexer(column.fillna("")) + 1
        return BinnedSample(bins, is_test, weight)

    def log_odds(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Rows by features: the target's log odds in the row's bin, learned on training rows."""
        weight = weight * ~self.is_test
        mean = np.average(target, weights=weight)
        prior = _PRIOR_ROWS * weight.sum() / np.count_nonzero(weight)
        x = np.empty((len(target), len(self.bins)), order="F")
        for column, index in enumerate(self.bins.values()):
            hits = np.bincount(index, weight * target) + prior * mean
            x[:, column] = (logit(hits / (np.bincount(index, weight) + prior)) - logit(mean))[index]
        return x


@dataclass(frozen=True)
class Quadratic:
    """The logistic loss near one fit, with the intercept solved for. It fits any subset at once."""

    hessian: np.ndarray
    moments: np.ndarray

    def slopes(self, columns: Sequence[int]) -> np.ndarray:
        """0 for the other columns. As in a scorecard, none may run against its bins."""
        root = np.linalg.cholesky(self.hessian[np.ix_(columns, columns)])
        target = np.linalg.solve(root, self.moments[list(columns)])
        slopes = np.zeros(len(self.moments))
        slopes[list(columns)], _ = nnls(root.T, target, maxiter=100 * len(columns))
        return slopes


def fit_probe(
    x: np.ndarray, target: np.ndarray, weight: np.ndarray, columns: Sequence[int]
) -> Quadratic:
    """Newton's method on these columns. The answer's `slopes(columns)` are the fit's."""
    score = np.full(len(x), logit(np.average(target, weights=weight)))
    for _ in range(_NEWTON_STEPS):
        fitted = expit(score)
        curvature = weight * fitted * (1 - fitted)
        working = curvature * score + weight * (target - fitted)
        centred = x - curvature @ x / curvature.sum()
        hessian = centred.T @ (centred * curvature[:, None])
        ridge = _RIDGE * weight.sum() * np.eye(len(hessian))
        quadratic = Quadratic(hessian + ridge, working @ centred)
        score = centred @ quadratic.slopes(columns) + working.sum() / curvature.sum()
    return quadratic


def cells_of(score: np.ndarray) -> np.ndarray:
    return ((score - score.min()) * (_CELLS / (np.ptp(score) or 1))).astype(np.intp)


def auc_by_cell(cells: np.ndarray, target: np.ndarray, weight: np.ndarray) -> float:
    """The target may be a probability."""
    hits = np.bincount(cells, weight * target)
    return auc_of_counts(np.bincount(cells, weight) - hits, hits)


def proxy_power(
    sample: BinnedSample, group: np.ndarray, control: np.ndarray, used: Sequence[int]
) -> tuple[list[float], float]:
    """The test AUC with which each feature, and the `used` together, tell a group from the control.

    `group` and `control` are each row's share in them.
    """
    either = group + control
    target = group / np.where(either > 0, either, 1)
    weight = sample.weight * either
    x = sample.log_odds(target, weight)
    training = ~sample.is_test & (either > 0)
    test = sample.is_test & (either > 0)
    slopes = fit_probe(x[training], target[training], weight[training], used).slopes(used)

    def auc(score: np.ndarray) -> float:
        return auc_by_cell(cells_of(score[test]), target[test], weight[test])

    return [auc(column) for column in x.T], auc(x @ slopes)
