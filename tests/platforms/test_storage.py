"""Inputs, runs and scores on an S3 server on loopback, through Hadoop's S3A."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers import small_job

SERVER = Path(__file__).parents[2] / "benchmarks" / "s3_server.py"
SECRET = "hunter2hunter2"


@pytest.fixture
def bucket(tmp_path):
    with runpy.run_path(str(SERVER))["serving"](tmp_path, SECRET) as bucket:
        yield bucket


def test_train_score_and_monitor(bucket, tmp_path):
    def obligor(*arguments):
        done = subprocess.run(
            ["obligor", *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        assert SECRET not in done.stdout + done.stderr
        return done.stdout

    config, rows = small_job("bad_account", tmp_path)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(config))
    here = obligor("run", "job.yaml").splitlines()[0]
    bucket.upload_file(config["data"], "rows.csv")
    bucket.put_object(Key="table/part-0.parquet", Body=rows.to_parquet())
    there = obligor(
        "run", "job.yaml", "--set", "data=s3a://loans/rows.csv", "--set", "output=s3a://loans/runs"
    )
    assert (
        there.splitlines()[0] == here == json.loads(obligor("show", "s3a://loans/runs"))["summary"]
    )
    for output in ("scores", "scores.csv"):
        assert json.loads(
            obligor("score", "s3a://loans/runs", "s3a://loans/table", f"s3a://loans/{output}")
        )["scored"] == len(rows)
    assert json.loads(obligor("monitor", "s3a://loans/runs", "s3a://loans/table"))["accuracy"][
        "rows"
    ] == len(rows)

    objects = {each.key: each.get()["Body"].read() for each in bucket.objects.all()}
    assert len(objects["scores.csv"].splitlines()) == len(rows) + 1
    assert not any(".pending" in key or SECRET.encode() in body for key, body in objects.items())


def test_the_aws_bundle_stays_off_pythons_path(bucket):
    program = """
import json, sys, obligor
workers = obligor.start_spark(delta=False).sparkContext.parallelize([0], 1)
print(json.dumps([sys.path, *workers.map(lambda _: sys.path).collect()]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    for path in json.loads(done.stdout.splitlines()[-1]):
        assert any("hadoop-aws" in entry for entry in path)  # Other packages may hold Python.
        assert not any("awssdk_bundle" in entry for entry in path)
