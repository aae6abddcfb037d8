import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet, lars_path
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from helpers import block, fit
from obligor.settings.learners import LassoSettings

DIABETES = load_diabetes()
X, Y, NAMES = DIABETES.data, DIABETES.target, DIABETES.feature_names


def test_diabetes_moves_match_lars():
    """Efron, Hastie, Johnstone and Tibshirani (2004); knots for RSS/2 + lambda * sum|b|."""
    model = fit(LassoSettings(), X, Y, names=NAMES, block_rows=50)
    names, moves, penalties = zip(*model.moves, strict=True)
    assert names == ("bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4", "s2", "age", "s3", "s3")
    assert moves == ("enters",) * 10 + ("leaves", "enters")
    knots = [949.43526, 889.31379, 452.8957, 316.07338, 130.12954, 88.7843, 68.96479, 19.98117]
    knots += [5.47754, 5.08824, 2.18227, 1.31044]
    assert_allclose(np.array(penalties) * np.sqrt(len(Y)), knots, atol=1e-5)
    assert_allclose(model.penalties[0], 45.160030, atol=1e-6)


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        (10, [0, 0, 22.599025, 6.801872, 0, 0, -3.089072, 0, 19.585873, 0]),
        (1, [0, -9.31933, 24.831504, 14.088986, -4.838946, 0, -10.622756, 0, 24.420933, 2.561876]),
    ],
)
def test_diabetes_coefficients(penalty, expected):
    model = fit(LassoSettings(penalty=penalty), X / X.std(axis=0), Y)
    assert_allclose(model.slopes, expected, atol=1e-6)
    assert_allclose(model.intercept, 152.133484, atol=1e-6)


def test_no_penalty_is_least_squares():
    model = fit(LassoSettings(penalty=0), X, Y)
    assert_allclose(np.abs(model.slopes).sum(), 3459.9776, atol=1e-3)
    assert_allclose(((model.predict(X) - Y) ** 2).sum(), 1263985.8, atol=0.1)


@pytest.mark.parametrize("l1_ratio", [0.05, 0.5])
def test_elastic_net_matches_scikit_learn_on_a_unit_target(l1_ratio):
    x, y = X / X.std(axis=0), Y / Y.std()
    peer = ElasticNet(alpha=0.05, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**5).fit(x, y)
    model = fit(LassoSettings(penalty=0.05, l1_ratio=l1_ratio), x, y)
    assert_allclose(model.slopes, peer.coef_, atol=1e-8)


def test_cross_validation_equals_refitting_each_fold():
    model = fit(LassoSettings(folds=4), X, Y)
    fold = block(X, Y).folds(4, seed=0)
    for place in (10, 40):
        lasso = ElasticNet(alpha=model.penalties[place], l1_ratio=1, tol=1e-12, max_iter=10**5)
        squares = 0
        for each in range(4):
            peer = make_pipeline(StandardScaler(), lasso).fit(X[fold != each], Y[fold != each])
            squares += ((peer.predict(X[fold == each]) - Y[fold == each]) ** 2).sum()
        assert_allclose(model.cv_error[place], squares / len(Y), rtol=1e-5)
    assert model.penalty == model.penalties[model.cv_error.argmin()]
    assert fit(LassoSettings(folds=4, rule="one_se"), X, Y).penalty > model.penalty


def test_a_wide_correlated_path_matches_lars_past_its_exact_moves():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 200)) + random.normal(size=(2000, 1))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = x @ random.normal(size=200) + random.normal(size=2000)
    model = fit(LassoSettings(folds=2), x, y)
    knots, _, path = lars_path(x, y - y.mean(), method="lasso", max_iter=2000)
    on_grid = [np.interp(model.penalties, knots[::-1], each[::-1]) for each in path]
    assert_allclose(model.path, np.transpose(on_grid), atol=1e-7)
    assert len(model.moves) > 150
    for name, _, penalty in model.moves:
        own = knots[
            np.flatnonzero(np.convolve(np.diff(path[model.names.index(name)] != 0), [1, 1]))
        ]
        assert np.abs(own / penalty - 1).min() < 0.1
