"""Each open loan's expected months from its present age on.

A loan charged off at age t made its last payment at t - lag. It owes the balance of that month
and pays no interest after it. So a charge-off can come up to lag - 1 months after maturity; what
is still open then pays off.
"""

from dataclasses import dataclass, fields

import numpy as np

from obligor.algorithms.solvers.compiled import compiled
from obligor.core.stored import stored

OVERDUE_MONTHS = 6
"""How long a loan that still has a balance past that end stays at risk."""
_REVOLVING_REMAINDER, _MOST_REVOLVING_MONTHS = 0.01, 360
TOTALS = ("lifetime_pd", "expected_loss", "discounted_loss", "lifetime_value")
FLOWS = ("defaults", "charge_off", "payoff", "balance")


def scheduled_share(rate: np.ndarray, term: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Of the amount, still owed after `age` level payments. Without a term, all of it."""
    growth, revolving = np.log1p(np.maximum(rate, 1e-12) / 12), np.isinf(term)
    term = np.where(revolving, 1, term)
    owed = np.expm1(-growth * (term - np.clip(age, 0, term))) / np.expm1(-growth * term)
    return np.where(revolving, 1, owed)


def payment(amount: np.ndarray, rate: np.ndarray, term: np.ndarray) -> np.ndarray:
    monthly = np.maximum(rate, 1e-12) / 12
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

    def take(self, rows: np.ndarray) -> "Loans":
        return Loans(*(getattr(self, each.name)[rows] for each in fields(self)))

    def owed(self) -> np.ndarray:
        scheduled = self.amount * scheduled_share(self.rate, self.term, self.age)
        return np.where(np.isnan(self.balance), scheduled, np.maximum(self.balance, 0))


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

    def months_left(self, loans: Loans) -> np.ndarray:
        months = loans.term + self.lag - 1 - loans.age
        months = np.where(months > 0, months, OVERDUE_MONTHS * (loans.balance > 0))
        if self.paydown:
            life = np.log(_REVOLVING_REMAINDER) / np.log(max(1 - self.paydown, 1e-9)) + self.lag
            months = np.where(np.isinf(months), min(np.ceil(life), _MOST_REVOLVING_MONTHS), months)
        return months.astype(np.int64)

    def project(self, loans: Loans, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`TOTALS` by loans, and `FLOWS` by loans by months, for as many months as `chances`."""
        known = ~np.isnan(loans.balance) | np.isinf(loans.term)
        owed_share = scheduled_share(loans.rate, loans.term, loans.age)
        # A known balance runs down in proportion to the schedule, or stays if that has ended.
        amount = np.where(
            known, loans.owed() / np.where(owed_share > 0, owed_share, np.inf), loans.amount
        )
        first_age = loans.age + 1 - self.lag
        opening = amount * scheduled_share(
            loans.rate, loans.term, np.where(known, loans.age, first_age)
        )
        fixed_term = np.isfinite(loans.term) & ((owed_share > 0) | ~known)
        growth = np.where(
            fixed_term, 1 + loans.rate / 12, 1 - np.isinf(loans.term) * (self.paydown or 0)
        )
        paid = np.where(fixed_term, payment(amount, loans.rate, loans.term), 0)
        waiting = np.where(known, self.lag - 1, np.maximum(-first_age, 0))
        opening = np.where(fixed_term, opening, loans.owed())
        schedule = np.column_stack([opening, growth, paid, waiting, known])
        months = np.minimum(self.months_left(loans), chances.shape[2])
        costs = (
            self.arrears,
            self.servicing,
            self.funding_rate / 12,
            self.discount_rate / 12,
        )
        return _run_off(chances, months, schedule, loans.rate / 12, loans.lgd, self.lag, costs)


@compiled
def _run_off(
    chances: np.ndarray,
    months: np.ndarray,
    schedule: np.ndarray,
    rate: np.ndarray,
    lgd: np.ndarray,
    lag: int,
    costs: tuple[float, float, float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """A row of `schedule` gives the balance from lag - 1 months ago: its first value, its growth
    and payment each month, the months for which it first stands still, and whether it is known.
    """
    arrears, servicing, funding, discount = costs
    totals, flows = np.zeros((4, len(months))), np.zeros((4, len(months), chances.shape[2]))
    balances, earned = np.zeros(chances.shape[2] + lag), np.zeros(chances.shape[2] + 1)
    for loan in range(len(months)):
        balances[0], growth, paid, waiting, known = schedule[loan]
        for step in range(1, months[loan] + lag):
            following = max(balances[step - 1] * growth - paid, 0.0)
            balances[step] = following if step > waiting else balances[0]
        alive, at_cost, at_own_rate = 1.0, 1.0, 1.0
        cost_step, own_step = 1 / (1 + discount), 1 / (1 + rate[loan])
        defaults, losses, discounted, value = 0.0, 0.0, 0.0, 0.0
        for month in range(months[loan]):
            at_cost, at_own_rate = at_cost * cost_step, at_own_rate * own_step
            default, payoff = alive * chances[0, loan, month], alive * chances[1, loan, month]
            exposure = balances[month]
            if paid and not (known and month < lag):
                exposure = max(exposure + arrears * ((exposure + paid) / growth - exposure), 0.0)
            loss, owed = default * exposure * lgd[loan], balances[month + lag - 1]
            interest = owed * rate[loan] * at_cost
            earned[month + 1] = earned[month] + interest
            never_paid = earned[month + 1] - earned[max(month + 1 - lag, 0)]
            value += alive * interest - default * never_paid
            value -= at_cost * (alive * (servicing + funding * owed) + loss)
            alive -= default + payoff
            defaults, losses = defaults + default, losses + loss
            discounted += loss * at_own_rate
            flows[0, loan, month], flows[1, loan, month] = default, default * exposure
            flows[2, loan, month] = payoff * balances[month + lag]
            flows[3, loan, month] = alive * balances[month + lag]
        totals[0, loan], totals[1, loan] = defaults, losses
        totals[2, loan], totals[3, loan] = discounted, value
    return totals, flows
