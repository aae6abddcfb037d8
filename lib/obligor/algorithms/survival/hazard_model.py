"""Fitted monthly logistic hazards of charge-off and payoff.

    log odds = columns . slopes[months ahead] + curve[term, age] + vintage[origin]
               + calendar[month] + economy[month] . macro slopes

Each curve is a shared random walk over ages and then over the months around maturity, plus a
smaller walk of its own. So a curve borrows where its term has little data. Past all data, its last
trend dies away.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from obligor.algorithms.metrics.normal import p_value_of
from obligor.algorithms.survival.hazard_loops import MATURITY_CELLS, fill_probabilities, sum_by_cell
from obligor.algorithms.survival.months import MAX_MONTHS, NO_TERM, MacroSeries, MonthlyModel
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.survival.time_effects import TimePath
from obligor.core.stored import stored

CAUSES = {1: "charge-off", 2: "payoff"}
TERM_SPREAD = 0.15
"""How far terms are expected to differ in log odds, so that a thin one stays near the rest."""
TREND_MONTHS = 24  # A trend in age dies away over about this long, so it cannot run off.
_STEP_AGES = np.r_[2:25, 27:121:3, 132 : MAX_MONTHS + 1 : 12]  # Sparser as curves flatten.
_TREND_AGES = np.r_[12:60:6, 60:361:24]  # Where one may begin: after the first year's seasoning.
_TREND_SPREAD = 0.3  # All that it adds, in log odds.
_ABRUPT_AGES = 7  # A loan that never pays has been charged off by then.
_LATE_STEP = 0.02  # The shared curve's monthly drift from its trends, from the second year on.
_OWN_STEP = 0.02  # A term's monthly drift from the shared curve: about a tenth in two years.
_MATURITY_STEP = 3.0  # Around maturity, payoffs go from rare to certain in a month or two.


def as_odds(log_odds: np.ndarray) -> np.ndarray:
    """Clipped so that a product of several is still finite."""
    return np.exp(np.clip(log_odds, -100, 100))


def horizon_shares(horizons: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Months ahead by horizons: what each horizon's slopes count for."""
    return np.column_stack([np.interp(ahead, horizons, unit) for unit in np.eye(len(horizons))])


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
        start = np.maximum(spells.start, 0)
        columns = start, stop, spells.status, curve, economy.offsets(spells), start - spells.elapsed
        return np.column_stack(columns).astype(np.int64)

    @property
    def _knots(self) -> np.ndarray:
        return _STEP_AGES[self.ages >= _STEP_AGES]

    def _step_spreads(self, abrupt_until: float) -> np.ndarray:
        """Charge-offs start abruptly some months in, and the curve then soon straightens.

        Looser steps would take a bad early vintage for old age, and carry the last one's noise on.
        """
        knots = self._knots
        return np.where(knots <= abrupt_until, 2.0, (10 / knots**2).clip(_LATE_STEP, 0.2))

    def narrowing(self, oldest: float) -> np.ndarray:
        """For each column of `walks`. Once there are events, their abrupt start is past."""
        steps = self._step_spreads(min(oldest, _ABRUPT_AGES)) / self._step_spreads(_ABRUPT_AGES)
        return np.pad(steps, (1, self.walks().shape[1] - len(steps) - 1), constant_values=1)

    def trend_steps(self) -> np.ndarray:
        """Which columns of `walks` are trends."""
        return 1 + len(self._knots) + np.flatnonzero(self.ages > _TREND_AGES)

    def walks(self) -> np.ndarray:
        """Cells by steps, scaled so that each step has a prior spread of 1. The level is first."""
        knots = self._knots
        spread = self._step_spreads(_ABRUPT_AGES)
        widths = np.sqrt(np.diff(knots, prepend=1))
        cells = np.arange(self.ages + MATURITY_CELLS)[:, None]
        level = np.ones((len(cells), 1))
        steps = (cells >= knots - 1) * widths
        maturity = (cells >= self.ages + np.arange(MATURITY_CELLS)) * _MATURITY_STEP
        since = np.minimum(cells + 1, self.ages) - _TREND_AGES[self.ages > _TREND_AGES]
        trends = -np.expm1(-np.maximum(since, 0) / TREND_MONTHS) * _TREND_SPREAD
        curves = len(self.terms)
        shared = np.tile(np.hstack([100 * level, steps * spread, trends, maturity]), (curves, 1))
        own = np.hstack([TERM_SPREAD * level, steps * _OWN_STEP, maturity / 4])
        return np.hstack([shared, block_diag(*[own] * curves)]) if curves > 1 else shared


@stored("hazard_part")
@dataclass(frozen=True)
class CauseHazard:
    """One cause's model at a number of months after the start. Slopes of macro series come last."""

    cause: int
    first_month: int
    slopes: np.ndarray
    standard_errors: np.ndarray
    by_age: np.ndarray
    level: float = 0.0

    def score(self, x: np.ndarray) -> np.ndarray:
        return x @ self.slopes[: x.shape[1]] + self.level

    def summary(self, terms: pd.Index) -> pd.DataFrame:
        table = pd.DataFrame({"coefficient": self.slopes, "std_error": self.standard_errors}, terms)
        return table.assign(cause=CAUSES[self.cause], from_month=self.first_month)


