"""`compare` on common rows, and `monitor`'s alerts, on small runs."""

import json
import shutil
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

ROWS = obligor.datasets.make_loans(6000)
ROWS.loc[::17, "bureau"] = np.nan
OLD = ROWS[:4000]
NEW = ROWS[4000:]


@pytest.fixture(scope="module")
def runs(spark, tmp_path_factory):
    """The second has another feature, another split, and a refit."""
    folder = tmp_path_factory.mktemp("runs")
    OLD.to_parquet(folder / "old.parquet")
    config = {
        "job": "bad_account",
        "data": str(folder / "old.parquet"),
        "key": "id",
        "target": "bad",
        "model": {"candidates": ["scorecard"]},
        "unscorable": {"no bureau score": "bureau IS NULL"},
        "output": {"path": str(folder), "format": "parquet"},
    }
    first = {"features": ["utilisation", "home"], "split": {"test": 0.4}}
    second = {"features": ["bureau", "utilisation", "home"], "split": {"test": 0.5, "seed": 1}}
    return obligor.run(config | first, spark), obligor.run(config | second | {"refit": True}, spark)


def test_only_rows_of_both_test_samples_are_compared(spark, runs):
    paired = obligor.compare(*runs, spark=spark)["paired"]
    first, second = (
        pd.read_parquet(run.path / "scores").query("sample == 'test'").dropna(subset="pd")
        for run in runs
    )
    common = first.merge(second, on=["id", "actual"])
    before, after = (roc_auc_score(common["actual"], common[name]) for name in ("pd_x", "pd_y"))
    assert paired["rows"] == len(common)
    assert paired["tests"][0]["difference"] == pytest.approx(after - before)
    assert paired["differences"][1]["mean"] == pytest.approx(
        (common["score_y"] - common["score_x"]).mean()
    )
    assert "The second is better" in paired["summary"]
    assert "before the refit" in paired["notes"][0]
    assert "split differently" in paired["notes"][1]


def test_new_rows_leave_out_all_that_a_refit_saw(spark, runs, tmp_path):
    pd.concat([ROWS, NEW[:1]]).to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["compare", *(str(run.path) for run in runs), "--data", str(tmp_path / "rows.csv")]
    paired = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["paired"]
    rows = NEW[1:].dropna(subset="bureau")
    aucs = [roc_auc_score(rows["bad"], obligor.load_model(run).predict(rows)["pd"]) for run in runs]
    assert paired["rows"] == len(rows)
    assert [paired["tests"][0][side] for side in ("first", "second")] == pytest.approx(aucs)
    assert "Left out: 4,000 that a run trained on." in paired["notes"]
    with pytest.raises(obligor.ObligorError, match=r"There are no rows .* 100 that a run trained"):
        obligor.compare(*runs, OLD[:100], spark)


def test_the_saved_figures_need_no_scores_and_no_spark(runs, tmp_path):
    first, second = runs
    shutil.copytree(first.path, tmp_path / "bare", ignore=shutil.ignore_patterns("scores"))
    compared = obligor.compare(tmp_path / "bare", second)
    assert compared["columns"]["only in the second"] == ["bureau"]
    assert "are gone" in compared["paired"]["summary"]
    program = "import sys; sys.modules['pyspark'] = None; from obligor.cli import app; app()"
    command = [sys.executable, "-c", program, "compare", str(first.path), str(second.path)]
    printed = subprocess.check_output(command, text=True)
    assert "metrics.test.auc" in printed
    assert "It needs Spark" in printed


def test_runs_without_a_key_are_paired_by_row(spark, tmp_path):
    config, rows = small_job("income", tmp_path, 600)
    config |= {"key": None, "model": {"candidates": ["linear"]}}
    run = obligor.run(config, spark)
    own = obligor.compare(run, run, spark=spark)["paired"]
    assert own["tests"][0]["first"] == pytest.approx(run.results["metrics"]["test"]["wpe_20"])
    new = obligor.compare(run, run, rows[:50], spark)["paired"]
    assert (new["rows"], new["differences"][0]["mean_absolute"]) == (50, 0)
    assert "could not be left out" in new["notes"][0]


def test_a_broken_month_exits_with_a_sentence_for_each_alert(spark, runs, tmp_path):
    rows = NEW.assign(bad=np.random.default_rng(0).permutation(NEW["bad"]) | (NEW.index % 3 == 0))
    rows.assign(bureau=rows["bureau"].mask(rows.index % 5 < 2)).to_parquet(tmp_path / "x.parquet")
    done = CliRunner().invoke(app, ["monitor", str(runs[1].path), str(tmp_path / "x.parquet")])
    results = json.loads(done.stdout)
    assert (done.exit_code, results["alerts"]) == (
        3,
        ["scorable_rate", "auc", "actual_to_expected"],
    )
    assert all(message in done.stderr for message in results["alert_messages"].values())
    assert "The commonest reason is: no bureau score." in done.stderr
    assert obligor.monitor(runs[1], NEW[:30], spark)["alerts"] == []


def test_the_shifts_in_points_add_up_to_the_change_in_the_mean_score(spark, runs, tmp_path):
    rows = OLD.assign(utilisation=OLD["utilisation"] ** 0.5)
    points = obligor.monitor(runs[1], rows, spark, output=tmp_path)["points"]
    before, now = (obligor.load_model(runs[1]).predict(own)["score"].mean() for own in (OLD, rows))
    moved, *others = points["characteristics"]
    assert (points["mean_points_before"], points["mean_points"]) == pytest.approx((before, now))
    assert (moved["characteristic"], moved["shift"]) == ("utilisation", pytest.approx(now - before))
    assert [line["shift"] for line in others] == pytest.approx([0, 0], abs=1e-9)
    table = pd.read_csv(runs[1].path / "tables" / "scorecard.csv").query("column == 'utilisation'")
    assert [cell["bin"] for cell in moved["bins"]] == table.query("rows > 0")["bin"].tolist()
    assert "Points by characteristic" in (tmp_path / "report.html").read_text()
