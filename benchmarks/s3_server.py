"""An S3 server on loopback, for the benchmarks and for the tests of object storage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import boto3
import pyspark
from moto.server import ThreadedMotoServer
from werkzeug.serving import WSGIRequestHandler


@contextmanager
def serving(folder: Path, secret: str = "test") -> Iterator[Any]:
    """The bucket `loans`, which every Spark session that starts meanwhile can reach."""
    # Werkzeug and its base class would each say "100 Continue", and the AWS client takes one.
    handler = patch.multiple(
        WSGIRequestHandler, handle_expect_100=lambda _: True, log=lambda *_: None
    )
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with handler, patch.dict(os.environ, SPARK_CONF_DIR=str(folder)):
        server.start()
        try:
            address = "http://{}:{}".format(*server.get_host_and_port())
            (folder / "spark-defaults.conf").write_text(_spark_settings(address, secret))
            keys = {"aws_access_key_id": "test", "aws_secret_access_key": secret}
            store = boto3.resource("s3", "us-east-1", endpoint_url=address, **keys)
            yield store.create_bucket(Bucket="loans")
        finally:
            server.stop()


def _spark_settings(address: str, secret: str) -> str:
    settings = {
        "endpoint": address,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "retry.limit": "1",
        "access.key": "test",
        "secret.key": secret,
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    }
    (hadoop,) = (Path(pyspark.__file__).parent / "jars").glob("hadoop-client-api-*.jar")
    lines = [f"spark.hadoop.fs.s3a.{name} {value}" for name, value in settings.items()]
    lines.append(f"spark.jars.packages org.apache.hadoop:hadoop-aws:{hadoop.stem.split('-')[-1]}")
    return "\n".join(lines)
