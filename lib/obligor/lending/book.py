"""A book of loans as it stood in any month: who was open, and what had been seen of each.

A row is a loan as first seen or, in a panel, as seen in one month. It has the loan's final age and
status. Everything that fits or forecasts reads it through `BookAsOf`, which hides what came later.
"""

from dataclasses import dataclass

import numpy as np

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.survival.spells import Spells
from obligor.core.columns import ColumnBatch
from obligor.core.reserved import HASH
from obligor.lending.cash_flows import Loans, scheduled_share

OPEN, CHARGED_OFF, PAID_OFF, SOLD, VANISHED = range(5)

# What a forecast reads.
AGE = "_obligor_age"
AMOUNT = "_obligor_amount"
RATE = "_obligor_rate"
TERM = "_obligor_term"
BALANCE = "_obligor_balance"
LGD = "_obligor_lgd"
ORIGIN = "_obligor_origin"  # The calendar month of age 0.
GROUP = "_obligor_group"  # The segment.
DAYS_PAST_DUE = "_obligor_days_past_due"  # Only with roll rates.
START = "_obligor_start"  # From here on, for training alone: the age when the row was seen.
STOP = "_obligor_stop"  # The loan's final age.
STATUS = "_obligor_status"  # Its final status.
UNTIL = "_obligor_until"  # The month of the loan's next row.
LANDMARK = "_obligor_landmark"  # Whether forecasts are learned from this row.
FIRST = "_obligor_first"  # Whether it is the loan's first row.
LOST = "_obligor_lost"
RECOVERED = "_obligor_recovered"
POOL = "_obligor_pool"
QUALITY = "_obligor_quality"  # This and the next, only where the config names them.
ASSESSED = "_obligor_assessed"


def term_of(rows: ColumnBatch) -> np.ndarray:
    return np.where(rows.number(TERM) > 0, np.ceil(rows.number(TERM) - 1e-9), np.inf)


def observed_status(rows: ColumnBatch) -> np.ndarray:
    """A loan that left with its outcome unknown counts as open when last seen."""
    return np.where(rows.number(STATUS) < SOLD, rows.number(STATUS), OPEN)


def loans_of(rows: ColumnBatch, lgd: float | None) -> Loans:
    lgds = rows.number(LGD) if lgd is None else np.full(len(rows), lgd)
    age, amount, rate, balance = map(rows.number, (AGE, AMOUNT, RATE, BALANCE))
    return Loans(age, amount, rate, term_of(rows), balance, lgds)


def spells_of(design: Design, rows: ColumnBatch) -> Spells:
    """Of rows from `BookAsOf.seen`."""
    return Spells.of(
        design.matrix(rows),
        start=rows.number(START),
        stop=rows.number(STOP),
        status=rows.number(STATUS).astype(int),
        key=rows.integer(HASH).view(np.uint64),
        term=term_of(rows),
        origin=rows.number(ORIGIN),
    )


@dataclass(frozen=True)
class BookAsOf:
    month: float
    """Infinite for all that the data holds."""
    last_month: float
    panel: bool
    lag: int

    def _ages(self, rows: ColumnBatch) -> np.ndarray:
        if self.month >= self.last_month:
            return np.full(len(rows), np.inf)
        return self.month - rows.number(ORIGIN)

    def _as_known(self, rows: ColumnBatch) -> ColumnBatch:
        age = self._ages(rows)
        stop = rows.number(STOP)
        # In a panel, a loan that vanishes is still on the book in its last month.
        vanished = rows.number(STATUS) == VANISHED
        status = np.where(stop + vanished <= age, rows.number(STATUS), OPEN)
        return rows.with_numbers(**{STOP: np.minimum(stop, age), STATUS: status})

    def seen(self, rows: ColumnBatch) -> ColumnBatch:
        """The rows to learn from, with a loan that was sold or vanished as censored."""
        rows = self._as_known(rows)
        rows = rows.take((rows.number(START) < rows.number(STOP)) & (rows.number(LANDMARK) > 0))
        return rows.with_numbers(**{STATUS: observed_status(rows)})

    def histories(self, rows: ColumnBatch) -> ColumnBatch:
        """The same, with one row for each loan."""
        return self.seen(rows.with_numbers(**{LANDMARK: rows.number(FIRST)}))

    def _is_current(self, rows: ColumnBatch) -> np.ndarray:
        until = rows.number(UNTIL)
        return (rows.number(START) <= self._ages(rows)) & (np.isnan(until) | (until > self.month))

    def current(self, rows: ColumnBatch) -> ColumnBatch:
        """Each loan's latest row, with its age, status and balance then."""
        rows = self._as_known(rows.take(self._is_current(rows)))
        dated_later = self.month < self.last_month and not self.panel
        balance = np.full(len(rows), np.nan) if dated_later else rows.number(BALANCE)
        return rows.with_numbers(**{AGE: rows.number(STOP), BALANCE: balance})

    def followed(self, rows: ColumnBatch) -> ColumnBatch:
        """The loans then open, with their real final age and status."""
        now = self.current(rows)
        later = rows.take(self._is_current(rows))
        later = later.with_numbers(**{name: now.number(name) for name in (AGE, BALANCE)})
        return later.take(now.number(STATUS) == OPEN)

    def scheduled_loss(self, rows: ColumnBatch) -> np.ndarray:
        """What the schedule says that each loan owed at its last payment before charge-off."""
        last_payment = rows.number(STOP) - self.lag
        return rows.number(AMOUNT) * scheduled_share(rows.number(RATE), term_of(rows), last_payment)

    def principal_lost(self, rows: ColumnBatch) -> np.ndarray:
        lost = np.where(np.isnan(rows.number(LOST)), self.scheduled_loss(rows), rows.number(LOST))
        return np.where(rows.number(STATUS) == CHARGED_OFF, lost, 0)
