"""Roll rates against closed forms, and against a panel whose arrears are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from obligor.algorithms.survival.fitted import cumulative_incidence
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.roll_rates import RollRates, learn_roll_rates, owing


def flat(loans, charge_off=0.01, payoff=0.02, months=20):
    return np.array([charge_off, payoff])[:, None, None] * np.ones((loans, months))


def test_a_late_loan_fails_at_its_rate_when_its_lag_is_up():
    rates = RollRates.of({30: 0.2, 90: 0.9}, lag=4)
    behind = np.array([0, 1, 2, 3, 9, np.nan])
    probabilities = rates.applied(flat(6), behind)
    by_month = cumulative_incidence(probabilities)[0]
    expected = [[0, 0, 0], [0, 0, 0.2], [0, 0.2, 0.2], [0.9] * 3, [0.9] * 3]
    assert_allclose(by_month[:5, :3], expected)
    assert_allclose(probabilities[:, :, 3:], flat(6)[:, :, 3:])
    assert_allclose(probabilities[:, 5], flat(1)[:, 0])


@given(st.floats(0, 1), st.floats(0, 1), st.integers(1, 24), st.integers(1, 30))
def test_probabilities_stay_probabilities(rate, hazard, lag, months):
    before = flat(8, hazard, 1 - hazard, months)
    after = RollRates.of({30: rate}, lag).applied(before, np.arange(8.0))
    assert after.shape == before.shape
    assert after.min() >= 0
    assert after.sum(axis=0).max() <= 1 + 1e-9


def test_rates_are_learned_and_no_charge_off_counts_twice():
    """Of 1,000 current loans none fails for three months; 30% and 80% of the late ones do."""
    days = np.repeat([0, 30, 30, 90, 90, 60], [1000, 30, 70, 40, 10, 5])
    stop = np.repeat([24, 3, 24, 1, 24, 24], [1000, 30, 70, 40, 10, 5])
    rows = {
        columns.DAYS_PAST_DUE: days,
        columns.START: 0 * days,
        columns.STOP: stop,
        columns.STATUS: (stop < 24) * 1,
        columns.LANDMARK: np.ones(len(days)),
    }
    rates = run(learn_roll_rates(BookAsOf(np.inf, np.inf, True, 4)), [ColumnBatch.of(rows)])
    table = rates.summary().set_index("from_days")
    assert table["roll_rate"][[30, 90]].tolist() == pytest.approx([0.3, 0.8])
    assert table["source"][[30, 60, 90]].tolist() == ["learned", "typical", "learned"]
    blind = flat(len(days), 40 / len(days), 0, months=1)
    assert rates.applied(blind, days // 30)[0].sum() == pytest.approx(40)


def test_with_no_stated_balance_missed_payments_are_still_owed():
    rows = {
        columns.AMOUNT: [1200.0] * 3,
        columns.RATE: [0.0] * 3,
        columns.TERM: [12.0] * 3,
        columns.AGE: [13.0] * 3,
        columns.BALANCE: [np.nan, np.nan, 50],
    }
    owed = owing(ColumnBatch.of(rows), np.array([3, 0, 3])).number(columns.BALANCE)
    assert_allclose(owed, [200, np.nan, 50])
