import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import inv_boxcox
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from helpers import block, column_blocks
from obligor.algorithms.ensemble.amounts import AmountScale, best_power, calibrate_amounts
from obligor.algorithms.ensemble.choice import blend_shares, choose
from obligor.algorithms.ensemble.competition import GLOBAL, enter_candidates, fit_members
from obligor.algorithms.ensemble.folds import compete_on_folds, fold_of
from obligor.algorithms.ensemble.segments import fit_segments, within
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import fit_treatments
from obligor.core.passes import drive, run, sum_kernels
from obligor.settings.features import TreatmentSettings
from obligor.settings.segments import CompetitionSettings

PLAIN = TreatmentSettings(transforms=False, interactions=0)


def world(seed, slope_flips):
    random = np.random.default_rng(seed)
    rich, noisy = random.integers(0, 2, (2, 6000))
    x = random.normal(size=6000)
    slope = 0.5 - rich * slope_flips
    y = 4 * rich + slope * x + (0.1 + noisy) * random.normal(size=6000)
    return column_blocks(pd.DataFrame({"x": x, "rich": rich, "noisy": noisy, "y": y}), 1000)


def develop(slope_flips, **settings):
    blocks, settings = world(0, slope_flips), CompetitionSettings(**settings)
    found = run(profile_data(Roles(("x", "rich", "noisy"), (), "y")), blocks)
    treatments = run(fit_treatments(found, PLAIN), blocks)
    segments = run(fit_segments(found, treatments.raw, treatments.treated, settings), blocks)
    passes = []
    entered, candidates = enter_candidates(treatments, segments, settings)
    fitting = fit_members(found, entered, candidates)
    ensemble = drive(fitting, lambda asks: passes.append(asks) or sum_kernels(asks, blocks))
    return run(choose(found, ensemble, candidates, settings), world(1, slope_flips)), len(passes)


def test_layers_split_on_level_then_on_error_and_cover_every_row():
    ensemble, passes = develop(False, candidates=["linear", "lasso"])
    assert [[each.term.name for each in leaf] for leaf in ensemble.segments.leaves] == [
        ["rich", "noisy"]
    ] * 4
    (odd,) = column_blocks(
        pd.DataFrame({"rich": [None, 0, 9, np.inf], "noisy": [None, -3, None, 1]})
    )
    assert (sum(within(leaf, odd) for leaf in ensemble.segments.leaves) == 1).all()
    assert passes <= 3  # Ten members share them.


def test_segment_models_win_where_slopes_differ():
    ensemble, _ = develop(True, candidates=["linear"])
    assert GLOBAL not in [option.name for option in ensemble.chosen]
    for chosen, options in zip(ensemble.chosen, ensemble.options, strict=True):
        assert chosen.error == min(option.error for option in options)


def test_segments_share_the_global_model_where_their_own_gain_nothing():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 3)), columns=[*"aby"])
    rows["y"] += rows.a - rows.b
    ensemble, _ = on_folds(
        rows, first_layer=2, second_layer=2, candidates=["linear", "lasso", "mars"]
    )
    assert [option.name for option in ensemble.chosen] == [GLOBAL] * 4
    assert ensemble.recipe(ensemble.chosen[0]) in ("global linear", "global lasso")


def on_folds(rows, **settings):
    settings = CompetitionSettings(**{"first_layer": 1, "second_layer": 1} | settings)
    blocks = column_blocks(rows.assign(key=np.arange(len(rows))), 700)
    found = run(profile_data(Roles(tuple(rows.columns[:-1]), (), "y", key="key")), blocks)
    treatments = run(fit_treatments(found, PLAIN.model_copy(update={"cap_share": 0})), blocks)
    segments = run(fit_segments(found, treatments.raw, treatments.treated, settings), blocks)
    entered = enter_candidates(treatments, segments, settings)
    return run(compete_on_folds(found, *entered, settings, 3), blocks)


def test_the_model_is_of_all_rows_and_each_row_is_judged_without_its_fold():
    random = np.random.default_rng(1)
    rows = pd.DataFrame(random.normal(size=(300, 4)), columns=[*"abc", "y"])
    ensemble, twin = on_folds(rows, candidates=["linear"])
    x = rows[[*"abc"]].to_numpy()
    (batch,) = column_blocks(rows.assign(key=np.arange(300)))
    assert_allclose(ensemble.predict(batch)[1][0], LinearRegression().fit(x, rows.y).predict(x))
    folds = PredefinedSplit(fold_of(np.arange(300, dtype=np.uint64), 3, 0))
    expected = cross_val_predict(LinearRegression(), x, rows.y, cv=folds)
    assert_allclose(twin.predict(batch)[1][0], expected, atol=1e-10)
    assert ensemble.chosen[0].error == pytest.approx(np.mean((expected - rows.y) ** 2))


