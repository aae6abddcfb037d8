import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from pyspark.ml.regression import GeneralizedLinearRegression

import obligor
from helpers import borrowers, run_notebook
from obligor.workflows.common.config import load_config
from obligor.workflows.income.model import OUTPUTS

ROOT = Path(__file__).parents[3]
ROWS = borrowers(2500)
ESTIMATES = ["income_estimate", "income_mean", "income_low", "income_high"]


def config(folder, data=ROWS, **settings):
    return {
        "job": "income",
        "data": data,
        "key": "id",
        "target": "income",
        "features": ["balance", "age", "home"],
        "model": {"candidates": ["linear", "mars"]},
        "output": {"path": folder / "runs", "format": "parquet"},
    } | settings


def scores_of(run):
    return pd.read_parquet(run.path / "scores").set_index("id").sort_index()


def score(spark, run, rows, folder):
    obligor.score(run, rows, folder / "out.parquet", spark)
    return pd.read_parquet(folder / "out.parquet").set_index("id").sort_index()


@pytest.fixture(scope="module")
def plain(spark, tmp_path_factory):
    return obligor.run(config(tmp_path_factory.mktemp("plain")), spark)


@pytest.fixture(scope="module")
def notebook(spark, tmp_path_factory):
    """Runs the notebook, which simulates, trains with the defaults, and scores."""
    return run_notebook("income", spark, tmp_path_factory.mktemp("simulated"), rows=20_000)


def test_the_simulated_truth_is_recovered(notebook):
    rows = notebook.scores.merge(pd.read_parquet(notebook.folder / "truth"))
    assert len(rows) == 20_000
    assert list(notebook.scores) == ["person_id", *OUTPUTS]
    assert set(rows["unscorable_reason"].dropna()) == {"no match in bureau", "inquiry only"}
    assert (rows["income_estimate"].isna() == rows["unscorable_reason"].notna()).all()
    rows = rows.dropna(subset="income_estimate")
    assert np.log(rows["income_estimate"] / rows["median_income"]).std() < 0.08
    true_mean = rows["median_income"] * np.exp(rows["log_spread"] ** 2 / 2)
    assert rows["income_mean"].sum() == pytest.approx(true_mean.sum(), rel=0.03)
    results = notebook.run.results
    assert 0.77 < results["metrics"]["out_of_time"]["interval_coverage"] < 0.83
    assert results["lift"]["out_of_time"]["wpe_20"] > 0.1
    by_segment = notebook.run.tables["metrics"]
    assert (by_segment["wpe_20_lift"] > 0).all()
    assert by_segment["scorable_rate"].between(0.8, 1).all()
    assert len(notebook.run.tables["stability"]) == 50


def test_score_uses_the_model_that_the_report_validated(spark, notebook):
    validated = spark.read.format("delta").load(str(notebook.run.path / "scores")).toPandas()
    rescored = notebook.scores.set_index("person_id").loc[validated["person_id"]]
    assert_allclose(
        rescored[[*ESTIMATES, "segment"]], validated[[*ESTIMATES, "segment"]], rtol=1e-12
    )
    test = validated[(validated["sample"] == "out_of_time") & validated["segment"].notna()]
    close = (test["income_estimate"] / test["actual"] - 1).abs() <= 0.2
    reported = notebook.run.tables["metrics"].query("sample == 'out_of_time'")
    assert_allclose(reported["wpe_20"], [close.mean(), *close.groupby(test["segment"]).mean()])


def test_the_report_is_one_offline_page(notebook):
    assert notebook.page.count("data:image/svg+xml") >= 6
    assert not re.search(r"<script|<link|(src|href)=\"http", notebook.page)
    assert "adverse action" in notebook.page


def test_the_papers_recipe(spark, notebook):
    conf = yaml.safe_load(
        (ROOT / "conf" / "income_paper.yaml")
        .read_text()
        .replace("../demo/simulated", str(notebook.folder))
    )
    run = obligor.run(
        conf | {"output": {"path": notebook.folder / "paper", "format": "parquet"}}, spark
    )
    assert run.tables["segments"]["model"].tolist() == ["lasso", "mlp", "mlp", "mars"]


def test_nothing_learns_from_test_rows(spark, plain, tmp_path):
    tested = ROWS["id"].map(scores_of(plain)["sample"]) == "test"
    changed = ROWS.copy()
    changed.loc[tested, ["income", "balance"]] *= 50
    changed.loc[tested, "home"] = "castle"
    run = obligor.run(config(tmp_path, changed), spark)
    first, second = (
        json.loads((each.path / "model" / "model.json").read_text()) for each in (plain, run)
    )
    assert first == second
    assert run.tables["stability"].set_index("column")["psi_test"]["balance"] > 1


def test_spark_tasks_give_the_local_result(spark, plain, tmp_path):
    data = spark.createDataFrame(ROWS[::-1]).repartition(3)
    run = obligor.run(config(tmp_path, data, execution="spark"), spark)
    assert_allclose(scores_of(run)[ESTIMATES], scores_of(plain)[ESTIMATES], rtol=1e-8)
    pd.testing.assert_frame_equal(run.tables["metrics"], plain.tables["metrics"], rtol=1e-6)


