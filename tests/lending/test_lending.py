"""Cash flows against closed forms, and the forecast against a simulated book's known loss."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from obligor.algorithms.survival.fitted import cumulative_incidence
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.blocks import scramble
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.core.reserved import HASH
from obligor.lending import book as columns
from obligor.lending.arrears import with_arrears
from obligor.lending.book import BookAsOf
from obligor.lending.cash_flows import CashRules, Loans, payment
from obligor.lending.forecasters import from_subdistribution
from obligor.lending.scenarios import extended, scenarios_of
from obligor.workflows.lifetime import simulate
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.curves import Vintages, book_curves
from obligor.workflows.lifetime.fitting import ForecastTrainer


def project(charge_off=0.0, payoff=0.0, age=0, balance=np.nan, rate=0.12, term=12, **rules):
    loans = Loans(*(np.array([each], float) for each in (age, 1200, rate, term, balance, 0.5)))
    rules = CashRules(**rules)
    probabilities = np.array([charge_off, payoff])[:, None, None] * np.ones(
        rules.months_left(loans)[0]
    )
    totals, flows = rules.project(loans, probabilities)
    return np.array(totals)[:, 0], np.array(flows)[:, 0]


def test_a_safe_loan_earns_its_interest_and_is_worth_nothing_at_its_own_rate():
    assert payment(1200, 0.12, 12) == pytest.approx(106.618546)
    assert project()[0][3] == pytest.approx(12 * 106.618546 - 1200)
    assert project(funding_rate=0.12)[0][3] == pytest.approx(0, abs=1e-9)
    assert project(rate=0, servicing=2)[0][3] == pytest.approx(-24)


def test_exposure_stops_at_the_last_payment_and_outlasts_maturity():
    totals, flows = project(0.1, age=10, rate=0, lag=3)
    defaults = 0.1 * 0.9 ** np.arange(4)  # Ages 11 to 14, having last paid at 8 to 11.
    assert_allclose(flows[1], defaults * [400, 300, 200, 100])
    assert totals[:2] == pytest.approx([defaults.sum(), flows[1].sum() / 2])
    assert_allclose(
        project(0.1, age=10, rate=0, lag=3, arrears=0.5)[1][1], defaults * [450, 350, 250, 150]
    )
    assert_allclose(
        project(0.1, age=10, rate=0, lag=3, balance=500)[1][1], defaults * [500, 500, 500, 250]
    )
    assert project(0.1, age=20)[0][0] == 0 < project(0.1, age=20, balance=50)[0][1]


@pytest.mark.parametrize("months_behind", [0, 2])
def test_arrears_on_a_stated_balance_are_beyond_what_open_loans_show(months_behind):
    """Interest-free loans of 1,200 repay 100 a month, and every borrower owes 70% of that."""
    age = np.tile(np.arange(2.0, 12), 8)
    failed = np.arange(80) < 40
    loans = {
        columns.STOP: age,
        columns.STATUS: failed * 1.0,
        columns.BALANCE: np.where(failed, 0, 0.7 * (1200 - 100 * age)),
        columns.LOST: 0.7 * (1200 - 100 * (age - 1 - months_behind)),
    }
    same = {columns.AMOUNT: 1200, columns.RATE: 0, columns.TERM: 12, columns.START: 0}
    same |= {columns.FIRST: 1, columns.UNTIL: np.nan}
    rows = ColumnBatch.of(loans | {name: np.full(80, value, float) for name, value in same.items()})
    rules = run(with_arrears(BookAsOf(np.inf, np.inf, False, 1), CashRules()), [rows])
    assert rules.stated_arrears == pytest.approx(months_behind, abs=1e-6)
    assert rules.arrears == pytest.approx(0.7 * months_behind - 0.3 * 6.5)
    flows = project(0.1, age=6, rate=0, balance=420, arrears=-2, stated_arrears=months_behind)[1]
    assert flows[1, 1] == pytest.approx(0.09 * (350 + 70 * months_behind))


def test_a_loan_that_fails_pays_no_interest_after_its_last_payment():
    loans, probabilities = (
        Loans(*np.array([[0], [1200], [0.12], [12], [np.nan], [0.0]])),
        np.zeros((2, 1, 14)),
    )
    probabilities[0, 0, 3] = 1
    assert CashRules(lag=3).project(loans, probabilities)[0][3] == pytest.approx([12])


def test_a_revolving_balance_follows_its_paydown_rule():
    totals, _ = project(0.02, balance=1000, term=np.inf, paydown=0.1)
    assert totals[1] == pytest.approx(0.5 * 1000 * 0.02 / (1 - 0.98 * 0.9), rel=0.01)


@given(st.floats(0, 0.5), st.floats(0, 0.5), st.integers(0, 11), st.floats(0, 2))
def test_the_principal_is_all_accounted_for(charge_off, payoff, age, rate):
    _, (defaults, lost, prepaid, balance) = project(charge_off, payoff, age, rate=rate)
    scheduled = np.append(
        Loans(*np.array([[age], [1200], [rate], [12], [np.nan], [0]])).owed(),
        project(age=age, rate=rate)[1][3],
    )
    paying = (1 - charge_off - payoff) ** np.arange(12 - age) - defaults
    assert (lost + prepaid - paying * np.diff(scheduled)).sum() == pytest.approx(scheduled[0])
    assert balance[-1] == pytest.approx(0, abs=1e-6)


def test_remaining_pd_divides_by_survival_from_all_causes():
    probabilities = np.array([0.01, 0.05])[:, None, None] * np.ones((1, 24))
    incidence = cumulative_incidence(probabilities)[0]
    hazard = np.diff(incidence, prepend=0) / (1 - np.append(0, incidence[0, :-1]))
    assert_allclose(from_subdistribution(hazard, probabilities[1] / 0.99), probabilities)


def test_a_scenario_reverts_to_the_historical_mean():
    history = MacroSeries(("jobs",), 0, np.array([[2.0], [4.0]]))
    assert extended(history, np.array([[9.0]]), 3).values[:, 0].tolist() == [2, 4, 9, 7, 5, 3, 3]


def simulated(name, rows=400_000, **world):
    chunks = (
        simulate.make_table(name, first, 20_000, 5, **world) for first in range(0, rows, 20_000)
    )
    return pd.concat(each.to_pandas() for each in chunks)


def forecasts_over_truth(growth, sales):
    """The loss and the defaults: by default, and then by a model told that there are no cycles."""
    loans, truth = (simulated(name, growth=growth, sales=sales) for name in ("loans", "truth"))
    dates, count = pd.to_datetime(loans["originated"]).dt, len(loans)
    status = loans["status"].map({"Current": 0, "Charged Off": 1, "Paid Off": 2, "Sold": 3})
    made = {columns.ORIGIN: (dates.year - 2021) * 12 + dates.month - 1, columns.STATUS: status}
    made |= {
        columns.AMOUNT: loans["amount"],
        columns.RATE: loans["rate"],
        columns.TERM: loans["term"],
    }
    made |= {columns.STOP: loans["age"], columns.START: np.zeros(count)}
    made |= dict.fromkeys([columns.BALANCE, columns.UNTIL], np.full(count, np.nan))
    made |= dict.fromkeys([columns.LANDMARK, columns.FIRST], np.ones(count))
    made[HASH] = scramble(np.arange(count, dtype=np.uint64)).view(np.int64)
    rows, book = ColumnBatch.of(dict(loans.items()) | made), BookAsOf(71, 71, False, simulate.LAG)

    settings = {"status": "status", "duration": "age", "lgd": 1, "default_lag": simulate.LAG}
    settings["loan"] = {"amount": "amount", "rate": "rate", "term": "term"}
    economy = simulate.unemployment()[:, None]
    history = MacroSeries(("unemployment",), 0, economy[:72])
    base = scenarios_of(history, {"base": economy[72:]}, {"base": 1}, 0)
    numbers = ("bureau_score", "utilisation", "inquiries", "amount", "rate", "term")
    ratios = []
    for effects in ({}, {"vintage_effects": False, "calendar_effects": False}):
        model = {"learner": "logistic_hazards", "robust": False} | effects
        config = LifetimeConfig(job="lifetime", data=loans, output="x", model=model, **settings)
        fitter = ForecastTrainer(config, numbers, ("product",), history)
        treatments = run(fitter.treat(book), [rows])
        (forecast,) = run(fitter.forecasts(book, treatments, fitter.champion()), [rows]).values()
        totals = forecast.totals(book.followed(rows), base)
        totals["expected_loss"] *= simulate.LGD
        figures = "expected_loss", "lifetime_pd"
        ratios.append([totals[name].sum() / truth[name].sum() for name in figures])

    if sales:
        rates = run(book_curves(book, Vintages(0, 71)), [rows])["payoff_treatments"]["default_rate"]
        censored, for_ever, until_snapshot, competing = rates
        assert for_ever < until_snapshot < competing < censored
    return ratios


def test_the_known_lifetime_loss_is_recovered():
    """Looking for cycles leans on the latest months, so chance moves each book by about 2%."""
    books = [forecasts_over_truth(*world) for world in [(0.0, 0.0), (0.04, 0.0), (0.02, 0.01)]]
    by_default, without_cycles = np.swapaxes(books, 0, 1)
    assert_allclose(by_default.mean(axis=0), 1, atol=0.02)
    assert_allclose(by_default, 1, atol=0.05)
    assert_allclose(without_cycles[:, 0], 1, atol=0.02)
    assert_allclose(without_cycles[:, 1], 1, atol=0.03)


def test_a_panel_recovers_the_known_lifetime_loss():
    """About 4,500 charge-offs are learned from, so chance alone moves the loss by about 2%."""
    panel, truth = (simulated(name, 60_000) for name in ("panel", "truth"))
    origin, month = (
        (dates.year - 2021) * 12 + dates.month - 1
        for dates in (pd.to_datetime(panel[name]).dt for name in ("originated", "month"))
    )
    age = (month - origin).to_numpy()
    code = panel["status"].map({"Current": 0, "Charged Off": 1, "Paid Off": 2, "Sold": 3})
    loan = pd.DataFrame({"age": age, "code": code.to_numpy()}).groupby(panel["loan_id"].to_numpy())
    stop, key = loan["age"].transform("max"), scramble(panel["loan_id"].to_numpy(np.uint64))
    made = {
        columns.ORIGIN: origin,
        columns.START: age,
        columns.STOP: stop,
        columns.STATUS: loan["code"].transform("max"),
        columns.UNTIL: np.where(age < stop, month + 1, np.nan),
        columns.LANDMARK: ((key % 12).astype(int) + age) % 12 == 0,
        columns.FIRST: age == 0,
        HASH: key.view(np.int64),
    }
    made |= {f"_obligor_{name}": panel[name] for name in ("amount", "rate", "term", "balance")}
    numbers = ("bureau_score", "utilisation", "inquiries", "amount", "rate", "term")
    rows = ColumnBatch.of({name: panel[name] for name in (*numbers, "days_past_due")} | made)
    config = LifetimeConfig(
        job="lifetime",
        data=panel,
        output="x",
        key="loan_id",
        snapshot="month",
        status="status",
        duration="age",
        lgd=1,
        default_lag=simulate.LAG,
        loan={"amount": "amount", "rate": "rate", "term": "term", "balance": "balance"},
    )
    book, economy = BookAsOf(71, 71, True, simulate.LAG), simulate.unemployment()[:, None]
    history = MacroSeries(("unemployment",), 0, economy[:72])
    trainer = ForecastTrainer(config, numbers, ("days_past_due",), history)
    treatments = run(trainer.treat(book), [rows])
    (forecast,) = run(trainer.forecasts(book, treatments, trainer.champion()), [rows]).values()
    base = scenarios_of(history, {"base": economy[72:]}, {"base": 1}, 0)
    loss = simulate.LGD * forecast.totals(book.followed(rows), base)["expected_loss"].sum()
    assert loss == pytest.approx(truth["expected_loss"].sum(), rel=0.06)
