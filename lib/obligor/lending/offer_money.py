"""What a new loan is expected to lose and earn, by the lifetime job's cash flows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from obligor.algorithms.learners.stages import Staged
from obligor.algorithms.preprocessing.design import Design, Number
from obligor.algorithms.survival.groups import Grouped
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import Spells
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.lending import book
from obligor.lending.book import AMOUNT, RATE, TERM
from obligor.lending.cash_flows import CashRules
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import NO_SCENARIOS, Scenario

OFFER = {"amount": AMOUNT, "term": TERM, "rate": RATE}
RISK = "_obligor_log_odds"
"""Of going bad, with the loan's amount, term and rate."""
_REACH = 14.0  # Log odds beyond this are a PD within a millionth of 0 or 1.
_STEP = 0.01  # Fine enough that a straight line between steps errs by a part in 100,000.
_LOG_ODDS = np.arange(-_REACH, _REACH + 2 * _STEP, _STEP)


class Offer(NamedTuple):
    amount: float
    term: float
    rate: float

    def effect(self, model: Staged) -> float:
        """What the offer adds to an applicant's log odds."""
        values = dict(zip(OFFER.values(), np.array(self), strict=True))
        return float(sum(stage.effect(values[stage.column]) for stage in model.stages))

    def made_to(self, rows: ColumnBatch, log_odds: np.ndarray) -> ColumnBatch:
        values = dict(zip(OFFER.values(), self, strict=True))
        return as_new_loans(_filled(rows, values), log_odds)


class Money(NamedTuple):
    """Each loan's figures over the rest of its life."""

    lifetime_pd: np.ndarray
    loss: np.ndarray
    value: np.ndarray
    """Interest less losses and costs, discounted."""
    balance_years: np.ndarray
    """Discounted alike, so that `value` over this is a yearly return on the balance."""


def _filled(rows: ColumnBatch, values: dict[str, float]) -> ColumnBatch:
    return rows.with_numbers(
        **{name: np.full(len(rows), value, float) for name, value in values.items()}
    )


def as_new_loans(rows: ColumnBatch, log_odds: np.ndarray) -> ColumnBatch:
    """Rows that have amount, term and rate, as a forecast reads them on the day they are lent."""
    new = {book.AGE: 0, book.DAYS_PAST_DUE: 0, book.BALANCE: np.nan, book.ORIGIN: np.nan}
    return _filled(rows, new).with_numbers(**{RISK: log_odds})


def project(
    forecast: Forecast, rows: ColumnBatch, scenarios: Sequence[Scenario] = NO_SCENARIOS
) -> Money:
    sums = np.zeros((len(Money._fields), len(rows)))
    for part in forecast.parts(rows, scenarios):
        opening = np.column_stack([part.loans.owed(), part.flows.balance])
        discount = (1 + forecast.rules.discount_rate / 12) ** -np.arange(1.0, opening.shape[1] + 1)
        totals = part.totals
        money = Money(
            totals.lifetime_pd, totals.expected_loss, totals.lifetime_value, opening @ discount / 12
        )
        sums[:, part.rows] += part.scenario.weight * np.array(money)
    return Money(*sums)


class _ByLogOdds:
    """Money that depends on the applicant only through the log odds, and so can be tabulated."""

    def project(self, loans: ColumnBatch) -> Money:
        raise NotImplementedError

    @cached_property
    def _tables(self) -> dict[tuple[float, float], tuple[np.ndarray, np.ndarray]]:
        return {}

    def money(self, rows: ColumnBatch, log_odds: np.ndarray, offer: Offer) -> Money:
        key = offer.term, offer.rate
        if key not in self._tables:
            steps = ColumnBatch.of({RISK: _LOG_ODDS})
            fixed, one_lent = (
                np.array(self.project(Offer(amount, *key).made_to(steps, _LOG_ODDS)))
                for amount in (0, 1)
            )
            self._tables[key] = fixed, one_lent - fixed
        fixed, per_unit = self._tables[key]
        table = fixed + offer.amount * per_unit
        position = (np.nan_to_num(log_odds).clip(-_REACH, _REACH) + _REACH) / _STEP
        below = position.astype(int)
        rise = np.diff(table).take(below, axis=1) * (position - below)
        return Money(*(table.take(below, axis=1) + rise))


@stored("flat_hazard")
@dataclass(frozen=True)
class FlatHazard(_ByLogOdds):
    """Spreads the PD evenly over its window, runs that hazard for the whole term, and has nobody
    pay early."""

    rules: CashRules
    lgd: float
    window: int | None

    def probabilities(self, spells: Spells, months: int, economy: MacroSeries) -> np.ndarray:
        (log_odds,) = spells.x.T
        window = np.minimum(self.window or np.inf, spells.term)
        hazard = -np.expm1(-np.logaddexp(0, log_odds) / window)
        return np.array([hazard, 0 * hazard])[:, :, None] * np.ones(months)

    def project(self, loans: ColumnBatch) -> Money:
        forecast = Forecast(Design((Number(RISK),)), Grouped(self), self.rules, self.lgd)
        return project(forecast, loans)


@stored("learned_hazards")
@dataclass(frozen=True)
class LearnedHazards(_ByLogOdds):
    """Monthly hazards of charge-off and payoff, by age, term, rate and the log odds."""

    forecast: Forecast
    interest_shortfall: float = 0.0
    """The share of scheduled interest that is not collected, as when part is repaid early."""

    def project(self, loans: ColumnBatch) -> Money:
        money = project(self.forecast, loans)
        interest = loans.number(RATE) * money.balance_years
        return money._replace(value=money.value - self.interest_shortfall * interest)


@stored("over_life")
@dataclass(frozen=True)
class LifetimeHazards:
    """A lifetime run's forecast of a new loan."""

    forecast: Forecast
    scenarios: tuple[Scenario, ...]
    month: float
    own_names: dict[str, tuple[str, float]]
    """Its features that are parts of the offer: each one's part, and the factor into its units."""
    segment: str | None

    def project(self, loans: ColumnBatch) -> Money:
        own = {
            name: loans.number(OFFER[part]) * factor
            for name, (part, factor) in self.own_names.items()
        }
        own[book.ORIGIN] = self.month - loans.number(book.AGE)
        loans = loans.with_numbers(**own).with_alias(book.GROUP, self.segment or "")
        return project(self.forecast, loans, self.scenarios)

    def money(self, rows: ColumnBatch, log_odds: np.ndarray, offer: Offer) -> Money:
        return self.project(offer.made_to(rows, log_odds))


MoneyModel: TypeAlias = FlatHazard | LearnedHazards | LifetimeHazards
