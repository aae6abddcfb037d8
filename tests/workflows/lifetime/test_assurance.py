"""The interval, the refusal of a cheaper downside, and the findings, without Spark."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from obligor.algorithms.survival.months import MacroSeries
from obligor.core.blocks import scramble
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.core.reserved import HASH
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.scenarios import scenarios_of
from obligor.workflows.lifetime import findings, simulate
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.downside import refuse_cheaper_downside
from obligor.workflows.lifetime.fitting import ForecastTrainer
from obligor.workflows.lifetime.interval import LossSpread, interval

BOOK = BookAsOf(71, 71, False, simulate.LAG)
SERIES = np.column_stack([simulate.unemployment()[:72], np.cos(np.arange(72) / 3)])
HISTORY = MacroSeries(("unemployment", "rates"), 0, SERIES)


def scenarios(**unemployment):
    paths = {name: np.tile([level, 0.0], (24, 1)) for name, level in unemployment.items()}
    return scenarios_of(HISTORY, paths, dict.fromkeys(paths, 1 / len(paths)), 12)


@pytest.fixture(scope="module")
def fitted():
    loans = simulate.make_table("loans", 0, 12_000, 1).to_pandas()
    dates = pd.to_datetime(loans["originated"]).dt
    codes = {"Current": 0, "Charged Off": 1, "Paid Off": 2, "Sold": 3}
    terms = {name: name for name in ("amount", "rate", "term")}
    made = {f"_obligor_{name}": loans[name] for name in terms} | {
        columns.ORIGIN: (dates.year - 2021) * 12 + dates.month - 1,
        columns.STATUS: loans["status"].map(codes),
        columns.STOP: loans["age"],
        HASH: scramble(np.arange(len(loans), dtype=np.uint64)).view(np.int64),
    }
    same = {columns.START: 0.0, columns.BALANCE: np.nan, columns.UNTIL: np.nan}
    same |= {columns.LANDMARK: 1.0, columns.FIRST: 1.0}
    rows = ColumnBatch.of(dict(loans.assign(**made, **same).items()))
    given = {"status": "status", "duration": "age", "lgd": 1, "default_lag": simulate.LAG}
    config = LifetimeConfig(job="lifetime", data=loans, output="x", loan=terms, **given)
    trainer = ForecastTrainer(config, ("bureau_score",), (), HISTORY)
    treatments = run(trainer.treat(BOOK), [rows])
    (forecast,) = run(trainer.forecasts(BOOK, treatments, trainer.champion()), [rows]).values()
    return forecast, rows


@pytest.mark.parametrize("cause", [1, 2])
def test_the_intervals_gradient_is_the_losses_derivative(fitted, cause):
    forecast, rows = fitted
    loans = BOOK.followed(rows)
    paths = scenarios(base=5, adverse=8)
    model = forecast.grouped.pooled
    knots = len(model.calendar[cause].knots)
    moves = np.random.default_rng(0).normal(size=knots + len(model.vintage[cause].knots))

    def loss(step):
        calendar, vintage = (
            own | {cause: replace(own[cause], values=own[cause].values + step * move)}
            for own, move in ((model.calendar, moves[:knots]), (model.vintage, moves[knots:]))
        )
        grouped = replace(
            forecast.grouped, pooled=replace(model, calendar=calendar, vintage=vintage)
        )
        return replace(forecast, grouped=grouped).totals(loans, paths)["expected_loss"].sum()

    _, _, gradients, *_ = LossSpread(forecast, paths).sums(loans)
    derivative = (loss(1e-4) - loss(-1e-4)) / 2e-4
    assert gradients[cause][-len(moves) :] @ moves == pytest.approx(derivative, rel=1e-5)


def test_chance_and_scenarios_widen_the_interval_by_their_variances(fitted):
    forecast, rows = fitted
    loans = BOOK.followed(rows)
    paths = scenarios(base=5, adverse=8)
    spread = LossSpread(forecast, paths, horizon=1)
    by_scenario, chance, gradients, *others = spread.sums(loans)
    binomial = 0
    for part in forecast.parts(loans, paths, 1):
        at_risk = part.flows.defaults[:, 0] > 0
        odds_against = 1 / part.flows.defaults[at_risk, 0] - 1
        binomial += odds_against @ part.totals.expected_loss[at_risk] ** 2 / 2
    assert chance == pytest.approx(binomial)
    exact_model = {cause: 0 * gradient for cause, gradient in gradients.items()}
    deviation = spread.of((by_scenario, chance, exact_model, *others), 0)
    relative_variance = (chance + by_scenario.var()) / by_scenario.mean() ** 2
    assert np.expm1(deviation**2) == pytest.approx(relative_variance)
    assert interval(100, 0.1) == pytest.approx((87.972, 113.673), abs=1e-3)


def test_a_cheaper_downside_is_refused_by_its_series(fitted):
    forecast, rows = fitted

    def check(paths, stated=None):
        loans = BOOK.followed(rows)
        totals = (forecast.totals(loans, [replace(path, weight=1)]) for path in paths)
        losses = pd.DataFrame({"expected_loss": [own["expected_loss"].sum() for own in totals]})
        losses["scenario"] = [path.name for path in paths]
        return run(refuse_cheaper_downside(forecast, BOOK, paths, losses, stated), [rows])

    assert check(scenarios(upside=3, base=5, adverse=8)) is None
    assert check(scenarios(base=5, adverse=3), stated=()) is None
    with pytest.raises(
        ObligorError, match=r"'Severe' costs .* path of 'unemployment' \(-[\d.]+%\)\."
    ):
        check(scenarios(upside=3, base=5, Severe=4))
    with pytest.raises(ObligorError, match="'s3' costs"):
        check(scenarios(s1=5, s3=4), stated=["S3"])
    with pytest.raises(ObligorError, match="no scenario is 's4'"):
        check(scenarios(s1=5, s3=4), stated=["s4"])


def test_thin_history_is_a_finding(fitted):
    _, rows = fitted
    assert run(findings.thin_history(BOOK, 0), [rows]) == []
    short, few = run(findings.thin_history(replace(BOOK, month=20), 0), [rows])
    assert "20 months" in short
    assert "charge-offs" in few
    new_term = rows.take((rows.number(columns.TERM) == 36) | (rows.number(columns.ORIGIN) > 62))
    (finding,) = run(findings.thin_history(BOOK, 0), [new_term])
    assert finding.startswith("Loans of 60 months")


def test_a_test_fails_only_beyond_chance_and_far_challengers_are_named():
    results = {"model": "m"}
    tested = {"date": ["2020-01", "2021-01", "2022-01"], "model": "m", "months": 12}
    tested |= {"ratio": [1.5, 1.5, 1.1], "actual_events": [10, 500, 5000]}
    rates = {"model": ["m", "near", "far", "unfitted"], "loss_rate": [0.1, 0.11, 0.07, np.nan]}
    tables = {"backtest": pd.DataFrame(tested), "challengers": pd.DataFrame(rates)}
    (failed,) = findings._failed_tests(results, tables)
    assert failed.endswith("was 1.50 (2021-01, 12 months on).")
    (apart,) = findings._far_challengers(results, tables)
    assert apart.endswith("is 0.70 for far.")
