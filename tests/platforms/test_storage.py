"""Inputs, runs and scores on an S3 server on loopback, through Hadoop's S3A."""

import json
import os
import subprocess
from pathlib import Path

import boto3
import pyspark
import pytest
import yaml
from moto.server import ThreadedMotoServer

from helpers import small_job

SECRET = "hunter2hunter2"


@pytest.fixture
def bucket(monkeypatch):
    # Werkzeug and its base class would each say "100 Continue", and the AWS client takes just one.
    monkeypatch.setattr("werkzeug.serving.WSGIRequestHandler.handle_expect_100", lambda _: True)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = "http://{}:{}".format(*server.get_host_and_port())
    keys = {
        "aws_access_key_id": "test",
        "aws_secret_access_key": SECRET,
        "region_name": "us-east-1",
    }
    yield boto3.resource("s3", endpoint_url=address, **keys).create_bucket(Bucket="loans"), address
    server.stop()


def test_train_score_and_monitor(bucket, tmp_path):
    bucket, address = bucket
    (hadoop,) = (Path(pyspark.__file__).parent / "jars").glob("hadoop-client-api-*.jar")
    settings = {
        "endpoint": address,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "retry.limit": "1",
        "access.key": "test",
        "secret.key": SECRET,
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    lines = [f"spark.hadoop.fs.s3a.{name} {value}" for name, value in settings.items()]
    lines.append(f"spark.jars.packages org.apache.hadoop:hadoop-aws:{hadoop.stem.split('-')[-1]}")
    (tmp_path / "spark-defaults.conf").write_text("\n".join(lines))

    def obligor(*arguments):
        environment = os.environ | {"SPARK_CONF_DIR": str(tmp_path)}
        done = subprocess.run(
            ["obligor", *map(str, arguments)],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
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
