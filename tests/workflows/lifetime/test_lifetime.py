"""The lifetime job from end to end, and its six rules."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import obligor
from helpers import run_notebook
from obligor.errors import ObligorError
from obligor.workflows.common.config import load_config
from obligor.workflows.lifetime import simulate

LOAN = {"amount": "amount", "rate": "rate", "term": "term"}
TAPE = {"features": ["bureau_score"], "duration": "age", "loan": LOAN}
PANEL = {
    "features": ["bureau_score", "days_past_due"],
    "treatments": {"categorical": ["days_past_due"]},
    "snapshot": "month",
    "dates": {"origination": "originated"},
    "loan": LOAN | {"balance": "balance"},
    "backtest": {"dates": ["2025-06"]},
}


def simulated(name, rows=6000):
    return simulate.make_table(name, 0, rows, 1).to_pandas()


def config(rows, folder, **settings):
    path = folder / f"loans-{len(list(folder.iterdir()))}.parquet"
    rows.to_parquet(path)
    shared = {"job": "lifetime", "data": path, "key": "loan_id", "status": "status", "lgd": 0.85}
    output = {"path": folder / "runs", "format": "parquet"}
    return shared | {"default_lag": 4, "challengers": [], "output": output} | settings


def scores(run):
    return pd.read_parquet(run.path / "scores").set_index("loan_id").sort_index()


def test_the_notebook(spark, tmp_path):
    done = run_notebook("lifetime", spark, tmp_path, 8000)
    results, tables = done.run.results, done.run.tables
    assert results["lgd"] == pytest.approx(0.85, abs=0.03)
    assert tables["allowance"]["allowance"].sum() == pytest.approx(results["allowance"], abs=1e-6)
    losses = tables["scenarios"].set_index("scenario")
    assert losses["weight"] @ losses["expected_loss"] == pytest.approx(
        results["allowance"], rel=1e-5
    )
    assert losses["expected_loss"].idxmax() == "adverse"
    assert tables["backtest"].groupby("date")["model"].nunique().tolist() == [6, 6, 6]
    assert tables["backtest"].groupby("model")["ratio"].median().between(0.6, 1.5).all()
    assert done.scores["expected_loss"].sum() == pytest.approx(results["expected_loss"], rel=1e-5)
    assert "Back-test" in done.page


def test_the_least_config_and_scores_from_each_rows_age(spark, tmp_path):
    loans = simulated("loans")
    loans["status"] = loans["status"].map({"Charged Off": 1, "Paid Off": 2}).fillna(0)
    settings = TAPE | {"segment": "product", "cash_flows": True, "execution": "spark"}
    run = obligor.run(config(loans, tmp_path, **settings), spark)
    assert run.tables["backtest"]["date"].unique().tolist() == ["held-out loans"]
    assert run.tables["segments"]["fit"].tolist() == ["in one task"] * 3
    valued = scores(run).query("status == 'open'")
    assert_allclose(
        0.85 * valued["monthly_charge_off"].map(sum), valued["expected_loss"], atol=1e-6
    )

    # Rule 6, no forecast of the past: what is left to lose falls to nothing at maturity.
    one = pd.concat([loans[:1]] * 5).assign(loan_id=range(5), term=36, age=[0, 20, 38, 39, None])
    counts = obligor.score(run, one.drop(columns="status"), tmp_path / "scored.csv", spark)
    losses = pd.read_csv(tmp_path / "scored.csv").sort_values("loan_id")["expected_loss"].tolist()
    assert losses[0] > losses[1] > losses[2] > losses[3] == 0
    assert counts["unscorable"] == {"has no age from 0 on": 1}


@pytest.fixture(scope="module")
def panel(spark, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("panel"), simulated("panel")
    known = rows[pd.to_datetime(rows["month"]) < "2026-07"]
    settings = PANEL | {"overlays": [{"name": "Flood", "reason": "<b>new</b>", "amount": 1000.01}]}
    return folder, rows, obligor.run(config(known, folder, **settings), spark)


def test_rules_1_and_2_no_bias_and_no_memory_of_earlier_rows(panel):
    """A model of each row's own month would learn that nothing happens to an open loan."""
    _, rows, run = panel
    later = rows[pd.to_datetime(rows["month"]).dt.strftime("%Y-%m") == "2026-06"].set_index(
        "loan_id"
    )
    valued = scores(run).query("status == 'open'").join(later["days_past_due"])
    by_arrears = valued.groupby("days_past_due")["lifetime_pd"].mean()
    assert 0.02 < by_arrears[0] < 0.1 < 0.8 < by_arrears[90]
    assert run.tables["backtest"]["ratio"][0] == pytest.approx(1, abs=0.35)  # About 70 events.
    assert "&lt;b&gt;new" in run.report.read_text()


