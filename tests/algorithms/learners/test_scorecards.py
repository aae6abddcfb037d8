import re
from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from helpers import column_blocks
from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.preprocessing.trends import best_groups
from obligor.algorithms.preprocessing.value_tests import first_rule
from obligor.algorithms.preprocessing.woe import woe_and_iv
from obligor.core.passes import run, through
from obligor.errors import ObligorError
from obligor.settings.learners import BoostedScorecardSettings, ScorecardSettings


def on_coded(rows, make_fit, special={}):  # noqa: B006
    texts = tuple(rows.select_dtypes(object))
    blocks = column_blocks(rows, 3000)
    found = run(
        profile_data(
            Roles(tuple(name for name in rows if name not in (*texts, "y")), texts, "y"), special
        ),
        blocks,
    )
    design = found.coded(common_levels(found))
    return run(
        through(partial(found.block, design), make_fit(found.shape(design, True))), blocks
    ), design


def card(rows, settings, **special):
    model, design = on_coded(rows, lambda shape: fit_learner(shape, settings), special)
    return model, lambda frame: model.predict(design.matrix(column_blocks(frame)[0]))


def accounts(seed, rows=8000, cross=0.0):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    home = random.choice(["rent", "own", "family"], rows)
    chance = expit(a - 0.7 * np.abs(b) + 0.8 * (home == "rent") + cross * (a > 0) * (c > 0) - 1.5)
    return pd.DataFrame({"a": a, "b": b, "c": c, "home": home, "y": random.random(rows) < chance})


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, -1, 0, "peak", "valley"]),
    st.integers(2, 5),
    st.sampled_from([0, 40]),
)
def test_binning_is_optimal_by_brute_force(seed, direction, most, least):
    counts = np.random.default_rng(seed).integers(0, 25, (8, 2)) + np.eye(8, 2) * 5.0

    def value(starts):
        merged = np.add.reduceat(counts, starts)
        rates = merged[:, 1] / merged.sum(axis=1).clip(1)
        steps = "".join(
            np.array(["-", "0", "+"])[np.sign(np.diff(rates).round(12)).astype(int) + 1]
        )
        shapes = {1: "[+]*", -1: "-*", 0: ".*", "peak": "[+]*-*", "valley": "-*[+]*"}
        ordered = re.fullmatch(shapes[direction], steps)
        return (
            woe_and_iv(merged).iv.sum()
            if ordered and merged.all() and merged.sum(axis=1).min() >= least
            else -1
        )

    best = max(
        value([0, *cuts]) for size in range(most) for cuts in combinations(range(1, 8), size)
    )
    found, groups = best_groups(counts, counts.sum(axis=0), direction, most, least)
    assert found == pytest.approx(best, abs=1e-9)
    assert value(np.unique(groups, return_index=True)[1]) == pytest.approx(best, abs=1e-9)


def test_the_table_is_true_to_the_rows_and_its_points_add_up():
    rows = accounts(0)
    rows.loc[:99, ["a", "y"]] = [-99, False]
    model, predict = card(rows, ScorecardSettings(cuts={"b": [-1, 0, 1]}, pdo=30), a=[-99, -98])
    table = model.summary()
    of_a = table.loc["a"].set_index("bin")
    assert of_a.loc["Special -99", ["rows", "bads", "flag"]].tolist() == [100, 0, "one class"]
    assert of_a.loc["Missing", ["rows", "woe", "flag"]].tolist() == [0, 0, "empty"]
    assert np.isfinite(of_a["woe"]).all()
    assert of_a["bad_rate"][:-3].is_monotonic_increasing
    assert of_a["points"][:-3].is_monotonic_decreasing

    of_b = table.loc["b"][:4]
    counted = pd.crosstab(
        pd.cut(rows["b"], [-np.inf, -1, 0, 1, np.inf], right=False), rows["y"], normalize="columns"
    )
    assert of_b["bin"].tolist() == ["[-inf, -1)", "[-1, 0)", "[0, 1)", "[1, inf)"]
    assert_allclose(of_b["woe"], np.log(counted[False] / counted[True]))

    on_cuts = pd.DataFrame({"a": -99, "b": [0.0, np.nextafter(0, -1)], "c": 0, "home": "own"})
    points = model.scale.points(predict(on_cuts))
    assert points[0] - points[1] == pytest.approx(of_b["points"].iloc[2] - of_b["points"].iloc[1])
    assert model.scale.points(-np.log([50, 100])) == pytest.approx([600, 630])


