"""Prices a grid of offers for each applicant, an offer at a time, and chooses one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from obligor.algorithms.learners.stages import Staged
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.lending.book import AMOUNT, TERM
from obligor.lending.cash_flows import payment
from obligor.lending.offer_money import OFFER, Money, MoneyModel, Offer, as_new_loans
from obligor.lending.support import OfferSupport

PART_OF = {column: part for part, column in OFFER.items()}
FIGURES = ("pd", "take_up", "payment", "expected_loss", "expected_profit", "return")
BEST = tuple(f"best_{name}" for name in (*OFFER, *FIGURES))


@stored("offer_limits")
@dataclass(frozen=True)
class OfferLimits:
    max_pd: float | None = None
    max_rate: float | None = None
    max_payment_to_income: float | None = None
    income: str | None = None
    max_amount: str | None = None
    max_lifetime_pd: float | None = None
    up_to_asked: bool = False
    """Whether a row's own amount, where it has one, is the most that it is offered."""

    def largest_amount(self, rows: ColumnBatch) -> np.ndarray:
        """NaN, which no amount is within, where `max_amount` is missing."""
        largest = rows.number(self.max_amount) if self.max_amount else np.full(len(rows), np.inf)
        if self.up_to_asked:
            return np.where(rows.number(AMOUNT) < largest, rows.number(AMOUNT), largest)
        return largest

    def allow(self, rows: ColumnBatch, offer: Offer, figures: dict[str, Any]) -> np.ndarray:
        """All but the limits on the amount. A missing income is within no limit on it."""
        allowed = figures["pd"] <= (self.max_pd or 1)
        if self.max_lifetime_pd:
            allowed &= figures["lifetime_pd"] <= self.max_lifetime_pd
        if self.max_rate is not None:
            allowed &= offer.rate <= self.max_rate + 1e-12
        if self.income and self.max_payment_to_income:
            affordable = self.max_payment_to_income * rows.number(self.income)
            allowed &= 12 * figures["payment"] <= affordable
        return allowed


@stored("rate_card")
@dataclass(frozen=True)
class RateCard:
    """For each offer of the grid, the personal log odds at which it is made.

    For one amount and term the ranges follow one another as the rate rises. An applicant's rate
    is read from here alone, so a riskier one can never get a lower rate.
    """

    risk_from: np.ndarray
    risk_below: np.ndarray
    hurdle_rate: float
    maximises_profit: bool

    def lists(self, offer: int, personal: np.ndarray) -> np.ndarray:
        return (self.risk_from[offer] <= personal) & (personal < self.risk_below[offer])


@stored("pricer")
@dataclass(frozen=True)
class Pricer:
    personal: Staged
    """Its first stage sets the band of risk, and the place on the card."""
    risk: Staged
    take_up: Staged | None
    support: OfferSupport
    money: MoneyModel
    limits: OfferLimits
    grid: np.ndarray
    """Offers by amount, term and rate."""
    outcome: Staged | None = None
    """The model of the target, which gives `pd`. Without one, `pd` is over the loan's life."""
    card: RateCard | None = None
    """Without one, each applicant may have any rate."""
    fee_share: float = 0.0
    fixed_fee: float = 0.0

    def fees(self, amount: np.ndarray | float) -> np.ndarray | float:
        return self.fee_share * amount + self.fixed_fee

    def booked(self, rows: ColumnBatch) -> Money:
        """Of each row's own amount, term and rate, with the fees."""
        money = self.money.project(as_new_loans(rows, self.risk.log_odds(rows)[-1]))
        return money._replace(value=money.value + self.fees(rows.number(AMOUNT)))

    def price(
        self, rows: ColumnBatch, only: Literal["supported", "available"] | None = None
    ) -> Iterator[dict[str, Any]]:
        """For each offer: its parts and number, the row numbers priced, their figures and flags.

        An available offer is supported, on the card, and no larger than the applicant may have.
        """
        personal = self.personal.personal(rows)
        band = self.support.bins(0, personal)
        supported = self.support.supported
        largest = self.limits.largest_amount(rows)
        risk = self.risk.personal(rows)
        take_up = self.take_up.personal(rows) if self.take_up else np.zeros(len(rows))
        outcome = self.outcome.personal(rows) if self.outcome else risk
        for number, offer in enumerate(map(Offer._make, self.grid.tolist())):
            amount, term, rate = (
                self.support.bins(axis, np.array(part)) for axis, part in enumerate(offer, 1)
            )
            inside = supported[:, amount, term, rate][band]
            on_card = self.card.lists(number, personal) if self.card else np.ones(len(rows), bool)
            small_enough = offer.amount <= largest
            priced = inside & on_card & small_enough if only == "available" else inside | (not only)
            index = np.flatnonzero(priced)
            if not len(index):
                continue
            applicants = rows.take(priced)
            money = self.money.money(applicants, risk[index] + offer.effect(self.risk), offer)
            value = money.value + self.fees(offer.amount)
            figures: dict[str, Any] = {
                "pd": money.lifetime_pd,
                "lifetime_pd": money.lifetime_pd,
                "take_up": np.ones(len(index)),
                "payment": float(payment(*np.array([offer.amount, offer.rate, offer.term]))),
                "expected_loss": money.loss,
                "return": value / money.balance_years,
                "supported": inside[index],
                "on_card": on_card[index],
            }
            if self.outcome:
                figures["pd"] = expit(outcome[index] + offer.effect(self.outcome))
            if self.take_up:
                figures["take_up"] = expit(take_up[index] + offer.effect(self.take_up))
            figures["expected_profit"] = figures["take_up"] * value
            allowed = self.limits.allow(applicants, offer, figures)
            figures["within_limits"] = allowed & small_enough[index]
            yield offer._asdict() | figures | {"number": number, "rows": index}

    def best(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        """Of the available offers that keep to the limits and clear the hurdle; missing if none."""
        best = {name: np.full(len(rows), np.nan) for name in BEST}
        hurdle = self.card.hurdle_rate if self.card else 0.0
        for priced in self.price(rows, "available"):
            better = priced["within_limits"] & (priced["return"] > hurdle)
            if self.card and not self.card.maximises_profit:
                better &= _nearer_the_request(priced, best, rows.number(TERM))
            else:
                most = np.nan_to_num(best["best_expected_profit"][priced["rows"]])
                better &= priced["expected_profit"] > most
            chosen = np.flatnonzero(better)
            index = priced["rows"][chosen]
            for name, values in best.items():
                figure = priced[name.removeprefix("best_")]
                values[index] = figure[chosen] if np.ndim(figure) else figure
        return best


def _nearer_the_request(
    priced: dict[str, Any], best: dict[str, np.ndarray], asked_term: np.ndarray
) -> np.ndarray:
    """Than the best so far: a larger amount, then a term nearer that asked, then a lower rate."""
    index = priced["rows"]
    amount, term, rate = (best[f"best_{part}"][index] for part in OFFER)
    asked = asked_term[index]
    nearer = np.nan_to_num(np.abs(term - asked) - np.abs(priced["term"] - asked))
    wins_tie = (nearer > 0) | ((nearer == 0) & (priced["rate"] < rate))
    return (
        np.isnan(amount) | (priced["amount"] > amount) | ((priced["amount"] == amount) & wins_tie)
    )
