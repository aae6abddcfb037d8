"""What a revolving account owes if it is charged off, with and without its future drawings.

Accounts that fail do not pay down as the others do, and many draw on their limits first. So their
exposure is learned from a panel's charge-offs, by how many months before them an account was seen.

A back-test needs all of that exposure, since the dollars that were really lost include drawings. A
CECL allowance leaves drawings out (ASC 326-20-30-11), and takes what is left of today's balance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.cards import LEAST_ACCOUNTS, PaymentRates, is_revolving, principal_repaid

_RAMPS = (1, 2, 3, 6, 12, 24)  # The months over which drawing may build up.
_DECAYS = (0.99, 0.97, 0.9, 0.7)  # Mixed, these follow a balance that falls at any usual pace.
_MONTHS_SHOWN = 24  # Later months share the table's last line.


class Accounts(NamedTuple):
    owed: np.ndarray
    limit: np.ndarray
    paydown: np.ndarray


def _shapes(accounts: Accounts, ahead: np.ndarray, lag: int) -> Iterator[np.ndarray]:
    """The paths that exposure is a mixture of. The second is the payment rate's own."""
    owed, limit, paydown = accounts
    paying = np.maximum(ahead - lag, 0)
    undrawn = np.maximum(limit - owed, 0)
    yield owed * np.ones_like(ahead)
    yield owed * (1 - paydown) ** paying
    for decay in _DECAYS:
        yield owed * decay**ahead
    for months in _RAMPS:
        yield owed * np.minimum(ahead / months, 1)
        yield undrawn * np.minimum(ahead / months, 1)


@stored("card_run_off")
@dataclass(frozen=True)
class RunOff:
    """How an account that goes on to fail pays off today's balance, oldest dollars first."""

    failing_rates: np.ndarray
    """The payment rates of failed accounts, 1, 2 and more months before. Empty if not known."""
    redrawn: float
    """The share of the book's payments that is drawn again, so that balances do not show it."""

    def left(self, accounts: Accounts, with_drawings: np.ndarray, lag: int) -> np.ndarray:
        """Accounts by months ahead, as `with_drawings` is. `accounts` are columns."""
        ahead = np.arange(1, with_drawings.shape[1] + 1)
        known = len(self.failing_rates)
        paying = np.maximum(ahead - max(lag, known + 1), 0)
        if known:
            unpaid = np.cumprod(np.append(1, 1 - self.failing_rates)).take(ahead - 1, mode="clip")
            return accounts.owed * unpaid * (1 - accounts.paydown) ** paying
        # A fall in the balance was surely paid. So was what other accounts pay and draw again.
        not_fallen = np.minimum(with_drawings, accounts.owed)
        return not_fallen * (1 - accounts.paydown) ** (self.redrawn * paying)


@stored("card_exposure")
@dataclass(frozen=True)
class CardExposure:
    mixture: np.ndarray
    """What each path of `_shapes` counts for."""
    by_month: np.ndarray
    """Months before charge-off, by: rows, balance then, exposure by the rule, fitted and actual."""
    run_off: RunOff | None = None
    """None where drawings count."""

    def predict(self, accounts: Accounts, months: int, lag: int) -> np.ndarray:
        """Accounts by months ahead: what each owes if it is charged off then."""
        ahead = np.arange(1.0, months + 1)
        accounts = Accounts(*(values[:, None] for values in accounts))
        exposure = np.zeros((len(accounts.owed), months))
        for share, shape in zip(self.mixture, _shapes(accounts, ahead, lag), strict=True):
            exposure += share * shape
        return self.run_off.left(accounts, exposure, lag) if self.run_off else exposure

    def summary(self) -> pd.DataFrame:
        names = ["charge_offs", "balance", "by_payment_rate", "fitted", "actual"]
        months = pd.RangeIndex(1, _MONTHS_SHOWN + 1, name="months_before")
        table = pd.DataFrame(self.by_month, months, names)
        if self.run_off and len(rates := self.run_off.failing_rates):
            table["payment_rate"] = pd.Series(rates, months[: len(rates)])
        return table.query("charge_offs > 0").reset_index()


