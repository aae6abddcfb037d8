"""The LASSO and elastic-net path, with all its cross-validation folds, from one pass.

On columns scaled to unit population variance it minimises, as glmnet does,

    RSS / 2n + penalty * (l1_ratio * sum|b| + (1 - l1_ratio) * sum(b^2) / (2 * sd(y))).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.solvers.compiled import descend
from obligor.algorithms.solvers.moments import (
    Moments,
    distinct_columns,
    fold_moments,
    pooled,
    reciprocal,
    why_dropped,
)
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.passes import Fit, total
from obligor.core.stored import stored
from obligor.settings.learners import LassoSettings

_EXACT = 1e-11  # Of a standardised coefficient: near the limit of double precision.
_CLOSE_ENOUGH_FOR_FOLDS = 1e-6  # A fold's error changes with the square of this.
_EXACT_MOVES = 100  # Each takes a search for a root, and nobody reads further down the list.


@stored("lasso")
@dataclass(frozen=True, kw_only=True)
class LassoPath(LinearFit):
    penalty: float
    penalties: np.ndarray
    path: np.ndarray
    """Penalties by columns, in the user's units."""
    spread: np.ndarray
    cv_error: np.ndarray
    cv_standard_error: np.ndarray
    moves: tuple[tuple[str, str, float], ...]
    """(column, "enters" or "leaves", penalty), from the largest penalty down.

    After the first 100, the penalty is interpolated between two on the grid.
    """

    def entry_order(self) -> list[str]:
        return list(dict.fromkeys(name for name, _, _ in self.moves))

    def describe(self) -> dict[str, object]:
        kept = f"{np.count_nonzero(self.slopes)} of {len(self.slopes)} terms"
        description = f"LASSO with {kept} at penalty {self.penalty:.3g}"
        return {"description": description, "penalty": self.penalty}

    def summary(self) -> pd.DataFrame:
        table = super().summary().assign(standardised=np.append(np.nan, self.slopes * self.spread))
        indices = {name: index for index, name in enumerate(self.entry_order(), 1)}
        return table.assign(entry_order=table.index.map(indices).astype("Int64"))


Working = tuple[np.ndarray, float] | None


