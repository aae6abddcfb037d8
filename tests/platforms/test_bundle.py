"""The Databricks bundle against the schema that the Databricks CLI prints."""

import json
import os
import shutil
import subprocess
from importlib.metadata import entry_points
from pathlib import Path

import jsonschema
import pytest
import yaml
from databricks.bundles.jobs import Job

BUNDLE = yaml.safe_load((Path(__file__).parents[2] / "databricks.yml").read_text())


def test_the_bundle_fits_its_schema():
    if saved := os.environ.get("DATABRICKS_BUNDLE_SCHEMA"):
        text = Path(saved).read_text()
    elif shutil.which("databricks"):
        text = subprocess.check_output(["databricks", "bundle", "schema"], text=True)
    else:
        pytest.skip("needs the Databricks CLI, or its schema in DATABRICKS_BUNDLE_SCHEMA")
    # Python's patterns have no Unicode classes.
    validator = jsonschema.Draft202012Validator(
        json.loads(text.replace(r"\\p{L}", "a-zA-Z").replace(r"\\p{N}", "0-9"))
    )
    validator.validate(BUNDLE)
    assert not validator.is_valid(
        BUNDLE | {"resources": {"jobs": {"train": {"tasks": [{"wheel": 1}]}}}}
    )


def test_each_job_fits_databricks_own_classes():
    """The package databricks-bundles is generated from that schema, and ignores unknown keys."""
    text = json.dumps(BUNDLE["resources"]["jobs"]).replace(
        '"${var.cluster}"', json.dumps(BUNDLE["variables"]["cluster"]["default"])
    )
    for job in json.loads(text).values():
        assert Job.from_dict(job).as_dict() == job


def test_the_wheel_task_returns_or_raises(monkeypatch, tmp_path):
    (task,) = entry_points(group="databricks", name="task")
    monkeypatch.setattr("sys.argv", ["obligor", "init", "offer", str(tmp_path)])
    assert task.load()() is None
    with pytest.raises(RuntimeError, match="code 1"):
        task.load()()
