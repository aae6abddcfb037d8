"""Prices a grid of offers for each applicant, an offer at a time, and chooses the best."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from obligor.algorithms.learners.stages import Staged
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.lending import book
from obligor.lending.book import AMOUNT, RATE, TERM
from obligor.lending.cash_flows import CashRules, Loans, payment
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.lending.support import Support

OFFER = {"amount": AMOUNT, "term": TERM, "rate": RATE}
PART_OF = {column: part for part, column in OFFER.items()}
FIGURES = ("pd", "take_up", "payment", "expected_loss", "expected_profit")
BEST = tuple(f"best_{name}" for name in (*OFFER, *FIGURES))
_REACH, _STEP = 14.0, 0.01
_LOG_ODDS = np.arange(-_REACH, _REACH + 2 * _STEP, _STEP)


@stored("flat_hazard")
@dataclass(frozen=True)
class FlatHazard:
    """Spreads the PD evenly over its window, and runs that hazard for the whole term."""

    rules: CashRules
    lgd: float
    window: int | None

    def curves(self, term: float, rate: float) -> np.ndarray:
        """By log odds: lifetime PD, then loss and value for each unit lent, then servicing cost."""
        count, months = len(_LOG_ODDS), int(term)
        hazard = -np.expm1(-np.logaddexp(0, _LOG_ODDS) / min(self.window or months, months))
        chances = np.array([hazard, 0 * hazard])[:, :, None] * np.ones(months)

        def lent(amount: float) -> np.ndarray:
            loans = Loans(
                *(np.full(count, each, float) for each in (0, amount, rate, term, np.nan, self.lgd))
            )
            return self.rules.project(loans, chances)[0]

        one, nothing = lent(1), lent(0)
        return np.array([one[0], one[1], one[3] - nothing[3], nothing[3]])


@stored("over_life")
@dataclass(frozen=True)
class OverLife:
    """A lifetime run's forecast of a new loan."""

    forecast: Forecast
    scenarios: tuple[Scenario, ...]
    month: float
    own_names: dict[str, tuple[str, float]]
    """Its features that are parts of the offer: each one's part, and the factor into its units."""
    segment: str | None

    def money(self, rows: ColumnBatch, offer: dict[str, float]) -> np.ndarray:
        values = {OFFER[part]: each for part, each in offer.items()}
        values |= {name: offer[part] * factor for name, (part, factor) in self.own_names.items()}
        values |= {book.AGE: 0, book.BALANCE: np.nan, book.ORIGIN: self.month}
        rows = rows.with_numbers(
            **{name: np.full(len(rows), each, float) for name, each in values.items()}
        )
        totals = self.forecast.totals(
            rows.with_alias(book.GROUP, self.segment or ""), self.scenarios
        )
        return np.array(
            [totals[name] for name in ("lifetime_pd", "expected_loss", "lifetime_value")]
        )


@stored("offer_limits")
@dataclass(frozen=True)
class Limits:
    max_pd: float | None = None
    max_rate: float | None = None
    max_payment_to_income: float | None = None
    income: str | None = None
    max_amount: str | None = None

    def allow(
        self, rows: ColumnBatch, offer: dict[str, float], chance: np.ndarray, monthly: float
    ) -> np.ndarray:
        """An applicant whose income or cap is missing is within no limit on it."""
        allowed = (chance <= (self.max_pd or 1)) & (
            self.max_rate is None or offer["rate"] <= self.max_rate + 1e-12
        )
        if self.income and self.max_payment_to_income:
            allowed &= 12 * monthly <= self.max_payment_to_income * rows.number(self.income)
        if self.max_amount:
            allowed &= offer["amount"] <= rows.number(self.max_amount)
        return allowed


@stored("pricer")
@dataclass(frozen=True)
class Pricer:
    personal: Staged
    """Its first stage sets the band of risk."""
    risk: Staged
    take_up: Staged | None
    support: Support
    money: FlatHazard | OverLife
    limits: Limits
    grid: np.ndarray
    """Offers by amount, term and rate."""

    @cached_property
    def _curves(self) -> dict[tuple[float, float], np.ndarray]:
        return {}

    def _flat(self, money: FlatHazard, log_odds: np.ndarray, offer: dict[str, float]) -> np.ndarray:
        """Read off a table by log odds, since the cash flows depend on nothing else."""
        key = offer["term"], offer["rate"]
        if key not in self._curves:
            self._curves[key] = money.curves(*key)
        chance, loss, value, servicing = self._curves[key]
        table = np.array([chance, offer["amount"] * loss, offer["amount"] * value + servicing])
        place = (np.nan_to_num(log_odds).clip(-_REACH, _REACH) + _REACH) / _STEP
        below = place.astype(int)
        return table.take(below, axis=1) + np.diff(table).take(below, axis=1) * (place - below)

    def price(self, rows: ColumnBatch, supported_only: bool = False) -> Iterator[dict[str, Any]]:
        """For each offer: its parts, the row numbers priced, their `FIGURES` and two flags."""
        band, supported = self.support.bins(0, self.personal.personal(rows)), self.support.supported
        risk, keenness = (
            self.risk.personal(rows),
            self.take_up.personal(rows) if self.take_up else None,
        )
        for parts in self.grid:
            offer = dict(zip(OFFER, parts.tolist(), strict=True))
            amount, term, rate = (
                self.support.bins(axis, each) for axis, each in enumerate(parts, 1)
            )
            inside = supported[band, amount, term, rate]
            priced = inside | (not supported_only)
            own, index = rows.take(priced), np.flatnonzero(priced)
            if not len(index):
                continue
            if isinstance(self.money, OverLife):
                chance, loss, value = self.money.money(own, offer)
            else:
                chance, loss, value = self._flat(
                    self.money, risk[index] + _shift(self.risk, offer), offer
                )
            taken = np.ones(len(index))
            if self.take_up and keenness is not None:
                taken = expit(keenness[index] + _shift(self.take_up, offer))
            monthly = float(
                payment(*(np.array(offer[part]) for part in ("amount", "rate", "term")))
            )
            figures = dict(zip(FIGURES, (chance, taken, monthly, loss, taken * value), strict=True))
            flags = {
                "supported": inside[index],
                "within_limits": self.limits.allow(own, offer, chance, monthly),
            }
            yield offer | figures | flags | {"rows": index}

    def best(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        """The most profitable supported offer within the limits; missing if none profits."""
        best = {name: np.full(len(rows), np.nan) for name in BEST}
        most = np.zeros(len(rows))
        for priced in self.price(rows, supported_only=True):
            better = np.flatnonzero(
                priced["within_limits"] & (priced["expected_profit"] > most[priced["rows"]])
            )
            index = priced["rows"][better]
            most[index] = priced["expected_profit"][better]
            for name, values in best.items():
                own = priced[name.removeprefix("best_")]
                values[index] = own[better] if np.ndim(own) else own
        return best


def _shift(model: Staged, offer: dict[str, float]) -> float:
    values = {OFFER[part]: np.array(each) for part, each in offer.items()}
    return float(sum(each.effect(values[each.column]) for each in model.stages))
