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
    fill_chances,
    sum_influence,
    sum_months,
)
from obligor.algorithms.survival.months import MAX_MONTHS, NO_TERM, Economy, MonthlyModel, in_months
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.passes import Fit, run, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.survival import LogisticHazardSettings

CAUSES = {1: "charge-off", 2: "payoff"}
HORIZONS = (1, 2, 3, 4, 7, 13)
"""With a snapshot's columns, each run of months from one of these on has its own model."""
_START_ROWS, _MOST_CURVES, _LEAST_EVENTS = 30_000, 4, 30


@stored("hazard_layout")
@dataclass(frozen=True)
class Layout:
    centre: np.ndarray
    terms: np.ndarray
    """A loan takes the curve of the nearest of these."""
    ages: int

    def spans(self, spells: Spells, economy: Economy) -> np.ndarray:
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
        level, curves = np.ones((len(cells), 1)), len(self.terms)
        shared = np.tile(np.hstack([100 * level, walk]), (curves, 1))
        own = block_diag(*[np.hstack([level, walk / 4])] * curves)
        return np.hstack([shared, own]) if curves > 1 else shared


@stored("hazard_part")
@dataclass(frozen=True)
class Part:
    """One cause's model, from a month after the start on. Slopes of macro series come last."""

    cause: int
    first_month: int
    slopes: np.ndarray
    standard_errors: np.ndarray
    by_age: np.ndarray


@stored("logistic_hazards")
@dataclass(frozen=True, kw_only=True)
class LogisticHazards(MonthlyModel):
    layout: Layout
    macro_names: tuple[str, ...]
    macro_centre: np.ndarray
    parts: tuple[Part, ...]

    @property
    def slopes(self) -> np.ndarray:
        return self.parts[0].slopes[: len(self.names)]

    def risk(self, spells: Spells) -> np.ndarray:
        return (spells.x - self.layout.centre) @ self.slopes

    def conditional(self, cause: int, spells: Spells, months: int, economy: Economy) -> np.ndarray:
        chances, size = np.zeros((len(spells), months)), len(self.names)
        parts = [each for each in self.parts if each.cause == cause]
        lasts = [*(each.first_month - 1 for each in parts[1:]), months]
        x, spans = spells.x - self.layout.centre, self.layout.spans(spells, economy)
        for part, last in zip(parts, lasts, strict=False):
            by_date = (economy.values - self.macro_centre) @ part.slopes[size:]
            odds, by_age, by_date = (
                np.exp(each.clip(-100, 100))
                for each in (x @ part.slopes[:size], part.by_age, by_date)
            )
            last = min(last, months)
            fill_chances(odds, spans, spells.term, by_age, by_date, part.first_month, last, chances)
        return chances

    def summary(self) -> pd.DataFrame:
        terms = pd.Index([*self.names, *self.macro_names], name="term")
        table = pd.concat(
            pd.DataFrame(
                {"coefficient": each.slopes, "std_error": each.standard_errors}, terms
            ).assign(cause=CAUSES[each.cause], from_month=each.first_month)
            for each in self.parts
        )
        return table.assign(p_value=2 * ndtr(-(table["coefficient"] / table["std_error"]).abs()))


