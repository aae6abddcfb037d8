"""LGD, moving features, lags and cards, against books whose real losses are known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.passes import run
from obligor.core.stored import decode, encode
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.card_exposure import Accounts, fit_exposure
from obligor.lending.cards import PaymentRates, fit_payment_rates
from obligor.lending.moving import MovingFeature
from obligor.lending.scenarios import NO_SCENARIOS, Scenario, extended
from obligor.lending.series import at_lags, lagged, log_level
from obligor.settings.base import validated
from obligor.settings.losses import PaydownSettings
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.fitting import ForecastTrainer
from obligor.workflows.lifetime.interval import LossSpread
from obligor.workflows.lifetime.losses_report import loss_tables
from simulated_books import AS_OF, SecuredLoans, batch, card_panel, economy

TAPE = BookAsOf(AS_OF, AS_OF, False, 1)
FRAME = {"frame": pd.DataFrame({"a": [1]})}
MACRO = {"history": FRAME, "scenarios": FRAME, "columns": ["jobless", "prices"]}
SECURED = {
    "dates": {"origination": "issued"},
    "loan": {"amount": "amount", "rate": "rate", "term": "term"},
    "macro": MACRO | {"lags": {"jobless": 6}},
    "moving_features": {"ltv_now": {"column": "ltv", "amortises": True, "index": "prices"}},
    "lgd": {"realised": "realised", "features": ["kind", "ltv_now"]},
}


def config(**given):
    usual = {"job": "lifetime", "data": FRAME, "output": "x", "status": "status", "duration": "age"}
    return validated(LifetimeConfig, usual | given, "The config")


def trainer(history=None, **given):
    return ForecastTrainer(config(**SECURED | given), ("score", "ltv"), (), history or economy())


def fitted(fitter, book, rows):
    treatments = run(fitter.treat(book), [rows])
    (forecast,) = run(fitter.forecasts(book, treatments, fitter.champion()), [rows]).values()
    return replace(forecast, lgd=run(fitter.lgd(book), [rows]))


def loss(forecast, rows, stress=0.0, book=TAPE):
    scenarios = [Scenario("only", 1.0, economy(stress))]
    return forecast.totals(book.followed(rows), scenarios)["expected_loss"].sum()


@pytest.fixture(scope="module")
def loans():
    return SecuredLoans(60_000)


@pytest.fixture(scope="module")
def forecast(loans):
    return fitted(trainer(), TAPE, loans.rows())


def test_the_known_loss_is_recovered_with_and_without_stress(loans, forecast):
    rows = loans.rows()
    assert loss(forecast, rows) == pytest.approx(loans.truth(economy())[1], rel=0.03)
    assert loss(forecast, rows, 1) == pytest.approx(loans.truth(economy(1))[1], rel=0.05)
    assert loans.truth(economy(1))[1] > 1.3 * loans.truth(economy())[1]
    slopes = forecast.lgd.summary()["coefficient"].abs()
    assert_allclose(slopes, [0.8, 1.5, 0.1], rtol=0.12)
    assert loss(decode(json.loads(json.dumps(encode(forecast)))), rows) == loss(forecast, rows)


@pytest.mark.parametrize("workouts", ["partial", "blank"])
def test_unfinished_workouts_do_not_bias_the_loss(loans, forecast, workouts):
    """Recoveries come over two years; or none shows until the workout ends, the worst last."""
    so_far = 1 - (1 - loans.final_lgd) * np.clip(loans.months_since / 24, 0, 1)
    if workouts == "blank":
        so_far = np.where(loans.months_since >= 24 * loans.final_lgd, loans.final_lgd, np.nan)
    failed = loans.status == 1
    assert abs(np.nanmean(so_far[failed]) / loans.final_lgd[failed].mean() - 1) > 0.02
    lgd = run(trainer().lgd(TAPE), [loans.rows(so_far)])
    rows = loans.rows()
    assert loss(replace(forecast, lgd=lgd), rows) == pytest.approx(loss(forecast, rows), rel=0.015)
    counts = lgd.workouts
    assert counts.finished + counts.unfinished + counts.blank == failed.sum()


def test_lgd_learns_nothing_from_after_the_month(loans):
    book = replace(TAPE, month=50)
    later = loans.origin + loans.life > 50 - 12
    future = economy()
    future.values[51 - future.first :] *= 2
    honest = run(trainer().lgd(book), [loans.rows()])
    changed = run(trainer(future).lgd(book), [loans.rows(np.where(later, 0, loans.final_lgd))])
    assert encode(honest) == encode(changed)


def test_the_error_of_lgds_level_is_its_spread_over_books_and_widens_the_interval(loans, forecast):
    rows = loans.rows()
    fitter = trainer(lgd={"realised": "realised", "series": []})
    part = np.arange(len(rows)) % 30
    models = [run(fitter.lgd(TAPE), [rows.take(part == index)]) for index in range(30)]
    spread = np.std([model.mean for model in models], ddof=1)
    assert np.mean([model.mean_error for model in models]) == pytest.approx(spread, rel=0.3)

    def relative_variance(error):
        lgd = replace(forecast.lgd, mean_error=error * forecast.lgd.mean)
        spread = LossSpread(replace(forecast, lgd=lgd), [Scenario("only", 1.0, economy())])
        return np.expm1(spread.of(spread.sums(TAPE.followed(rows.take(part == 0))), 0) ** 2)

    assert relative_variance(0.1) - relative_variance(0) == pytest.approx(0.01)


def test_lgd_is_refused_in_per_cent_or_with_too_few_workouts(loans):
    with pytest.raises(ObligorError, match="must be a share"):
        run(trainer().lgd(TAPE), [loans.rows(100 * loans.final_lgd)])
    with pytest.raises(ObligorError, match="0 charge-offs have a 'realised'"):
        run(trainer().lgd(TAPE), [loans.rows(np.nan)])


@pytest.mark.parametrize(
    "model", ["cox", {"learner": "survival_forest", "trees": 6, "max_depth": 6, "oob_rows": 0}]
)
def test_cox_and_the_forest_follow_the_scenario(loans, model):
    rows = loans.rows()
    forecast = fitted(trainer(model=model), TAPE, rows)
    truths = [loans.truth(economy(stress))[1] for stress in (0, 1)]
    assert loss(forecast, rows) == pytest.approx(truths[0], rel=0.04)
    assert loss(forecast, rows, 1) == pytest.approx(truths[1], rel=0.07)
    effects = loss_tables(forecast)["scenario_effects"].query("cause == 'charge-off'")
    assert effects["term"].tolist() == ["jobless (lag 6)", "ltv_now"]
    assert_allclose(effects["coefficient"], [0.15, 2.0], rtol=0.15)


def test_a_series_against_its_sign_has_no_effect_on_cox():
    signed = replace(economy(), signs={"jobless": -1})
    forecast = fitted(trainer(signed, model="cox"), TAPE, SecuredLoans(5_000).rows())
    assert forecast.effects.slopes[0, 0] == forecast.lgd.slopes[-1] == 0


def test_a_panel_learns_moving_features_too():
    loans = SecuredLoans(20_000)
    book = replace(TAPE, panel=True)
    rows = loans.panel(every=12)
    forecast = fitted(trainer(key="id", snapshot="month"), book, rows)
    assert loss(forecast, rows, 1, book) == pytest.approx(loans.truth(economy(1))[1], rel=0.08)


def test_loan_to_value_by_hand():
    """Interest-free, over 10 months, with prices doubling each month."""
    prices = MacroSeries(("prices",), 0, 2.0 ** np.arange(4)[:, None])
    rows = batch({"ltv": 0.8, columns.STOP: [2], columns.ORIGIN: 0, columns.RATE: 0})
    rows = rows.with_numbers(**{columns.TERM: np.array([10.0])})
    feature = MovingFeature("now", Number("ltv"), True, "prices", at_snapshot=False)
    seen = np.array([2.0])
    ages = np.array([[3.0, 5.0]])
    assert_allclose(feature.values(rows, seen, ages, prices), [[0.8 * 0.8 / 8, 0.8 * 0.6 / 32]])
    refreshed = replace(feature, at_snapshot=True).values(rows, seen, ages, prices)
    assert_allclose(refreshed, [[0.8 / 2, 0.8 * 0.75 / 8]])


def test_a_lag_shifts_its_series_and_keeps_its_sign():
    jobs = MacroSeries(("jobs",), 0, np.array([[1.0], [2.0], [3.0]]), signs={"jobs": 1})
    shifted = lagged(jobs, at_lags(["jobs"], {"jobs": [2, 0]}))
    assert shifted.values.T.tolist() == [[1, 2, 3, 3, 3], [1, 1, 1, 2, 3]]
    assert shifted.signs == {"jobs": 1, "jobs (lag 2)": 1}


def test_an_index_goes_back_to_its_usual_growth_and_not_to_its_mean_level():
    history = MacroSeries(("prices",), 0, 1.01 ** np.arange(40.0)[:, None], indexes=("prices",))
    flat = np.full((12, 1), 1.01**39)
    levels = log_level(extended(history, flat, 2), "prices", np.array([51, 52, 53, 153]))
    assert_allclose(levels / np.log(1.01), [39, 39.5, 40.5, 140.5])


def card_ratio(rows, month, last, back_test=True, **loan):
    """Forecast dollars over the actual ones."""
    loan = {"amount": "limit", "rate": "rate", "balance": "owed", "paydown": 0.1} | loan
    settings = config(key="id", snapshot="month", loan=loan, lgd=1)
    book = BookAsOf(month, last, True, 1)
    forecast = fitted(ForecastTrainer(settings, ("usual",), (), MacroSeries()), book, rows)
    forecast = forecast.with_drawings() if back_test else forecast
    cards = book.followed(rows)
    totals = sum(
        np.sum(part.totals, axis=1) for part in forecast.parts(cards, NO_SCENARIOS, last - month)
    )
    failed = cards.number(columns.STATUS) == columns.CHARGED_OFF
    return totals[1] / cards.number(columns.LOST)[failed].sum()


def test_cards_that_fail_owe_more_than_the_payment_rate_leaves():
    rows = card_panel(8_000, 36)
    assert card_ratio(rows, 18, 36) == pytest.approx(1, abs=0.1)
    assert card_ratio(rows, 18, 36, exposure="paydown") < 0.5


def test_the_allowance_leaves_out_what_cards_go_on_to_draw():
    """These balances are steady only because a tenth is repaid each month and drawn again."""
    rows = card_panel(4_000, 36)
    booked, drawn, by_rule = (
        card_ratio(rows, 18, 36, back_test=False, exposure=exposure)
        for exposure in ("learned", "drawn", "paydown")
    )
    assert booked == pytest.approx(by_rule, rel=0.03)
    assert drawn > 2 * booked


def test_failing_cards_have_payment_rates_of_their_own():
    """Every account pays a tenth of its principal, but nothing in its last three months."""
    rows = card_panel(3_000, 12)
    left = rows.number(columns.STOP) - rows.number(columns.START)
    stopped = (rows.number(columns.STATUS) == columns.CHARGED_OFF) & (left <= 3)
    rows = rows.with_numbers(paid=rows.number(columns.BALANCE) * (0.1 + 0.2 / 12) * ~stopped)
    exposure = run(fit_exposure(BookAsOf(12, 12, True, 1), PaymentRates(0.1), "paid"), [rows])
    owed = decode(encode(exposure)).predict(Accounts(*np.array([[1000], [4000], [0.1]])), 30, 1)
    assert_allclose(owed[0], 1000 * 0.9 ** np.maximum(np.arange(30) - 3, 0))
    assert_allclose(exposure.summary()["payment_rate"][:5], [0, 0, 0, 0.1, 0.1])


def test_cards_that_do_pay_down_are_learned_to():
    """Even far past the twelve months that were seen, and with drawings if the rate is wrong."""
    book = BookAsOf(12, 12, True, 1)
    rows = card_panel(3_000, 12, drawing=False)
    booked = run(fit_exposure(book, PaymentRates(0.1)), [rows])
    drawn = replace(run(fit_exposure(book, PaymentRates(0.3)), [rows]), run_off=None)
    for exposure, rate in ((booked, 0.1), (drawn, 0.3)):
        owed = exposure.predict(Accounts(*np.array([[1000], [4000], [rate]])), 36, 1)
        assert_allclose(owed[0], 1000 * 0.9 ** np.arange(36), atol=30)


def test_payment_rates_by_account_and_by_segment():
    kind = np.repeat(["gold", "basic", "new"], [40, 40, 1])
    own = np.select([kind == "gold", kind == "basic"], [0.4, 0.1], np.nan)
    named = {"kind": kind, "own": own, "paid": 1000 * np.nan_to_num(own, nan=0.25) + 10}
    named |= {columns.BALANCE: 1000, columns.AMOUNT: 2000, columns.RATE: 0.12, columns.TERM: np.nan}
    rows = batch(named | {columns.STOP: np.ones(81), columns.STATUS: 0})
    for given in (
        "own",
        PaydownSettings(by="kind", rates={"Gold": 0.4, "basic": 0.1}),
        PaydownSettings(by="kind", paid="paid"),
    ):
        rates = run(fit_payment_rates(BookAsOf(np.inf, np.inf, False, 1), given), [rows])
        assert_allclose(rates.of(rows)[[0, 40, 80]], [0.4, 0.1, 0.25])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"lgd": {"realized": "x"}}, "lgd.realized: no such setting"),
        ({"lgd": {"realised": "x", "features": ["age"]}}, "'age' is known only later"),
        ({"features": ["realised"]}, "'realised' is known only later"),
        ({"macro": MACRO | {"lags": {"jobs": 1}}}, "'jobs'"),
        ({"macro": MACRO | {"signs": {"prices": -1}}}, "'prices' is an index"),
        ({"macro": None}, "'prices'"),
        ({"payoffs": "alive"}, "moving_features"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(ObligorError, match=message):
        config(**SECURED | given)
