"""The stages against a hand-worked case and statsmodels, and pricing against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import logit

from helpers import column_blocks
from obligor.algorithms.learners import stages
from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.core.passes import run
from obligor.lending.cash_flows import CashRules
from obligor.lending.offer_money import FlatHazard
from obligor.lending.pricing import OfferLimits, Pricer
from obligor.lending.support import fit_support
from obligor.settings.learners import LogisticSettings
from obligor.workflows.offer.simulate import make_table

PARTS = ["amount", "term", "rate"]


def fitted(rows, features, columns=PARTS, signs=None):
    blocks = column_blocks(rows, 1500)
    found = run(profile_data(Roles(features, (), "bad")), blocks)
    design, spans = found.design({}, True), run(stages.find_spans(columns, signs or {}), blocks)
    first = run(stages.fit_first(found, design, LogisticSettings()), blocks)
    fits = (
        stages.fit_literal(found, first, spans),
        stages.fit_stages(found, first, spans),
        stages.fit_joint(found, design, spans),
    )
    return [run(each, blocks) for each in fits]


def test_the_literal_recipe_worked_by_hand():
    """Stage I gives log odds 0, so the residuals are -c, c, c, -c with c = 18.42068073.

    Then b1 + b2 = -c and 2 b1 + 4 b2 = c, so b1 = -2.5 c and b2 = 1.5 c, with nothing left over.
    """
    rows = pd.DataFrame({"bad": [0, 1, 1, 0], "a": [1, 2, 2, 1], "t": [1, 2, 3, 4]})
    literal = fitted(rows, (), ["a", "t"])[0].summary()
    assert_allclose(literal, 18.42068073 * np.array([[0, -2.5, 1.5], [0, 0, 0]]), atol=1e-9)


@pytest.fixture(scope="module")
def loans():
    rows = make_table("", 0, 6000, 0).to_pandas()
    return rows.assign(bad=rows["would_be_bad"], term=np.where(rows["term"] > 36, 60, 36))


def test_each_recipe_matches_statsmodels(loans):
    literal, staged, joint = fitted(loans, ("bureau_score", "utilisation"))
    (rows,), y = column_blocks(loans), loans["bad"]
    personal = sm.add_constant(loans[["bureau_score", "utilisation"]])
    powers = [
        np.column_stack([each, each**2])
        for each in (loans[name] / loans[name].max() for name in PARTS)
    ]
    by_stage = by_residuals = sm.Logit(y, personal).fit(disp=False).fittedvalues
    for place, x in enumerate(powers, 1):
        by_residuals = (
            by_residuals + sm.OLS(18.42068073 * (2 * y - 1) - by_residuals, x).fit().fittedvalues
        )
        x = sm.add_constant(x[:, :1] if place == 2 else x)  # Two terms have no quadratic.
        by_stage = by_stage + x @ sm.Logit(y, x, offset=by_stage).fit(disp=False).params
        assert_allclose(staged.log_odds(rows)[place], by_stage, atol=1e-6)
        assert_allclose(literal.log_odds(rows)[place], by_residuals, atol=1e-6)
    peer = sm.Logit(y, np.column_stack([powers[1][:, 0], powers[0], powers[2], personal])).fit(
        disp=False
    )
    assert_allclose(joint.model.log_odds(rows)[-1], peer.fittedvalues, atol=1e-6)
    assert_allclose(
        np.ravel(joint.contrast(1, np.array([60.0]), 36)),
        0.4 * np.array([peer.params.iloc[0], peer.bse.iloc[0]]),
        rtol=1e-5,
    )


def test_a_sign_holds_everywhere(loans):
    _, staged, joint = fitted(loans, ("bureau_score", "income"), signs={"amount": 1, "rate": -1})
    for model in (staged, joint.model):
        assert (np.diff(model.stages[0].effect(np.linspace(0, 1e5, 50))) >= -1e-12).all()
        assert (np.diff(model.stages[2].effect(np.linspace(0, 1, 50))) <= 1e-12).all()
    assert joint.model.stages[0].linear != 0


def test_the_best_offer_is_supported_and_within_the_limits():
    random = np.random.default_rng(0)
    had = np.array(
        [
            random.normal(-2, 1, 5000),
            np.full(5000, 1200),
            random.choice([12, 24], 5000),
            random.uniform(0.1, 0.3, 5000),
        ]
    )
    support = run(fit_support(lambda block: block.T, had, 5000), [had.T])
    flat = stages.Staged(
        Design(()),
        LinearFit(names=(), intercept=logit(0.05), slopes=np.zeros(0), centre=np.zeros(0)),
        (),
    )
    grid = np.array(
        [[1200, 12, 0.12], [1200, 12, 0.25], [1200, 24, 0.25], [1200, 18, 0.28], [1200, 12, 0.9]]
    )
    money, (rows,) = (
        FlatHazard(CashRules(), 1.0, 12),
        column_blocks(pd.DataFrame({"income": [50_000, 9000, 100, np.nan]})),
    )
    pricer = Pricer(
        flat,
        flat,
        None,
        support,
        money,
        OfferLimits(max_pd=0.06, max_payment_to_income=0.145, income="income"),
        grid,
    )

    first, _, longer, between, dear = pricer.price(rows)
    assert (first["pd"][0], longer["pd"][0]) == pytest.approx((0.05, 1 - 0.95**2), rel=1e-4)
    alive = 0.95 ** (np.arange(13) / 12)
    owed = 1200 * (1.01**12 - 1.01 ** np.arange(12)) / (1.01**12 - 1)
    assert first["expected_loss"][0] == pytest.approx(-np.diff(alive) @ owed, rel=1e-4)
    assert first["expected_profit"][0] == pytest.approx(
        alive[1:].sum() * first["payment"] - 1200, rel=1e-4
    )
    assert not between["supported"].any()
    assert not dear["supported"].any()
    assert_allclose(pricer.best(rows)["best_rate"], [0.25, 0.12, np.nan, np.nan])

    # The target's window is 12 months whatever the term, and each limit binds its own PD.
    windowed = replace(pricer, outcome=flat)
    longer = list(windowed.price(rows))[2]
    assert (longer["pd"][0], longer["lifetime_pd"][0]) == pytest.approx((0.05, 0.0975), rel=1e-4)
    assert windowed.best(rows)["best_term"][0] == 24
    assert (
        replace(windowed, limits=OfferLimits(max_lifetime_pd=0.06)).best(rows)["best_term"][0] == 12
    )
