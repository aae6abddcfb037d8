import numpy as np
import pytest
import statsmodels.api as sm
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from helpers import block, fit
from obligor.algorithms.ensemble.calibration import calibrate
from obligor.algorithms.learners import logistic
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import drive, run, sum_kernels
from obligor.settings import learners


def linear_world(seed, rows=400):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) * [1, 100, 0.01] + [0, 500, 3]
    return x, random.random(rows) < expit(x[:, 0] - 0.005 * x[:, 1] + 1.5), random


def ring_world(seed, rows):
    """No line separates these classes."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    chance = expit(1.5 * (x[:, 0] ** 2 + x[:, 1] ** 2) - 4)
    return x, random.random(rows) < chance, chance


@given(st.integers(0, 10**6), st.integers(50, 500))
def test_logistic_matches_statsmodels_with_weights_and_an_offset(seed, block_rows):
    x, y, random = linear_world(seed)
    weight, offset = random.integers(1, 4, len(y)), random.normal(size=len(y))
    plain = block(x, y, weight)
    rows = Block(plain.x, plain.y, plain.weight, plain.key, offset)
    fitting = logistic.fit_logistic(
        TrainingSchema(("a", "b", "c"), len(y)), learners.LogisticSettings()
    )
    model = run(fitting, list(rows.slices(block_rows)))
    peer = sm.GLM(
        plain.y, sm.add_constant(x), sm.families.Binomial(), offset, freq_weights=weight
    ).fit(tol=1e-12)
    assert_allclose(
        model.summary(),
        np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues]),
        rtol=1e-5,
    )
    assert model.log_likelihood == pytest.approx(peer.llf)


def test_a_large_table_needs_few_passes_and_gives_the_same_fit():
    x, y, _ = linear_world(0, 120_000)
    blocks, passes = list(block(x, y).slices(30_000)), []
    fitting = logistic.fit_logistic(
        TrainingSchema(("a", "b", "c"), len(y)), learners.LogisticSettings()
    )
    model = drive(fitting, lambda asks: passes.append(1) or sum_kernels(asks, blocks))
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert_allclose(model.summary()["coefficient"], peer.params, rtol=1e-7)
    assert_allclose(model.summary()["std_error"], peer.bse, rtol=1e-5)
    assert len(passes) <= 4


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalised_logistic_matches_scikit_learn(l1_ratio):
    x, y, _ = linear_world(1)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    peer = LogisticRegression(
        C=1 / (0.03 * len(y)),
        l1_ratio=l1_ratio,
        solver="saga",
        tol=1e-10,
        max_iter=10**4,
        random_state=0,
    )
    model = fit(learners.LogisticSettings(penalty=0.03, l1_ratio=l1_ratio), x, y)
    assert_allclose(model.slopes, peer.fit(x, y).coef_[0], atol=1e-6)
    assert np.isnan(model.standard_errors).all()


@pytest.mark.parametrize("complete", [True, False])
def test_a_separating_column_is_named(complete):
    x, y, random = linear_world(2)
    x[:, 2] = y if complete else y & (random.random(len(y)) < 0.2)
    model = fit(learners.LogisticSettings(), x, y)
    assert not model.converged
    assert model.separating == ("x3",)
    assert "x3 may separate" in model.notes[0]
    assert np.isfinite(model.predict(x)).all()


@pytest.mark.parametrize(
    "settings",
    [
        learners.SVMSettings(),
        learners.MLPSettings(),
        learners.BoostedTreesSettings(),
        learners.RandomForestSettings(),
    ],
    ids=lambda settings: type(settings).__name__,
)
def test_curved_learners_rank_and_calibrate_and_explain(settings):
    model = fit(settings, *ring_world(0, 6000)[:2], binary=True)
    x, y, chance = ring_world(1, 6000)
    scores = model.predict(x)
    assert roc_auc_score(y, scores) > roc_auc_score(y, chance) - 0.012
    assert expit(scores).mean() == pytest.approx(chance.mean(), rel=0.07)
    shares = model.contributions(x)
    assert np.std(scores - shares.sum(axis=1)) < 0.02  # They add up to the score less a constant.
    assert np.abs(shares[:, :2]).mean() > 4 * np.abs(shares[:, 2:]).mean()


def test_the_svm_matches_an_exact_kernel_and_holds_no_row():
    (x, y, _), (new, new_y, _) = ring_world(0, 2000), ring_world(1, 4000)
    model = fit(learners.SVMSettings(gamma=0.25), x, y, binary=True)
    exact = SVC(gamma=0.25).fit(x, y).decision_function(new)
    assert roc_auc_score(new_y, model.predict(new)) > roc_auc_score(new_y, exact) - 0.005
    assert np.linalg.norm(model.standardised(x)[:, None] - model.landmarks, axis=2).min() > 1e-3


def test_boosted_scores_and_contributions_equal_xgboosts():
    x, y, _ = ring_world(0, 3000)
    x = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, (4 * x).round())
    model = fit(
        learners.BoostedTreesSettings(trees=12, max_depth=3, row_share=1, column_share=1),
        x,
        y,
        binary=True,
    )
    settings = {
        "objective": "binary:logistic",
        "eta": 0.1,
        "lambda": 5,
        "max_depth": 3,
        "base_score": y.mean(),
    }
    peer = xgboost.train(settings | {"min_child_weight": 20 * y.var()}, xgboost.DMatrix(x, y), 12)
    assert_allclose(
        model.predict(x), peer.predict(xgboost.DMatrix(x), output_margin=True), atol=1e-5
    )
    shares = peer.predict(xgboost.DMatrix(x), pred_contribs=True, approx_contribs=True)
    assert_allclose(model.contributions(x), shares[:, :-1], atol=1e-5)


def test_calibration_undoes_a_known_distortion():
    _, y, chance = ring_world(0, 60_000)
    rows = block(0.7 + 1.6 * logit(chance.clip(max=0.999)), y)
    line = run(calibrate(lambda each: each, lambda each: each), [rows])
    assert_allclose([line.slope, line.intercept], [1 / 1.6, -0.7 / 1.6], atol=0.03)
    assert expit(line.apply(rows.x[:, 0])).mean() == pytest.approx(y.mean(), abs=1e-8)


def test_a_wide_fit_that_starts_roughly_ends_as_the_exact_one(monkeypatch):
    random = np.random.default_rng(0)
    x = (random.normal(size=(6000, 210)) + random.normal(size=(6000, 1))) * np.logspace(-9, 20, 210)
    y = random.random(6000) < expit((x / x.std(axis=0))[:, :5].sum(axis=1) / 3 - 1)
    exact = fit(learners.LogisticSettings(), x, y, binary=True)
    monkeypatch.setattr("obligor.algorithms.learners.logistic._START_ROWS", 2000)
    rough = fit(learners.LogisticSettings(), x, y, binary=True, block_rows=1500)
    assert rough.converged
    assert np.abs((rough.slopes - exact.slopes) / exact.standard_errors[1:]).max() < 1e-6
    assert_allclose(rough.standard_errors, exact.standard_errors, rtol=1e-4)