def test_on_folds_a_segment_of_its_own_slope_gets_a_model_of_all_its_rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"rich": random.integers(0, 2, 3000), "x": random.normal(size=3000)})
    rows["y"] = 9 * rows.rich + (1 - 2 * rows.rich) * rows.x + random.normal(size=3000)
    ensemble, _ = on_folds(rows, first_layer=2, candidates=["linear"])
    for leaf, option in zip(ensemble.segments.leaves, ensemble.chosen, strict=True):
        own = rows[within(leaf, *column_blocks(rows))]
        (index,) = option.weights
        slopes = ensemble.members[index].model.summary()["coefficient"]
        assert slopes["x"] == pytest.approx(np.polyfit(own.x, own.y, 1)[0])


@pytest.mark.parametrize(("bend", "is_line"), [(0, True), (1, False)])
def test_a_richer_model_must_earn_its_place_and_a_blend_has_three_at_most(bend, is_line):
    random = np.random.default_rng(2)
    rows = pd.DataFrame(random.normal(size=(3000, 3)), columns=[*"abc"])
    rows["y"] = rows.a + bend * np.sin(3 * rows.b) + random.normal(size=3000)
    ensemble, _ = on_folds(rows)
    (chosen,) = ensemble.chosen
    assert (ensemble.recipe(chosen) in ("global linear", "global lasso")) == is_line
    assert max(len(option.weights) for option in ensemble.global_options) <= 3
    assert ensemble.global_options[0].weights == chosen.weights


@pytest.mark.parametrize(
    ("settings", "rows", "holds_back", "folds"),
    [
        ({}, 50_000, False, 3),
        ({}, 50_001, False, 0),
        ({}, 1000, True, 0),
        ({"candidates": ["spark_linear"]}, 1000, False, 0),
        ({"folds": 5}, 10**6, True, 5),
        ({"folds": 0}, 1000, False, 0),
    ],
)
def test_when_there_are_folds(settings, rows, holds_back, folds):
    assert CompetitionSettings(**settings).folds_for(rows, holds_back) == folds


@pytest.mark.parametrize("settings", [{"folds": 1}, {"folds": 3, "candidates": ["spark_gbt"]}])
def test_folds_that_cannot_be_had_are_refused(settings):
    with pytest.raises(ValueError, match="`folds`"):
        CompetitionSettings(**settings)


def test_pinned_learners_are_used_whatever_they_score():
    ensemble, _ = develop(False, candidates=["linear"], learners=["lasso", "mlp", "mlp", "mars"])
    assert ensemble.summary()["model"].tolist() == ["lasso", "mlp", "mlp", "mars"]


def test_blend_of_independent_errors_weights_by_precision():
    assert_allclose(blend_shares(np.diag([1.0, 3.0]), rows=1e12), [0.75, 0.25], atol=1e-6)


@pytest.mark.parametrize("power", [0, 0.5])
def test_box_cox_recovers_the_power(power):
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    assert best_power(block(x, inv_boxcox(8 + x + 0.3 * noise, power))) == pytest.approx(
        power, abs=0.05
    )


def test_intervals_and_smearing_match_the_log_normal():
    random = np.random.default_rng(0)
    segment, spread = random.integers(0, 2, 100_000), np.array([0.2, 0.45])
    scores = random.normal(11, 0.3, 100_000)
    amounts = np.exp(scores + spread[segment] * random.normal(size=100_000))
    fitted = run(
        calibrate_amounts(AmountScale(0), 3, 0.8, lambda rows: rows), [(segment, scores, amounts)]
    )
    assert_allclose(fitted.high_residual[:2], 1.28155 * spread, rtol=0.02)
    assert_allclose(fitted.low_residual[:2], -1.28155 * spread, rtol=0.02)
    assert_allclose(fitted.smearing[:2], np.exp(spread**2 / 2), rtol=0.005)
    assert fitted.smearing[0] < fitted.smearing[2] < fitted.smearing[1]  # An empty segment borrows.
