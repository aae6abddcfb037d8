"""The lifetime job from end to end, and its six rules."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

import obligor
from helpers import run_notebook
from obligor.errors import ObligorError
from obligor.workflows.common.config import load_config
from obligor.workflows.lifetime import simulate

FORMAT_1 = Path(__file__).parents[2] / "saved" / "format-1.zip"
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
    # Three dates have about 550 charge-offs, so chance alone moves a ratio by about 5%.
    events = tables["backtest"].groupby("model")[["forecast_events", "actual_events"]].sum()
    assert_allclose(events["forecast_events"], events["actual_events"], rtol=0.12)
    assert done.scores["expected_loss"].sum() == pytest.approx(results["expected_loss"], rel=1e-5)
    assert results["allowance_low"] < results["allowance"] < results["allowance_high"]
    checks = tables["backtest_checks"].set_index("date")
    champion = tables["backtest"].query("model == 'logistic_hazards'").set_index("date")
    assert_allclose(checks["ratio"], champion["ratio"])
    assert checks["ratio_on_real_path"].notna().all()
    assert checks["net_months"].fillna(0).tolist() == [21, 10, 0]
    harsher = losses["expected_loss"] @ pd.Series({"base": 0.3, "adverse": 0.6, "benign": 0.1})
    assert done.names["what_if"].results["allowance"] == pytest.approx(harsher, rel=1e-5)
    by_pool = tables["backtest_pools"].groupby("date")[["forecast_principal", "actual_principal"]]
    assert_allclose(by_pool.sum(), champion[["forecast_principal", "actual_principal"]])
    assert tables["backtest_retraining"]["months_old"].max() == 22
    assert "What retraining gains" in done.page


def test_the_least_config_and_scores_from_each_rows_age(spark, tmp_path):
    loans = simulated("loans")
    loans["status"] = loans["status"].map({"Charged Off": 1, "Paid Off": 2}).fillna(0)
    settings = TAPE | {"segment": "product", "cash_flows": True, "execution": "spark"}
    run = obligor.run(config(loans, tmp_path, **settings), spark)
    assert run.tables["backtest"]["date"].unique().tolist() == ["held-out loans"]
    assert "held-out loans of the same period" in run.results["summary"]
    assert "back-test" not in run.results["summary"]
    assert any("no back-test at a past date" in finding for finding in run.results["findings"])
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
    model = obligor.load_model(run)
    ended = model.predict(one[:3].assign(status=[0, 1, 2]))
    assert ended["lifetime_pd"].notna().tolist() == [True, False, False]
    assert ended["unscorable_reason"].iloc[1] == "has ended"
    odd_rate = model.predict(one[:2].drop(columns="status").assign(rate=[0.1, 13.5]))
    assert odd_rate["expected_loss"].notna().tolist() == [True, False]
    assert "may be a percentage" in odd_rate["unscorable_reason"].iloc[1]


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
    # So few events would hide a bias, which the tests of `lending` measure on far more loans.
    tested = run.tables["backtest"].iloc[0]
    month = pd.to_datetime(rows["month"]).dt.strftime("%Y-%m")
    then_open = rows.loc[(month == "2025-06") & (rows["status"] == "Current"), "loan_id"]
    followed = rows[rows["loan_id"].isin(then_open) & (month <= "2026-06")]
    lost = followed.query("status == 'Charged Off'")["balance"].sum()
    assert (tested["loans"], tested["months"]) == (len(then_open), 12)
    assert lost < tested["actual_principal"] < lost / 0.997**12  # Weighted up for sales.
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
    unscorable = {"unscorable": {"no file": "loan_id % 20 = 0 AND month >= '2026-07-01'"}}
    run = obligor.run(config(rows, folder, **PANEL, **unscorable, as_of="2026-07"), spark)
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
    still_open = july.query("status == 'Current'")
    assert run.results["balance_read"] == pytest.approx(still_open["balance"].sum())
    assert run.results["unscorable_loans"] == (still_open["loan_id"] % 20 == 0).sum()
    paid = july.query("status in ('Paid Off', 'Sold')")["loan_id"]
    assert -lines["payoffs and sales"] == pytest.approx(scores(first)["allowance"][paid].sum())
    assert (lines["overlay changes"], lines["scenario changes: paths"]) == (-1000.01, 0)
    assert lines["new loans"] > 0 > lines["payoffs and sales"]
    assert 0 < abs(lines["model changes"]) < 0.1 * lines["closing"]


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"term": 0}, {}, r"rows have no positive 'term' \(first: loan_id 7000000000.*paydown"),
        ({"term": 3}, {}, "outlived their term, 'term'.*in years"),
        ({"status": ["Paid Off", "Charged Off", None, None] * 50}, {}, "If blank means open"),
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


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"landmark_months": 3}, "landmark_months"),
        ({"recovery_months": 6}, "recovery_months"),
        ({"model": {"learner": "cox", "cause": 2}}, "takes no `cause`"),
        ({"dates": {"origination": "a", "end": "b", "last_payment": "c"}}, "not both"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, settings, message):
    with pytest.raises(ObligorError, match=message):
        load_config(config(simulated("loans", 10), tmp_path, **TAPE, **settings))


def test_every_open_dollar_is_reserved_for_or_accounted_for(spark, tmp_path):
    loans = simulated("loans", 3000).assign(thin=False, disputed=False)
    is_open = loans["status"] == "Current"
    loans["status"] = loans["status"].mask(is_open, None)
    loans["owed"] = (0.6 * loans["amount"] * is_open).round(2)
    settings = TAPE | {
        "loan": LOAN | {"balance": "owed"},
        "statuses": {"open": [""]},
        "pool": "product",
        "unscorable": {"thin file": "thin"},
        "exclude": {"disputed": "disputed"},
    }
    first = obligor.run(config(loans, tmp_path, **settings), spark)
    before = scores(first)["allowance"]

    group = loans["loan_id"] % 10
    loans = loans.assign(thin=group < 2, disputed=group == 2)
    loans.loc[group == 3, "age"] = np.nan
    loans.loc[group == 0, "product"] = "new"
    run = obligor.run(config(loans, tmp_path, **settings, previous=first.path), spark)
    lines = run.tables["reconciliation"].set_index("line")
    assert lines["balance"].to_dict() == pytest.approx(
        {
            "read": loans["owed"].sum(),
            "excluded: disputed": loans["owed"][group == 2].sum(),
            "unscorable: no age or date": loans["owed"][group == 3].sum(),
            "unscorable: thin file": loans["owed"][group < 2].sum(),
            "measured": loans["owed"][group > 3].sum(),
        }
    )
    valued = scores(run).query("status == 'open'")
    measured = valued[valued["unscorable_reason"].isna()]
    unscorable = valued.drop(measured.index)
    sums = measured.groupby("pool")[["allowance", "balance"]].sum()
    sums.loc["new"] = sums.sum()
    coverage = unscorable["pool"].map(sums["allowance"] / sums["balance"])
    assert_allclose(unscorable["allowance"], unscorable["balance"] * coverage, atol=0.0051)
    assert run.results["allowance"] == pytest.approx(valued["allowance"].sum())
    assert run.tables["pools"]["allowance"].sum() == pytest.approx(run.results["allowance"])

    moves = run.tables["roll_forward"].set_index("line")["amount"]
    assert (moves["payoffs and sales"], moves["new loans"], moves["ageing"]) == (0, 0, 0)
    assert moves["exclusions"] == pytest.approx(-before[before.index % 10 == 2].sum())
    assert moves["unscorable loans"] == pytest.approx(
        unscorable["allowance"].sum() - before[unscorable.index].sum()
    )
    assert "unscorable: thin file" in run.report.read_text()


def test_revolving_accounts_run_down_by_their_rule(spark, tmp_path):
    loans = simulated("loans", 3000).assign(term=np.nan, owed=500.0, kept=0.5)
    loan = LOAN | {"balance": "owed", "paydown": 0.1}
    run = obligor.run(config(loans, tmp_path, **TAPE | {"loan": loan, "lgd": "kept"}), spark)
    balance = run.tables["projection"]["balance"] / run.results["balance"]
    assert 0.85 < balance[0] < 0.9
    assert balance.iloc[-1] < 0.01


def test_a_quarterly_panel_in_which_sold_loans_vanish(spark, tmp_path):
    """It keeps each loan's last month, dated at the end of that quarter, unless it was sold."""
    rows = simulated("panel", 12_000)
    quarter = pd.to_datetime(rows["month"]).dt.to_period("Q")
    rows = rows.assign(month=quarter.dt.end_time.dt.date).sort_values("month", kind="stable")
    rows = rows.drop_duplicates(["loan_id", "month"], keep="last")
    sold = rows.loc[rows["status"] == "Sold", "loan_id"]
    rows = rows[rows["status"] != "Sold"]
    settings = PANEL | {"period": "quarter", "backtest": False}
    run = obligor.run(config(rows, tmp_path, **settings), spark)

    vanished = scores(run).query("status == 'vanished'")
    assert set(vanished.index) == set(sold) & set(rows["loan_id"]) != set()
    assert vanished["allowance"].isna().all()
    assert run.results["loans"]["sold"] == 0
    # Chance alone moves the forecast of so few loans by about 6%.
    truth = simulated("truth", 12_000)["expected_loss"].sum()
    assert run.results["allowance"] == pytest.approx(truth, rel=0.12)