def test_the_regression_matches_statsmodels_on_the_weights_of_evidence():
    rows = accounts(1)[["a", "b", "y"]]
    model, _ = card(rows, ScorecardSettings())
    woe = [
        woe_and_iv(counts).woe[each.cell(rows.to_numpy(float))]
        for each, counts in zip(model.characteristics, model.counts, strict=True)
    ]
    peer = sm.Logit(rows["y"], sm.add_constant(np.column_stack(woe))).fit(disp=False)
    assert_allclose(
        model.regression.summary()[["coefficient", "std_error"]],
        np.column_stack([peer.params, peer.bse]),
        rtol=1e-6,
    )


def test_a_wrong_sign_and_a_column_of_codes_are_dropped():
    random = np.random.default_rng(0)
    a, noise = random.normal(size=(2, 20_000))
    echo = a + 0.6 * noise
    rows = pd.DataFrame(
        {"a": a, "echo": echo, "codes": -1, "y": random.random(20_000) < expit(2 * a - echo - 1)}
    )
    assert card(rows, ScorecardSettings(), codes=[-1])[0].dropped == {
        "codes": "one bin",
        "echo": "wrong sign",
    }
    assert "echo" not in card(rows, ScorecardSettings(check_signs=False))[0].dropped
    with pytest.raises(ObligorError, match="cuts: 'ecko' is not a numeric feature"):
        card(rows, ScorecardSettings(cuts={"ecko": [0]}))


def test_the_boosted_scorecard_finds_the_pair_and_keeps_a_constraint():
    rows, new = accounts(0, cross=1.5), accounts(1, cross=1.5)
    model, predict = card(rows, BoostedScorecardSettings(pairs=1))
    _, additive = card(rows, BoostedScorecardSettings(pairs=0))
    assert [each.name for each in model.characteristics if len(each.columns) == 2] == ["a x c"]
    assert roc_auc_score(new["y"], predict(new)) > roc_auc_score(new["y"], additive(new))
    assert expit(predict(rows)).mean() == pytest.approx(rows["y"].mean(), rel=0.02)
    _, predict = card(rows, BoostedScorecardSettings(monotone={"a": 1}))
    sweeps = [predict(new[:200].assign(a=value)) for value in np.linspace(-3, 3, 25)]
    assert all((higher >= lower - 1e-9).all() for lower, higher in pairwise(sweeps))


@pytest.mark.parametrize("check_signs", [True, False])
def test_a_monotone_column_with_cuts_is_monotone(check_signs):
    rows, cuts = accounts(0), {"a": [-1, 0, 1], "b": [-1, 0, 1]}
    settings = ScorecardSettings(cuts=cuts, monotone={"a": 1, "b": -1}, check_signs=check_signs)
    model, predict = card(rows, settings)
    scores = predict(rows[:9].assign(a=0, b=np.linspace(-2, 2, 9), c=0, home="own"))
    assert (np.diff(scores) <= 0).all()
    assert scores[0] > scores[-1]
    assert model.characteristics[0].bins[0].cuts == (-1, 0, 1)
    assert model.notes == ("Some of the cuts of b were merged, so that its trend is monotone.",)


@given(st.lists(st.integers(-3, 3), unique=True), st.booleans(), st.sampled_from([None, -8.0, 0.5]))
def test_the_rules_that_exports_write_are_the_bins(cuts, has_range, stand_in):
    merged = ((-9.0, stand_in),) if stand_in is None else ((-9.0, stand_in), (None, 2.0))
    bins = Bins(
        "x", tuple(sorted(cuts)), (-8.0,), scored_as=merged, valid=(-4, 4) if has_range else None
    )
    values = np.append(np.arange(-10, 6, 0.5), np.nan)
    (rows,) = column_blocks(pd.DataFrame({"x": values}))
    rules = bins.rules()
    assert [rules[own].target for own in first_rule(rules, rows)] == bins.index(values).tolist()


def test_limits_on_bads_p_values_and_characteristics_are_met():
    rows = accounts(0)
    model, _ = card(rows, ScorecardSettings(min_bin_bads=200, min_iv=0, cuts={"c": [-1, 0, 1]}))
    assert model.summary().loc[["a", "b"]].query("rows > 0")["bads"].min() >= 200
    assert model.regression.summary().loc["c", "p_value"] > 0.01
    strict, _ = card(rows, ScorecardSettings(max_p_value=0.01, cuts={"c": [-1, 0, 1]}))
    assert list(strict.dropped) == ["c"]
    short, _ = card(rows, ScorecardSettings(max_characteristics=1))
    assert [each.name for each in short.characteristics] == ["a"]


def test_a_few_blanks_are_neutral_and_cuts_are_short():
    rows = accounts(0)
    rows.loc[:2, ["a", "y"]] = [np.nan, True]
    model, _ = card(rows, ScorecardSettings())
    assert model.summary().loc["a"].iloc[-1][["bin", "points"]].tolist() == ["Missing", 0]
    assert all(float(f"{cut:.7g}") == cut for cut in model.characteristics[0].bins[0].cuts)
