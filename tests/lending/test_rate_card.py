"""The rate card against brute force, and its promises on random books."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from helpers import column_blocks
from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.learners.stages import Stage, Staged
from obligor.algorithms.preprocessing.design import Design, Number
from obligor.algorithms.reasons import Reasons
from obligor.core.passes import run
from obligor.core.stored import decode, encode
from obligor.lending.book import AMOUNT, RATE, TERM
from obligor.lending.cash_flows import CashRules
from obligor.lending.offer_money import FlatHazard
from obligor.lending.pricing import OfferLimits, Pricer
from obligor.lending.rate_card import fit_cards, rising_path
from obligor.lending.support import OfferSupport
from obligor.workflows.offer import declines
from obligor.workflows.offer.policy import stated_take_up

RATES = np.linspace(0.04, 0.3, 8)
GRID = np.array(list(product([1000, 5000], [12, 36], RATES)), float)


def linear(intercept, slopes, rate_slope=0.0):
    first = LinearFit(
        names=("a", "b"), intercept=intercept, slopes=np.array(slopes, float), centre=np.zeros(2)
    )
    stage = Stage(RATE, 0, 1, -0.15 * rate_slope, rate_slope)
    return Staged(Design((Number("a"), Number("b"))), first, (stage,))


def applicants(seed, rows=600):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    asked = random.choice([500, 1000, 4000, 9000, np.nan], rows)
    terms = random.choice([12, 36, np.nan], rows)
    income = random.uniform(2000, 60_000, rows)
    return pd.DataFrame({"a": a, "b": b, "income": income, AMOUNT: asked, TERM: terms})


def pricer_with(share_supported=1.0, seed=0, **fields):
    edges = [-np.inf, -3, -2, 9], [0, 2000, 9000], [0, 24, 48], np.linspace(0.03, 0.31, 9)
    loans = 100 * (np.random.default_rng(seed).random((3, 2, 2, 8)) < share_supported)
    support = OfferSupport(tuple(map(np.array, edges)), np.pad(loans, 1))
    risk = linear(-2.5, [0.8, 0], 2)
    money = FlatHazard(CashRules(funding_rate=0.02), 0.9, None)
    pricer = Pricer(risk, risk, None, support, money, OfferLimits(up_to_asked=True), GRID, risk)
    return replace(pricer, **fields)


def with_card(pricer, rows, maximises_profit=False):
    cards = run(fit_cards(pricer, [0.03], maximises_profit), column_blocks(rows, 250))
    return replace(pricer, card=cards[0.03].card)


def best(pricer, rows):
    return pd.DataFrame(pricer.best(*column_blocks(rows)))


def test_the_rising_path_is_the_best_of_all():
    gains = np.random.default_rng(0).random((5, 6, 4))
    paths = np.array(list(combinations_with_replacement(range(4), 5)))
    for own, path in zip(gains.transpose(1, 0, 2), rising_path(gains).T, strict=True):
        assert path.tolist() == paths[own[range(5), paths].sum(axis=1).argmax()].tolist()


@pytest.mark.parametrize("maximises_profit", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_riskier_applicant_never_gets_a_lower_rate(seed, maximises_profit):
    """Though support has holes, limits bind, and money and take-up follow other columns."""
    random = np.random.default_rng(seed)
    pricer = pricer_with(
        0.7,
        seed,
        risk=linear(-2.5, random.normal(0, 0.5, 2), random.normal(0, 4)),
        take_up=linear(0, random.normal(0, 2, 2), -20),
        limits=OfferLimits(0.3, None, 0.1, "income", up_to_asked=True),
    )
    pricer = with_card(pricer, applicants(seed), maximises_profit)
    rows = applicants(seed + 100, 2000).sort_values("a", ignore_index=True)
    offers = best(pricer, rows)
    assert offers["best_rate"].count() > 200
    assert offers.groupby(["best_amount", "best_term"])["best_rate"].is_monotonic_increasing.all()
    assert not (offers["best_amount"] > rows[AMOUNT]).any()
    assert offers["best_return"].min() > 0.03
    alone = pd.concat(best(pricer, rows[row : row + 1]) for row in range(0, 2000, 400))
    assert_allclose(alone, offers[::400])


def test_the_rate_is_the_lowest_that_clears_the_hurdle():
    rows = applicants(0).assign(**{AMOUNT: 6000, TERM: 36})
    pricer = with_card(pricer_with(fee_share=0.01, fixed_fee=20), rows)
    offers = best(decode(encode(pricer)), rows)

    lowest = np.full(len(rows), np.nan)
    for rate in RATES[::-1]:
        bad = expit(-2.5 + 0.8 * rows["a"].to_numpy() + 2 * (rate - 0.15))
        alive = (1 - bad[:, None]) ** (np.arange(37) / 36)
        growth = 1 + rate / 12
        owed = 5000 * (growth**36 - growth ** np.arange(36)) / (growth**36 - 1)
        income = 70 + alive[:, 1:] @ owed * rate / 12 + 0.9 * np.diff(alive) @ owed
        lowest[income / (alive[:, :-1] @ owed / 12) - 0.02 > 0.03] = rate
    clears = ~np.isnan(lowest)
    assert len(set(lowest[clears])) > 4
    assert_allclose(offers["best_rate"][clears], lowest[clears])
    assert (offers[["best_amount", "best_term"]][clears] == [5000, 36]).all(axis=None)


def test_the_card_earns_nearly_the_most_where_take_up_is_known():
    pricer = pricer_with(take_up=stated_take_up(2, 0.6, 0.12))
    rows = applicants(1)
    free = best(pricer, rows)["best_expected_profit"].sum()
    earned = best(with_card(pricer, applicants(0), True), rows)["best_expected_profit"].sum()
    assert 0.99 * free < earned <= free


def test_a_stated_curve_has_its_take_up_and_elasticity():
    (rows,) = column_blocks(pd.DataFrame({RATE: [0.12, 0.12 * 1.0001]}))
    at_rate, just_above = expit(stated_take_up(2, 0.6, 0.12).log_odds(rows)[-1])
    assert (at_rate, just_above / at_rate - 1) == pytest.approx((0.6, -0.0002), rel=1e-3)


def test_each_decline_is_given_its_own_cause():
    limits = OfferLimits(0.3, None, 0.1, "income", up_to_asked=True)
    pricer = with_card(pricer_with(limits=limits), applicants(0))
    rows = pd.DataFrame(
        {
            "a": [0.5, 0.5, 0.5, 0.5, 4, -9],
            "income": [50_000, 50_000, 100, np.nan, 100, 50_000],
            AMOUNT: [1000, 999, 1000, 1000, 1000, 1000],
        }
    ).assign(b=1.0, **{TERM: 36})
    reasons = declines.with_policy_reasons(Reasons.plain({"a": "Risky", "b": "No effect"}))
    declined = best(pricer, rows)["best_rate"].isna().to_numpy()
    given = declines.decline_reasons(pricer, reasons, *column_blocks(rows), declined)
    limited = [declines.SMALL_AMOUNT, declines.LOW_INCOME, declines.NO_INCOME]
    assert given["reason_1"].tolist() == [None, *limited, "Risky", None]
    assert set(given["reason_2"]) == {None}