def test_a_model_of_format_1_may_be_the_approved_one(spark, tmp_path):
    """The saved run keeps only its model, so the rest is written here as that version wrote it."""
    shutil.unpack_archive(FORMAT_1, tmp_path / "saved")
    old = tmp_path / "saved" / "lifetime"
    model = obligor.load_model(old)
    features = json.loads((old / "model" / "model.json").read_text())["model"]["preparation"]
    features = [name for name in features["features"] if name != "age"]
    results = {"job": "lifetime", "run": "approved", "model": "logistic_hazards", "as_of": None}
    (old / "results.json").write_text(json.dumps(results | {"selected": features}))
    settings = {"default_lag": 4, "segment": None, "discounted": False, "payoffs": "competing"}
    settings |= {"features": features, "lgd": 0.9, "treatments": {"max_vif": None}}
    (old / "config.yaml").write_text(yaml.safe_dump(settings))

    loans = simulated("loans", 500).query("status == 'Current'")
    given = {"duration": "age", "loan": LOAN, "lgd": 0.9, "model_from": old}
    run = obligor.run(config(loans, tmp_path, **given), spark)
    expected = model.predict(loans)["expected_loss"].round(2).sum()
    assert run.results["allowance"] == pytest.approx(expected)
    assert run.results["allowance_low"] < expected < run.results["allowance_high"]
    assert run.results["model_run"] == "approved"
