"""The offer job from end to end."""

import numpy as np
import pandas as pd
import pytest

import obligor
from helpers import run_notebook
from obligor.errors import ObligorError
from obligor.workflows.lifetime import simulate as book
from obligor.workflows.offer import simulate
from obligor.workflows.offer.report import one_pass_in_words

OFFER = {"amount": "amount", "term": "term", "rate": "rate"}


def test_the_notebook_recovers_the_true_effects(spark, tmp_path):
    done = run_notebook("offer", spark, tmp_path, 20_000)
    tables = done.run.tables
    for row in tables["effects"].query("correction in ('none', 'reweighting')").to_dict("records"):
        start, end = (
            simulate.offer_effect(**dict.fromkeys(OFFER, 0) | {row["stage"]: row[at]})
            for at in ("from", "to")
        )
        # Six intervals are tried, so each is widened to 99.7%.
        assert abs(end - start - row["effect"]) < 1.5 * (row["high"] - row["effect"]), row
    errors = tables["corrections"].set_index("correction")["error"]
    assert abs(errors["reweighting"]) < 0.02
    assert errors["fuzzy"] > errors["none"] < errors["parcelling"]
    recipes = tables["recipes"].set_index("model")
    assert recipes["mean_pd"]["literal"] < 0.2 * recipes["mean_pd"]["staged"]
    assert done.scores["best_pd"].max() <= 0.25
    assert 0.8 < done.scores["supported"].mean() < 1
    assert "tested at random" in done.page
    assert done.run.results["pricing"]["rule"] == "withdrawn"
    assert "Profit is an upper bound" in done.page
    assert (done.scores["reason_1"].isna() == done.scores["best_rate"].notna()).all()
    cheapest = done.names["cheapest"].select("offer.offer_term").toPandas()
    assert cheapest["offer_term"].mode().tolist() == [60]

    new = simulate.make_table("", 0, 50, 9).to_pandas().drop(columns=list(OFFER))
    obligor.score(done.run, new, tmp_path / "best.csv", spark)
    assert obligor.score(done.run, new, tmp_path / "grid.csv", spark, grid=True)["rows"] == 50
    best, grid = (
        pd.read_csv(tmp_path / name, index_col="application_id")
        for name in ("best.csv", "grid.csv")
    )
    most = (
        grid.query("supported and within_limits and on_card and expected_profit > 0")
        .groupby(level=0)["expected_profit"]
        .max()
    )
    assert len(grid) == 5000
    assert best["pd"].isna().all()
    assert best["best_expected_profit"].dropna().to_dict() == pytest.approx(most.to_dict())


def test_another_first_stage_missing_offers_and_a_lifetime_run(spark, tmp_path):
    output = {"path": tmp_path / "lifetime", "format": "parquet"}
    loans = {
        "job": "lifetime",
        "data": book.make_table("loans", 0, 3000, 0).to_pandas(),
        "output": output,
    }
    loans |= {
        "features": ["bureau_score"],
        "duration": "age",
        "status": "status",
        "loan": OFFER,
        "lgd": 0.8,
        "challengers": [],
    }
    obligor.run(loans, spark)

    rows = simulate.make_table("", 0, 8000, 0).to_pandas()
    rows["ending"] = np.where(rows["bad"] == 1, "Charged Off", "Fully Paid")
    rows["months"] = 12
    rows["rate"] = 100 * rows["rate"].where(rows["status"] != "declined")
    config = {
        "job": "offer",
        "data": rows,
        "key": "application_id",
        "target": "bad",
        "features": ["bureau_score", "home"],
        "offer": OFFER,
    }
    config |= {
        "applications": {"status": "status", "correction": "fuzzy"},
        "lifetime": output["path"],
        "outcome_months": 12,
        "refit": True,
        "outcomes": {"status": "ending", "duration": "months"},
        "pricing": {"elasticity": 2},
    }
    config |= {
        "stages": {
            "first": "boosted_trees",
            "order": ["rate", "amount", "term"],
            "signs": {"rate": 1},
        }
    }
    config["output"] = output | {"path": tmp_path / "offers"}
    with pytest.raises(ObligorError, match=r"offer\.rate_unit"):
        obligor.run(config, spark)
    run = obligor.run(config | {"offer": OFFER | {"rate_unit": "percent"}}, spark)
    assert run.results["metrics"]["test"]["auc"] > 0.6
    obligor.score(run, rows[:200], tmp_path / "scores.csv", spark)
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert run.results["lgd"] == 0.8
    assert run.results["pricing"]["rule"] == "elasticity"
    assert run.tables["profit"]["loans"].iloc[-1] == run.results["metrics"]["test"]["rows"]
    assert scores["best_pd"].between(0.001, 0.5).mean() > 0.5
    assert (scores["log_odds_rate"].isna() == scores["pd"].isna()).all()

    # A row whose own offer is its best one has one PD, and an impossible offer has none.
    model = obligor.load_model(run)
    best = model.predict(rows[:200]).dropna(subset="best_pd")
    offered = rows.loc[best.index].assign(
        amount=best["best_amount"], term=best["best_term"], rate=100 * best["best_rate"]
    )
    assert model.predict(offered)["pd"].tolist() == pytest.approx(best["best_pd"].tolist())
    refused = model.predict(offered[:1].assign(amount=-5.0))
    assert refused["unscorable_reason"].tolist() == ["has no positive 'amount'"]
    assert refused["pd"].isna().all()


