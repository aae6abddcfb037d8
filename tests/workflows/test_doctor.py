"""The findings for what is broken. tests/platforms has whole examinations of what works."""

import os
import subprocess
import sys

from obligor.core.libraries import Environment
from obligor.errors import ObligorError
from obligor.workflows.doctor import doctor, examination
from obligor.workflows.doctor.cluster import compare_environments
from obligor.workflows.doctor.findings import Finding, judge_libraries

VERSIONS = {"obligor": "1", "numpy": "1.26.4"}


def test_the_command_reports_a_library_that_cannot_be_imported(tmp_path):
    (tmp_path / "pyarrow.py").write_text("raise ImportError('built for another NumPy')")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "obligor", "doctor"],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stdout.startswith("failed   Driver")
    assert "pyarrow cannot be imported: built for another NumPy" in done.stdout


def test_pyarrow_beside_numpy_1_gets_its_own_advice():
    assert "pyarrow<26" in judge_libraries(Environment(VERSIONS, {"pyarrow": "no"})).detail


def test_workers_are_compared_with_the_driver():
    def finding(changes, broken):
        driver = Environment(VERSIONS, {})
        return compare_environments(driver, [driver, Environment(VERSIONS | changes, broken)])

    assert finding({}, {}).status == "ok"
    assert finding({"obligor": "2"}, {}).status == finding({}, {"numba": "no"}).status == "failed"
    status, detail = finding({"numpy": "2.1"}, {})
    assert status == "warning"
    assert detail.startswith("numpy is 1.26.4 on the driver and 2.1 on a worker.")


def test_every_fault_is_listed_and_what_rests_on_it_is_skipped(spark, tmp_path, monkeypatch):
    def no_workers(spark):
        raise ObligorError("No module named 'obligor'")

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(examination.cluster, "check_workers", no_workers)
    (tmp_path / "file").touch()
    diagnosis = doctor({"job": "incom"}, spark, tmp_path / "file" / "runs")
    assert not diagnosis.ok
    assert {subject: finding.status for subject, finding in diagnosis.findings.items()} == {
        **dict.fromkeys(["Driver", "Spark", "Caching"], "ok"),
        **dict.fromkeys(["Config", "Output folder", "Workers"], "failed"),
        **dict.fromkeys(["MLflow", "Tiny job"], "skipped"),
    }
    assert diagnosis.findings["Workers"] == Finding("failed", "No module named 'obligor'")
    assert "Nothing can be written" in str(diagnosis)