@stored("hazard_uncertainty")
@dataclass(frozen=True)
class ParameterUncertainty:
    """The covariance of one cause's parameters, in the order of `LogisticHazards.gradient`."""

    spreads: np.ndarray
    correlation_root: np.ndarray

    @staticmethod
    def of(root: np.ndarray) -> "ParameterUncertainty":
        """From any matrix that gives the covariance when multiplied by its transpose."""
        spreads = np.linalg.norm(root, axis=1)
        scaled = root / np.where(spreads > 0, spreads, 1)[:, None]
        return ParameterUncertainty(spreads, scaled.round(6))  # Rounded, it saves as a short file.

    def variance(self, gradient: np.ndarray) -> float:
        return float(np.square(gradient * self.spreads @ self.correlation_root).sum())


@stored("logistic_hazards")
@dataclass(frozen=True, kw_only=True)
class LogisticHazards(MonthlyModel):
    layout: HazardLayout
    macro_names: tuple[str, ...]
    macro_centre: np.ndarray
    parts: tuple[CauseHazard, ...]
    fading: bool = False
    """Whether slopes move in a line from one part to the next, or else hold until it."""
    calendar: dict[int, TimePath] = field(default_factory=dict)
    """By cause, as are the next two."""
    vintage: dict[int, TimePath] = field(default_factory=dict)
    uncertainty: dict[int, ParameterUncertainty] = field(default_factory=dict)

    @property
    def slopes(self) -> np.ndarray:
        return self.parts[0].slopes[: len(self.names)]

    def risk(self, spells: Spells) -> np.ndarray:
        return (spells.x - self.layout.centre) @ self.slopes

    def _months_ahead(self, spells: Spells, months: int, economy: MacroSeries) -> MacroSeries:
        """The centred economy, from the spells' first origin to the end of their forecast."""
        origin = np.nan_to_num(spells.origin)
        last = (origin + np.maximum(spells.start, 0)).max() + months
        return economy.between(origin.min(), last, self.macro_centre)

    def conditional(
        self, cause: int, spells: Spells, months: int, economy: MacroSeries
    ) -> np.ndarray:
        probabilities = np.zeros((len(spells), months))
        parts = [part for part in self.parts if part.cause == cause]
        if not parts or not len(spells):
            return probabilities
        economy = self._months_ahead(spells, months, economy)
        calendar = self.calendar[cause].at(economy.months) if cause in self.calendar else 0.0
        vintage = self.vintage[cause].at(spells.origin) if cause in self.vintage else 0.0
        x = spells.x - self.layout.centre
        scores = np.column_stack([part.score(x) + vintage for part in parts]).clip(-100, 100)
        macro = np.array([part.slopes[len(self.names) :] for part in parts])
        fill_probabilities(
            scores,
            np.array([part.first_month for part in parts]),
            self.fading,
            self.layout.spans(spells, economy),
            spells.term,
            as_odds(np.array([part.by_age for part in parts])),
            as_odds(macro @ economy.values.T + calendar),
            probabilities,
        )
        return probabilities

    def gradient(
        self, cause: int, spells: Spells, sensitivity: np.ndarray, economy: MacroSeries
    ) -> np.ndarray:
        """A sum's derivatives by one cause's parameters, from those by each row's monthly log odds.

        The order is slopes and level by horizon, the walks' steps, macro, calendar and vintage.
        """
        layout = self.layout
        ahead = np.arange(1, sensitivity.shape[1] + 1)
        economy = self._months_ahead(spells, len(ahead), economy)
        spans = layout.spans(spells, economy)
        horizons = np.array([part.first_month for part in self.parts if part.cause == cause])
        x = np.column_stack([spells.x - layout.centre, np.ones(len(spells))])
        by_cell = sum_by_cell(sensitivity, spans, spells.term, len(layout.terms), layout.ages)
        offsets = economy.offsets(spells)
        dates = (offsets + spells.start.astype(int))[:, None] + ahead
        by_date = np.bincount(dates.ravel(), sensitivity.ravel(), len(economy.values))
        by_horizon = sensitivity @ horizon_shares(horizons, ahead)
        if spells.elapsed.any():  # Episodes of a month, each at a horizon of its own.
            by_horizon = sensitivity * horizon_shares(horizons, spells.elapsed + 1)
        gradient = [
            (by_horizon.T @ x).ravel(),
            by_cell.ravel() @ layout.walks(),
            by_date @ economy.values,
        ]
        by_origin = np.bincount(offsets, sensitivity.sum(axis=1), len(economy.values))
        for paths, sums in ((self.calendar, by_date), (self.vintage, by_origin)):
            if cause in paths:
                gradient.append(sums @ paths[cause].basis(economy.months))
        return np.concatenate(gradient)

    def summary(self) -> pd.DataFrame:
        terms = pd.Index([*self.names, *self.macro_names], name="term")
        table = pd.concat(part.summary(terms) for part in self.parts)
        return table.assign(p_value=p_value_of(table["coefficient"] / table["std_error"]))
