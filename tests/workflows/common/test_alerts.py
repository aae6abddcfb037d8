"""How often each alert is raised, on batches whose truth is known. Nothing here starts Spark."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from obligor.algorithms.metrics import changes
from obligor.algorithms.metrics.changes import Estimate, Share
from obligor.algorithms.metrics.paired import ACTUAL
from obligor.algorithms.metrics.stability import psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.workflows.bad_account import monitor as bad_account
from obligor.workflows.common.alerts import scorable_check
from obligor.workflows.common.drift import Shift, psi_alerts
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT
from obligor.workflows.income import monitor as income
from obligor.workflows.lifetime import monitor as lifetime


def alerts(checks):
    return [check.name for check in checks if check.change.is_alert]


def accounts(random, rows, signal=1.0, odds=1.0, goods_kept=1.0):
    """About 10% are bad, and the AUC is 0.75. `signal` is what the PD still knows of the risk."""
    seen, unseen = random.normal(size=(2, rows))
    risk = signal * seen + np.sqrt(1 - signal**2) * unseen
    bad = random.random(rows) < expit(risk - 2.5 + np.log(odds))
    weight = np.where(bad, 1, 1 / goods_kept)
    batch = ColumnBatch.of({ACTUAL: bad * 1.0, "pd": expit(seen - 2.5), SAMPLE_WEIGHT: weight})
    return batch.take(bad | (random.random(rows) < goods_kept))


def incomes(random, rows, signal=1.0, level=1.0, spread=0.3):
    seen, unseen, noise = random.normal(size=(3, rows))
    estimate = 50_000 * np.exp(0.4 * seen)
    actual = 50_000 * level * np.exp(0.4 * (signal * seen + np.sqrt(1 - signal**2) * unseen))
    ends = {"income_low": estimate * np.exp(-0.385), "income_high": estimate * np.exp(0.385)}
    return ColumnBatch.of(
        {ACTUAL: actual * np.exp(spread * noise), "income_estimate": estimate, **ends}
    )


def judge_accounts(tested, batch):
    return run(bad_account.judge(tested, tested), [batch])


def judge_incomes(tested, batch):
    return run(income.judge(tested | {"log_rmse": 0.3}), [batch])


def rates(job, rows, batches, tested_rows=3000, **change):
    """The share of batches with each alert. Every tenth batch has a new test sample."""
    make, judge = {"pd": (accounts, judge_accounts), "income": (incomes, judge_incomes)}[job]
    random = np.random.default_rng(0)
    raised = Counter()
    for number in range(batches):
        if number % 10 == 0:
            tested = judge({"rows": 100}, make(random, tested_rows)).figures
        raised.update(alerts(judge(tested, make(random, rows, **change)).checks))
    return {name: count / batches for name, count in raised.items()}


@pytest.mark.parametrize("job", ["pd", "income"])
@pytest.mark.parametrize("rows", [1, 20, 200, 2000])
def test_a_sound_batch_seldom_raises_an_alert(job, rows):
    assert sum(rates(job, rows, 200).values()) <= 0.015


def test_sampled_goods_raise_no_alert_and_hide_none():
    assert sum(rates("pd", 5000, 200, goods_kept=0.1).values()) <= 0.015
    assert rates("pd", 5000, 20, goods_kept=0.1, odds=2)["actual_to_expected"] == 1


def test_a_huge_batch_raises_none_for_a_trivial_change():
    assert not rates("pd", 190_000, 1, 190_000, signal=0.96, odds=1.1)
    assert not rates("income", 190_000, 1, 190_000, signal=0.98, level=1.03)
    huge = 20_000_000
    assert not alerts([scorable_check(Share(0.94, huge), Share(0.93, huge), {})])


@pytest.mark.parametrize(
    ("job", "rows", "change", "alert"),
    [
        ("pd", 600, {"signal": 0}, "auc"),
        ("pd", 2000, {"signal": 0, "tested_rows": 300}, "auc"),
        ("pd", 10_000, {"signal": 0.6}, "auc"),
        ("pd", 1000, {"odds": 2.2}, "actual_to_expected"),
        ("pd", 2000, {"odds": 0.45}, "actual_to_expected"),
        ("income", 300, {"signal": 0.3}, "concordance"),
        ("income", 500, {"spread": 0.5}, "wpe_20"),
        ("income", 500, {"spread": 0.5}, "interval_coverage"),
        ("income", 200, {"level": 1.2}, "actual_to_expected"),
    ],
)
def test_a_real_fall_is_noticed(job, rows, change, alert):
    assert rates(job, rows, 40, **change)[alert] >= 0.9


@pytest.mark.parametrize("rows", [1, 5, 30, 300, 3000])
@pytest.mark.parametrize("usual", [1, 0.998, 0.94, 0.6])
def test_the_exact_false_alarm_rate_of_the_scorable_rate(rows, usual):
    scored = np.arange(rows + 1)
    checks = (scorable_check(Share(usual, 5000), Share(count / rows, rows), {}) for count in scored)
    raised = [check.change.is_alert for check in checks]
    assert stats.binom.pmf(scored, rows, usual) @ raised < 0.005


def test_half_of_a_small_batch_unscorable_is_an_alert():
    check = scorable_check(Share(0.94, 5000), Share(14 / 30, 30), {"thin file": 15, "dead": 1})
    assert check.change.is_alert
    assert check.message == (
        "53.3% of rows cannot be scored, against 6.0% in training. The commonest reason is: "
        "thin file."
    )


@pytest.mark.parametrize("forecast", [0.01, 0.5, 5, 50, 500])
def test_a_lifetime_forecast_allows_for_the_poisson_error(forecast):
    results = {"tables": {}, "loans": {"charged off": 10_000}}

    def is_raised(charge_offs):
        figures = {"charge_offs": charge_offs, "forecast_charge_offs": forecast, "months": 3}
        return bool(alerts(lifetime.checks(figures, np.nan, results)))

    counts = np.arange(700)
    assert stats.poisson.pmf(counts, forecast) @ list(map(is_raised, counts)) < 0.01
    assert is_raised(round(2 * forecast) + 6)


def test_a_lifetime_auc_is_judged_against_the_back_tests():
    trial = {"model": "hazards", "auc": 0.72, "actual_events": 400, "loans": 5000}
    results = {"model": "hazards", "tables": {"backtest": [trial]}}
    for auc, expected in [(0.66, []), (0.5, ["auc"])]:
        figures = {"rows": 10_000, "charge_offs": 300, "auc": auc}
        assert alerts(lifetime.checks(figures, 0.015, results)) == expected


@pytest.mark.parametrize("rows", [10, 40, 150])
def test_chance_is_no_drift_but_a_shift_is(rows):
    random = np.random.default_rng(0)
    before = np.full(10, 500)

    def raised(shares):
        batches = random.multinomial(rows, shares, 20)
        shifts = [Shift("x", "'x'", psi(before, now), before, now) for now in batches]
        return psi_alerts(shifts, rows, 0.25)

    assert np.mean([bool(raised(before / 5000)) for _ in range(100)]) <= 0.01
    assert len(raised([1] + [0] * 9)) == 20


def test_the_statistics_against_published_values():
    # Hanley and McNeil (1982): 51 abnormal and 58 normal images, an area of 0.893.
    assert changes.auc_error(0.893, 51, 58) == pytest.approx(0.032, abs=1e-3)
    table = [[940, 60], [80.5, 19.5]]  # Half a row nearer, for continuity.
    g_statistic = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")[0]
    fall = changes.share_fall(Share(0.94, 1000), Share(0.8, 100), 0.03)
    assert fall.standard_errors**2 == pytest.approx(g_statistic)
    assert not changes.ranking_fall(Estimate(0.7, 0.01), Estimate(0.9, 0.01), 0.025).is_alert
