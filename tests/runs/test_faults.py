"""Interruptions, rivals, and tables that are not as clean as they might be."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import obligor
from helpers import small_job
from obligor import models
from obligor.core.machine import process_space
from obligor.data import population
from obligor.errors import ObligorError
from obligor.runs import scratch
from obligor.workflows.common import training


def figures(run):
    return run.results["metrics"]["test"]


@pytest.fixture(scope="module")
def clean(spark, tmp_path_factory):
    return figures(
        obligor.run(small_job("bad_account", tmp_path_factory.mktemp("clean"))[0], spark)
    )


def test_a_rerun_clears_what_was_abandoned_and_resumes(spark, clean, tmp_path, monkeypatch, caplog):
    config, _ = small_job("bad_account", tmp_path)
    with monkeypatch.context() as killed:  # A killed process runs no clean-up.
        killed.setattr(scratch, "remove", lambda folder: None)
        killed.setattr(training, "write_results", lambda *_: sys.exit(9))
        with pytest.raises(SystemExit):
            obligor.run(config, spark)
    with pytest.raises(ObligorError, match="no finished run"):
        obligor.load_run(tmp_path / "runs")
    (left,) = (tmp_path / "runs").iterdir()
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    (left / "owner.json").write_text(
        json.dumps({"host": process_space(), "process": gone.pid, "seen": 0})
    )

    with caplog.at_level("INFO", "obligor"):
        run = obligor.run(config, spark)
    assert "resuming" in caplog.text
    assert (figures(run), list((tmp_path / "runs").iterdir())) == (clean, [run.path])


def test_two_runs_at_once_both_survive(spark, clean, tmp_path):
    config, _ = small_job("bad_account", tmp_path)
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: obligor.run(config, spark), range(2)))
    assert sorted(each.path for each in runs) == sorted((tmp_path / "runs").iterdir())
    assert list(map(figures, runs)) == [clean, clean]


def test_data_that_changes_during_a_run(spark, clean, tmp_path, monkeypatch):
    config, rows = small_job("bad_account", tmp_path)
    spark.createDataFrame(rows.drop(columns="bad")).write.format("delta").save(
        str(tmp_path / "table")
    )
    rows.to_parquet(tmp_path / "rows.parquet")
    write = population.materialised

    def changing(frame, folder):
        spark.sql(f"DELETE FROM delta.`{tmp_path / 'table'}` WHERE would_be_bad = 1")
        written = write(frame, folder)
        rows[:10].to_parquet(tmp_path / "rows.parquet")
        return written

    monkeypatch.setattr(population, "materialised", changing)
    assert figures(obligor.run(config | {"data": tmp_path / "table"}, spark)) == pytest.approx(
        clean
    )
    rows.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(ObligorError, match="changed while it was being read"):
        obligor.run(config | {"data": tmp_path / "rows.parquet"}, spark)


def test_numbers_as_text_and_excel_give_the_clean_result(spark, clean, tmp_path):
    config, rows = small_job("bad_account", tmp_path)
    typed = rows.assign(
        bureau_score=rows["bureau_score"].map("${:,.0f}".format),
        utilisation=rows["utilisation"].map("{:.1%}".format),
    )
    assert figures(obligor.run(config | {"data": typed}, spark)) == pytest.approx(clean)
    with pytest.raises(ObligorError, match="'utilisation' holds numbers as text"):
        models.Lasso(features_col=["utilisation"], label_col="income").fit(
            spark.createDataFrame(typed[["utilisation", "income"]])
        )

    with pd.ExcelWriter(tmp_path / "homes.xlsx") as workbook:
        pd.DataFrame([["About this file"]]).to_excel(workbook, sheet_name="Notes")
        rows[["id", "home"]].rename(columns=str.upper).to_excel(
            workbook, sheet_name="Homes", startrow=2, index=False
        )
    config |= {"data": rows.drop(columns="home")}
    with pytest.raises(ObligorError, match="`sheet` to one of: Notes, Homes"):
        obligor.run(config | {"joins": [tmp_path / "homes.xlsx"]}, spark)
    run = obligor.run(
        config | {"joins": [{"path": tmp_path / "homes.xlsx", "sheet": "Homes"}]}, spark
    )
    assert figures(run) == pytest.approx(clean)


def test_lending_clubs_file_loads_as_published(spark, real_data, tmp_path):
    loan = {"amount": "funded_amnt", "rate": "int_rate", "term": "term", "balance": "out_prncp"}
    config = {
        "job": "lifetime",
        "data": real_data("lendingclub_2007_2018_sample.csv.gz"),
        "loan": loan,
    }
    config |= {
        "features": ["fico_range_low"],
        "status": "loan_status",
        "lgd": 0.9,
        "default_lag": 5,
    }
    config |= {
        "statuses": {
            "open": ["Current", "Late*", "In Grace*"],
            "charged_off": ["*Charged Off", "Default"],
            "paid_off": ["*Fully Paid"],
        }
    }
    config |= {
        "dates": {"origination": "issue_d", "last_payment": "last_pymnt_d"},
        "as_of": "2019-03",
    }
    config |= {"challengers": [], "output": {"path": tmp_path, "format": "parquet"}}
    with pytest.raises(ObligorError, match=r"'int_rate' above 1.*loan\.rate_unit"):
        obligor.run(config, spark)
    results = obligor.run(config | {"loan": loan | {"rate_unit": "percent"}}, spark).results
    assert results["loans"]["open"] == pytest.approx(777, abs=2)
    assert 0.04 < results["allowance"] / results["balance"] < 0.2
