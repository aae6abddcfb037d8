"""A standalone master with two workers, which get obligor only from environment.tar.gz."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

import obligor
from helpers import JOBS, small_job
from obligor.workflows.common.scored_rows import read_scores

ROOT = Path(__file__).parents[2]
PORT = "7177"


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    subprocess.run(["sh", ROOT / "conf" / "cluster.sh", "start", folder, "2", PORT], check=True)
    options = [
        "--master",
        f"spark://127.0.0.1:{PORT}",
        "--archives",
        f"{ROOT / 'environment.tar.gz'}#environment",
    ]
    options += ["--properties-file", ROOT / "conf" / "spark-standalone.conf"]
    environment = os.environ | {
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "PYSPARK_PYTHON": "./environment/bin/python",
    }

    def start(program, *arguments, more=()):
        command = ["spark-submit", *options, *more, program, *arguments]
        return subprocess.Popen(
            command,
            env=environment,
            cwd=folder,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    start.folder = folder
    yield start
    subprocess.run(["sh", ROOT / "conf" / "cluster.sh", "stop", folder], check=True)


def finished(process):
    printed = process.communicate(timeout=900)[0]
    assert process.returncode == 0, printed[-3000:]
    return printed


COMMANDS = """
import json, runpy, sys, obligor
from obligor import datasets, models
from obligor.algorithms.learners import trees
spark = obligor.start_spark()
for command in json.loads(sys.argv[1]):
    sys.argv = command
    try:
        runpy.run_path(command[0], run_name="__main__")
    except SystemExit as end:
        assert not end.code, command

trees.DRIVER_ROWS, trees._TUNED_ROWS, trees._FALLBACK_CELLS = 1000, 10, 10_000
rows = datasets.make_loans(3000)
frame = spark.createDataFrame(rows).repartition(2)
boosting = models.BoostedTrees(features_col=["bureau", "home"], label_col="income", column_share=1)
here, there = (boosting.fit(frame, {boosting.execution: way}) for way in ("local", "spark"))
gap = abs(there.predict(rows) / here.predict(rows) - 1).max()
print("trees on all rows:", there.notes == () and gap < 1e-4)
"""
DYNAMIC = ("enabled=true", "shuffleTracking.enabled=true", "minExecutors=2")


@pytest.fixture(scope="module")
def submitted(submit, tmp_path_factory):
    """Every file of jobs/ under dynamic allocation, in one application to spare its start-ups."""
    folder = tmp_path_factory.mktemp("jobs")
    configs = {job: small_job(job, folder / job)[0] for job in JOBS}
    commands = []
    for job, config in configs.items():
        output = {"path": "there", "format": "delta" if job == "offer" else "parquet"}
        settings = config | {"execution": "spark", "output": output}
        (folder / job / "job.yaml").write_text(yaml.safe_dump(settings))
        commands.append([job, folder / job / "job.yaml"])
    batch = [folder / "offer" / "there", configs["offer"]["data"]]
    commands += [["score", *batch, folder / "scores"], ["monitor", *batch], ["doctor"]]
    commands = [[ROOT / "jobs" / f"{name}.py", *rest] for name, *rest in commands]
    (folder / "commands.py").write_text(COMMANDS)
    dynamic = [f"--conf=spark.dynamicAllocation.{setting}" for setting in DYNAMIC]
    process = submit(folder / "commands.py", json.dumps(commands, default=str), more=dynamic)
    return SimpleNamespace(folder=folder, configs=configs, printed=finished(process))


@pytest.mark.parametrize("job", JOBS)
def test_the_distributed_path_gives_the_local_result(submitted, spark, job):
    here = obligor.run(submitted.configs[job], spark)
    there = obligor.load_run(submitted.folder / job / "there")
    assert there.results["summary"] == here.results["summary"]
    if job == "selection":
        assert there.results["selected"] == here.results["selected"]
        return
    scores = (read_scores(spark, run).orderBy("id").toPandas() for run in (there, here))
    pd.testing.assert_frame_equal(*scores, check_dtype=False, rtol=1e-5)


def test_scoring_and_monitoring(submitted, spark):
    assert spark.read.format("delta").load(str(submitted.folder / "scores")).count() == 2500
    assert '"alerts": []' in submitted.printed


def test_trees_grow_on_all_rows_without_a_barrier_stage(submitted):
    assert "met without a barrier stage: 2, with 2,000 rows" in submitted.printed
    assert "trees on all rows: True" in submitted.printed


def test_the_doctor_finds_nothing_wrong(submitted):
    findings = re.findall(r"^(ok|warning|failed) +(\w+)", submitted.printed, re.M)
    assert {status for status, _ in findings} == {"ok"}
    assert findings[-1] == ("ok", "Tiny")


FITS = """
import json, sys, numpy, pandas, obligor
from obligor import models
spark = obligor.start_spark(delta=False)
random = numpy.random.default_rng(0)
rows = pandas.DataFrame(random.normal(size=(600_000, 20))).add_prefix("x")
features = list(rows)
rows["label"] = rows["x0"] * rows["x1"] + rows["x2"] + random.logistic(size=len(rows)) > 0
rows.to_parquet(sys.argv[1], row_group_size=50_000)
table = spark.read.parquet(sys.argv[1])
for learner in (models.MLPClassifier(starts=1, max_epochs=2), models.BoostedTrees(trees=400)):
    learner.setParams(features_col=features)
    first = learner.fit(table).predict(rows[:1000])
    print("fitting again", type(learner).__name__, flush=True)
    print("gap", abs(learner.fit(table).predict(rows[:1000]) - first).max(), flush=True)
"""


def test_killing_an_executor_mid_fit_changes_nothing(submit, tmp_path):
    (tmp_path / "fits.py").write_text(FITS)
    process, gaps, killed = submit(tmp_path / "fits.py", tmp_path / "rows.parquet"), [], 0
    for line in process.stdout:
        print(line, end="")
        if line.startswith("fitting again"):
            time.sleep(8 if "Boosted" in line else 1)
            executor = subprocess.check_output(
                ["pgrep", "-nP", (submit.folder / "worker-2.pid").read_text().strip()]
            )
            os.kill(int(executor), signal.SIGKILL)
            killed += 1
        gaps += [json.loads(line.split()[1])] if line.startswith("gap") else []
    assert (process.wait(), killed) == (0, 2)
    assert max(gaps) < 1e-5