def test_rules_3_and_5_nothing_after_as_of_reaches_the_model(spark, panel, tmp_path):
    _, rows, run = panel
    future = pd.to_datetime(rows["month"]) >= "2026-07"
    spoiled = rows.assign(
        status=rows["status"].mask(future, "Charged Off"),
        bureau_score=rows["bureau_score"].mask(future, 0),
    )
    again = obligor.run(config(spoiled, tmp_path, **PANEL, as_of="2026-06"), spark)
    pd.testing.assert_frame_equal(scores(again), scores(run), atol=1e-6)


def test_rule_4_a_loans_rows_are_not_independent(spark, panel, tmp_path):
    _, rows, run = panel
    tape = obligor.run(config(simulated("loans"), tmp_path, **TAPE), spark)

    def error(each):
        terms = each.tables["terms"].query("term == 'bureau_score' and cause == 'charge-off'")
        return terms["std_error"].iloc[-1]

    # The months 13 and more ahead hold fewer events than the tape, however often each is seen.
    assert error(run) > error(tape)
    with pytest.raises(ObligorError, match=r"rows have the key .* set `snapshot`"):
        obligor.run(config(rows.assign(age=5), tmp_path, **TAPE), spark)


def test_rule_5_features_from_later_are_refused(tmp_path):
    loans = simulated("loans", 100)
    for feature in ("status", "age", "age / term"):
        with pytest.raises(ObligorError, match="known only later"):
            load_config(
                config(loans, tmp_path, **TAPE | {"derive": {"f": feature}, "features": "f"})
            )
    with pytest.raises(ObligorError, match="paydown"):
        load_config(
            config(loans, tmp_path, **TAPE | {"loan": {"amount": "amount", "rate": "rate"}})
        )


def test_the_next_run_rolls_forward_to_the_cent(spark, panel):
    folder, rows, first = panel
    run = obligor.run(config(rows, folder, **PANEL, as_of="2026-07"), spark)
    lines = run.tables["roll_forward"].set_index("line")["amount"]
    cents = (100 * lines).round()
    assert (lines["opening"], lines["closing"]) == (
        first.results["allowance"],
        run.results["allowance"],
    )
    assert cents[:-1].sum() == cents["closing"]
    july = rows[pd.to_datetime(rows["month"]).dt.strftime("%Y-%m") == "2026-07"]
    assert -lines["charge-offs"] == pytest.approx(
        july.query("status == 'Charged Off'")["balance"].sum()
    )
    assert (lines["overlay changes"], lines["scenario changes"]) == (-1000.01, 0)
    assert lines["new loans"] > 0 > lines["payoffs and sales"]
    assert 0 < abs(lines["model changes"]) < 0.1 * lines["closing"]


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"term": 0}, {}, r"rows have no positive 'term' \(first: loan_id 7000000000.*paydown"),
        ({"rate": 13.5}, {}, "loan.rate_unit"),
        ({"status": "Late"}, {}, "status Late.*Add it there"),
        ({"entered": 99}, {"entry": "entered"}, "do not enter before they end"),
    ],
)
def test_bad_loans_are_refused(spark, tmp_path, changes, settings, message):
    loans = simulated("loans", 200).assign(**changes)
    with pytest.raises(ObligorError, match=message):
        obligor.run(config(loans, tmp_path, **TAPE, **settings), spark)
    assert not list((tmp_path / "runs").iterdir())


def test_revolving_accounts_run_down_by_their_rule(spark, tmp_path):
    loans = simulated("loans", 3000).assign(term=np.nan, owed=500.0, kept=0.5)
    loan = LOAN | {"balance": "owed", "paydown": 0.1}
    run = obligor.run(config(loans, tmp_path, **TAPE | {"loan": loan, "lgd": "kept"}), spark)
    balance = run.tables["projection"]["balance"] / run.results["balance"]
    assert 0.85 < balance[0] < 0.9
    assert balance.iloc[-1] < 0.01
