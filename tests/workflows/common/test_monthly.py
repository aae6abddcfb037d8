"""What happens after training: monthly scores, monitoring, comparisons and MLflow."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import obligor
from helpers import small_job
from obligor.cli import app
from obligor.errors import ObligorError
from obligor.runs.history import MonitoringHistory


@pytest.fixture(scope="module")
def trained(spark, tmp_path_factory):
    known = {}

    def get(job):
        if job not in known:
            config, rows = small_job(job, tmp_path_factory.mktemp(job))
            known[job] = obligor.run(config, spark), rows, config
        return known[job]

    return get


@pytest.mark.parametrize("output", ["scores", "scores.parquet", "table:monthly_scores"])
def test_scoring_a_month_twice_replaces_that_month_alone(spark, trained, tmp_path, output):
    run, rows, _ = trained("bad_account")
    target = output if ":" in output else str(tmp_path / output)
    for month, count in [("2027-01", 5), ("2027-02", 7), ("2027-01-31", 3)]:
        obligor.score(run, rows[:count], target, spark, month=month)
    reader = spark.read.format("parquet" if "." in output else "delta")
    scores = spark.table("monthly_scores") if ":" in output else reader.load(target)
    assert dict(scores.groupBy("score_month").count().collect()) == {"2027-01": 3, "2027-02": 7}
    with pytest.raises(ObligorError, match="holds scores by month"):
        obligor.score(run, rows, target, spark)


def test_scores_without_a_key_keep_the_inputs_order(spark, tmp_path):
    config, rows = small_job("income", tmp_path)
    run = obligor.run(config | {"key": None, "model": {"candidates": ["linear"]}}, spark)
    own = pd.read_parquet(run.path / "scores")
    assert own["row_number"].tolist() == list(range(1, len(rows) + 1))
    assert own["actual"].tolist() == rows["income"].tolist()
    (tmp_path / "parts").mkdir()
    rows[:100].to_parquet(tmp_path / "parts" / "a.parquet")
    rows[100:].to_parquet(tmp_path / "parts" / "b.parquet")
    obligor.score(run, tmp_path / "parts", tmp_path / "scores.parquet", spark)
    scores = pd.read_parquet(tmp_path / "scores.parquet")
    assert scores["row_number"].tolist() == list(range(1, len(rows) + 1))
    expected = obligor.load_model(run).predict(rows)["income_estimate"]
    assert scores["income_estimate"].tolist() == pytest.approx(expected.tolist())


def test_a_table_that_obligor_did_not_write_is_left_alone(spark, trained):
    spark.range(3).write.saveAsTable("ledger")
    with pytest.raises(ObligorError, match="not a table of scores"):
        obligor.score(*trained("bad_account")[:2], "table:ledger", spark)
    assert spark.table("ledger").count() == 3


def test_a_history_may_be_kept_by_month_numbers(spark, trained, tmp_path):
    run, rows, _ = trained("bad_account")
    for month in (10, 0):
        obligor.monitor(run, rows[:200], spark, month, output=tmp_path)
    assert [each["month"] for each in MonitoringHistory(tmp_path).months()] == ["0", "10"]


def test_drift_its_exit_code_and_its_history(spark, trained, tmp_path):
    run, rows, _ = trained("bad_account")
    steady = obligor.monitor(run, rows, spark, "2027-01")
    assert not steady["alerts"]
    assert steady["score_psi"] < 0.01
    assert steady["accuracy"]["bad_rate"] == pytest.approx(rows["would_be_bad"].mean())

    moved = rows.drop(columns="would_be_bad").assign(bureau_score=rows["bureau_score"] - 60)
    moved.loc[:249, "home"], moved.loc[250:749, ["home", "utilisation"]] = "boat", None
    moved.to_csv(tmp_path / "moved.csv", index=False)
    obligor.monitor(run, rows[:100], spark, "2027-02")
    done = CliRunner().invoke(
        app, ["monitor", str(run.path), str(tmp_path / "moved.csv"), "--month", "2027-02"]
    )
    found = json.loads(done.stdout)
    columns = {each["column"]: each for each in found["columns"]}
    assert (done.exit_code, found["accuracy"]) == (3, {})
    assert {"score", "bureau_score"} <= set(found["alerts"])
    assert (
        columns["home"]["unseen"],
        columns["home"]["missing"],
        columns["utilisation"]["missing"],
    ) == pytest.approx((0.1, 0.2, 0.2))
    history = run.path.parent / "monitoring" / run.path.name
    assert sorted(each.name for each in history.iterdir()) == [
        "month-2027-01.json",
        "month-2027-02.json",
        "report.html",
    ]
    assert json.loads((history / "month-2027-02.json").read_text())["rows"] == 2500


@pytest.mark.parametrize(
    ("job", "figure"),
    [("income", "wpe_20"), ("offer", "auc"), ("lifetime", "forecast_charge_offs")],
)
def test_each_job_is_judged_by_its_own_figures(spark, trained, job, figure):
    run, rows, _ = trained(job)
    if job == "lifetime":
        failing = (rows["status"] == "Current") & (rows["bureau_score"] < 600)
        rows = rows.assign(age=rows["age"] + 2, status=rows["status"].mask(failing, "Charged Off"))
    found = obligor.monitor(run, rows, spark)["accuracy"]
    if job != "lifetime":
        scored = obligor.load_model(run).predict(rows)
    if job == "income":
        error = (scored["income_estimate"].astype(float) / rows["income"] - 1).abs()
        assert found[figure] == pytest.approx((error <= 0.2).mean())
    if job == "offer":
        known = scored["pd"].notna() & rows["would_be_bad"].notna()
        expected = roc_auc_score(rows["would_be_bad"][known], scored["pd"][known].astype(float))
        assert found[figure] == pytest.approx(expected)
    if job == "lifetime":
        assert (found["months"], found["charge_offs"]) == (2, failing.sum())
        assert found[figure] == pytest.approx(run.tables["projection"]["defaults"][:2].sum())
        paired = obligor.compare(run, run, rows, spark)["paired"]
        assert (paired["rows"], paired["tests"][0]["first"]) == pytest.approx(
            (found["rows"], found["auc"])
        )


@pytest.mark.parametrize("job", ["income", "bad_account", "lifetime", "offer"])
def test_a_pandas_frame_scores_as_spark_does(spark, trained, tmp_path, job):
    run, rows, _ = trained(job)
    rows = rows[:50].assign(amount=lambda each: each["amount"].mask(each.index == 3))
    obligor.score(run, rows, tmp_path / "scores.parquet", spark)
    expected = pd.read_parquet(tmp_path / "scores.parquet").sort_values("id", ignore_index=True)
    found = obligor.load_model(run).predict(rows)
    pd.testing.assert_frame_equal(
        found.fillna(np.nan), expected[found.columns].fillna(np.nan), check_dtype=False
    )


def test_each_row_of_a_long_pandas_frame_gets_its_own_score(trained):
    run, rows, _ = trained("bad_account")
    model = obligor.load_model(run)
    # As text, and in many pieces, which DuckDB reads side by side.
    pieces = [rows[list(model.inputs)].astype("string[pyarrow]")] * 200
    expected = np.tile(model.predict(rows)["pd"].to_numpy(float), len(pieces))
    np.testing.assert_allclose(model.predict(pd.concat(pieces))["pd"].to_numpy(float), expected)


def test_mlflow_and_compare(spark, trained, tmp_path, monkeypatch):
    mlflow = pytest.importorskip("mlflow")
    first, rows, config = trained("bad_account")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    spark.conf.set("spark.hadoop.fs.s3a.secret.key", "hunter2")
    changes = {
        "derive": {"stretch": "amount / income"},
        "features": ["stretch", "home"],
        "unscorable": {"huge": "amount > 30000"},
    }
    changes |= {
        "mlflow": {"experiment": "cards"},
        "output": {"path": tmp_path / "runs", "table": "latest_scores"},
    }
    second = obligor.run(config | changes, spark)
    spark.conf.unset("spark.hadoop.fs.s3a.secret.key")
    assert spark.table("latest_scores").count() == len(rows)
    assert not any(
        b"hunter2" in each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()
    )

    (tracked,) = mlflow.search_runs(experiment_names=["cards"], output_format="list")
    assert tracked.data.metrics["metrics.test.auc"] == second.results["metrics"]["test"]["auc"]
    assert tracked.data.params["derive.stretch"] == "amount / income"
    program = f"""
import mlflow, pandas, pyspark
model = mlflow.pyfunc.load_model("runs:/{tracked.info.run_id}/model")
rows = pandas.read_csv({config["data"]!r})[model.metadata.get_input_schema().input_names()]
print(model.predict(rows)["pd"].mean(), pyspark.SparkContext._gateway)
"""
    mean, jvm = subprocess.check_output([sys.executable, "-c", program], text=True).split()[-2:]
    assert (float(mean), jvm) == (
        pytest.approx(spark.table("latest_scores").toPandas()["pd"].mean()),
        "None",
    )

    printed = CliRunner().invoke(app, ["compare", str(first.path), str(second.path)]).stdout
    for part in ("metrics.test.auc", "derive.stretch", "only in the second: stretch"):
        assert part in printed