def _is_failed_card(rows: ColumnBatch) -> np.ndarray:
    return (rows.number(columns.STATUS) == columns.CHARGED_OFF) & is_revolving(rows)


def _months_before(rows: ColumnBatch) -> np.ndarray:
    return rows.number(columns.STOP) - rows.number(columns.START)


def _by_month(rows: ColumnBatch, *values: np.ndarray) -> np.ndarray:
    """The count of rows and then each sum, by months before charge-off."""
    month = _months_before(rows).clip(1, _MONTHS_SHOWN).astype(int) - 1
    summed = np.ones(len(rows)), *values
    return np.array([np.bincount(month, column, _MONTHS_SHOWN) for column in summed], float)


def _sum_charge_offs(rates: PaymentRates, lag: int, rows: ColumnBatch) -> tuple:
    """The cross-products of the shapes and the loss, and their sums by months ahead."""
    known = ~np.isnan(rows.number(columns.LOST) + rows.number(columns.BALANCE))
    rows = rows.take(known & _is_failed_card(rows))
    owed = np.maximum(rows.number(columns.BALANCE), 0)
    limit = rows.number(columns.AMOUNT)
    shapes = _shapes(Accounts(owed, limit, rates.of(rows)), _months_before(rows), lag)
    x = np.array([*shapes, rows.number(columns.LOST)])
    # With this weight, the fitted dollars add up to the actual ones.
    return x / np.maximum(limit, owed) @ x.T, _by_month(rows, *x)


def _sum_payments(paid: str, rows: ColumnBatch) -> np.ndarray:
    """Of failed accounts that owed something, by months before: rows, principal and balance."""
    owed = rows.number(columns.BALANCE)
    rows = rows.take(_is_failed_card(rows) & (owed > 0) & ~np.isnan(rows.number(paid)))
    return _by_month(rows, principal_repaid(paid, rows), rows.number(columns.BALANCE))


def _sum_steps(rows: ColumnBatch) -> np.ndarray:
    """Balances before and after a step from one row to the next, and the first times its months."""
    owed = np.maximum(np.nan_to_num(rows.number(columns.BALANCE)), 0) * is_revolving(rows)
    months = rows.number(columns.UNTIL) - rows.number(columns.ORIGIN) - rows.number(columns.START)
    before = months < _months_before(rows)
    after = rows.number(columns.FIRST) == 0
    return np.array([owed @ before, owed @ after, owed[before] @ months[before]])


def _fit_run_off(rates: PaymentRates, paid: str | None) -> Fit[RunOff | None]:
    fits = {"steps": total(_sum_steps)} | ({"paid": total(_sum_payments, paid)} if paid else {})
    sums = yield from together(fits)
    if sums["steps"] is None:
        return None
    failing_rates = np.zeros(0)
    if paid:
        counts, repaid, owed = sums["paid"]
        known = np.logical_and.accumulate(counts >= LEAST_ACCOUNTS)
        failing_rates = (repaid[known] / owed[known]).clip(0, 1)
    before, after, dollar_months = sums["steps"]
    monthly_fall = 1 - (after / before) ** (before / dollar_months) if before else 0.0
    return RunOff(failing_rates, float(np.clip(1 - monthly_fall / rates.usual, 0, 1)))


def fit_exposure(
    book: BookAsOf, rates: PaymentRates, paid: str | None = None
) -> Fit[CardExposure | None]:
    """From a panel, whose payments may be in `paid`. None if it has too few charge-offs."""
    fits = {
        "accounts": through(book.histories, total(lambda rows: _is_failed_card(rows).sum())),
        "sums": through(book.seen, total(_sum_charge_offs, rates, book.lag)),
        "run_off": through(book.seen, _fit_run_off(rates, paid)),
    }
    accounts, summed, run_off = (yield from together(fits)).values()
    if summed is None or (accounts or 0) < LEAST_ACCOUNTS:
        return None
    products, (counts, *shapes, actual) = summed
    if counts.sum() < LEAST_ACCOUNTS:
        return None
    reached = (np.cumsum(counts[::-1]) >= LEAST_ACCOUNTS).sum()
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
    return CardExposure(mixture, by_month, run_off)
