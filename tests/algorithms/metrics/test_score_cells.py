"""Score bands, vintages and the calibration test, against sums over the rows themselves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest, kstest
from sklearn.metrics import roc_auc_score

from obligor.algorithms.metrics import calibration, score_cells
from obligor.core.passes import run


def accounts(rows, seed=0):
    random = np.random.default_rng(seed)
    score = random.normal(560, 35, rows)
    probability = expit((490 - score) * np.log(2) / 20)
    return pd.DataFrame(
        {
            "sample": np.where(np.arange(rows) % 2, "development", "test"),
            "month": 2020 * 12 + random.integers(0, 24, rows),
            "bad": (random.random(rows) < probability) * 1.0,
            "weight": random.choice([0.5, 1.5], rows),
            "pd": probability,
            "score": score,
        }
    )


def cells_of(rows, cut_off=None):
    def summed(part):
        cell = score_cells.cell_of(part["score"].to_numpy(), 1.0, cut_off)
        terms = score_cells.cell_terms(*part[["bad", "weight", "pd", "score"]].to_numpy().T)
        return score_cells.ScoreCells.of([*part[["sample", "month"]].to_numpy().T, cell], terms)

    return (summed(rows[:100]) + summed(rows[100:])).sums.reset_index()


@pytest.mark.parametrize("cut_off", [None, 540, 547.35, 900])
def test_bands_are_those_of_the_rows(cut_off):
    rows = accounts(3000)
    bands = score_cells.score_bands(cells_of(rows, cut_off), 1.0, cut_off)
    bands = score_cells.with_profit(bands, gain=10, loss=100)
    assert bands["rows"].sum() == 3000
    assert bands["rows"].min() >= 20
    assert cut_off in (None, 900, *bands["from"])
    for band in bands.fillna({"from": -np.inf, "below": np.inf}).to_dict("records"):
        approved = rows[rows["score"] >= band["from"]]
        inside = approved[approved["score"] < band["below"]]
        rate = np.average(inside["bad"], weights=inside["weight"])
        assert band["bad_rate"] == pytest.approx(rate)
        assert band["odds"] == pytest.approx((1 - rate) / rate if rate else np.nan, nan_ok=True)
        cumulative = np.average(approved["bad"], weights=approved["weight"])
        assert band["cumulative_bad_rate"] == pytest.approx(cumulative)
        profit = approved["weight"] @ np.where(approved["bad"], -100, 10)
        assert band["profit_per_applicant"] == pytest.approx(profit / rows["weight"].sum())


def test_vintages_become_quarters_and_have_their_rows_auc():
    rows = accounts(20_000)
    vintages = score_cells.vintages(cells_of(rows)).set_index(["vintage", "sample"])
    own = rows.query("sample == 'test' and 3 <= month - 2020 * 12 < 6")
    ours = vintages.loc["2020-04 to 2020-06", "test"]
    assert (len(vintages), ours["rows"], ours["bads"]) == (16, len(own), own["bad"].sum())
    auc = roc_auc_score(own["bad"], own["pd"], sample_weight=own["weight"])
    assert ours["auc"] == pytest.approx(auc, abs=5e-4)


def test_deciles_are_the_reference_samples():
    rows = accounts(20_000)
    rows.loc[rows["sample"] == "test", "score"] -= 20
    deciles = score_cells.by_decile(cells_of(rows), "development")
    assert_allclose(deciles["development"] / deciles["development"].sum(), 0.1, atol=0.012)
    lowest = rows.query(f"sample == 'test' and score < {deciles.index[1]}")
    assert deciles["test"].iloc[0] == pytest.approx(lowest["weight"].sum())


def banded(rows, cuts):
    block = tuple(rows[["bad", "weight", "pd"]].to_numpy().T)
    return run(calibration.sums_by_band(lambda block: block, np.array(cuts)), [block])


def test_bands_of_one_pd_give_the_textbook_statistic():
    rows = pd.DataFrame({"pd": np.repeat([0.1, 0.3], 1000), "weight": 1.0, "bad": 0.0})
    rows.loc[[*range(120), *range(1000, 1280)], "bad"] = 1
    bands = banded(rows, [0.2])
    test = calibration.calibration_test(bands)
    assert test["chi_square"] == pytest.approx(20**2 / 90 + 20**2 / 210)
    assert test["p_value"] == pytest.approx(np.exp(-test["chi_square"] / 2))
    exact = binomtest(280, 1000, 0.3).pvalue
    assert calibration.calibration_of(bands)["p_value"][0] == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("goods_weight", [1, 8])
def test_true_pds_give_uniform_p_values_even_where_goods_were_sampled(goods_weight):
    p_values = []
    for seed in range(100):
        rows = accounts(3000, seed)
        is_drawn = np.random.default_rng([seed, 1]).random(3000) < 1 / goods_weight
        rows = rows[(rows["bad"] == 1) | is_drawn]
        rows = rows.assign(weight=np.where(rows["bad"], 1.0, goods_weight))
        p_values.append(calibration.calibration_test(banded(rows, [0.04, 0.1, 0.2]))["p_value"])
    assert kstest(p_values, "uniform").pvalue > 0.01
