"""Fair-lending statistics against statsmodels, scikit-learn and populations of known truth."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.proportion import confint_proportions_2indep

from obligor.algorithms.fairness.alternatives import Alternatives, Comparisons
from obligor.algorithms.fairness.disparity import Decisions, compare_groups
from obligor.algorithms.fairness.groups import find_groups
from obligor.algorithms.fairness.probes import BinnedSample, fit_probe, proxy_power
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run, through
from obligor.errors import ObligorError
from obligor.settings.base import validated
from obligor.settings.fairness import AlternativeSearch, ProtectedAttribute


def applicants(rows, seed=0):
    """Group b scores half a standard deviation lower. `p_b` is a calibrated guess at it."""
    random = np.random.default_rng(seed)
    p_b = random.beta(0.6, 1.2, rows)
    is_b = random.random(rows) < p_b
    score = 600 + 30 * (random.normal(size=rows) - 0.5 * is_b)
    probability = expit((540 - score) / 30)
    return pd.DataFrame(
        {
            "race": np.where(is_b, "B", "a"),
            "p_a": 1 - p_b,
            "p_b": p_b,
            "age": random.integers(18, 80, rows).astype(float),
            "score": score,
            "pd": probability,
            "bad": (random.random(rows) < probability) * 1.0,
            "weight": 1.0,
        }
    )


def decisions(groups, rows):
    weight, score, probability, bad = map(rows.number, ("weight", "score", "pd", "bad"))
    return Decisions(groups.shares(rows), weight, (score >= 590) * 1.0, score, probability, bad)


def compared(rows, name, blocks=3, **settings):
    attribute = ProtectedAttribute(**settings)
    batches = [ColumnBatch.of(dict(rows[start::blocks].items())) for start in range(blocks)]
    columns = tuple(attribute.columns(name))
    groups = run(find_groups(name, columns, name == "age", attribute), batches)
    table = run(through(partial(decisions, groups), compare_groups(groups)), batches)
    return table.set_index("group")


def test_plain_groups_agree_with_statsmodels_and_scikit_learn():
    rows = applicants(6000)
    ours = compared(rows, "race", control="A").loc["b"]
    b, a = rows.query("race == 'B'"), rows.query("race == 'a'")
    counts = [count for side in (b, a) for count in ((side["score"] >= 590).sum(), len(side))]
    assert ours["approval_ratio"] == pytest.approx(counts[0] / counts[1] / counts[2] * counts[3])
    katz = confint_proportions_2indep(*counts, method="log", compare="ratio")
    assert_allclose(ours[["approval_ratio_low", "approval_ratio_high"]].astype(float), katz)

    moments = [each for side in (b, a) for each in (*side["score"].agg(["mean", "std"]), len(side))]
    hedges, variance = effectsize_smd(*moments)
    assert ours["score_difference"] == pytest.approx(hedges, rel=2e-4)
    reach = ours["score_difference_high"] - ours["score_difference"]
    assert reach == pytest.approx(1.96 * np.sqrt(variance), rel=0.02)

    assert ours["auc"] == pytest.approx(roc_auc_score(b["bad"], b["pd"]))
    assert ours[["mean_pd", "bad_rate"]].tolist() == pytest.approx(b[["pd", "bad"]].mean().tolist())


def test_the_users_bands_start_at_their_cuts_and_small_groups_show_nothing():
    rows = applicants(2000)
    rows.loc[:4, "age"] = np.nan
    table = compared(rows, "age", cuts=[25, 62], control="25 to under 62")
    assert list(table.index) == ["under 25", "25 to under 62", "62 and over", "(small groups)"]
    assert table["rows"].tolist()[2:] == [(rows["age"] >= 62).sum(), 5]
    assert table["approval_ratio"]["25 to under 62"] == 1
    assert table.loc["(small groups)"].drop(["rows", "control"]).isna().all()
    quintiles = compared(rows, "age")
    assert quintiles["approval_ratio"].max() == 1
    assert quintiles["rows"][:5].between(340, 460).all()


def test_probabilities_of_0_and_1_are_plain_groups():
    rows = applicants(2000).eval("p_b = (race == 'B') * 1.0").eval("p_a = 1 - p_b")
    soft = compared(rows, "race", probabilities={"a": "p_a", "b": "p_b"})
    plain = compared(rows, "race", blocks=1)
    pd.testing.assert_frame_equal(soft[plain.columns], plain)
    assert_allclose(soft["regression_ratio_low"], plain["approval_ratio_low"])


def test_regression_recovers_the_ratio_that_weighting_draws_towards_1():
    rows = applicants(60_000)
    truth = compared(rows, "race")["approval_ratio"]["b"]
    ours = compared(rows, "race", probabilities="p_b").loc["p_b"]
    approved = (rows["score"] >= 590) * 1.0
    means = [np.average(approved, weights=rows[name]) for name in ("p_b", "p_a")]
    assert ours["approval_ratio"] == pytest.approx(means[0] / means[1], abs=0.002)
    assert ours["regression_ratio_low"] < truth < ours["regression_ratio_high"]
    assert ours["regression_ratio_high"] < ours["approval_ratio_low"]

    both = compared(rows, "race", probabilities=["p_a", "p_b"]).loc["p_b"]
    fit = sm.OLS(approved, rows[["p_a", "p_b"]]).fit(cov_type="HC0")
    gradient = np.array([-1, 1]) / fit.params
    ratio = fit.params["p_b"] / fit.params["p_a"]
    high = ratio * np.exp(1.959964 * np.sqrt(gradient @ fit.cov_params() @ gradient))
    assert both[["regression_ratio", "regression_ratio_high"]].tolist() == pytest.approx(
        [ratio, high]
    )


def test_intervals_have_the_spread_of_repeated_weighted_samples():
    tables = []
    for seed in range(300):
        rows = applicants(1200, seed)
        is_drawn = np.random.default_rng([seed, 1]).random(len(rows)) < 1 / 3
        rows = rows[(rows["bad"] == 1) | is_drawn].eval("weight = 3 - 2 * bad")
        settings = {"probabilities": ["p_a", "p_b"], "control": "p_a"}
        tables.append(compared(rows, "race", blocks=1, **settings).loc["p_b"])
    table = pd.DataFrame(tables)
    for name in ("approval_ratio", "score_difference"):
        error = (table[f"{name}_high"] - table[f"{name}_low"]).mean() / 2 / 1.96
        assert error == pytest.approx(table[name].std(), rel=0.1)


def test_a_group_that_is_never_approved_has_a_ratio_of_0():
    rows = applicants(500)
    rows.loc[rows["race"] == "B", "score"] -= 500
    assert compared(rows, "race")["approval_ratio"].tolist() == [1, 0]


def test_a_control_that_is_no_group_is_refused():
    with pytest.raises(ObligorError, match=r"'c' is not a group .* Those are: a, b"):
        compared(applicants(200), "race", control="c")
    with pytest.raises(ObligorError, match="The groups are: under 62, 62 and over"):
        validated(ProtectedAttribute, {"cuts": 62, "control": "young"}, "age")


@pytest.fixture(scope="module")
def book():
    """`postcode` is `savings` shifted by the group. `savings` itself is not in the model."""
    random = np.random.default_rng(1)
    rows = 20_000
    group = (random.random(rows) < 0.3) * 1.0
    bureau, savings, income, noise = random.normal(size=(4, rows))
    features = pd.DataFrame(
        {
            "bureau": bureau,
            "postcode": savings - 1.5 * group,
            "income": np.where(income > 0, "high", None),
            "savings": savings,
            "noise": noise,
        }
    )
    bad = (random.random(rows) < expit(-2 - bureau - 0.7 * savings - 0.5 * (income > 0))) * 1.0
    sample = BinnedSample.of(features, {}, np.arange(rows) % 3 == 0, np.ones(rows))
    return sample, features, group, bad


def test_a_probe_is_the_logistic_regression_on_its_columns(book):
    sample, _, _, bad = book
    x = sample.log_odds(bad, sample.weight)
    slopes = fit_probe(x, bad, sample.weight, [0, 1, 2]).slopes([0, 1, 2])
    theirs = sm.Logit(bad, sm.add_constant(x[:, :3])).fit(disp=False).params[1:]
    assert_allclose(slopes, [*theirs, 0, 0], atol=0.002)


def test_only_the_proxy_predicts_the_group(book):
    sample, features, group, _ = book
    alone, joint = proxy_power(sample, group, 1 - group, [0, 1, 2])
    exact = roc_auc_score(group[sample.is_test], -features["postcode"][sample.is_test])
    assert_allclose(alone, [0.5, exact, 0.5, 0.5, 0.5], atol=0.02)
    assert [alone[1], joint] == pytest.approx([exact, exact], abs=0.004)


def test_the_search_swaps_the_proxy_for_what_it_stood_for(book):
    sample, _, group, bad = book
    pairs = Comparisons(np.array(["race"]), np.array(["b"]), group[:, None], 1 - group[:, None])

    def search(outcomes):
        alternatives = Alternatives(sample, outcomes, [0, 1, 2], pairs, 0.7)
        return alternatives.search("race", AlternativeSearch())

    models = search(bad)
    now, better = models.iloc[0], models.iloc[1]
    assert (better["dropped"], better["added"]) == ("postcode", "savings")
    assert now["approval_ratio"] < 0.8
    assert better["approval_ratio"] == pytest.approx(1, abs=0.04)
    assert better["auc_change"] > 0
    blind = search(np.where(sample.is_test, 1 - bad, bad))
    learned = ["dropped", "added", "training_ratio"]
    pd.testing.assert_frame_equal(blind[learned], models[learned])
