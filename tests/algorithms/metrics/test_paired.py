"""Two models on the same rows, against SciPy, scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from helpers import column_blocks
from obligor.algorithms.metrics import paired
from obligor.algorithms.metrics.paired import ACTUAL, WEIGHT
from obligor.core.passes import run


def loans(rows, seed=0, noise=(1.0, 0.5)):
    random = np.random.default_rng(seed)
    risk = random.normal(-1.5, 1, rows)
    first, second = (expit(risk + random.normal(0, size, rows)) for size in noise)
    bad = (random.random(rows) < expit(risk)).astype(float)
    return pd.DataFrame({"first_pd": first, "second_pd": second, ACTUAL: bad, WEIGHT: 1.0})


def compared(rows, stated=None):
    return run(paired.compare_risks(("pd",), stated), column_blocks(rows, 700))


def test_the_tests_are_the_second_less_the_first():
    rows = loans(2000)
    auc, brier = compared(rows)["tests"]
    first, second = (roc_auc_score(rows[ACTUAL], rows[name]) for name in paired.both("pd"))
    assert (auc["first"], auc["difference"]) == pytest.approx((first, second - first))
    errors = [(rows[name] - rows[ACTUAL]) ** 2 for name in ("second_pd", "first_pd")]
    assert brier["p_value"] == pytest.approx(2 * stats.norm.sf(abs(stats.ttest_rel(*errors)[0])))


def test_equally_good_models_differ_one_time_in_twenty():
    tests = (
        run(paired.auc_test("pd"), column_blocks(loans(400, seed, (1, 1)))) for seed in range(400)
    )
    assert np.mean([test["p_value"] < 0.05 for test in tests]) == pytest.approx(0.05, abs=0.025)


def test_swap_sets_and_differences_count_rows_without_outcomes_too():
    rows = loans(2000).assign(**{WEIGHT: np.tile([1.0, 3.0], 1000)})
    rows.loc[:499, ACTUAL] = np.nan
    figures = compared(rows, paired.Approval("stated", "pd", (0.2, 0.25)))
    stated, half, *_ = figures["swap_sets"]
    gained = rows[(rows["second_pd"] <= 0.25) & (rows["first_pd"] > 0.2)]
    known = gained.dropna()
    assert stated["swapped_in"] == pytest.approx(gained[WEIGHT].sum() / 4000)
    assert stated["swapped_in_bad_rate"] == pytest.approx(
        np.average(known[ACTUAL], weights=known[WEIGHT])
    )
    assert (half["first_approved"], half["second_approved"]) == pytest.approx((0.5, 0.5), abs=1e-3)
    gaps = rows["second_pd"] - rows["first_pd"]
    (difference,) = figures["differences"]
    assert difference["mean"] == pytest.approx(np.average(gaps, weights=rows[WEIGHT]))
    assert difference["p95"] == np.sort(gaps)[1900]


def test_a_model_against_itself_and_rows_without_outcomes():
    rows = loans(300).assign(second_pd=lambda rows: rows["first_pd"])
    assert [test["p_value"] for test in compared(rows)["tests"]] == [1, 1]
    unknown = compared(rows.assign(**{ACTUAL: np.nan}))
    assert (unknown["tests"], unknown["swap_sets"][0]["swapped_in"]) == ([], 0)


def test_amounts():
    rows = pd.DataFrame(
        {"first_x": [100, 130, 130, 50.0], "second_x": [130, 110, 90, 50.0], ACTUAL: 100.0}
    )
    figures = run(paired.compare_amounts("x"), column_blocks(rows.assign(**{WEIGHT: 1.0})))
    assert (figures["tests"][0]["first"], figures["tests"][0]["second"]) == (0.25, 0.5)
    assert figures["swap_sets"] == [{"at": "within 20%", "swapped_in": 0.5, "swapped_out": 0.25}]
