import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import somersd

from helpers import column_blocks
from obligor.algorithms.metrics import accuracy
from obligor.algorithms.metrics.concordance import exact_concordance, sampled_concordance
from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.stability import psi
from obligor.core.passes import run

PAIRS = accuracy.PairsOf("actual", "estimate")
seeds, block_sizes = st.integers(0, 10**6), st.integers(20, 400)


def incomes(seed, rows=300, digits=-3):
    random = np.random.default_rng(seed)
    level = random.normal(11, 0.4, rows)
    actual = np.exp(level + random.normal(0, 0.4, rows))
    return pd.DataFrame({"actual": actual, "estimate": np.exp(level)}).round(digits) + 1000


def measure(fit, rows, block_rows=10**9):
    return run(fit, column_blocks(rows, block_rows))


@given(seeds, block_sizes, st.sampled_from([2, -3, -4, -5]), st.sampled_from([30, 1000]))
def test_exact_concordance_equals_brute_force(seed, block_rows, digits, gathered):
    rows = incomes(seed, digits=digits)
    outcome, score = (np.sign(np.subtract.outer(each, each)) for each in rows.to_numpy().T)
    expected = [((outcome > 0) & (score == sign)).sum() for sign in (1, -1, 0)]
    found = measure(exact_concordance(PAIRS, gathered), rows, block_rows)
    assert [found.concordant, found.discordant, found.tied] == expected
    assert found.strict == expected[0] / (300 * 299 / 2)


def test_concordance_matches_somers_d():
    rows = incomes(0, 2000, -4)
    expected = (somersd(rows["actual"], rows["estimate"]).statistic + 1) / 2
    assert measure(exact_concordance(PAIRS), rows).value == pytest.approx(expected)


def test_more_than_2_to_the_31_pairs():
    rows = pd.DataFrame({"actual": np.arange(100_000.0), "estimate": np.arange(100_000.0)})
    for gathered in (1000, 10**6):
        found = measure(exact_concordance(PAIRS, gathered), rows, 30_000)
        assert found.concordant == found.pairs == 4_999_950_000


def test_constant_scores_and_constant_outcomes():
    assert measure(exact_concordance(PAIRS, 30), incomes(0).assign(estimate=5.0)).value == 0.5
    undefined = measure(exact_concordance(PAIRS), incomes(0).assign(actual=5.0))
    assert np.isnan(undefined.value)
    assert "different outcomes" in undefined.undefined_reason


def test_a_perfect_model_of_rounded_incomes_fails_the_strict_count():
    exact = np.exp(np.random.default_rng(0).normal(10.8, 0.5, 5000))
    rows = pd.DataFrame({"actual": (exact / 5000).round() * 5000, "estimate": exact})
    found = measure(exact_concordance(PAIRS), rows)
    assert found.value == 1
    assert found.strict == pytest.approx(0.94, abs=0.01)


@pytest.mark.parametrize("rows", [500, 20_000])
def test_the_standard_error_of_sampled_pairs_is_honest(rows):
    data = incomes(1, rows)
    exact = measure(exact_concordance(PAIRS), data).value
    drawn = [
        measure(sampled_concordance(PAIRS, 1000, seed), data, 900 + seed) for seed in range(60)
    ]
    scores = [(each.value - exact) / each.standard_error for each in drawn]
    assert abs(np.mean(scores)) < 0.5
    assert 0.7 < np.std(scores) < 1.3


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=80), st.integers(1, 30))
def test_order_statistics_equal_sorting(values, size):
    blocks = [np.array(values[at : at + size]) for at in range(0, len(values), size)]
    found = run(order_statistics(lambda each: {"x": each}, np.arange), blocks)
    assert_array_equal(found["x"], np.sort(values))


def test_order_statistics_of_values_that_differ_only_in_their_last_bits():
    values = 1e6 + np.random.default_rng(0).random(50_000) * 1e-3
    found = run(
        order_statistics(lambda each: {"x": each}, lambda n: [7, n // 2]), np.split(values, 5)
    )
    assert_array_equal(found["x"], np.sort(values)[[7, 25_000]])


@given(seeds, block_sizes)
def test_accuracy_equals_brute_force(seed, block_rows):
    rows = incomes(seed)
    actual, estimate = rows.to_numpy().T
    wpe = measure(accuracy.window_accuracy(PAIRS, [10, 20]), rows, block_rows)
    assert_allclose(wpe, [np.mean(abs(estimate - actual) * part <= actual) for part in (10, 5)])
    row = measure(accuracy.threshold_accuracy(PAIRS, [40_000, 60_000]), rows, block_rows).iloc[1]
    above, called = actual > 60_000, estimate > 60_000
    assert row["one_tail_accuracy"] == pytest.approx(above[called].mean())
    assert row["capture_rate"] == pytest.approx(called[above].mean())
    assert row["classification_accuracy"] == pytest.approx((above == called).mean())
    assert row["one_tail_no_model"] == pytest.approx(above.mean())

    # Amounts are whole thousands, so the curve is flat between these midpoints.
    grid = np.arange(20_500, 300_000, 1000)[:, None]
    area = measure(accuracy.classification_area(PAIRS, 20_000, 300_000), rows, block_rows)
    shares = (actual > grid).mean(axis=1)
    assert area.value == pytest.approx(((actual > grid) == (estimate > grid)).mean())
    assert area.no_model == pytest.approx(np.maximum(shares, 1 - shares).mean())


@given(seeds, block_sizes)
def test_vingtiles_equal_pandas(seed, block_rows):
    rows = incomes(seed, digits=6)
    groups = rows.groupby((rows["estimate"].rank() - 1) // 15)
    found = measure(accuracy.quantile_groups(PAIRS), rows, block_rows)
    assert (found["rows"] == 15).all()
    assert_allclose(found[["median_actual", "median_estimate"]], groups.median())
    assert_allclose(found[["mean_actual", "mean_estimate"]], groups.mean())


def test_psi_by_hand():
    expected = 0.25 * np.log(0.75 / 0.5) - 0.25 * np.log(0.25 / 0.5)
    assert psi(np.array([50, 50, 0]), np.array([30, 10, 0])) == pytest.approx(expected)
    assert np.isfinite(psi(np.array([50, 50]), np.array([40, 0])))
