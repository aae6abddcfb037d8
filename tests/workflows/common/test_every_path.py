"""A row scores the same by every path, however it is saved, alone or in a batch."""

from uuid import uuid4

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import obligor
from obligor.settings.sources import Tracking
from obligor.workflows.tracking import log_run

RANDOM = np.random.default_rng(0)
COUNT = 1500
TYPED = pd.DataFrame(
    {
        "id": np.arange(COUNT),
        "lever": RANDOM.uniform(0.5, 2, COUNT).round(3),
        "limit": np.where(RANDOM.random(COUNT) < 0.2, np.nan, RANDOM.integers(900, 9000, COUNT)),
        "code": RANDOM.choice([3.0, 7.0, 20_000_000.0], COUNT),
        "region": RANDOM.choice(["NA", "İzmir", "ΟΔΟΣ", None], COUNT),
        "opened": np.datetime64("2019-01-01", "us")
        + RANDOM.integers(0, 900, COUNT) * np.timedelta64(1, "D"),
    }
)
RISK = (
    TYPED["lever"] + (TYPED["code"] == 3) - (TYPED["region"] == "NA") - TYPED["opened"].dt.month / 6
)
TYPED["bad"] = (RANDOM.logistic(size=COUNT) < RISK - 1).astype(int)
GERMAN = TYPED.assign(
    lever=TYPED["lever"].map("{:.3f}".format).str.replace(".", ","),
    limit=TYPED["limit"].map("{:,.0f}".format).str.replace(",", ".").replace("nan", "\\N"),
    code=TYPED["code"].map("{:02.0f}".format),
    opened=TYPED["opened"].dt.strftime("%d/%m/%Y"),
)
AMERICAN = TYPED.assign(
    limit=TYPED["limit"].map("${:.2f}".format).replace("$nan", "#DIV/0!"),
    code=TYPED["code"].map("{:.1f}".format),
    region=TYPED["region"].str.lower(),
    opened=TYPED["opened"].dt.strftime("%d%b%Y").str.upper(),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("paths")


def saved(folder, rows, suffix, **options):
    path = folder / f"{uuid4().hex}.{suffix}"
    getattr(rows, f"to_{suffix}")(path, index=False, **options)
    return str(path)


@pytest.fixture(scope="module")
def run(spark, folder):
    conf = {
        "job": "bad_account",
        "data": saved(folder, GERMAN, "csv", sep=";"),
        "key": "id",
        "target": "bad",
        "derive": {"month": "month(opened)"},
        "features": ["lever", "limit", "code", "region", "opened", "month"],
        "treatments": {"categorical": ["code"]},
        "model": {"candidates": ["logistic"]},
        "output": {"path": str(folder / "runs"), "format": "parquet"},
    }
    return obligor.run(conf, spark=spark)


@pytest.fixture(scope="module")
def model(run):
    return obligor.load_model(run)


@pytest.fixture(scope="module")
def expected(run):
    """What training itself gave each row."""
    scores = pd.read_parquet(run.path / "scores")
    return scores.sort_values("id", key=lambda ids: ids.astype(int))["pd"].to_numpy()


@pytest.mark.parametrize(
    ("rows", "suffix"), [(TYPED, "parquet"), (AMERICAN, "csv"), (GERMAN, "parquet")]
)
def test_score(spark, folder, run, expected, rows, suffix):
    output = folder / f"{uuid4().hex}.parquet"
    obligor.score(run, saved(folder, rows, suffix), output, spark=spark)
    scores = pd.read_parquet(output).sort_values("id", key=lambda ids: ids.astype(int))
    assert_allclose(scores["pd"], expected, rtol=1e-9)


@given(st.lists(st.integers(0, COUNT - 1), min_size=1, max_size=3), st.integers(0, 2))
def test_load_model_on_any_few_rows(model, expected, chosen, form):
    rows = [TYPED, GERMAN, AMERICAN][form].iloc[chosen]
    assert_allclose(model.predict(rows)["pd"].astype(float), expected[chosen], rtol=1e-9)


@pytest.mark.parametrize("rows", [TYPED, GERMAN])
def test_the_exports(spark, folder, run, expected, rows):
    query = obligor.export_sql(run, "duckdb", "applicants")
    scores = duckdb.connect().register("applicants", rows).sql(query).df()
    assert_allclose(scores.sort_values("id")["pd"], expected, rtol=1e-9)
    path = saved(folder, rows, "parquet", coerce_timestamps="us")  # Spark 3.5 reads no nanoseconds.
    spark.read.parquet(path).createOrReplaceTempView("applicants")
    scores = spark.sql(obligor.export_sql(run, "spark", "applicants")).toPandas()
    assert_allclose(scores.sort_values("id")["pd"], expected, rtol=1e-9)


def test_a_value_that_cannot_be_read_gets_no_score(run, model):
    rows = GERMAN[:2].assign(lever=["1,050", "1,O50"])
    query = obligor.export_sql(run, "duckdb", "applicants")
    scores = duckdb.connect().register("applicants", rows).sql(query).df()
    assert scores["unscorable_reason"].fillna("").tolist() == ["", "unreadable lever"]
    with pytest.raises(obligor.ObligorError, match=r"'lever' has 1 of 2 values.*'1,O50'"):
        model.predict(rows)


def test_the_report_shows_the_schema(run):
    readings = run.tables["schema"].set_index("column")["reading"]
    assert readings["lever"] == "decimal mark ','"
    assert readings["opened"] == "written as %d/%m/%Y; to the day"
    assert "NA is a category" in run.report.read_text()


def test_mlflow_converts_nothing_that_the_schema_reads(run, expected, folder, monkeypatch):
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (folder / "mlruns").as_uri())
    model = mlflow.pyfunc.load_model(f"runs:/{log_run(run, Tracking())}/model")
    for rows in (TYPED, GERMAN):
        assert_allclose(model.predict(rows[:20])["pd"].astype(float), expected[:20], rtol=1e-9)
