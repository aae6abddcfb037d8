"""Each open loan's expected months from its present age on.

A loan charged off at age t made its last payment at t - lag. It owes the balance of that month
and pays no interest after it. So a charge-off can come up to lag - 1 months after maturity; what
is still open then pays off.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from obligor.algorithms.solvers.compiled import compiled
from obligor.core.stored import stored

OVERDUE_MONTHS = 6
"""How long a loan that still has a balance past that end stays at risk."""
_REVOLVING_REMAINDER = 0.01  # A balance that falls by a share never ends, so it stops at this one.
_MOST_REVOLVING_MONTHS = 360  # As long as a mortgage.
_LEAST_RATE = 1e-12  # Stands in for 0, at which the annuity formula is 0 / 0.


class Totals(NamedTuple):
    """Each loan's expected figures over the rest of its life."""

    lifetime_pd: np.ndarray
    expected_loss: np.ndarray
    discounted_loss: np.ndarray
    lifetime_value: np.ndarray
    expected_loss_12m: np.ndarray
    """From the charge-offs of the next twelve months, undiscounted."""


class Flows(NamedTuple):
    """Loans by months ahead: the probability of charge-off, and three sums of principal."""

    defaults: np.ndarray
    charge_off: np.ndarray
    payoff: np.ndarray
    balance: np.ndarray


class Projection(NamedTuple):
    totals: Totals
    flows: Flows


