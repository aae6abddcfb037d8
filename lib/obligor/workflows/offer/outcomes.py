"""Each booked loan's final age and status, from the columns that `outcomes` names."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.learners.stages import Staged
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, through, total
from obligor.data import loan_terms
from obligor.data.months import month_literal
from obligor.lending import book, rejects
from obligor.lending.offer_money import as_new_loans
from obligor.lending.offer_outcomes import INTEREST
from obligor.workflows.lifetime.loans import status_code
from obligor.workflows.lifetime.model import whole_month
from obligor.workflows.offer.config import OfferConfig

_MADE = "_obligor_made"  # The month of origination, if `dates` gives the age.
_LAST_SEEN = "_obligor_last_seen"  # The latest month that the row shows to be past.
_AGE_AT_TEST = "_obligor_age_at_test"  # When the out-of-time sample starts.


def outcome_columns(
    config: OfferConfig, frame: DataFrame
) -> tuple[dict[str, Column], dict[str, Column]]:
    """The columns to carry, and the refusals."""
    outcomes = config.outcomes
    assert outcomes
    number = partial(loan_terms.number, frame)
    status, is_blank = status_code(outcomes.status, outcomes.statuses)
    has_ended = status != book.OPEN
    age = F.round(number(outcomes.duration))
    made = last_seen = age_at_test = number(None)
    if dates := outcomes.dates:
        made = whole_month(frame, dates.origination)
        end = whole_month(frame, dates.end or dates.last_payment)
        last_seen = F.greatest(made, end if dates.last_payment else F.when(has_ended, end))
        if dates.last_payment:  # A loan that never paid counts from its origination.
            charged_off = F.coalesce(end, made) + outcomes.lag
            end = F.when(status == book.CHARGED_OFF, charged_off).otherwise(end)
        age = F.when(has_ended, end - made)
    if config.outcome_months and config.split.out_of_time_from is not None:
        test_starts = F.floor(month_literal(config.split.out_of_time_from))
        age_at_test = test_starts - whole_month(frame, config.split.date)
    recovered = number(outcomes.recovered)
    carried = {
        book.STATUS: status,
        book.STOP: F.when(has_ended & (age == 0), 1.0).otherwise(age),
        book.LOST: number(outcomes.charged_off),
        book.RECOVERED: F.coalesce(recovered, F.lit(0.0)) if outcomes.recovered else recovered,
        INTEREST: number(outcomes.interest),
        _MADE: made,
        _LAST_SEEN: last_seen,
        _AGE_AT_TEST: age_at_test,
    }
    unlisted = f"have a {outcomes.status!r} that `outcomes.statuses` does not list. Add it there"
    backwards = "end before they were made. Exclude them or correct the data"
    return carried, {unlisted: status.isNull() & ~is_blank, backwards: age < 0}


def last_month() -> Fit[float]:
    """The latest that any loan's dates show, to which open loans are aged. NaN without dates."""

    def latest(rows: ColumnBatch) -> Stack:
        return Stack(np.fmax.reduce(rows.number(_LAST_SEEN), keepdims=True))

    (months,) = (yield from through(rejects.booked, total(latest))).arrays()
    return float(np.fmax.reduce(months))


@dataclass(frozen=True)
class BookedLoans:
    """A view of applications as new loans, each with its final age and status, if known."""

    risk: Staged
    last_month: float
    hides_test_period: bool = False
    """A target with a window is purged of the test period, and so must durations be."""

    def __call__(self, rows: ColumnBatch) -> ColumnBatch:
        rows = rejects.booked(rows)
        status = rows.number(book.STATUS)
        age = rows.number(book.STOP)
        age = np.where(
            (status == book.OPEN) & np.isnan(age), self.last_month - rows.number(_MADE), age
        )
        if self.hides_test_period:
            later = age > rows.number(_AGE_AT_TEST)
            age = np.where(later, rows.number(_AGE_AT_TEST), age)
            status = np.where(later & ~np.isnan(status), book.OPEN, status)
            rows = rows.with_numbers(**{INTEREST: np.where(later, np.nan, rows.number(INTEREST))})
        rows = rows.with_numbers(**{book.STOP: age, book.STATUS: status})
        return as_new_loans(rows, self.risk.log_odds(rows)[-1])
