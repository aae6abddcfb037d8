"""Revolving accounts: how fast each one is paid down, and how full it is."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.groups import category_indexes
from obligor.algorithms.survival.reading import categories
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.settings.losses import PaydownSettings

LEAST_PAYDOWN = 0.001  # An account that pays less is projected for the longest life anyway.
LEAST_ACCOUNTS = 30  # Of a segment, or of charge-offs: a mean of fewer is mostly chance.
_LIKELY_PER_CENT = 0.9  # Rates are capped at 1, so a mean above this is of per cent or dollars.
_MOST_UTILISATION = 1.2  # Further over the limit, it is usually the limit that was cut.


@stored("payment_rates")
@dataclass(frozen=True)
class PaymentRates:
    usual: float
    """The book's, which an account without its own takes."""
    column: str | None = None
    """Of each account's rate or, with `segments`, of its segment."""
    segments: dict[str, float] | None = None

    def of(self, rows: ColumnBatch) -> np.ndarray:
        if self.column is None:
            return np.full(len(rows), self.usual)
        if self.segments is None:
            own = rows.number(self.column).clip(LEAST_PAYDOWN, 1)
            return np.where(np.isnan(own), self.usual, own)
        rates = np.array([*self.segments.values(), self.usual])
        return rates[category_indexes(self.column, tuple(self.segments), rows)]

    def summary(self) -> pd.DataFrame:
        rates = [*(self.segments or {}).items(), ("(the book)", self.usual)]
        return pd.DataFrame(rates, columns=["segment", "payment_rate"])


def is_revolving(rows: ColumnBatch) -> np.ndarray:
    return np.isinf(columns.term_of(rows))


@stored("utilisation")
@dataclass(frozen=True)
class Utilisation(Number):
    """A term of the hazards: a revolving balance over its limit, and 0 for any other loan."""

    column: str = columns.BALANCE
    power: float = 1.0

    @property
    def name(self) -> str:
        return "(balance / limit)" + (f" ^ {self.power:g}" if self.power != 1 else "")

    def values(self, rows: ColumnBatch) -> np.ndarray:
        used = np.nan_to_num(rows.number(self.column) / rows.number(columns.AMOUNT))
        return (used.clip(0, _MOST_UTILISATION) * is_revolving(rows)) ** self.power


def with_utilisation(treatments: FittedTreatments) -> FittedTreatments:
    """Fuller cards fail more. Hazards blind to that get the defaults right and the dollars low."""
    # With the root, risk can rise steeply from an empty card, which cannot fall behind.
    curve = (*treatments.treated.terms, Utilisation(), Utilisation(power=0.5))
    return replace(
        treatments,
        treated=replace(treatments.treated, terms=curve),
        raw=replace(treatments.raw, terms=(*treatments.raw.terms, Utilisation())),
    )


def _owing(book: BookAsOf, rows: ColumnBatch) -> ColumnBatch:
    """The open revolving accounts that owe something, as they stood in the book's month."""
    rows = book.followed(rows)
    stated = rows.number(columns.BALANCE)
    owed = np.where(np.isnan(stated), rows.number(columns.AMOUNT), stated)
    return rows.with_numbers(**{columns.BALANCE: owed}).take(is_revolving(rows) & (owed > 0))


def _mean_rate(rates: PaymentRates) -> Fit[float]:
    """By balance, of the accounts that have a rate."""

    def sums(rows: ColumnBatch) -> np.ndarray:
        own = rates.of(rows)
        owed = rows.number(columns.BALANCE) * ~np.isnan(own)
        return np.array([np.nansum(own * owed), owed.sum()])

    summed = yield from total(sums)
    if summed is None or not summed.all():
        raise ObligorError(
            f"loan.paydown: no open revolving account has a rate by its {rates.column!r}."
        )
    repaid, owed = summed
    if rates.segments is None and repaid > _LIKELY_PER_CENT * owed:
        raise ObligorError(
            f"loan.paydown: {rates.column!r} is 1 or more for nearly every account. It must be a "
            "share of the balance, such as 0.15."
        )
    return float(repaid / owed)


def principal_repaid(paid: str, rows: ColumnBatch) -> np.ndarray:
    owed = rows.number(columns.BALANCE)
    return np.minimum(rows.number(paid) - owed * rows.number(columns.RATE) / 12, owed)


def _learned_rates(paid: str, by: str | None) -> Fit[PaymentRates]:
    segments = yield from categories(by)

    def sums(rows: ColumnBatch) -> np.ndarray:
        rows = rows.take(~np.isnan(rows.number(paid)))
        segment = category_indexes(by, segments, rows) if by else np.zeros(len(rows), int)
        figures = np.ones(len(rows)), principal_repaid(paid, rows), rows.number(columns.BALANCE)
        return np.array([np.bincount(segment, values, len(segments) + 1) for values in figures])

    summed = yield from total(sums)
    if summed is None or not summed.any():
        raise ObligorError(f"loan.paydown: no open revolving account has a {paid!r}.")
    accounts, repaid, owed = summed
    rates = {
        name: max(float(repaid[index] / owed[index]), LEAST_PAYDOWN)
        for index, name in enumerate(segments)
        if accounts[index] >= LEAST_ACCOUNTS
    }
    return PaymentRates(max(float(repaid.sum() / owed.sum()), LEAST_PAYDOWN), by, rates)


def fit_payment_rates(book: BookAsOf, given: float | str | PaydownSettings) -> Fit[PaymentRates]:
    owing = partial(_owing, book)
    if isinstance(given, str):
        column = given
        segments = None
    elif not isinstance(given, PaydownSettings):
        return PaymentRates(given)
    elif given.paid:
        if book.month < book.last_month and not book.panel:
            raise ObligorError(
                f"loan.paydown: the tape runs past this month, so {given.paid!r} comes from the "
                "future. Give `rates`."
            )
        return (yield from through(owing, _learned_rates(given.paid, given.by)))
    else:
        column = given.by or ""
        segments = dict(given.rates)
    usual = yield from through(owing, _mean_rate(PaymentRates(np.nan, column, segments)))
    return PaymentRates(usual, column, segments)
