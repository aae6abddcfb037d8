"""The commands that need no Spark."""

import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from obligor.cli import app
from obligor.settings.expressions import for_spark, trace
from obligor.workflows.common.config import load_config

ROOT = Path(__file__).parents[1]


def obligor(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def conf(tmp_path):
    assert obligor("init", "income", tmp_path).exit_code == 0
    names = ["id", "annual_income", "revol_bal", "open_acc", "home_ownership"]
    pd.DataFrame([range(5)], columns=names).to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "income.yaml"


def test_the_example_is_valid_and_never_overwritten(conf):
    assert obligor("check", conf).exit_code == 0
    assert "exists already" in obligor("init", "income", conf.parent).stderr
    assert load_config(conf).output.path == str(conf.parent / "runs" / "income")


def test_check_lists_every_mistake_at_once(conf):
    conf.write_text(
        """
job: income
data: {path: nobody.csv}
target: income
derive: {dti: debt / income, broken: "1 +* ("}
features: [income]
split: {in_time: 3}
model: {candidates: [laso, {learner: mlp, start: 2}]}
ouptut: runs
"""
    )
    done = obligor("check", conf)
    assert done.exit_code == 1
    for mistake in (
        "nobody.csv",
        "derive.broken",
        "gives away the target",
        "split.in_time",
        "Did you mean 'lasso'",
        "Did you mean 'starts'",
        "Did you mean 'output'",
        "output: this setting is required",
    ):
        assert mistake in done.stderr


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("features=[revol_ball, opn_acc]", "Did you mean 'open_acc'"),
        ("derive={revol_bal: 'debt / ANNUAL_INCOME'}", "'revol_bal' gives away the target"),
        ("exclude.x=DROP TABLE people", "not a statement"),
        ("exclude={a: x, a: y}", "'a' is set twice"),
        ("joins=[{path: people.csv, on: id}]", "`key`, not `on`"),
        ("model.learners=[lasso]", "each of the 4 segments"),
        ("treatments.categorical=[hom_ownership]", "not among the features"),
        ("job=incom", "Did you mean 'income'"),
        ("output=s3a://me:hunter2@bucket/runs", "must not hold a password"),
        ("split", "key=value"),
    ],
)
def test_one_clear_message(conf, override, message):
    done = obligor("check", conf, "--set", override)
    assert done.exit_code == 1
    assert message in done.stderr
    assert "hunter2" not in done.stderr


def test_missing_files(tmp_path):
    assert "cannot be read" in obligor("run", tmp_path / "none.yaml").stderr
    (tmp_path / ".pending-1").mkdir()
    (tmp_path / ".pending-1" / "results.json").write_text("{}")
    assert "no finished run" in obligor("show", tmp_path).stderr


def test_check_and_show_import_no_spark(conf):
    (conf.parent / "results.json").write_text("{}")
    program = f"""
import sys
sys.modules["pyspark"] = None
from obligor.cli import app
for command in (["check", {str(conf)!r}], ["show", {str(conf.parent)!r}], ["run", {str(conf)!r}]):
    print(app(command, standalone_mode=False))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.splitlines()[1:] == ["None", "{}", "None", "1"]
    assert "[local]" in done.stderr


def test_tracing_derived_columns():
    derive = {"term": "int(term)", "unused": "z", "rate": "A / term"}
    assert trace(["rate"], derive) == (["A", "term"], {"term": "int(term)", "rate": "A / term"})
    assert for_spark("a / (b / 2)").lower() == "(try_divide(a, (try_divide(b, 2))))"


def test_the_settings_page_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]()
    assert page == (ROOT / "docs" / "settings.md").read_text("utf-8"), "run `make docs`"


@pytest.mark.parametrize("job", ["income", "lifetime", "offer"])
def test_a_simulation_of_fixed_columns_refuses_a_number_of_them(job, tmp_path):
    done = CliRunner().invoke(app, ["simulate", job, str(tmp_path), "--columns", "60"])
    assert done.exit_code == 1
    assert "has fixed columns" in done.output
    assert not list(tmp_path.iterdir())