def scheduled_share(rate: np.ndarray, term: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Of the amount, still owed after `age` level payments. Without a term, all of it."""
    growth = np.log1p(np.maximum(rate, _LEAST_RATE) / 12)
    revolving = np.isinf(term)
    term = np.where(revolving, 1, term)
    owed = np.expm1(-growth * (term - np.clip(age, 0, term))) / np.expm1(-growth * term)
    return np.where(revolving, 1, owed)


def payment(amount: np.ndarray, rate: np.ndarray, term: np.ndarray) -> np.ndarray:
    monthly = np.maximum(rate, _LEAST_RATE) / 12
    return amount * monthly / -np.expm1(-np.log1p(monthly) * term)


@dataclass(frozen=True)
class Loans:
    age: np.ndarray
    amount: np.ndarray
    rate: np.ndarray
    term: np.ndarray
    """Infinite for a revolving account."""
    balance: np.ndarray
    """NaN where the schedule stands in for it."""
    lgd: np.ndarray
    paydown: np.ndarray | None = None
    """Each revolving account's own payment rate, in place of the rules'."""

    def take(self, rows: np.ndarray) -> "Loans":
        return Loans(*(values[rows] for values in vars(self).values() if values is not None))

    def owed(self) -> np.ndarray:
        scheduled = self.amount * scheduled_share(self.rate, self.term, self.age)
        return np.where(np.isnan(self.balance), scheduled, np.maximum(self.balance, 0))


class _Schedule(NamedTuple):
    """How each loan's balance runs down, from lag - 1 months ago."""

    opening: np.ndarray
    growth: np.ndarray
    payment: np.ndarray
    waiting: np.ndarray
    """The months for which it first stands still."""
    arrears: np.ndarray
    arrears_from: np.ndarray
    """The first month ahead, from 0, in which a charge-off adds arrears."""


@stored("cash_rules")
@dataclass(frozen=True)
class CashRules:
    lag: int = 1
    paydown: float | None = None
    arrears: float = 0.0
    """The months of principal by which a failing loan is behind schedule at its last payment."""
    servicing: float = 0.0
    funding_rate: float = 0.0
    discount_rate: float = 0.0
    stated_arrears: float | None = None
    """`arrears` for a stated balance, which already shows how far the loan is from schedule."""

    def _paydown(self, loans: Loans) -> np.ndarray | float:
        return (self.paydown or 0.0) if loans.paydown is None else loans.paydown

    def months_left(self, loans: Loans) -> np.ndarray:
        months = loans.term + self.lag - 1 - loans.age
        months = np.where(months > 0, months, OVERDUE_MONTHS * (loans.balance > 0))
        if self.paydown:
            left = np.maximum(1 - self._paydown(loans), 1e-9)
            life = np.ceil(np.log(_REVOLVING_REMAINDER) / np.log(left) + self.lag)
            months = np.where(np.isinf(months), np.minimum(life, _MOST_REVOLVING_MONTHS), months)
        return months.astype(np.int64)

    def _schedule(self, loans: Loans) -> _Schedule:
        revolving = np.isinf(loans.term)
        stated = ~np.isnan(loans.balance) | revolving
        owed_share = scheduled_share(loans.rate, loans.term, loans.age)
        # A stated balance runs down in proportion to the schedule, or stays if that has ended.
        implied_amount = loans.owed() / np.where(owed_share > 0, owed_share, np.inf)
        amount = np.where(stated, implied_amount, loans.amount)
        amortises = ~revolving & ((owed_share > 0) | ~stated)
        first_age = loans.age + 1 - self.lag
        earlier = amount * scheduled_share(loans.rate, loans.term, first_age)
        stated_arrears = self.arrears if self.stated_arrears is None else self.stated_arrears
        return _Schedule(
            opening=np.where(stated, loans.owed(), earlier),
            growth=np.where(amortises, 1 + loans.rate / 12, 1.0 - revolving * self._paydown(loans)),
            payment=np.where(amortises, payment(amount, loans.rate, loans.term), 0.0),
            waiting=np.where(stated, self.lag - 1.0, np.maximum(-first_age, 0)),
            arrears=np.where(stated, float(stated_arrears), self.arrears),
            arrears_from=stated * self.lag,
        )

    def project(
        self,
        loans: Loans,
        probabilities: np.ndarray,
        months: np.ndarray | None = None,
        lgd: np.ndarray | None = None,
        exposure: np.ndarray | None = None,
    ) -> Projection:
        """From causes by loans by months: each one's probability for a loan that is still open.

        `lgd` and `exposure` are loans by months, in place of the loans' own LGD and of their
        balances. Where the exposure is NaN, the balance stands.
        """
        totals = Totals(*np.zeros((len(Totals._fields), len(loans.age))))
        flows = Flows(*np.zeros((len(Flows._fields), *probabilities.shape[1:])))
        months = self.months_left(loans) if months is None else months
        months = np.minimum(months, probabilities.shape[2])
        lgd = np.ascontiguousarray(loans.lgd[:, None] if lgd is None else lgd)
        exposure = np.zeros((0, 0)) if exposure is None else exposure
        costs = float(self.servicing), self.funding_rate / 12, self.discount_rate / 12
        terms = self._schedule(loans), loans.rate / 12, lgd, exposure, self.lag
        _run_off(probabilities, months, *terms, *costs, totals, flows)
        return Projection(totals, flows)


@compiled
def _run_off(
    probabilities: np.ndarray,
    months: np.ndarray,
    schedule: _Schedule,
    rate: np.ndarray,
    lgd: np.ndarray,
    given_exposure: np.ndarray,
    lag: int,
    servicing: float,
    funding_rate: float,
    discount_rate: float,
    totals: Totals,
    flows: Flows,
) -> None:
    """Fills `totals` and `flows`. Every rate is monthly."""
    balances = np.zeros(probabilities.shape[2] + lag)
    earned = np.zeros(probabilities.shape[2] + 1)
    discount_step = 1 / (1 + discount_rate)
    for loan in range(len(months)):
        growth = schedule.growth[loan]
        paid = schedule.payment[loan]
        balances[0] = schedule.opening[loan]
        for step in range(1, months[loan] + lag):
            following = max(balances[step - 1] * growth - paid, 0.0)
            balances[step] = following if step > schedule.waiting[loan] else balances[0]
        own_step = 1 / (1 + rate[loan])
        survival = discount = own_discount = 1.0
        defaults = losses = discounted_losses = value = 0.0
        for month in range(months[loan]):
            discount *= discount_step
            own_discount *= own_step
            default = survival * probabilities[0, loan, month]
            payoff = survival * probabilities[1, loan, month]
            exposure = balances[month]
            if paid and month >= schedule.arrears_from[loan]:
                principal = (exposure + paid) / growth - exposure
                exposure = max(exposure + schedule.arrears[loan] * principal, 0.0)
            if len(given_exposure) and not np.isnan(given_exposure[loan, month]):
                exposure = given_exposure[loan, month]
            loss = default * exposure * lgd[loan, min(month, lgd.shape[1] - 1)]
            owed = balances[month + lag - 1]
            interest = owed * rate[loan] * discount
            earned[month + 1] = earned[month] + interest
            never_paid = earned[month + 1] - earned[max(month + 1 - lag, 0)]
            value += survival * interest - default * never_paid
            value -= discount * (survival * (servicing + funding_rate * owed) + loss)
            survival -= default + payoff
            defaults += default
            losses += loss
            if month < 12:
                totals.expected_loss_12m[loan] = losses
            discounted_losses += loss * own_discount
            flows.defaults[loan, month] = default
            flows.charge_off[loan, month] = default * exposure
            flows.payoff[loan, month] = payoff * balances[month + lag]
            flows.balance[loan, month] = survival * balances[month + lag]
        totals.lifetime_pd[loan] = defaults
        totals.expected_loss[loan] = losses
        totals.discounted_loss[loan] = discounted_losses
        totals.lifetime_value[loan] = value