def test_booked_loans_alone_are_priced_by_the_hurdle_with_their_own_prepayment(spark, tmp_path):
    random = np.random.default_rng(0)
    rows = simulate.make_table("", 0, 6000, 0).to_pandas()
    made = random.integers(0, 60, len(rows))
    paid = np.minimum(random.geometric(0.04, len(rows)), rows["term"] - 1)
    failed = rows["would_be_bad"] == 1
    is_open = made + paid > 80
    first = np.datetime64("2015-01")
    rows = rows.assign(
        bad=(failed & ~is_open).astype(int),
        status=np.select([is_open, failed], ["Current", "Charged Off"], "Fully Paid"),
        made=(first + made).astype(str),
        last_paid=(first + np.minimum(made + paid, 80).to_numpy()).astype(str),
    )
    dates = {"origination": "made", "last_payment": "last_paid"}
    config = {
        "job": "offer",
        "data": rows,
        "target": "bad",
        "features": ["bureau_score", "utilisation"],
        "offer": OFFER,
        "outcomes": {"status": "status", "dates": dates, "default_lag": 3},
        "limits": {"max_pd": 0.3},
        "reasons": {"bureau_score": "Score too low"},
        "output": {"path": tmp_path, "format": "parquet"},
    }
    run = obligor.run(config, spark)
    assert (run.results["pricing"]["rule"], run.results["pricing"]["hurdle_rate"]) == (
        "hurdle",
        0.03,
    )
    assert "upper bound" not in run.report.read_text("utf-8")
    whole = run.tables["profit"].iloc[-1]
    assert whole["open"] == pytest.approx(is_open.mean(), abs=0.03)
    assert abs(whole["forecast_profit"] - whole["realised_profit"]) < 3 * whole["standard_error"]
    assert run.tables["hurdles"]["mean_rate"].is_monotonic_increasing

    scores = obligor.load_model(run).predict(rows)
    assert not (scores["best_amount"] > rows["amount"]).any()
    assert scores["best_rate"].corr(scores["log_odds_personal"], method="spearman") > 0.8
    assert scores["reason_1"].mode().item() == "Score too low"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcomes": {"status": "s"}}, "either `duration`"),
        ({"outcomes": {"status": "s", "duration": "score"}}, "known only after"),
        ({"pricing": {"take_up": 0.3}}, "without `pricing.elasticity`"),
    ],
)
def test_settings_that_cannot_be_obeyed_are_refused(settings, message):
    rows = pd.DataFrame({"score": [1]})
    config = {"job": "offer", "data": rows, "target": "bad", "features": ["score"]}
    with pytest.raises(ObligorError, match=message):
        obligor.run(config | {"offer": OFFER, "output": "runs"} | settings)


def test_the_words_on_one_pass_follow_its_figures():
    effects = {"stage": list(OFFER), "effect": [0.2, -0.5, 0.3], "one_pass": [0.6, -0.1, -0.1]}
    assert one_pass_in_words(pd.DataFrame(effects)).endswith(
        "larger for amount; smaller for term; of the other sign for rate."
    )
