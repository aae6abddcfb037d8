"""Monthly logistic hazards of charge-off and payoff.

    log odds = columns . slopes + curve[term, age] + economy[month] . macro slopes

Each curve is a shared random walk over ages and then over the months around maturity, plus a
smaller walk of its own. So a curve borrows where its term has no data, and is flat past all data.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import ndtr

from obligor.algorithms.solvers.clusters import clustered_products
from obligor.algorithms.solvers.losses import log_odds
from obligor.algorithms.solvers.moments import Moments, distinct_columns, reciprocal, why_dropped
from obligor.algorithms.solvers.newton import minimise
from obligor.algorithms.survival.hazard_loops import (
    MATURITY_CELLS,
    fill_probabilities,
    sum_influence,
    sum_months,
)
from obligor.algorithms.survival.months import (
    MAX_MONTHS,
    NO_TERM,
    MacroSeries,
    MonthlyModel,
    in_months,
)
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.passes import Fit, run, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.survival import LogisticHazardSettings

CAUSES = {1: "charge-off", 2: "payoff"}
HORIZONS = (1, 2, 3, 4, 7, 13)
"""With a snapshot's columns, each run of months from one of these on has its own model."""
_START_ROWS = 30_000  # A fit on this many starts close enough to save most passes.
_MOST_CURVES = 4  # Each term's curve adds about 80 parameters to the Hessian.
_LEAST_EVENTS = 30  # A run of months with fewer cannot support slopes of its own.


@stored("hazard_layout")
@dataclass(frozen=True)
class HazardLayout:
    centre: np.ndarray
    terms: np.ndarray
    """A loan takes the curve of the nearest of these."""
    ages: int

    def spans(self, spells: Spells, economy: MacroSeries) -> np.ndarray:
        term = np.minimum(spells.term, NO_TERM)
        curve = np.searchsorted((self.terms[1:] + self.terms[:-1]) / 2, term)
        stop = np.minimum(spells.stop, MAX_MONTHS)
        columns = (np.maximum(spells.start, 0), stop, spells.status, curve, economy.offsets(spells))
        return np.column_stack(columns).astype(np.int64)

    def walks(self) -> np.ndarray:
        """Cells by steps, scaled so that each step has a prior spread of 1. The level is first."""
        knots = np.r_[2:25, 27:121:3, 132 : MAX_MONTHS + 1 : 12]
        knots = knots[knots <= self.ages]
        # Charge-offs start abruptly some months in; after that, the curve is smooth in log age.
        spread = np.where(knots <= 7, 2.0, np.maximum(1.5 / knots, 0.06))
        spread = np.append(spread * np.sqrt(np.diff(knots, prepend=1)), [3.0] * MATURITY_CELLS)
        firsts = np.append(knots - 1, self.ages + np.arange(MATURITY_CELLS))
        cells = np.arange(self.ages + MATURITY_CELLS)
        walk = (cells[:, None] >= firsts) * spread
        level = np.ones((len(cells), 1))
        curves = len(self.terms)
        shared = np.tile(np.hstack([100 * level, walk]), (curves, 1))
        own = block_diag(*[np.hstack([level, walk / 4])] * curves)
        return np.hstack([shared, own]) if curves > 1 else shared


@stored("hazard_part")
@dataclass(frozen=True)
class CauseHazard:
    """One cause's model, from a month after the start on. Slopes of macro series come last."""

    cause: int
    first_month: int
    slopes: np.ndarray
    standard_errors: np.ndarray
    by_age: np.ndarray

    def summary(self, terms: pd.Index) -> pd.DataFrame:
        table = pd.DataFrame({"coefficient": self.slopes, "std_error": self.standard_errors}, terms)
        return table.assign(cause=CAUSES[self.cause], from_month=self.first_month)


@stored("logistic_hazards")
@dataclass(frozen=True, kw_only=True)
class LogisticHazards(MonthlyModel):
    layout: HazardLayout
    macro_names: tuple[str, ...]
    macro_centre: np.ndarray
    parts: tuple[CauseHazard, ...]

    @property
    def slopes(self) -> np.ndarray:
        return self.parts[0].slopes[: len(self.names)]

    def risk(self, spells: Spells) -> np.ndarray:
        return (spells.x - self.layout.centre) @ self.slopes

    def conditional(
        self, cause: int, spells: Spells, months: int, economy: MacroSeries
    ) -> np.ndarray:
        probabilities = np.zeros((len(spells), months))
        size = len(self.names)
        parts = [part for part in self.parts if part.cause == cause]
        lasts = [*(part.first_month - 1 for part in parts[1:]), months]
        x = spells.x - self.layout.centre
        spans = self.layout.spans(spells, economy)
        for part, last in zip(parts, lasts, strict=False):
            by_date = (economy.values - self.macro_centre) @ part.slopes[size:]
            effects = x @ part.slopes[:size], part.by_age, by_date
            odds, by_age, by_date = (np.exp(effect.clip(-100, 100)) for effect in effects)
            last = min(last, months)
            fill_probabilities(
                odds, spans, spells.term, by_age, by_date, part.first_month, last, probabilities
            )
        return probabilities

    def summary(self) -> pd.DataFrame:
        terms = pd.Index([*self.names, *self.macro_names], name="term")
        table = pd.concat(part.summary(terms) for part in self.parts)
        return table.assign(p_value=2 * ndtr(-(table["coefficient"] / table["std_error"]).abs()))