@dataclass(frozen=True)
class _Objective:
    """The parameters, of columns, macro series and walks, each have a prior spread of 1."""

    layout: Layout
    economy: Economy
    """Centred."""
    spreads: np.ndarray
    """The prior spread of each slope, in its column's units."""
    walks: np.ndarray
    weight: float
    longest_step = 10.0

    def effects(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size, slopes = len(self.layout.centre), beta[: len(self.spreads)] * self.spreads
        by_age = (self.walks @ beta[len(slopes) :]).reshape(len(self.layout.terms), -1)
        return slopes[:size], by_age, self.economy.values @ slopes[size:]

    def evaluate(self, beta: np.ndarray) -> Fit[tuple[float, float, np.ndarray, np.ndarray]]:
        found = yield from total(_sums, self.layout, self.economy, self.effects(beta))
        loss, gradient, products, both, cells, dates = found
        macro, walks = self.economy.values, self.walks
        macro_x, walk_x, walk_macro = (
            macro.T @ dates[:, 2:],
            walks.T @ cells[:, 2:],
            walks.T @ both @ macro,
        )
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
        (slopes, by_age, by_date), x = effects, spells.x - self.layout.centre
        of_x, of_macro, of_walks = np.split(loadings, [len(slopes), len(self.spreads)])
        plain, loaded = sum_influence(
            *(x @ slopes, self.layout.spans(spells, self.economy), spells.term, by_age, by_date),
            *(self.walks @ of_walks, self.economy.values @ of_macro),
        )
        return (loaded + plain[:, None] * x @ of_x) * spells.weight[:, None]


def _sums(layout: Layout, economy: Economy, effects: tuple, spells: Spells) -> tuple:
    (slopes, by_age, by_date), x = effects, np.subtract(spells.x, layout.centre, order="C")
    loss, (slope, curvature), *by_cell = sum_months(
        x, x @ slopes, layout.spans(spells, economy), spells.term, spells.weight, by_age, by_date
    )
    gradient = slope @ x
    x *= np.sqrt(curvature)[:, None]
    return loss, gradient, x.T @ x, *by_cell


def _between(first: int, last: float, spells: Spells) -> Spells:
    """These months after each spell's start."""
    later = replace(spells, start=spells.start + first - 1)
    return later.censored_at(spells.start + last)


def _census(spells: Spells) -> tuple[np.ndarray, ...]:
    """Weights of months at risk by term, of stops by age, and of each cause by horizon."""
    months = np.ceil(spells.stop) - np.floor(np.maximum(spells.start, 0))
    term = np.minimum(spells.term, NO_TERM).round().astype(int)
    horizon = np.searchsorted(HORIZONS[1:], months, side="right")
    return (
        np.bincount(term, spells.weight * months, NO_TERM + 1),
        np.bincount(np.ceil(spells.stop).clip(1, MAX_MONTHS).astype(int), None, MAX_MONTHS + 1),
        np.array([np.bincount(horizon, spells.status == each, len(HORIZONS)) for each in CAUSES]),
    )


def fit_logistic_hazards(
    shape: TrainingSchema,
    settings: LogisticHazardSettings,
    economy: Economy | None = None,
    from_snapshots: bool = False,
    keyed: bool = False,
    causes: tuple[int, ...] = (1, 2),
) -> Fit[LogisticHazards]:
    first = yield from together(
        {
            "moments": total(lambda spells: Moments.of(spells.as_block())),
            "rows": sample(shape, _START_ROWS, 0, Spells),
            "census": total(_census),
        }
    )
    moments, rows, (by_term, by_stop, events) = first.values()
    if not events[0].any():
        raise ObligorError("No row has the event 1, so there is nothing to fit.")
    common = np.argsort(-by_term, kind="stable")[:_MOST_CURVES]
    terms = np.sort(common[by_term[common] >= min(0.02 * by_term.sum(), by_term.max())])
    layout = Layout(moments.mean[:-1], terms, int(np.flatnonzero(by_stop)[-1]))

    economy = economy or Economy()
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

            def view(spells: Spells, span: tuple = (cause, month, following - 1)) -> Spells:
                return _between(span[1], span[2], in_months(span[0], spells))

            cells = shape.rows * len(spreads) if settings.robust else 0
            fitting = _fit_part(objective, view(rows), len(rows) == shape.rows, cells, keyed)
            fits[cause, month] = through(view, fitting)
    found = yield from together(fits)
    stalled = sorted({CAUSES[cause] for (cause, _), each in found.items() if not each[-1]})
    return LogisticHazards(
        names=shape.names,
        dropped=why_dropped(shape.names, moments.spread, np.flatnonzero(used)),
        notes=tuple(f"The {name} hazard did not converge." for name in stalled),
        layout=layout,
        macro_names=economy.names,
        macro_centre=macro_centre,
        parts=tuple(Part(*span, *each[:-1]) for span, each in found.items()),
    )


def _horizons(events: np.ndarray) -> list[int]:
    """A run of months with few events joins the next, or else the one before."""
    firsts, waiting = [1], 0
    for place, count in enumerate(events[:-1]):
        waiting += count
        if waiting >= _LEAST_EVENTS and events[place + 1 :].sum() >= _LEAST_EVENTS:
            firsts, waiting = [*firsts, HORIZONS[place + 1]], 0
    return firsts


def _fit_part(
    objective: _Objective, rows: Spells, whole: bool, sandwich_cells: int, keyed: bool
) -> Fit[tuple[np.ndarray, np.ndarray, np.ndarray, bool]]:
    size, start = len(objective.spreads), np.zeros(len(objective.units))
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
    return solution.beta[:size] * objective.spreads, errors, effects[1], solution.converged
