"""How much more a loan owes at charge-off than its balance was expected to be.

Borrowers who fail have often fallen behind first. Arrears are counted in months of principal,
against the balance that the forecast starts from: the schedule, or else a stated balance. Stated
balances already show how far borrowers are ahead of schedule or behind it, so for them charge-offs
are set against the open loans at the same stage of their term.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, loans_of, term_of
from obligor.lending.cash_flows import CashRules, payment, scheduled_share

_LEAST_CHARGE_OFFS = 30  # A mean of fewer would move the allowance by chance.
_STAGES = 60  # Of a term: one for each month of a five-year loan.


class _ChargeOffs(NamedTuple):
    """Sums by stage of the term, at the last payment."""

    loans: np.ndarray
    lost: np.ndarray
    scheduled: np.ndarray
    monthly_principal: np.ndarray

    def arrears(self, of_schedule: np.ndarray) -> float:
        """If the expected balance at each stage is this share of the scheduled one."""
        principal = of_schedule @ self.monthly_principal
        excess = self.lost.sum() - of_schedule @ self.scheduled
        return float(excess / principal) if principal else 0.0


def _by_stage(age: np.ndarray, term: np.ndarray, *values: np.ndarray) -> np.ndarray:
    stage = (_STAGES * age // term).clip(0, _STAGES - 1).astype(int)
    return np.array([np.bincount(stage, column, _STAGES) for column in values])


def _sum_charge_offs(book: BookAsOf, rows: ColumnBatch) -> np.ndarray:
    stated = ~np.isnan(rows.number(columns.LOST)) & np.isfinite(term_of(rows))
    rows = rows.take(stated & (rows.number(columns.STATUS) == columns.CHARGED_OFF))
    rate = rows.number(columns.RATE)
    term = term_of(rows)
    owed = book.scheduled_loss(rows)
    month_before = (owed + payment(rows.number(columns.AMOUNT), rate, term)) / (1 + rate / 12)
    sums = _ChargeOffs(np.ones(len(rows)), rows.number(columns.LOST), owed, month_before - owed)
    return _by_stage(rows.number(columns.STOP) - book.lag, term, *sums)


def _sum_balances(rows: ColumnBatch) -> np.ndarray:
    """The stated and the scheduled, of open loans that have both."""
    loans = loans_of(rows, 1.0)
    loans = loans.take(
        ~np.isnan(loans.balance) & np.isfinite(loans.term) & (loans.age < loans.term)
    )
    scheduled = loans.amount * scheduled_share(loans.rate, loans.term, loans.age)
    return _by_stage(loans.age, loans.term, loans.owed(), scheduled)


def with_arrears(book: BookAsOf, rules: CashRules) -> Fit[CashRules]:
    fits = {
        "charge_offs": through(book.histories, total(_sum_charge_offs, book)),
        "balances": through(book.followed, total(_sum_balances)),
    }
    sums, balances = (yield from together(fits)).values()
    if sums is None or (charge_offs := _ChargeOffs(*sums)).loans.sum() < _LEAST_CHARGE_OFFS:
        return rules
    rules = replace(rules, arrears=charge_offs.arrears(np.ones(_STAGES)), stated_arrears=0.0)
    if balances is None or not balances.any():
        return rules
    stated, scheduled = balances
    seen = np.flatnonzero(scheduled)
    of_schedule = np.interp(np.arange(_STAGES), seen, stated[seen] / scheduled[seen])
    return replace(rules, stated_arrears=charge_offs.arrears(of_schedule))
