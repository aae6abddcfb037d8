"""What a loan's present arrears add to a forecast that knows only its age and features.

Such a forecast spreads the next months' charge-offs over every loan, though they nearly all come
from the late ones. So late loans gain their chance of rolling to charge-off, and the share that
was spread is taken back, or it would count twice.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, term_of
from obligor.lending.cash_flows import scheduled_share
from obligor.settings.lending import DAYS_A_PAYMENT, LATE_DAYS

TYPICAL = {30: 0.35, 60: 0.65, 90: 0.85, 120: 0.95}
"""Assumed, not measured: round figures for unsecured loans, until a book's own are known."""
LEARNED = "learned"
GIVEN = "given"
ASSUMED = "typical"
_MONTHS = 12  # By then a late loan has failed or caught up.
_LEAST_LOANS = 20  # A rate from fewer is off by ten points.


def payments_behind(rows: ColumnBatch) -> np.ndarray:
    """NaN where it is not known."""
    return np.maximum(rows.number(columns.DAYS_PAST_DUE) // DAYS_A_PAYMENT, 0)


def owing(rows: ColumnBatch, behind: np.ndarray) -> ColumnBatch:
    """With no stated balance, a loan owes what the schedule gave at its last payment."""
    share = scheduled_share(
        rows.number(columns.RATE), term_of(rows), rows.number(columns.AGE) - behind
    )
    balance = rows.number(columns.BALANCE)
    owed = np.where(np.isnan(balance) & (behind > 0), rows.number(columns.AMOUNT) * share, balance)
    return rows.with_numbers(**{columns.BALANCE: owed})


def _bucket(behind: np.ndarray) -> np.ndarray:
    return np.nan_to_num(behind).clip(0, len(LATE_DAYS)).astype(int)


@stored("roll_rates")
@dataclass(frozen=True)
class RollRates:
    added: np.ndarray
    """Payments behind, from 0, by months ahead: the hazard of charge-off that lateness adds."""
    kept: np.ndarray
    """By months ahead: the share of the model's hazard that is not from loans now late."""
    sources: tuple[str, ...]
    """For each of `LATE_DAYS`."""

    @staticmethod
    def of(rates: Mapping[int, float] | None, lag: int) -> "RollRates":
        """A rate holds from its days on. A loan fails `lag` months after its last payment."""
        source = GIVEN if rates else ASSUMED
        rates = rates or TYPICAL
        months = np.arange(1, max(_MONTHS, lag) + 1)
        added = np.zeros((1 + len(LATE_DAYS), len(months)))
        for behind, days in enumerate(LATE_DAYS, 1):
            start = max(start for start in rates if start <= days)
            added[behind, max(lag - behind, 1) - 1] = rates[start]
        return RollRates(added, (months >= lag).astype(float), (source,) * len(LATE_DAYS))

    def applied(self, probabilities: np.ndarray, behind: np.ndarray) -> np.ndarray:
        """To causes by loans by months. A loan whose arrears are unknown keeps its own."""
        months = min(probabilities.shape[2], len(self.kept))
        charge_off, payoff = probabilities[:, :, :months]
        bucket = _bucket(behind)
        added = self.added[bucket, :months]
        ordinary = charge_off * np.where(np.isnan(behind)[:, None], 1, self.kept[:months])
        rolled = (ordinary + (1 - ordinary) * added).clip(0, 1)
        # Those that catch up and pay off are among the rest, so none leaves before the roll.
        waiting = np.arange(months) < self.added.argmax(axis=1)[bucket, None]
        payoff = payoff / np.maximum(1 - charge_off, 1e-12) * (1 - rolled) * ~waiting
        return np.concatenate([[rolled, payoff], probabilities[:, :, months:]], axis=2)

    def summary(self) -> pd.DataFrame:
        rates = 1 - np.prod(1 - self.added[1:], axis=1)
        return pd.DataFrame({"from_days": LATE_DAYS, "roll_rate": rates, "source": self.sources})


def _count(months: int, rows: ColumnBatch) -> np.ndarray:
    """Exits and charge-offs, by payments behind and months ahead. Later ones are in a last cell."""
    rows = rows.take(~np.isnan(payments_behind(rows)))
    ahead = np.minimum(rows.number(columns.STOP) - rows.number(columns.START), months + 1) - 1
    shape = 1 + len(LATE_DAYS), months + 1
    cell = np.ravel_multi_index((_bucket(payments_behind(rows)), ahead.astype(int)), shape)
    failed = rows.number(columns.STATUS) == columns.CHARGED_OFF
    counts = [np.bincount(cell, weights, np.prod(shape)) for weights in (None, failed)]
    return np.reshape(counts, (2, *shape))


def learn_roll_rates(book: BookAsOf) -> Fit[RollRates]:
    """From a panel. A thin bucket takes the typical rate, or the rate before it if that is more."""
    typical = RollRates.of(None, book.lag)
    counts = yield from through(book.seen, total(_count, len(typical.kept)))
    if counts is None:
        return typical
    exits, failures = counts
    at_risk = np.cumsum(exits[:, ::-1], axis=1)[:, :0:-1]
    failures = failures[:, :-1]
    hazard = failures / np.maximum(at_risk, 1)
    enough = at_risk[:, 0] >= _LEAST_LOANS
    if not enough[0] or not enough[1:].any():
        return typical
    added = (hazard - hazard[0]) / np.maximum(1 - hazard[0], 1e-12) * (at_risk > 0)
    for behind in np.flatnonzero(~enough):
        before = 1 - np.prod(1 - added[behind - 1])
        added[behind] = (typical.added[behind] > 0) * max(typical.added[behind].max(), before)
    overall = failures.sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1)
    kept = np.divide(hazard[0], overall, out=np.ones(len(overall)), where=overall > 0)
    sources = tuple(LEARNED if learned else ASSUMED for learned in enough[1:])
    return RollRates(added, kept, sources)
