"""A standalone master with two workers, which get obligor only from environment.tar.gz."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml

import obligor
from helpers import JOBS, small_job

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
    printed = process.communicate(timeout=600)[0]
    assert process.returncode == 0, printed[-3000:]
    return printed


@pytest.mark.parametrize("job", JOBS)
def test_the_distributed_path_gives_the_local_result(spark, submit, tmp_path, job):
    config, _ = small_job(job, tmp_path)
    here = obligor.run(config, spark)
    (tmp_path / "job.yaml").write_text(
        yaml.safe_dump(config | {"execution": "spark", "output": "there"})
    )
    dynamic = [
        "--conf",
        "spark.dynamicAllocation.enabled=true",
        "--conf",
        "spark.dynamicAllocation.shuffleTracking.enabled=true",
    ]
    finished(
        submit(
            ROOT / "jobs" / f"{job}.py",
            tmp_path / "job.yaml",
            more=dynamic if job == "bad_account" else (),
        )
    )
    there = obligor.load_run(tmp_path / "there")
    assert there.results["summary"] == here.results["summary"]
    if job == "selection":
        assert there.results["selected"] == here.results["selected"]
        return
    scores = [
        spark.read.format("delta").load(str(there.path / "scores")).toPandas(),
        pd.read_parquet(here.path / "scores"),
    ]
    pd.testing.assert_frame_equal(
        *(each.sort_values("id", ignore_index=True) for each in scores),
        check_dtype=False,
        rtol=1e-5,
    )
    if job == "offer":
        finished(
            submit(ROOT / "jobs" / "score.py", there.path, config["data"], tmp_path / "scores")
        )
        assert spark.read.format("delta").load(str(tmp_path / "scores")).count() == 2500
        assert '"alerts": []' in finished(
            submit(ROOT / "jobs" / "monitor.py", there.path, config["data"])
        )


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
