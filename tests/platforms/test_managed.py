"""A session as YARN and Databricks give it: bare paths lie elsewhere, and much is refused."""

import errno
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql.readwriter import DataFrameReader

import obligor
from helpers import small_job
from obligor.data.writers.delta import CatalogScores
from obligor.engine import compat

SPARK_ML = {
    "income": {"candidates": ["spark_linear"], "second_layer": 1},
    "bad_account": {"candidates": [{"learner": "spark_gbt", "maxIter": 2}]},
}
"""Their models are saved and loaded by Spark itself."""


@pytest.fixture
def hdfs(spark, tmp_path):
    """The folder in which Spark's default file system keeps whatever is given a bare path."""
    folder = tmp_path / "hdfs"
    folder.mkdir()
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    host = tmp_path.name.replace("_", "")
    hadoop.set(f"fs.viewfs.mounttable.{host}.linkFallback", folder.as_uri())
    hadoop.set("fs.defaultFS", f"viewfs://{host}")
    spark.range(1).write.parquet("/bare/path")
    assert (folder / "bare" / "path" / "_SUCCESS").exists()
    yield folder
    hadoop.set("fs.defaultFS", "file:///")


@pytest.fixture
def _refusals(spark, monkeypatch):
    """No setting can be read, no table at a version, and no folder renamed."""

    def unlisted(*arguments):
        if sys._getframe(1).f_globals["__name__"].startswith("obligor"):  # Not pyspark's own.
            raise AnalysisException("[CONFIG_NOT_AVAILABLE]")
        return get(*arguments)

    get = type(spark.conf).get
    option = DataFrameReader.option
    table = DataFrameReader.table

    def noting_versions(reader, name, value):
        reader.travels = name == "versionAsOf"
        return option(reader, name, value)

    def masked(reader, name):
        if vars(reader).get("travels"):
            raise AnalysisException("[COLUMN_MASKS_FEATURE_NOT_SUPPORTED.TIME_TRAVEL]")
        return table(reader, name)

    def files_only(source, target):
        if Path(source).is_dir():
            raise OSError(errno.EOPNOTSUPP, "Operation not supported")
        return rename(source, target)

    rename = os.rename
    monkeypatch.setattr(type(spark.conf), "get", unlisted)
    monkeypatch.setattr(DataFrameReader, "option", noting_versions)
    monkeypatch.setattr(DataFrameReader, "table", masked)
    monkeypatch.setattr(os, "rename", files_only)
    monkeypatch.setattr(os, "replace", files_only)


@pytest.mark.parametrize("job", ["income", "bad_account", "lifetime"])
def test_train_score_and_monitor(spark, hdfs, tmp_path, request, job):
    config, rows = small_job(job, tmp_path / job)
    if job in SPARK_ML:
        config["model"] = SPARK_ML[job]
    if job == "bad_account":
        loans = spark.read.csv(f"file:{config['data']}", header=True, inferSchema=True)
        loans.write.format("delta").saveAsTable("accounts")
        config["data"] = {"table": "accounts"}
        config["output"] |= {"format": "delta", "table": "latest"}
    request.getfixturevalue("_refusals")
    assert not compat.is_local(spark)

    run = obligor.run(config, spark)
    assert list((run.path / "scores").glob("part-*"))
    assert list(run.path.parent.iterdir()) == [run.path]
    obligor.score(run, config["data"], tmp_path / "scores.parquet", spark)
    assert len(pd.read_parquet(tmp_path / "scores.parquet")) == len(rows)
    assert not obligor.monitor(run, config["data"], spark)["alerts"]
    assert [child.name for child in hdfs.iterdir()] == ["bare"]
    if job == "bad_account":
        CatalogScores("latest").try_writing(spark)
        assert spark.table("latest").count() == len(rows)
        assert {table.name for table in spark.catalog.listTables()} == {"accounts", "latest"}
