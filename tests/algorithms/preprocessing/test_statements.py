import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from obligor.algorithms.preprocessing.statements import Statements, statistic
from obligor.errors import ObligorError


@given(st.lists(st.none() | st.integers(-50, 50), min_size=1, max_size=24))
def test_statistics_equal_their_definitions(newest_first):
    months = [-age for age, value in enumerate(newest_first) if value is not None]
    values = [value for value in newest_first if value is not None]
    expected = dict.fromkeys(
        ["last", "mean", "max", "min", "ever", "ratio", "change", "slope"], np.nan
    )
    if values:
        expected |= {
            "last": values[0],
            "mean": np.mean(values),
            "max": max(values),
            "min": min(values),
        }
        expected |= {"ever": max(values) > 0, "ratio": values[0] / (np.mean(values) or np.nan)}
    if len(values) > 1:
        expected |= {"change": values[0] - values[-1], "slope": np.polyfit(months, values, 1)[0]}
    grid = np.array(newest_first, float)[:, None]
    assert_allclose(
        [statistic(name, grid)[0] for name in expected],
        np.array(list(expected.values()), float),
        atol=1e-9,
    )


@given(st.integers(0, 10**6), st.integers(0, 3))
def test_no_statement_after_the_snapshot_less_the_lag_is_seen(seed, lag):
    random = np.random.default_rng(seed)
    snapshot = random.integers(5, 25, 6) + random.integers(0, 31, 6) / 31
    owner, time = (
        np.arange(6).repeat(30),
        np.tile(np.arange(30), 6) + random.integers(0, 31, 180) / 31,
    )
    values, statements = random.normal(size=180), Statements(snapshot, owner, time, "x")
    changed = np.where(time > snapshot[owner] - lag + 1e-6, 1e9, values)
    before, after = statements.past([values, changed], 24, lag)
    assert_array_equal(before, after)
    assert np.isfinite(before[1]).all()


def test_two_statements_in_a_month_are_refused():
    with pytest.raises(ObligorError, match="more than one statement in a month"):
        Statements(np.array([5.0]), np.zeros(2, int), np.array([3.1, 3.5]), "x").past(
            [np.ones(2)], 6, 0
        )
