"""The offer job from end to end."""

import pandas as pd
import pytest

import obligor
from helpers import run_notebook
from obligor.errors import ObligorError
from obligor.workflows.lifetime import simulate as book
from obligor.workflows.offer import simulate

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

    new = simulate.make_table("", 0, 50, 9).to_pandas().drop(columns=list(OFFER))
    obligor.score(done.run, new, tmp_path / "best.csv", spark)
    assert obligor.score(done.run, new, tmp_path / "grid.csv", spark, grid=True)["rows"] == 50
    best, grid = (
        pd.read_csv(tmp_path / name, index_col="application_id")
        for name in ("best.csv", "grid.csv")
    )
    most = (
        grid.query("supported and within_limits and expected_profit > 0")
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
