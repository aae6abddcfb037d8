"""One panel with an LGD model, a moving feature, a lag and cards, by every path that scores it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import obligor
from obligor.lending.cash_flows import scheduled_share
from simulated_books import AS_OF, MONTHS, RATE, TERM, SecuredLoans, economy


def dates(months):
    return (np.datetime64("2020-01") + months).astype("datetime64[D]").astype(str)


def series(stress):
    table = pd.DataFrame(economy(stress).values, columns=["jobless", "prices"])
    return table.assign(month=dates(MONTHS))


def panel():
    """A fifth of the accounts are cards. A loan's realised LGD shows a month after charge-off."""
    loans = SecuredLoans(1_500)
    last = loans.age + ((loans.status == 1) & (loans.months_since > 0))
    loan, age = np.nonzero(np.arange(TERM + 2) <= last[:, None])
    card = loan % 5 == 0
    owed = np.where(card, 0.5, scheduled_share(np.array(RATE), np.array(TERM), age))
    columns = {
        "id": loan,
        "month": dates(loans.origin[loan] + age),
        "age": age,
        "status": np.where(age >= loans.age[loan], loans.status[loan], 0),
        "score": loans.score[loan],
        "ltv": loans.ltv[loan],
        "kind": loans.kind[loan],
        "amount": loans.amount[loan],
        "rate": RATE,
        "term": np.where(card, np.nan, TERM),
        "owed": owed * loans.amount[loan],
        "repays": np.where(loan % 2, 0.1, 0.3),
        "realised": np.where(age > loans.age[loan], loans.final_lgd[loan], np.nan),
    }
    return pd.DataFrame(columns)


def test_every_path_values_a_loan_alike(spark, tmp_path):
    rows = panel()
    rows.to_parquet(tmp_path / "panel.parquet")
    series(0).to_csv(tmp_path / "history.csv", index=False)
    paths = [series(0).assign(scenario="base"), series(1).assign(scenario="adverse")]
    pd.concat(paths).to_csv(tmp_path / "scenarios.csv", index=False)
    loan = {"amount": "amount", "rate": "rate", "term": "term", "balance": "owed"}
    config = {
        "job": "lifetime",
        "data": str(tmp_path / "panel.parquet"),
        "key": "id",
        "snapshot": "month",
        "duration": "age",
        "status": "status",
        "features": ["score"],
        "loan": loan | {"paydown": "repays"},
        "lgd": {"realised": "realised", "features": ["kind", "ltv_now"]},
        "moving_features": {"ltv_now": {"column": "ltv", "amortises": True, "index": "prices"}},
        "macro": {
            "history": str(tmp_path / "history.csv"),
            "scenarios": str(tmp_path / "scenarios.csv"),
            "columns": ["jobless", "prices"],
            "lags": {"jobless": 6},
            "signs": {"jobless": 1},
            "weights": {"base": 0.7, "adverse": 0.3},
        },
        "challengers": [],
        "landmark_months": 6,
        "backtest": {"dates": ["2024-12"]},
        "output": str(tmp_path / "runs"),
    }
    run = obligor.run(config, spark=spark)
    assert set(run.tables["lgd_terms"]["term"]) >= {"ltv_now", "jobless (lag 6)"}
    assert {"ltv_now", "jobless (lag 6)"} <= set(run.tables["terms"]["term"])
    exposure = run.tables["card_exposure"]
    assert_allclose(exposure["fitted"], exposure["balance"], rtol=1e-3)  # These cards stand still.
    assert run.tables["backtest"]["ratio"].between(0.7, 1.4).all()

    today = rows[(rows["month"] == dates(np.array(AS_OF))) & (rows["status"] == 0)]
    scores = obligor.load_model(run.path).predict(today.drop(columns="realised"), accept=True)
    assert scores["expected_loss"].round(2).sum() == pytest.approx(run.results["allowance"])

    today.drop(columns="realised").to_parquet(tmp_path / "today.parquet")
    frozen = {"model_from": str(run.path), "data": str(tmp_path / "today.parquet")}
    del config["backtest"]
    again = obligor.run(config | frozen | {"output": str(tmp_path / "again")}, spark=spark)
    assert again.results["allowance"] == run.results["allowance"]
