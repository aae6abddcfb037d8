"""MLflow is tried before training, and the model that it gets stands alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import obligor
from helpers import small_job
from obligor.errors import ObligorError
from obligor.settings.sources import Tracking
from obligor.workflows import tracking
from obligor.workflows.common import training

mlflow = pytest.importorskip("mlflow")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    # MLflow remembers an experiment, in the environment too. Each test has a new store.
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")
    monkeypatch.setattr(sys, "path", [*sys.path])  # Loading a model puts its code first.


def test_a_store_that_cannot_be_opened_is_refused_before_spark_starts(tmp_path, monkeypatch):
    config, _ = small_job("bad_account", tmp_path, 50)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "rows.csv" / "mlruns").as_uri())
    monkeypatch.setattr(training, "session_for", lambda *_: pytest.fail("Spark was started"))
    with pytest.raises(ObligorError, match=r"Nothing can be logged.*MLFLOW_TRACKING_URI.*said"):
        obligor.run(config | {"mlflow": True})


def test_databricks_needs_the_experiments_path(monkeypatch):
    monkeypatch.setattr(mlflow, "get_tracking_uri", lambda: "databricks")
    with pytest.raises(ObligorError, match=r"such as /Users/you@example\.com/cards"):
        tracking.check_tracking(Tracking(experiment="cards"))


def test_the_logged_model_takes_whole_numbers_and_brings_its_code(spark, tmp_path, monkeypatch):
    config, rows = small_job("bad_account", tmp_path, 1000)
    config["model"] = {"candidates": ["scorecard"]}
    run = obligor.run(config | {"mlflow": {"experiment": "a", "registered_model": "cards"}}, spark)
    assert len(mlflow.search_runs(experiment_names=["a"], output_format="list")) == 1
    assert not mlflow.search_runs(output_format="list"), "the active experiment was changed"

    folder = Path(mlflow.artifacts.download_artifacts("models:/cards/1"))
    whole = rows.dropna(subset="bureau_score").astype({"bureau_score": "int64"})[:20]
    served = mlflow.pyfunc.load_model(str(folder)).predict(whole)
    assert_allclose(served["pd"].astype(float), obligor.load_model(run).predict(whole)["pd"])

    assert "obligor" not in (folder / "requirements.txt").read_text()
    shutil.copytree(folder / "code", tmp_path / "served")
    program = "import obligor.workflows.tracking as loader; print(loader.__file__)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / "served")
    assert Path(loaded.decode().strip()).is_relative_to(tmp_path / "served")

    monkeypatch.setattr(mlflow, "log_params", lambda _: 1 / 0)
    with pytest.raises(ObligorError, match=f"The run is saved in {run.path}, but"):
        tracking.log_run(run, Tracking(experiment="a"))