@dataclass(frozen=True)
class _Objective:
    """The parameters, of columns, macro series and walks, each have a prior spread of 1."""

    layout: HazardLayout
    economy: MacroSeries
    """Centred."""
    spreads: np.ndarray
    """The prior spread of each slope, in its column's units."""
    walks: np.ndarray
    weight: float
    longest_step = 10.0

    def effects(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size = len(self.layout.centre)
        slopes = beta[: len(self.spreads)] * self.spreads
        by_age = (self.walks @ beta[len(slopes) :]).reshape(len(self.layout.terms), -1)
        return slopes[:size], by_age, self.economy.values @ slopes[size:]

    def evaluate(self, beta: np.ndarray) -> Fit[tuple[float, float, np.ndarray, np.ndarray]]:
        sums = yield from total(_sums, self.layout, self.economy, self.effects(beta))
        loss, gradient, products, both, cells, dates = sums
        macro = self.economy.values
        walks = self.walks
        macro_x = macro.T @ dates[:, 2:]
        walk_x = walks.T @ cells[:, 2:]
        walk_macro = walks.T @ both @ macro
        hessian = np.block(
            [
                [products, macro_x.T, walk_x.T],
                [macro_x, macro.T * dates[:, 1] @ macro, walk_macro.T],
                [walk_x, walk_macro, walks.T * cells[:, 1] @ walks],
            ]
        )
        gradient = np.concatenate([gradient, dates[:, 0] @ macro, cells[:, 0] @ walks])
        return self.weight, loss, gradient * self.units, hessian * np.outer(self.units, self.units)

    @property
    def units(self) -> np.ndarray:
        return np.append(self.spreads, np.ones(self.walks.shape[1]))

    def penalty(self, beta: np.ndarray) -> float:
        return beta @ beta / 2 / self.weight

    def minimum_of_quadratic(
        self, beta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray:
        curvature = hessian * self.weight + np.eye(len(beta))
        return beta - np.linalg.solve(curvature, gradient * self.weight + beta)

    def influence(self, effects: tuple, loadings: np.ndarray, spells: Spells) -> np.ndarray:
        slopes, by_age, by_date = effects
        x = spells.x - self.layout.centre
        of_x, of_macro, of_walks = np.split(loadings, [len(slopes), len(self.spreads)])
        plain, loaded = sum_influence(
            *(x @ slopes, self.layout.spans(spells, self.economy), spells.term, by_age, by_date),
            *(self.walks @ of_walks, self.economy.values @ of_macro),
        )
        return (loaded + plain[:, None] * x @ of_x) * spells.weight[:, None]


def _sums(layout: HazardLayout, economy: MacroSeries, effects: tuple, spells: Spells) -> tuple:
    slopes, by_age, by_date = effects
    x = np.subtract(spells.x, layout.centre, order="C")
    loss, (slope, curvature), *by_cell = sum_months(
        x, x @ slopes, layout.spans(spells, economy), spells.term, spells.weight, by_age, by_date
    )
    gradient = slope @ x
    x *= np.sqrt(curvature)[:, None]
    return loss, gradient, x.T @ x, *by_cell


def _between(cause: int, first: int, last: float, spells: Spells) -> Spells:
    """One cause's whole months, from the first to the last after each spell's start."""
    spells = in_months(cause, spells)
    return replace(spells, start=spells.start + first - 1).censored_at(spells.start + last)


def _count(spells: Spells) -> tuple[np.ndarray, ...]:
    """Weights of months at risk by term, of stops by age, and of each cause by horizon."""
    months = np.ceil(spells.stop) - np.floor(np.maximum(spells.start, 0))
    term = np.minimum(spells.term, NO_TERM).round().astype(int)
    horizon = np.searchsorted(HORIZONS[1:], months, side="right")
    return (
        np.bincount(term, spells.weight * months, NO_TERM + 1),
        np.bincount(np.ceil(spells.stop).clip(1, MAX_MONTHS).astype(int), None, MAX_MONTHS + 1),
        np.array([np.bincount(horizon, spells.status == k, len(HORIZONS)) for k in CAUSES]),
    )


def fit_logistic_hazards(
    schema: TrainingSchema,
    settings: LogisticHazardSettings,
    economy: MacroSeries | None = None,
    from_snapshots: bool = False,
    keyed: bool = False,
    causes: tuple[int, ...] = (1, 2),
) -> Fit[LogisticHazards]:
    first = {
        "moments": total(lambda spells: Moments.of(spells.as_block())),
        "rows": sample(schema, _START_ROWS, 0, Spells),
        "counts": total(_count),
    }
    moments, rows, (by_term, by_stop, events) = (yield from together(first)).values()
    if not events[0].any():
        raise ObligorError("No row has the event 1, so there is nothing to fit.")
    common = np.argsort(-by_term, kind="stable")[:_MOST_CURVES]
    terms = np.sort(common[by_term[common] >= min(0.02 * by_term.sum(), by_term.max())])
    layout = HazardLayout(moments.mean[:-1], terms, int(np.flatnonzero(by_stop)[-1]))

    economy = economy or MacroSeries()
    macro_centre = economy.values.mean(axis=0)
    used = distinct_columns(moments.correlation[:-1, :-1])
    spread = np.append(moments.spread[:-1] * used, economy.values.std(axis=0))
    # A prior spread of 1 for a standard deviation, but of 5 for all of a rare flag.
    flags = np.append(np.isin(rows.x, (0, 1)).all(axis=0), [False] * len(macro_centre))
    spreads = np.where(flags > 0, np.minimum(reciprocal(spread), 5), reciprocal(spread))
    objective = _Objective(
        layout,
        replace(economy, values=economy.values - macro_centre),
        spreads / np.sqrt(settings.shrinkage),
        layout.walks() / np.sqrt(settings.smoothing),
        float(by_term.sum()),
    )

    fits = {}
    for cause in (cause for cause in causes if events[cause - 1].any()):
        firsts = _horizons(events[cause - 1]) if from_snapshots else [1]
        for month, following in zip(firsts, [*firsts[1:], np.inf], strict=True):
            view = partial(_between, cause, month, following - 1)
            cells = schema.rows * len(spreads) if settings.robust else 0
            whole = len(rows) == schema.rows
            fitting = _fit_part(cause, month, objective, view(rows), whole, cells, keyed)
            fits[cause, month] = through(view, fitting)
    fitted = (yield from together(fits)).values()
    stalled = sorted({CAUSES[part.cause] for part, converged in fitted if not converged})
    return LogisticHazards(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, np.flatnonzero(used)),
        notes=tuple(f"The {name} hazard did not converge." for name in stalled),
        layout=layout,
        macro_names=economy.names,
        macro_centre=macro_centre,
        parts=tuple(part for part, _ in fitted),
    )


def _horizons(events: np.ndarray) -> list[int]:
    """A run of months with few events joins the next, or else the one before."""
    firsts = [1]
    waiting = 0
    for index, count in enumerate(events[:-1]):
        waiting += count
        if waiting >= _LEAST_EVENTS and events[index + 1 :].sum() >= _LEAST_EVENTS:
            firsts = [*firsts, HORIZONS[index + 1]]
            waiting = 0
    return firsts


def _fit_part(
    cause: int,
    first_month: int,
    objective: _Objective,
    rows: Spells,
    whole: bool,
    sandwich_cells: int,
    keyed: bool,
) -> Fit[tuple[CauseHazard, bool]]:
    """With whether it converged. `rows` start the fit, or if `whole` are all that there are."""
    size = len(objective.spreads)
    start = np.zeros(len(objective.units))
    if len(rows):
        rate = rows.weight @ rows.status / (rows.weight @ (rows.stop - rows.start))
        start[size] = log_odds(rate) / objective.walks[0, 0]
        solution = run(minimise(objective, start, 60, 0, 1e-4 if whole else 1), [rows])
        start = solution.beta
    if not whole:
        solution = yield from minimise(objective, start, 30, 0, 0.1)
    inverse = np.linalg.inv(solution.hessian + np.eye(len(start)))[:, :size]
    variance = np.diag(inverse) * objective.spreads**2
    effects = objective.effects(solution.beta)
    if sandwich_cells:
        loadings = inverse * np.outer(objective.units, objective.spreads)
        influence = partial(objective.influence, effects, loadings)
        variance = np.diag((yield from clustered_products(influence, sandwich_cells, keyed)))
    errors = np.sqrt(np.where(variance > 0, variance, np.nan))
    slopes = solution.beta[:size] * objective.spreads
    _, by_age, _ = effects
    return CauseHazard(cause, first_month, slopes, errors, by_age), solution.converged
