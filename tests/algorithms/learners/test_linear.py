import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import nist
from helpers import fit
from obligor.settings.learners import LinearSettings

OLS = LinearSettings()


def powers(x, degree):
    return np.vander(x, degree + 1, increasing=True)[:, 1:]


@pytest.mark.parametrize("block_rows", [3, 100])
def test_nist_longley(block_rows):
    data = sm.datasets.longley.load_pandas()
    model = fit(OLS, data.exog, data.endog, block_rows=block_rows)
    certified = np.array(
        [
            (-3482258.63459582, 890420.383607373),
            (15.0618722713733, 84.9149257747669),
            (-0.0358191792925910, 0.0334910077722432),
            (-2.02022980381683, 0.488399681651699),
            (-1.03322686717359, 0.214274163161675),
            (-0.0511041056535807, 0.226073200069370),
            (1829.15146461355, 455.478499142212),
        ]
    )
    assert_allclose(model.summary()[["coefficient", "std_error"]], certified, rtol=1e-9)
    assert_allclose([model.rss, model.r2], [836424.055505915, 0.995479004577296], rtol=1e-9)


def test_nist_norris():
    model = fit(OLS, nist.NORRIS_X, nist.NORRIS_Y, block_rows=7)
    certified = [(-0.262323073774029, 0.232818234301152), (1.00211681802045, 0.000429796848199937)]
    assert_allclose(model.summary()[["coefficient", "std_error"]], certified, rtol=1e-11)
    assert_allclose([model.rss, model.r2], [26.6173985294224, 0.999993745883712], rtol=1e-11)


@pytest.mark.parametrize("coefficients", [np.ones(6), 0.1 ** np.arange(6)])
def test_nist_wampler_exact_fits(coefficients):
    x = powers(np.arange(21.0), 5)
    model = fit(OLS, x, coefficients[0] + x @ coefficients[1:])
    assert_allclose(model.summary()["coefficient"], coefficients, rtol=1e-8)
    assert model.rss < 1e-12


@pytest.mark.parametrize(
    ("y", "rss"),
    [(nist.WAMPLER3_Y, 83554268), (nist.WAMPLER4_Y, 83554268e4), (nist.WAMPLER5_Y, 83554268e8)],
)
def test_nist_wampler_with_noise(y, rss):
    model = fit(OLS, powers(np.arange(21.0), 5), y)
    assert_allclose(model.summary()["coefficient"], 1, rtol=1e-5)
    assert_allclose(model.rss, rss, rtol=1e-10)


def test_nist_filip_is_reported_as_ill_conditioned():
    model = fit(OLS, powers(nist.FILIP_X, 10), nist.FILIP_Y)
    assert "ill-conditioned" in model.notes[0]
    assert set(model.dropped.values()) == {"collinear with earlier columns"}


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_weighted_fit_equals_statsmodels_on_repeated_rows(seed, block_rows):
    random = np.random.default_rng(seed)
    x, weight = random.normal(size=(40, 3)), random.integers(1, 4, 40)
    y = x @ [1, 0, -2] + random.normal(size=40)
    model = fit(OLS, x, y, weight, block_rows=block_rows)
    peer = sm.OLS(y.repeat(weight), sm.add_constant(x.repeat(weight, axis=0))).fit()
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues])
    assert_allclose(model.summary(), expected, rtol=1e-8, atol=1e-14)
    assert_allclose([model.r2, model.adjusted_r2], [peer.rsquared, peer.rsquared_adj])
