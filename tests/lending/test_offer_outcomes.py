"""Learned timing against known hazards, and realised profit against sums worked by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from helpers import column_blocks
from obligor.core.passes import run
from obligor.core.reserved import HASH
from obligor.errors import ObligorError
from obligor.lending import book
from obligor.lending.cash_flows import CashRules
from obligor.lending.offer_money import FlatHazard, Offer, as_new_loans
from obligor.lending.offer_outcomes import INTEREST, Realised, fit_hazards, with_history

OWED = 1200 * (1.01**12 - 1.01 ** np.arange(12)) / (1.01**12 - 1)


def loans(stop, status, lost=np.nan, recovered=np.nan, interest=np.nan):
    """Of 1,200 for a year at 12%."""
    columns = {book.STOP: stop, book.STATUS: status, HASH: np.arange(len(stop))}
    columns |= {book.LOST: lost, book.RECOVERED: recovered, INTEREST: interest}
    columns |= {book.AMOUNT: 1200, book.TERM: 12, book.RATE: 0.12}
    (rows,) = column_blocks(pd.DataFrame(columns))
    return as_new_loans(rows, np.full(len(rows), -50.0))


def test_realised_profit_by_hand():
    """Prepaid; failed on schedule; failed with its own sums; open; failed after maturity."""
    nan = np.nan
    rows = loans(
        stop=[3, 5, 5, 4, 20],
        status=[book.PAID_OFF, book.CHARGED_OFF, book.CHARGED_OFF, book.OPEN, book.CHARGED_OFF],
        lost=[0, nan, 1000, nan, nan],
        recovered=[nan, nan, 150, nan, nan],
        interest=[nan, nan, 30, nan, nan],
    )
    rules = CashRules(funding_rate=0.06)
    money = Realised(FlatHazard(rules, 0.8, None), rules, 0.8).money(with_history(1, rows))
    expected = [
        0.005 * OWED[:3].sum(),
        0.01 * OWED[:4].sum() - 0.005 * OWED[:5].sum() - 0.8 * OWED[4],
        30 - 0.005 * OWED[:5].sum() - 850,
        0.005 * OWED.sum(),
        0.01 * OWED[:11].sum() - 0.005 * OWED.sum() - 0.8 * OWED[11],
    ]
    assert_allclose(money.value, expected)


def test_prepayment_early_default_and_recoveries_are_learned():
    random = np.random.default_rng(0)
    charge_off = np.where(np.arange(12) < 4, 0.02, 0.002)
    fails = random.random((20_000, 12)) < charge_off
    ends = fails | (random.random((20_000, 12)) < 0.08) | (np.arange(12) == 11)
    month = ends.argmax(axis=1)
    failed = fails[np.arange(20_000), month]
    due = 0.01 * np.append(0, OWED.cumsum())[month + 1 - failed]
    status = np.where(failed, book.CHARGED_OFF, book.PAID_OFF)
    rows = loans(month + 1, status, recovered=0.25 * OWED[month], interest=0.9 * due)
    learned = run(fit_hazards(CashRules(), None), [rows])
    assert (learned.forecast.lgd, learned.interest_shortfall) == pytest.approx((0.75, 0.1))

    alive = np.append(1, np.cumprod((1 - charge_off) * 0.92))[:12]
    money = learned.money(rows, np.array([-2.0]), Offer(1200, 12, 0.12))
    assert money.balance_years == pytest.approx(alive @ OWED / 12, rel=0.01)
    assert money.loss == pytest.approx(0.75 * (alive * charge_off) @ OWED, rel=0.05)


def test_durations_in_days_are_refused():
    rows = loans([90, 360, 200], [book.CHARGED_OFF, book.PAID_OFF, book.PAID_OFF])
    with pytest.raises(ObligorError, match="must both be in months"):
        run(fit_hazards(CashRules(), 0.9), [rows])
