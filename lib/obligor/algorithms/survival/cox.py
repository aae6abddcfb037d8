"""Cox and Fine-Gray regression. A fit on a sample starts it, so about three passes finish it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from obligor.algorithms.metrics.normal import p_value_of
from obligor.algorithms.preprocessing.bins import weighted_quantiles
from obligor.algorithms.solvers.clusters import clustered_products
from obligor.algorithms.solvers.compiled import descend
from obligor.algorithms.solvers.moments import (
    Spreads,
    distinct_columns,
    independent_columns,
    reciprocal,
    why_dropped,
)
from obligor.algorithms.solvers.newton import Solution, minimise
from obligor.algorithms.survival.curves import pooled
from obligor.algorithms.survival.fitted import FittedSurvival
from obligor.algorithms.survival.grid import (
    EventCounts,
    TimeGrid,
    event_times,
    find_follow_up,
    risk_table,
    with_risk_sets,
)
from obligor.algorithms.survival.risk_sets import LARGEST_SCORE, PartialLikelihood, RiskSets
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.passes import Fit, run, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.survival import CoxSettings, FineGraySettings

_START_ROWS = 100_000  # A fit on this many starts within about two Newton steps of the answer.
_POOR_GUESS = 0.05  # A guessed hazard that is further off than this spoils the Hessian.


@stored("cox")
@dataclass(frozen=True, kw_only=True)
class Cox(FittedSurvival):
    slopes: np.ndarray
    centre: np.ndarray
    standard_errors: np.ndarray
    robust_errors: np.ndarray | None
    grid: TimeGrid
    baseline: np.ndarray
    """The cumulative hazard by slot, for a row at `centre`."""
    log_likelihood: float
    null_log_likelihood: float
    converged: bool
    separating: tuple[str, ...]

    def risk(self, spells: Spells) -> np.ndarray:
        return (spells.x - self.centre) @ self.slopes + spells.offset

    def relative_hazard(self, spells: Spells) -> np.ndarray:
        return np.exp(self.risk(spells).clip(-LARGEST_SCORE, LARGEST_SCORE))

    def observed_incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        baseline = self.baseline[self.grid.slots(spells, times)]
        return -np.expm1(-baseline * self.relative_hazard(spells)[:, None])[None]

    def summary(self) -> pd.DataFrame:
        with np.errstate(over="ignore"):
            columns = {"coefficient": self.slopes, "hazard_ratio": np.exp(self.slopes)}
        table = pd.DataFrame(columns, pd.Index(self.names, name="term"))
        table["std_error"] = errors = self.standard_errors
        if self.robust_errors is not None:
            table["robust_error"] = errors = self.robust_errors
        # A separating column has no finite slope, and its clustered error shrinks to nothing.
        z = np.where(table.index.isin(self.separating), np.nan, self.slopes / errors)
        return table.assign(z=z, p_value=p_value_of(z))


class _Objective:
    """Minus the log partial likelihood, on standardised columns. It remembers its last pass."""

    longest_step = np.inf

    def __init__(self, sets: RiskSets, moments: Spreads, l1: float, l2: float) -> None:
        self.sets = sets
        self.l1 = l1
        self.l2 = l2
        self.scale = reciprocal(moments.spread)
        self.weight = moments.weight
        self.best: PartialLikelihood | None = None
        self.best_beta = np.zeros(len(self.scale))
        self.kept: list[int] = []

    def at(self, beta: np.ndarray) -> Fit[PartialLikelihood]:
        guess = self.hazard(beta) if self.best else self.sets.first_guess()
        evaluation = yield from self.sets.evaluate(beta * self.scale, guess)
        if self.best and evaluation.guess_error > _POOR_GUESS:
            evaluation = yield from self.sets.evaluate(beta * self.scale, evaluation.hazard)
        if self.best is None:
            self.kept = self._estimable(evaluation)
        best = self._value(self.best_beta, self.best) if self.best else np.inf
        if self.best is None or self._value(beta, evaluation) <= best + 1e-13:
            self.best = evaluation
            self.best_beta = beta
        return evaluation

    def hazard(self, beta: np.ndarray) -> np.ndarray:
        assert self.best
        return self.sets.hazard_after(self.best, (beta - self.best_beta) * self.scale)

    def _value(self, beta: np.ndarray, evaluation: PartialLikelihood) -> float:
        return self.penalty(beta) - evaluation.log_likelihood / self.weight

    def _estimable(self, evaluation: PartialLikelihood) -> list[int]:
        """A column tells nothing if it is constant within every risk set."""
        diagonal = np.diag(evaluation.information)
        varies = (diagonal > 1e-11 * evaluation.second_moment) & (self.scale > 0)
        unit = reciprocal(np.sqrt(np.where(varies, diagonal, 0)))
        correlation = evaluation.information * np.outer(unit, unit)
        if self.l1 or self.l2:
            return np.flatnonzero(distinct_columns(correlation)).tolist()
        return independent_columns(correlation)[0]

    def evaluate(self, beta: np.ndarray) -> Fit[tuple[float, float, np.ndarray, np.ndarray]]:
        evaluation = yield from self.at(beta)
        scale = self.scale
        hessian = evaluation.information * np.outer(scale, scale)
        return self.weight, -evaluation.log_likelihood, -evaluation.gradient * scale, hessian

    def penalty(self, beta: np.ndarray) -> float:
        return self.l1 * np.abs(beta).sum() + self.l2 * (beta @ beta) / 2

    def minimum_of_quadratic(
        self, beta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray:
        kept = self.kept
        # A poor guess of the hazard can leave the Hessian slightly indefinite.
        values, vectors = np.linalg.eigh(hessian[np.ix_(kept, kept)])
        values = np.maximum(np.abs(values), 1e-16)
        slopes = beta[kept]
        if self.l1:
            gram = vectors * values @ vectors.T
            descend(gram, gram @ slopes - gradient[kept], self.l1, self.l2, slopes, 1e-12)
        else:
            pull = gradient[kept] + self.l2 * slopes
            slopes -= vectors @ (vectors.T @ pull / (values + self.l2))
        minimum = np.zeros(len(beta))
        minimum[kept] = slopes
        return minimum

    def solve(self, start: np.ndarray, most_passes: int, tolerance: float) -> Fit[Solution]:
        solution = yield from minimise(self, start, most_passes, tolerance)
        assert self.best
        if solution.converged and self.best.guess_error > 10 * tolerance:
            self.best = yield from self.at(solution.beta)
            self.best_beta = solution.beta
        return solution


def _events(strata: int, settings: CoxSettings) -> Fit[EventCounts]:
    both = isinstance(settings, FineGraySettings)
    return event_times(strata, (1, 2) if both else (settings.cause,))


def _risk_sets(events: EventCounts, centre: np.ndarray, settings: CoxSettings) -> Fit[RiskSets]:
    weight, rows = (sums[:, settings.cause - 1] for sums in (events.weight, events.rows))
    ties = (rows if settings.ties == "efron" else rows > 0).astype(np.int64)
    sets = RiskSets(events.grid, np.ascontiguousarray(weight), ties, settings.cause, centre)
    if isinstance(settings, FineGraySettings):
        return replace(sets, observed=(yield from with_risk_sets(events)).observed)
    return sets


def fit_cox(
    schema: TrainingSchema, settings: CoxSettings, strata: int = 1, keyed: bool = False
) -> Fit[Cox]:
    first = {
        "moments": total(lambda spells: Spreads.of(spells.as_block())),
        "rows": sample(schema, _START_ROWS, 0, Spells),
        "events": _events(strata, settings),
        "follow_up": find_follow_up(strata),
    }
    moments, rows, events, follow_up = (yield from together(first)).values()
    if not events.weight[:, settings.cause - 1].any():
        raise ObligorError(f"No row has the event {settings.cause}, so there is nothing to fit.")
    # Medians, since one extreme row would drag a mean far away.
    centre = np.ravel([weighted_quantiles(x, rows.weight[:5000], [0.5]) for x in rows.x[:5000].T])
    l1 = settings.penalty * settings.l1_ratio
    l2 = settings.penalty - l1
    start = np.zeros(len(centre))
    objective = _Objective((yield from _risk_sets(events, centre, settings)), moments, l1, l2)

    whole = len(rows) == schema.rows
    if not whole and (rows.status == settings.cause).any():
        own = run(_risk_sets(run(_events(strata, settings), [rows]), centre, settings), [rows])
        # A little ridge keeps columns that overfit or separate the sample from a wild start.
        steadied = _Objective(own, moments, l1, l2 + (1 + len(centre) / 4) / len(rows))
        steadied.weight = rows.weight.sum()
        start = run(minimise(steadied, start, 8, 1e-2), [rows]).beta
    tolerance = float(np.clip(5e-12 * schema.rows, 1e-9, 1e-5))  # A sliver of a standard error.
    fit = objective.solve(start, settings.max_passes, tolerance)
    solving = together({"solution": fit, "null": objective.sets.null_likelihood()})
    solution, null = (run(solving, [rows]) if whole else (yield from solving)).values()
    del rows

    assert objective.best
    evaluation = objective.best
    kept = objective.kept
    slopes = solution.beta * objective.scale
    hazard = objective.hazard(solution.beta)
    errors = np.full(len(slopes), np.nan)
    robust = errors.copy() if settings.robust else None
    if not settings.penalty:
        covariance = _inverse(evaluation.information[np.ix_(kept, kept)])
        errors[kept] = _roots(np.diag(covariance))
        if robust is not None:
            residuals = objective.sets.score_residuals(slopes, hazard, evaluation)
            products = yield from clustered_products(residuals, schema.rows * len(slopes), keyed)
            robust[kept] = _roots(np.diag(covariance @ products[np.ix_(kept, kept)] @ covariance))
    separating, notes = solution.diagnosis(schema.names, "the events")
    if len(objective.sets.bands) < len(events.grid):
        notes += (
            f"Standard errors pool {len(events.grid):,} event times into "
            f"{len(objective.sets.bands):,} bands. The coefficients are exact.",
        )
    return Cox(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, kept),
        notes=notes,
        follow_up=follow_up,
        slopes=slopes,
        centre=centre,
        standard_errors=errors,
        robust_errors=robust,
        grid=events.grid,
        baseline=events.grid.so_far(hazard[0]),
        log_likelihood=evaluation.log_likelihood,
        null_log_likelihood=null,
        converged=solution.converged,
        separating=separating,
    )


def _roots(variances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def _inverse(information: np.ndarray) -> np.ndarray:
    unit = reciprocal(np.sqrt(np.abs(np.diag(information))))
    values, vectors = np.linalg.eigh(information * np.outer(unit, unit))
    return vectors / np.maximum(np.abs(values), 1e-16) @ vectors.T * np.outer(unit, unit)


def check_proportional_hazards(model: Cox, settings: CoxSettings) -> Fit[pd.DataFrame]:
    """The score test of each slope changing with 1 - S(t-), and of all at once: R's `cox.zph`."""
    timing = _events(len(model.grid.firsts) - 1, settings)
    first = {"events": timing, "everyone": through(pooled, risk_table())}
    events, everyone = (yield from together(first)).values()
    sets = yield from _risk_sets(events, model.centre, settings)
    surviving = everyone.grid.previous(np.cumprod(1 - everyone.hazard[:, settings.cause - 1]))
    time = 1 - surviving[everyone.grid.slot(0, sets.grid.times)]
    hazard = (yield from sets.evaluate(model.slopes, sets.first_guess())).hazard
    tilted = {power: sets.evaluate(model.slopes, hazard, time**power) for power in range(3)}
    flat, linear, quadratic = (yield from together(tilted)).values()
    kept = [index for index, name in enumerate(model.names) if name not in model.dropped]
    cells = np.ix_(kept, kept)
    level, cross, square = (part.information[cells] for part in (flat, linear, quadratic))
    pull = cross @ _inverse(level)
    variance = square - pull @ cross
    score = linear.gradient[kept] - pull @ flat.gradient[kept]
    by_term = (score / _roots(np.diag(variance))) ** 2
    statistics = np.append(by_term, score @ _inverse(variance) @ score)
    freedom = np.array([*[1] * len(kept), len(kept)])
    return pd.DataFrame(
        {"chi_square": statistics, "df": freedom, "p_value": chdtrc(freedom, statistics)},
        pd.Index([*(model.names[index] for index in kept), "(all)"], name="term"),
    )