class ScaledProblem:
    """One set of rows, with x and y scaled to unit variance.

    For a GLM's working response, `working` has x's spread under the rows' own weights, and the
    rows for each unit of working weight. Then y is not scaled.
    """

    def __init__(self, moments: Moments, l1_ratio: float, working: Working = None) -> None:
        self.moments = moments
        self.l1_ratio = l1_ratio
        spread, rows = working or (moments.spread[:-1], 1.0)
        self.y_spread = 1.0 if working else moments.spread[-1] or 1.0
        self.used = distinct_columns(moments.correlation[:-1, :-1])
        self.scale = reciprocal(spread) * self.used
        products = moments.scatter[:-1] * self.scale[:, None] / (moments.weight * rows)
        self.gram = products[:, :-1] * self.scale
        self.target = products[:, -1] * bool(moments.spread[-1]) / self.y_spread

    def largest_penalty(self) -> float:
        strongest = np.abs(self.target).max(initial=0) or 1.0
        return strongest * self.y_spread / max(self.l1_ratio, 1e-3) * (1 + 1e-12)

    def solve(self, penalty: float, start: np.ndarray, tolerance: float = _EXACT) -> np.ndarray:
        beta = start.copy()
        scaled = penalty / self.y_spread
        l1 = scaled * self.l1_ratio
        descend(self.gram, self.target, l1, scaled - l1, beta, tolerance)
        return beta

    def path(self, penalties: np.ndarray, tolerance: float) -> np.ndarray:
        betas = [np.zeros(len(self.target))] * 2
        for index, penalty in enumerate(penalties):
            # Between knots the path is a line, or nearly.
            gaps = np.diff(penalties[max(index - 2, 0) : index + 1])
            ahead = gaps[1] / gaps[0] if len(gaps) == 2 and gaps[0] else 0
            start = betas[-1] + ahead * (betas[-1] - betas[-2]) * (betas[-1] != 0)
            betas.append(self.solve(penalty, start, tolerance))
        return np.array(betas[2:])

    def in_user_units(self, betas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = betas * self.scale * self.y_spread
        return self.moments.mean[-1] - slopes @ self.moments.mean[:-1], slopes

    def knot(self, column: int, ends: np.ndarray, betas: np.ndarray, exact: bool) -> float:
        """The penalty between two on the grid at which a column enters or leaves."""

        def excess_pull(penalty: float, beta: np.ndarray) -> float:
            pull = self.target[column] - self.gram[column] @ beta + beta[column]
            return abs(pull) - penalty * self.l1_ratio / self.y_spread

        def solved_pull(penalty: float) -> float:
            return excess_pull(penalty, self.solve(penalty, betas[0]))

        high, low = ends
        above, below = map(solved_pull, ends) if exact else map(excess_pull, ends, betas)
        if above * below >= 0:
            return high
        if exact:
            return brentq(solved_pull, low, high, rtol=1e-9, xtol=1e-12 * low)
        return high + (low - high) * above / (above - below)


def fit_lasso(schema: TrainingSchema, settings: LassoSettings) -> Fit[LassoPath]:
    folds = settings.folds if settings.penalty is None else 1
    by_fold = yield from total(fold_moments, folds, settings.seed)
    problem = ScaledProblem(pooled(by_fold), settings.l1_ratio)
    depth = 1e-4 if problem.moments.weight > len(schema.names) else 1e-2
    penalties = problem.largest_penalty() * np.geomspace(1, depth, settings.path_length)
    betas = problem.path(penalties, _EXACT)
    error, standard_error = cross_validate(by_fold, penalties, settings.l1_ratio)

    penalty = settings.penalty
    if penalty is None:
        penalty = penalties[choose_penalty(error, standard_error, settings.rule)]
    nearest = betas[np.abs(penalties - penalty).argmin()]
    intercept, slopes = problem.in_user_units(problem.solve(penalty, nearest))
    moves: list[tuple[str, str, float]] = []
    for step, column in np.argwhere(np.diff(betas != 0, axis=0)):
        ends = slice(step, step + 2)
        knot = problem.knot(column, penalties[ends], betas[ends], len(moves) < _EXACT_MOVES)
        moves.append((schema.names[column], "leaves" if betas[step, column] else "enters", knot))
    return LassoPath(
        names=schema.names,
        dropped=why_dropped(schema.names, problem.moments.spread, np.flatnonzero(problem.used)),
        intercept=float(intercept),
        slopes=slopes,
        centre=problem.moments.mean[:-1],
        penalty=penalty,
        penalties=penalties,
        path=problem.in_user_units(betas)[1],
        spread=problem.moments.spread[:-1],
        cv_error=error,
        cv_standard_error=standard_error,
        moves=tuple(sorted(moves, key=lambda move: -move[2])),
    )


def choose_penalty(error: np.ndarray, standard_error: np.ndarray, rule: str) -> int:
    """The index on a falling path. With no folds to compare, the simplest model."""
    if np.isnan(error).all():
        return 0
    best = error.argmin()
    slack = standard_error[best] if rule == "one_se" else 0
    return int(np.argmax(error <= error[best] + slack))


def cross_validate(
    by_fold: dict[int, Moments], penalties: np.ndarray, l1_ratio: float, working: Working = None
) -> tuple[np.ndarray, np.ndarray]:
    if len(by_fold) < 2:
        return np.full(len(penalties), np.nan), np.full(len(penalties), np.nan)
    errors = []
    for fold, held_out in by_fold.items():
        problem = ScaledProblem(pooled(by_fold, without=fold), l1_ratio, working)
        lines = problem.in_user_units(problem.path(penalties, _CLOSE_ENOUGH_FOR_FOLDS))
        errors.append(held_out.squared_error(*lines) / held_out.weight)
    weights = [held_out.weight for held_out in by_fold.values()]
    error = np.average(errors, axis=0, weights=weights)
    variance = np.average((errors - error) ** 2, axis=0, weights=weights)
    return error, np.sqrt(variance / (len(by_fold) - 1))
