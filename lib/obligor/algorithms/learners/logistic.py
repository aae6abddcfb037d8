"""Logistic regression. A fit on a sample starts it, so that about two full passes finish it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.metrics.normal import p_value_of
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.moments import (
    Moments,
    distinct_columns,
    independent_columns,
    reciprocal,
    why_dropped,
)
from obligor.algorithms.solvers.newton import Problem, Solution, minimise
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.passes import Fit, run, together, total
from obligor.core.stored import stored
from obligor.settings.learners import LogisticSettings

_START_ROWS = 50_000  # Enough to start within a step or two of the answer.
_WIDE_COLUMNS = 200  # From here the Hessian is most of a pass, so the first ones are rough.
_WELL_APART = 0.02  # Of its spread, each column keeps so much that single precision can tell.
_EXACT_PASSES = 3  # Kept for the end, whose Hessian gives the standard errors.


@stored("logistic")
@dataclass(frozen=True, kw_only=True)
class LogisticFit(LinearFit):
    standard_errors: np.ndarray
    """The intercept's first. Missing under a penalty, where the usual ones do not hold."""
    log_likelihood: float
    converged: bool
    separating: tuple[str, ...]

    def describe(self) -> dict[str, object]:
        return {"description": f"Logistic regression; log likelihood {self.log_likelihood:,.1f}"}

    def summary(self) -> pd.DataFrame:
        table = super().summary().assign(std_error=self.standard_errors)
        table["z"] = table["coefficient"] / table["std_error"]
        return table.assign(p_value=p_value_of(table["z"]))


class LogisticSolution(NamedTuple):
    problem: Problem
    solution: Solution
    kept: list[int]
    """The columns that are neither constant nor collinear."""
    moments: Moments


def solve_logistic(
    schema: TrainingSchema, settings: LogisticSettings, signs: np.ndarray | None = None
) -> Fit[LogisticSolution]:
    """`signs` has 1 or -1 for each column whose slope must have that sign."""
    first = yield from together(
        {"moments": total(Moments.of), "rows": sample(schema, _START_ROWS, 0)}
    )
    moments = first["moments"]
    rows = first["rows"]
    kept = np.flatnonzero(distinct_columns(moments.correlation[:-1, :-1])).tolist()
    is_rough = False
    if not settings.penalty:
        kept, factor = independent_columns(moments.correlation[:-1, :-1])
        is_rough = len(kept) >= _WIDE_COLUMNS and np.diag(factor).min() > _WELL_APART
    scale = reciprocal(moments.spread[:-1]) * np.isin(np.arange(len(schema.names)), kept)
    l1 = settings.penalty * settings.l1_ratio
    problem = Problem(losses.logistic, moments.mean[:-1], scale, l1, settings.penalty - l1, signs)

    start = np.zeros(len(scale) + 1)
    start[0] = losses.log_odds(moments.mean[-1]) - np.average(rows.offset, weights=rows.weight)
    if len(rows) == schema.rows:
        solution = run(minimise(problem, start, settings.max_passes), [rows])
    else:
        # A little ridge keeps columns that overfit or separate the sample from a wild start.
        steadied = replace(problem, l2=problem.l2 + (1 + len(kept) / 4) / len(rows), rough=is_rough)
        start = run(minimise(steadied, start, 10, 1e-3), [rows]).beta
        # The last step is taken, so the coefficients are off by only its square.
        tolerance = float(np.clip(1e-10 * schema.rows, 1e-5, 2e-4))
        passes = settings.max_passes
        if is_rough and passes > _EXACT_PASSES:
            rough = replace(problem, rough=True)
            near = yield from minimise(
                rough, start, passes - _EXACT_PASSES, tolerance**0.5, sampled=rows
            )
            start = near.beta
            passes -= near.passes
        solution = yield from minimise(problem, start, passes, tolerance, sampled=rows)

    return LogisticSolution(problem, solution, kept, moments)


def fit_logistic(schema: TrainingSchema, settings: LogisticSettings) -> Fit[LogisticFit]:
    problem, solution, kept, moments = yield from solve_logistic(schema, settings)
    scale = problem.scale
    used = [0, *(column + 1 for column in kept)]
    information = solution.hessian[np.ix_(used, used)]
    separating, notes = solution.diagnosis(schema.names, "the classes")
    errors = np.full(len(scale) + 1, np.nan)
    if not settings.penalty:
        covariance = np.linalg.inv(information + 1e-15 * moments.weight * np.eye(len(used)))
        at_zero = np.append(1.0, -(problem.mean * scale)[kept])
        errors[used] = np.sqrt(np.abs(np.diag(covariance))) * np.append(1.0, scale[kept])
        errors[0] = np.sqrt(abs(at_zero @ covariance @ at_zero))
    intercept, slopes = problem.in_user_units(solution.beta)
    return LogisticFit(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, kept),
        notes=notes,
        intercept=intercept,
        slopes=slopes,
        centre=problem.mean,
        standard_errors=errors,
        log_likelihood=-solution.loss,
        converged=solution.converged,
        separating=separating,
    )
