import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from helpers import fit
from obligor.algorithms.learners.network import Network
from obligor.errors import ObligorError
from obligor.settings.learners import BoostedTreesSettings, MLPSettings, RandomForestSettings

NEW_X, NEW_Y = make_friedman1(4000, noise=1, random_state=9)


def error(model):
    return np.mean((model.predict(NEW_X) - NEW_Y) ** 2)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_gradient_and_jacobian_match_finite_differences(activation):
    network, random = Network((3, 4, 2, 1), activation), np.random.default_rng(0)
    point, inputs = random.normal(size=(1, network.size)), random.normal(size=(3, 6))
    nudged = network.output(point + 1e-7 * np.eye(network.size), inputs)
    slopes = (nudged - network.output(point, inputs)) / 1e-7
    pull = random.normal(size=(1, 6))
    assert_allclose(network.jacobian(point, inputs), slopes, atol=1e-4)
    gradient = network.gradient(point, network.forward(point, inputs), pull)
    assert_allclose(gradient[0], slopes @ pull[0], atol=1e-4)


def test_mlp_nears_the_noise_floor_and_stops_the_losers():
    model = fit(MLPSettings(), *make_friedman1(6000, noise=1, random_state=0))
    assert model.network.sizes == (10, 10, 5, 1)
    assert error(model) < 1.25
    assert len(model.start_epochs) == 5
    assert model.start_epochs.min() < model.start_epochs.max() < 200


def test_full_passes_improve_on_the_sample_under_any_blocks():
    x, y = make_friedman1(30_000, noise=1, random_state=0)
    sampled = fit(MLPSettings(start_rows=1500, full_passes=0), x, y)
    whole, blocks = (
        fit(MLPSettings(start_rows=1500), x, y, block_rows=rows) for rows in (30_000, 777)
    )
    assert error(whole) < error(sampled) - 0.03
    assert "sample of" in whole.notes[0]
    assert_allclose(whole.predict(NEW_X), blocks.predict(NEW_X), atol=1e-9)


def test_boosting_equals_xgboost_on_columns_of_few_values():
    random = np.random.default_rng(0)
    x = random.integers(0, 30, (3000, 4)).astype(float)
    y = np.sin(x[:, 0] / 5) * x[:, 1] + random.normal(size=3000)
    x[random.random(x.shape) < 0.1] = np.nan
    model = fit(BoostedTreesSettings(trees=15, max_depth=3, row_share=1, column_share=1), x, y)
    peer = xgboost.XGBRegressor(
        n_estimators=15,
        max_depth=3,
        learning_rate=0.1,
        reg_lambda=5,
        min_child_weight=20,
        base_score=y.mean(),
    )
    assert_allclose(model.predict(x), peer.fit(x, y).predict(x), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "most"), [(BoostedTreesSettings(), 1.7), (RandomForestSettings(), 7)]
)
def test_default_trees_learn(settings, most):
    assert error(fit(settings, *make_friedman1(4000, noise=1, random_state=0))) < most


def test_monotone_constraints_hold():
    x, y = make_friedman1(2000, noise=1, random_state=0)
    model = fit(BoostedTreesSettings(trees=40, monotone={"x3": 1}), x, y)
    sweep = np.full((50, 10), 0.5)
    sweep[:, 2] = np.linspace(0, 1, 50)
    assert (np.diff(model.predict(sweep)) >= 0).all()
    with pytest.raises(ObligorError, match="'x33' is not a numeric feature"):
        fit(BoostedTreesSettings(monotone={"x33": 1}), x, y)


def test_a_sampled_forest_says_so():
    model = fit(RandomForestSettings(trees=3, max_rows=500), *make_friedman1(2000, random_state=0))
    assert "sample of about 500 of 2,000 rows" in model.notes[0]
