"""What would fail at the end of a job on a cluster is refused at its start."""

from contextlib import chdir

import pytest
from pyspark.errors import AnalysisException

import obligor
from helpers import small_job
from obligor.data.writers.delta import CatalogScores
from obligor.engine import compat, preflight, session
from obligor.errors import ObligorError


@pytest.fixture
def on_a_cluster(monkeypatch):
    monkeypatch.setattr(compat, "is_local", lambda spark: False)


def test_local_mode_runs_no_job_for_it(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(type(spark), "range", lambda *_: pytest.fail("a job was started"))
    preflight.check_scratch(spark, tmp_path, delta=True)


@pytest.mark.usefixtures("on_a_cluster")
def test_executors_with_disks_of_their_own(spark, tmp_path, monkeypatch):
    config, _ = small_job("bad_account", tmp_path, 50)
    preflight.check_scratch(spark, tmp_path / "runs")
    monkeypatch.setattr(preflight, "spark_address", lambda path: f"file:{tmp_path}/theirs{path}")
    with pytest.raises(ObligorError, match=r"executors do not see .*runs\. Choose an address"):
        obligor.run(config, spark)
    assert not list((tmp_path / "runs").iterdir())


def test_a_deployed_drivers_working_folder_is_refused(spark, tmp_path, monkeypatch):
    settings = {"spark.submit.deployMode": "cluster", "spark.master": "local"}
    monkeypatch.setattr(compat, "setting", lambda spark, name: settings[name])
    (tmp_path / "container").mkdir()
    with chdir(tmp_path / "container"):
        preflight.check_scratch(spark, tmp_path / "mounted" / "scratch")
        with pytest.raises(ObligorError, match="runs is in the driver's working folder"):
            preflight.check_scratch(spark, tmp_path / "container" / "runs" / "scratch")


@pytest.mark.usefixtures("on_a_cluster")
def test_a_catalog_that_refuses_writes(spark, monkeypatch):
    def refuse(*_):
        raise AnalysisException("[PERMISSION_DENIED] User does not have CREATE TABLE")

    monkeypatch.setattr(type(spark), "sql", refuse)
    with pytest.raises(ObligorError, match=r"table new_scores cannot be written.*CREATE TABLE"):
        CatalogScores("new_scores").try_writing(spark)


def test_a_session_that_hides_its_settings_can_still_have_delta(spark, monkeypatch):
    def refuse(*_):
        raise AnalysisException("[CONFIG_NOT_AVAILABLE]")

    monkeypatch.setattr(type(spark.conf), "get", refuse)
    with session.session_for(spark, delta=True) as used:
        assert used is spark
