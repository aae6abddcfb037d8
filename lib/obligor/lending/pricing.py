"""Prices a grid of offers for each applicant, an offer at a time, and chooses the best."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from obligor.algorithms.learners.stages import Staged
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.lending import book
from obligor.lending.book import AMOUNT, RATE, TERM
from obligor.lending.cash_flows import CashRules, Loans, Totals, payment
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.lending.support import OfferSupport

OFFER = {"amount": AMOUNT, "term": TERM, "rate": RATE}
PART_OF = {column: part for part, column in OFFER.items()}
FIGURES = ("pd", "take_up", "payment", "expected_loss", "expected_profit")
BEST = tuple(f"best_{name}" for name in (*OFFER, *FIGURES))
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


@stored("flat_hazard")
@dataclass(frozen=True)
class FlatHazard:
    """Spreads the PD evenly over its window, and runs that hazard for the whole term."""

    rules: CashRules
    lgd: float
    window: int | None

    @cached_property
    def _curves(self) -> dict[tuple[float, float], tuple[Totals, Totals]]:
        return {}

    def _by_log_odds(self, amount: float, term: float, rate: float) -> Totals:
        months = int(term)
        hazard = -np.expm1(-np.logaddexp(0, _LOG_ODDS) / min(self.window or months, months))
        probabilities = np.array([hazard, 0 * hazard])[:, :, None] * np.ones(months)
        loans = Loans(*np.outer([0, amount, rate, term, np.nan, self.lgd], np.ones(len(hazard))))
        return self.rules.project(loans, probabilities).totals

    def money(self, log_odds: np.ndarray, offer: Offer) -> np.ndarray:
        """Lifetime PD, loss and value, read off a table, since they depend on nothing else."""
        key = offer.term, offer.rate
        if key not in self._curves:
            self._curves[key] = self._by_log_odds(1, *key), self._by_log_odds(0, *key)
        unit, nothing_lent = self._curves[key]
        servicing = nothing_lent.lifetime_value
        value = offer.amount * (unit.lifetime_value - servicing) + servicing
        table = np.array([unit.lifetime_pd, offer.amount * unit.expected_loss, value])
        steps = (np.nan_to_num(log_odds).clip(-_REACH, _REACH) + _REACH) / _STEP
        below = steps.astype(int)
        return table.take(below, axis=1) + np.diff(table).take(below, axis=1) * (steps - below)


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

    def money(self, rows: ColumnBatch, offer: Offer) -> np.ndarray:
        """Lifetime PD, loss and value."""
        parts = offer._asdict()
        values = {OFFER[part]: value for part, value in parts.items()}
        values |= {name: parts[part] * factor for name, (part, factor) in self.own_names.items()}
        values |= {book.AGE: 0, book.BALANCE: np.nan, book.ORIGIN: self.month}
        values[book.DAYS_PAST_DUE] = 0
        filled = {name: np.full(len(rows), value, float) for name, value in values.items()}
        rows = rows.with_numbers(**filled).with_alias(book.GROUP, self.segment or "")
        totals = Totals(**self.forecast.totals(rows, self.scenarios))
        return np.array([totals.lifetime_pd, totals.expected_loss, totals.lifetime_value])


@stored("offer_limits")
@dataclass(frozen=True)
class OfferLimits:
    max_pd: float | None = None
    max_rate: float | None = None
    max_payment_to_income: float | None = None
    income: str | None = None
    max_amount: str | None = None
    max_lifetime_pd: float | None = None

    def allow(self, rows: ColumnBatch, offer: Offer, figures: dict[str, Any]) -> np.ndarray:
        """An applicant whose income or cap is missing is within no limit on it."""
        allowed = figures["pd"] <= (self.max_pd or 1)
        if self.max_lifetime_pd:
            allowed &= figures["lifetime_pd"] <= self.max_lifetime_pd
        if self.max_rate is not None:
            allowed &= offer.rate <= self.max_rate + 1e-12
        if self.income and self.max_payment_to_income:
            allowed &= 12 * figures["payment"] <= self.max_payment_to_income * rows.number(
                self.income
            )
        if self.max_amount:
            allowed &= offer.amount <= rows.number(self.max_amount)
        return allowed


@stored("pricer")
@dataclass(frozen=True)
class Pricer:
    personal: Staged
    """Its first stage sets the band of risk."""
    risk: Staged
    take_up: Staged | None
    support: OfferSupport
    money: FlatHazard | LifetimeHazards
    limits: OfferLimits
    grid: np.ndarray
    """Offers by amount, term and rate."""
    outcome: Staged | None = None
    """The model of the target, which gives `pd`. Without one, `pd` is over the loan's life."""

    def price(self, rows: ColumnBatch, supported_only: bool = False) -> Iterator[dict[str, Any]]:
        """For each offer: its parts, the row numbers priced, their figures and two flags."""
        band = self.support.bins(0, self.personal.personal(rows))
        supported = self.support.supported
        risk = self.risk.personal(rows)
        take_up = self.take_up.personal(rows) if self.take_up else np.zeros(len(rows))
        outcome = self.outcome.personal(rows) if self.outcome else risk
        for offer in map(Offer._make, self.grid.tolist()):
            bins = (self.support.bins(axis, np.array(part)) for axis, part in enumerate(offer, 1))
            inside = supported[(band, *bins)]
            priced = inside | (not supported_only)
            index = np.flatnonzero(priced)
            if not len(index):
                continue
            applicants = rows.take(priced)
            if isinstance(self.money, LifetimeHazards):
                money = self.money.money(applicants, offer)
            else:
                money = self.money.money(risk[index] + offer.effect(self.risk), offer)
            lifetime_pd, loss, value = money
            figures: dict[str, Any] = {
                "pd": lifetime_pd,
                "lifetime_pd": lifetime_pd,
                "take_up": np.ones(len(index)),
                "payment": float(payment(*np.array([offer.amount, offer.rate, offer.term]))),
                "expected_loss": loss,
                "supported": inside[index],
            }
            if self.outcome:
                figures["pd"] = expit(outcome[index] + offer.effect(self.outcome))
            if self.take_up:
                figures["take_up"] = expit(take_up[index] + offer.effect(self.take_up))
            figures["expected_profit"] = figures["take_up"] * value
            figures["within_limits"] = self.limits.allow(applicants, offer, figures)
            yield offer._asdict() | figures | {"rows": index}

    def best(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        """The most profitable supported offer within the limits; missing if none profits."""
        best = {name: np.full(len(rows), np.nan) for name in BEST}
        most = np.zeros(len(rows))
        for priced in self.price(rows, supported_only=True):
            profits_more = priced["expected_profit"] > most[priced["rows"]]
            better = np.flatnonzero(priced["within_limits"] & profits_more)
            index = priced["rows"][better]
            most[index] = priced["expected_profit"][better]
            for name, values in best.items():
                figure = priced[name.removeprefix("best_")]
                values[index] = figure[better] if np.ndim(figure) else figure
        return best
