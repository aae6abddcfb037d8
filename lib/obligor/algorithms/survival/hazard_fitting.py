"""Fits one cause's monthly logistic hazard, and says how sure it is."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import brentq
from scipy.special import expit

from obligor.algorithms.solvers.clusters import clustered_products
from obligor.algorithms.solvers.losses import log_odds
from obligor.algorithms.solvers.newton import Solution, minimise
from obligor.algorithms.survival.hazard_model import (
    CAUSES,
    CauseHazard,
    HazardLayout,
    ParameterUncertainty,
)
from obligor.algorithms.survival.hazard_objective import HazardObjective
from obligor.algorithms.survival.hazard_priors import HazardPrior
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.survival.time_effects import TimePath, learn_prior
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import in_sample
from obligor.core.passes import Fit, run, through

SANDWICH_ROWS = 200_000  # Enough to measure how much clustering widens an error.


class FittedCause(NamedTuple):
    parts: list[CauseHazard]
    calendar: TimePath | None
    vintage: TimePath | None
    uncertainty: ParameterUncertainty
    notes: list[str]


def _horizons_seen(horizons: np.ndarray, rows: Spells) -> int:
    ahead = rows.stop - rows.start + rows.elapsed
    return 1 + int((horizons[:-1] < ahead.max()).sum()) if len(rows) else len(horizons)


def _level_unseen_horizons(
    parts: list[CauseHazard], seen: int, rows: Spells, layout: HazardLayout
) -> list[CauseHazard]:
    """Past the months that a short panel could follow, the mean hazard stays at the last one seen.

    Slopes fade there. A level is the log odds of the average row, which is far safer than the rows
    are on average. So if it stood still while they faded, most of the hazard would vanish.
    """
    ahead = rows.stop - rows.start + rows.elapsed
    if seen == len(parts) or not rows.status.any():
        return parts
    rate = rows.status.sum() / (rows.stop - rows.start).sum()
    reached = ahead > (parts[seen - 2].first_month if seen > 1 else 0)
    x = rows.x[reached] - layout.centre

    def level_for_rate(part: CauseHazard) -> float:
        scores = (part.score(x) - part.level).clip(-50, 50)
        return brentq(lambda level: expit(scores + level).mean() - rate, -100, 100)

    last = parts[seen - 1]
    shift = last.level - level_for_rate(last)
    unseen = [replace(part, level=level_for_rate(part) + shift) for part in parts[seen:]]
    return parts[:seen] + unseen


@dataclass(frozen=True)
class CauseFitter:
    cause: int
    prior: HazardPrior
    objective: HazardObjective
    events: np.ndarray
    """Horizons by columns: the events where the column is not 0, and then all."""
    schema: TrainingSchema
    keyed: bool

    @property
    def _slopes(self) -> int:
        return self.events.size

    @property
    def _macro(self) -> slice:
        """The macro series' parameters. Those of the paths follow them."""
        first = self._slopes + self.objective.bases.cells.shape[1]
        return slice(first, first + len(self.prior.macro_spreads))

    def fit(self, rows: Spells, whole: bool) -> Fit[FittedCause]:
        """`rows` start the fit, or if `whole` are all that there are."""
        objective = self.objective
        solution = yield from self._solve(rows, whole)
        hessian = solution.hessian
        beta = solution.beta
        paths: list[TimePath] = []
        if self.prior.paths:
            beta, paths = self._learn_paths(hessian)
        covariance = np.linalg.inv(hessian + objective.precision)
        variance = yield from self._variance(beta, hessian, covariance)

        layout = self.prior.layout
        walks = layout.narrowing(rows.stop.max(initial=0)) / np.sqrt(self.prior.settings.smoothing)
        units = np.concatenate(
            [walks, self.prior.macro_spreads, np.ones(len(beta) - self._macro.stop)]
        )
        root = np.linalg.cholesky(covariance * self.prior.repeats)
        root = block_diag(objective.bases.slopes, np.diag(units)) @ root
        # Later horizons are tied to the last one seen, and so are only as unsure as it is.
        seen = _horizons_seen(objective.horizons, rows)
        by_horizon = root[: self._slopes].reshape(*self.events.shape, -1)
        by_horizon[seen:] = by_horizon[seen - 1]
        return FittedCause(
            parts=_level_unseen_horizons(self._parts(beta, variance), seen, rows, layout),
            calendar=paths[0] if self.prior.calendar else None,
            vintage=paths[-1] if self.prior.vintage else None,
            uncertainty=ParameterUncertainty.of(root),
            notes=self._notes(beta, solution.converged),
        )

    def _solve(self, rows: Spells, whole: bool) -> Fit[Solution]:
        objective = self.objective
        start = np.zeros(len(objective.precision))
        if len(rows):
            rate = rows.weight @ rows.status / (rows.weight @ (rows.stop - rows.start))
            start[self._slopes] = log_odds(rate) / objective.bases.cells[0, 0]
            solution = run(minimise(objective, start, 60, 0, 1e-4 if whole else 1), [rows])
            if whole:
                return solution
            start = solution.beta
        # Repeated events make the Hessian overstate a step's length in standard errors.
        return (yield from minimise(objective, start, 30, 0, 0.1 * self.prior.repeats))

    def _learn_paths(self, hessian: np.ndarray) -> tuple[np.ndarray, list[TimePath]]:
        """Sets the paths' prior by the data, and solves again from the last pass's sums."""
        objective = self.objective
        repeats = self.prior.repeats
        rest = slice(self._macro.stop)
        own = slice(self._macro.stop, None)
        through_rest = np.linalg.solve(
            (hessian + objective.precision)[rest, rest], hessian[rest, own]
        ).T
        information = hessian[own, own] - through_rest @ hessian[rest, own]
        score = objective.pull[own] - through_rest @ objective.pull[rest]
        learned = learn_prior(self.prior.paths, information / repeats, score / repeats)
        objective.precision[own, own] = repeats * np.linalg.inv(learned.covariance)
        objective.pull[own] += objective.precision[own, own] @ learned.centre
        beta = objective.mode(hessian)
        paths = []
        knots = slice(0)
        for _, path in self.prior.paths:
            knots = slice(knots.stop, knots.stop + len(path.knots))
            paths.append(replace(path, values=beta[own][knots]))
        return beta, paths

    def _variance(
        self, beta: np.ndarray, hessian: np.ndarray, covariance: np.ndarray
    ) -> Fit[np.ndarray]:
        """Of the slopes, and then of the macro slopes."""
        objective = self.objective
        reported = np.r_[: self._slopes, self._macro]
        units = block_diag(objective.bases.slopes, np.diag(self.prior.macro_spreads))
        loadings = covariance[:, reported] @ units.T
        bread = units @ loadings[reported]
        plain = np.diag(bread)
        if not self.prior.settings.robust:
            return plain

        # A row's influence is its score for the reported terms, less what the others absorb.
        others = np.setdiff1d(np.arange(len(beta)), reported)
        invertible = units + np.diag(np.diag(units) == 0)
        crossed = solve_triangular(invertible, hessian[np.ix_(reported, others)], trans="T")
        curvature = (hessian + objective.precision)[np.ix_(others, others)]
        absorbed = np.zeros((len(beta), len(reported)))
        absorbed[others] = -np.linalg.solve(curvature, crossed.T)
        by_effect = objective.by_block(absorbed)
        by_effect.dates[:, self._slopes :] += self.prior.economy.values
        share = min(SANDWICH_ROWS / self.schema.rows, 1)
        influence = partial(objective.likelihood(beta).influence, by_effect)
        cells = int(share * self.schema.rows) * len(reported)
        products = yield from through(
            lambda spells: spells.take(in_sample(spells.key, share)),
            clustered_products(influence, cells, self.keyed),
        )
        if products is None:
            return plain
        # Without the prior's part, a slope that the data hardly bears on would seem exact.
        counted = np.where(np.arange(len(beta)) < self._slopes, 1, self.prior.repeats)
        from_prior = counted @ (loadings * (objective.precision @ loadings))
        robust = np.diag(bread @ products @ bread) / share + from_prior
        # A sample can miss a rare category's events.
        return np.maximum(robust, plain) if share < 1 else robust

    def _held_at_zero(self, beta: np.ndarray) -> np.ndarray:
        """For each macro series, whether the data would give it the sign that it may not have."""
        return (self.objective.signs[self._macro] != 0) & (beta[self._macro] == 0)

    def _parts(self, beta: np.ndarray, variance: np.ndarray) -> list[CauseHazard]:
        """A slope that rests on no event, or is held at zero, has no error and so no p-value."""
        effects = self.objective.by_block(beta)
        errors = np.sqrt(np.where(variance > 0, variance, np.nan))
        own_errors = errors[: self._slopes].reshape(self.events.shape)
        own_errors = np.where(self.events > 0, own_errors, np.nan)
        macro = beta[self._macro] * self.prior.macro_spreads
        macro_errors = np.where(self._held_at_zero(beta), np.nan, errors[self._slopes :])
        by_horizon = effects.slopes.reshape(self.events.shape)
        return [
            CauseHazard(
                cause=self.cause,
                first_month=int(month),
                slopes=np.append(by_horizon[index, :-1], macro),
                standard_errors=np.append(own_errors[index, :-1], macro_errors),
                by_age=effects.cells.reshape(len(self.prior.layout.terms), -1),
                level=float(by_horizon[index, -1]),
            )
            for index, month in enumerate(self.objective.horizons)
        ]

    def _notes(self, beta: np.ndarray, converged: bool) -> list[str]:
        cause = CAUSES[self.cause]
        notes = [] if converged else [f"The {cause} hazard did not converge."]
        without_events = (self.events[:, :-1].sum(axis=0) == 0) & (self.prior.spreads > 0)
        if names := ", ".join(compress(self.schema.names, without_events)):
            notes.append(f"No {cause} had {names}, so that slope is a guess, with no p-value.")
        for name in compress(self.prior.economy.names, self._held_at_zero(beta)):
            notes.append(
                f"The data contradicts the sign of {name} for {cause}s, so it is held at 0."
            )
        return notes