def test_refit_and_box_cox(spark, tmp_path):
    run = obligor.run(config(tmp_path, refit=True, target_transform="box_cox"), spark)
    assert abs(run.results["target_power"]) < 0.2
    ratio = score(spark, run, ROWS, tmp_path)["income_estimate"] / scores_of(run)["income_estimate"]
    assert 0.001 < np.log(ratio).std() < 0.08
    assert "trained again on all labelled rows" in run.report.read_text("utf-8")


def test_spark_ml_learners_by_name_and_by_instance(spark, tmp_path):
    learners = [
        "spark_lasso",
        {"learner": "spark_gbt", "maxIter": 2},
        {"learner": "spark_random_forest", "numTrees": 3},
    ]
    model = {
        "candidates": ["spark_linear"],
        "learners": [*learners, GeneralizedLinearRegression()],
        "min_rows": 100,
    }
    run = obligor.run(config(tmp_path, model=model), spark)
    assert run.results["metrics"]["test"]["concordance"] > 0.65
    assert_allclose(score(spark, run, ROWS, tmp_path)[ESTIMATES], scores_of(run)[ESTIMATES])
    settings = load_config(config(tmp_path, spark.range(1), model=model))
    assert pickle.loads(pickle.dumps(settings)).data.frame is None  # As kernels carry it.
    with pytest.raises(obligor.ObligorError, match="Did you mean 'maxIter'"):
        obligor.run(
            config(tmp_path, model={"candidates": [{"learner": "spark_gbt", "max_iter": 2}]}), spark
        )


def test_users_text_stays_text(spark, tmp_path):
    odd = {"balance": "<b>$x_1$.a</b>", "home": "=cmd"}
    rows = ROWS.rename(columns=odd).replace("OWN", "<script>alert(1)</script>")
    run = obligor.run(
        config(tmp_path, rows, features=list(odd.values()), model={"candidates": ["lasso"]}), spark
    )
    page = run.report.read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "\n=cmd" not in (run.path / "tables" / "variables.csv").read_text()
    assert score(spark, run, rows, tmp_path)["income_estimate"].notna().all()


def test_a_failed_run_leaves_nothing_and_a_rerun_changes_nothing(spark, plain, monkeypatch):
    output = plain.path.parent
    before = {path: path.read_bytes() for path in output.rglob("*") if path.is_file()}
    with monkeypatch.context() as patch:
        patch.setattr("obligor.workflows.common.training.write_results", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            obligor.run(config(output.parent), spark)
    assert list(output.iterdir()) == [plain.path]
    again = obligor.run(config(output.parent), spark)
    assert obligor.load_run(output) == again != plain
    assert all(path.read_bytes() == content for path, content in before.items())


def test_scoring_counts_rows_and_guards_other_files(spark, plain, tmp_path):
    (tmp_path / "new.csv").write_text(
        "HOME;Age;balance;id\ncastle;3,5;100;007\n;;;008\nrent ;;5;009\n"
    )
    for _ in range(2):
        counts = obligor.score(plain, tmp_path / "new.csv", tmp_path / "out.csv", spark)
    assert (counts["scored"], counts["unscorable"]) == (2, {"no attributes": 1})
    assert counts["rare_or_unseen_categories"] == {"home": 1}
    assert pd.read_csv(tmp_path / "out.csv", dtype=str)["id"].tolist() == ["007", "008", "009"]
    (tmp_path / "mine.csv").write_text("precious")
    for data, output, message in [
        (tmp_path / "new.csv", "new.csv", "would change"),
        (ROWS, "mine.csv", "not a table of scores"),
        (ROWS.drop(columns="age"), "x.csv", "no column 'age'"),
        (ROWS.assign(age="old"), "x.csv", "'age' has 2,500 values that are not numbers"),
    ]:
        with pytest.raises(obligor.ObligorError, match=message):
            obligor.score(plain, data, tmp_path / output, spark)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.csv", "new.csv", "out.csv"]


def test_the_command_is_quiet_and_spark_submit_scores(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "conf.yaml").write_text(yaml.safe_dump(config(tmp_path, "rows.csv", output="runs")))
    scripts = Path(sys.executable).parent
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True}
    options["env"] = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [scripts / "obligor", "run", "conf.yaml", "--set", "split.seed=4"], **options
    )
    assert "within 20% of actual income" in done.stdout
    assert all(re.match(r" ?\d+:\d\d  +\w", line) for line in done.stderr.splitlines()), done.stderr
    shown = json.loads(subprocess.run([scripts / "obligor", "show", "runs"], **options).stdout)
    assert shown["inputs"][0]["bytes"] == (tmp_path / "rows.csv").stat().st_size
    subprocess.run(
        [scripts / "spark-submit", ROOT / "jobs" / "score.py", "runs", "rows.csv", "out"], **options
    )
    assert (tmp_path / "out" / "_delta_log").is_dir()
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "conf.yaml",
        "out",
        "rows.csv",
        "runs",
    ]


def test_lending_club_out_of_time(spark, real_data, tmp_path):
    conf = yaml.safe_load((ROOT / "benchmarks" / "lending_club_income.yaml").read_text())
    conf |= {
        "data": real_data("lendingclub_2007_2011.csv.gz"),
        "output": {"path": tmp_path, "format": "parquet"},
    }
    figures = obligor.run(conf, spark).results["metrics"]["out_of_time"]
    assert figures["wpe_20"] > 0.37
    assert 0.77 < figures["interval_coverage"] < 0.83
