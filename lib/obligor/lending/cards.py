"""Revolving accounts: how fast each one is paid down, and what it owes if it is charged off.

Accounts that fail do not pay down as the others do, and many draw on their limits first. So their
exposure is learned from a panel's charge-offs, by how many months before them an account was seen.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.groups import category_indexes
from obligor.algorithms.survival.reading import categories
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.settings.losses import PaydownSettings

LEAST_PAYDOWN = 0.001  # An account that pays less is projected for the longest life anyway.
_LEAST_ACCOUNTS = 30  # Of a segment, or of charge-offs: a mean of fewer is mostly chance.
_RAMPS = (1, 2, 3, 6, 12, 24)  # The months over which drawing may build up.
_DECAYS = (0.99, 0.97, 0.9, 0.7)  # Mixed, these follow a balance that falls at any usual pace.
_LIKELY_PER_CENT = 0.9  # Rates are capped at 1, so a mean above this is of per cent or dollars.
_MOST_UTILISATION = 1.2  # Further over the limit, it is usually the limit that was cut.
_MONTHS_SHOWN = 24  # Later months share the table's last line.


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


def _is_revolving(rows: ColumnBatch) -> np.ndarray:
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
        return (used.clip(0, _MOST_UTILISATION) * _is_revolving(rows)) ** self.power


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
    return rows.with_numbers(**{columns.BALANCE: owed}).take(_is_revolving(rows) & (owed > 0))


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


def _learned_rates(paid: str, by: str | None) -> Fit[PaymentRates]:
    segments = yield from categories(by)

    def sums(rows: ColumnBatch) -> np.ndarray:
        rows = rows.take(~np.isnan(rows.number(paid)))
        owed = rows.number(columns.BALANCE)
        principal = np.minimum(rows.number(paid) - owed * rows.number(columns.RATE) / 12, owed)
        segment = category_indexes(by, segments, rows) if by else np.zeros(len(rows), int)
        figures = np.ones(len(rows)), principal, owed
        return np.array([np.bincount(segment, values, len(segments) + 1) for values in figures])

    summed = yield from total(sums)
    if summed is None or not summed.any():
        raise ObligorError(f"loan.paydown: no open revolving account has a {paid!r}.")
    accounts, repaid, owed = summed
    rates = {
        name: max(float(repaid[index] / owed[index]), LEAST_PAYDOWN)
        for index, name in enumerate(segments)
        if accounts[index] >= _LEAST_ACCOUNTS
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


def _shapes(
    owed: np.ndarray, limit: np.ndarray, paydown: np.ndarray, ahead: np.ndarray, lag: int
) -> Iterator[np.ndarray]:
    """The paths that exposure is a mixture of. The second is the payment rate's own."""
    paying = np.maximum(ahead - lag, 0)
    undrawn = np.maximum(limit - owed, 0)
    yield owed * np.ones_like(ahead)
    yield owed * (1 - paydown) ** paying
    for decay in _DECAYS:
        yield owed * decay**ahead
    for months in _RAMPS:
        yield owed * np.minimum(ahead / months, 1)
        yield undrawn * np.minimum(ahead / months, 1)


@stored("card_exposure")
@dataclass(frozen=True)
class CardExposure:
    mixture: np.ndarray
    """What each path of `_shapes` counts for."""
    by_month: np.ndarray
    """Months before charge-off, by: rows, balance then, exposure by the rule, fitted and actual."""

    def predict(
        self, owed: np.ndarray, limit: np.ndarray, paydown: np.ndarray, months: int, lag: int
    ) -> np.ndarray:
        """Accounts by months ahead: what each owes if it is charged off then."""
        ahead = np.arange(1.0, months + 1)
        shapes = _shapes(owed[:, None], limit[:, None], paydown[:, None], ahead, lag)
        exposure = np.zeros((len(owed), months))
        for share, shape in zip(self.mixture, shapes, strict=True):
            exposure += share * shape
        return exposure

    def summary(self) -> pd.DataFrame:
        names = ["charge_offs", "balance", "by_payment_rate", "fitted", "actual"]
        months = pd.RangeIndex(1, _MONTHS_SHOWN + 1, name="months_before")
        return pd.DataFrame(self.by_month, months, names).query("charge_offs > 0").reset_index()


def _is_failed_card(rows: ColumnBatch) -> np.ndarray:
    return (rows.number(columns.STATUS) == columns.CHARGED_OFF) & _is_revolving(rows)


def _sum_charge_offs(rates: PaymentRates, lag: int, rows: ColumnBatch) -> tuple:
    """The cross-products of the shapes and the loss, and their sums by months ahead."""
    known = ~np.isnan(rows.number(columns.LOST) + rows.number(columns.BALANCE))
    rows = rows.take(known & _is_failed_card(rows))
    owed = np.maximum(rows.number(columns.BALANCE), 0)
    limit = rows.number(columns.AMOUNT)
    ahead = rows.number(columns.STOP) - rows.number(columns.START)
    x = np.array([*_shapes(owed, limit, rates.of(rows), ahead, lag), rows.number(columns.LOST)])
    month = ahead.clip(1, _MONTHS_SHOWN).astype(int) - 1
    sums = [np.bincount(month, values, _MONTHS_SHOWN) for values in (np.ones(len(rows)), *x)]
    # With this weight, the fitted dollars add up to the actual ones.
    return x / np.maximum(limit, owed) @ x.T, np.array(sums, float)


def fit_exposure(book: BookAsOf, rates: PaymentRates) -> Fit[CardExposure | None]:
    """From a panel. None if it has too few charge-offs."""
    fits = {
        "accounts": through(book.histories, total(lambda rows: _is_failed_card(rows).sum())),
        "sums": through(book.seen, total(_sum_charge_offs, rates, book.lag)),
    }
    accounts, summed = (yield from together(fits)).values()
    if summed is None or (accounts or 0) < _LEAST_ACCOUNTS:
        return None
    products, (counts, *shapes, actual) = summed
    if counts.sum() < _LEAST_ACCOUNTS:
        return None
    reached = (np.cumsum(counts[::-1]) >= _LEAST_ACCOUNTS).sum()
    # A ramp that is longer than the history would go on rising where nothing was seen.
    usable = np.append(np.ones(2 + len(_DECAYS), bool), np.repeat(reached >= np.array(_RAMPS), 2))
    gram = products[:-1, :-1][np.ix_(usable, usable)] / products[0, 0].clip(1e-9)
    target = products[:-1, -1][usable] / products[0, 0].clip(1e-9)
    # Where a short history cannot tell the shapes apart, the balance is taken to stand still.
    ridge = np.append(1e-10, np.full(len(gram) - 1, 1e-6))
    root = np.linalg.cholesky(gram + np.diag(ridge))
    mixture = np.zeros(len(usable))
    mixture[usable] = nnls(root.T, np.linalg.solve(root, target), maxiter=1000)[0]
    still, by_rule, *_ = shapes
    by_month = np.column_stack([counts, still, by_rule, mixture @ np.array(shapes), actual])
    return CardExposure(mixture, by_month)
