"""Scores replace our own earlier scores, whole, and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pytest

from obligor.core.moving import move
from obligor.core.paths import Remote
from obligor.data.writers.scores import scores_target
from obligor.errors import ObligorError
from obligor.runs.folder import finished_runs, publish


@pytest.fixture
def write(spark, tmp_path):
    def write(output, count=3, month=None, key="id"):
        scores = spark.range(0, count, 1, 1).selectExpr(f"{key} AS id", "0.5d AS pd")
        scratch = tmp_path / f".{uuid4().hex}"
        scratch.mkdir()
        scores_target(output, month).publish(scores, scratch)

    return write


def refuse_renames(monkeypatch, refused):
    rename = os.rename

    def unless_refused(source, target, **options):
        if refused(Path(source), Path(target)):
            raise OSError("Operation not supported")
        rename(source, target, **options)

    monkeypatch.setattr(os, "rename", unless_refused)
    monkeypatch.setattr(os, "replace", unless_refused)


@pytest.mark.parametrize("output", ["scores", "scores.parquet"])
def test_two_months_at_once_where_no_folder_can_be_renamed(
    spark, write, tmp_path, monkeypatch, output
):
    refuse_renames(monkeypatch, lambda source, target: source.is_dir())
    months = {"2027-01": 3, "2027-02": 5}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda month: write(tmp_path / output, months[month], month), months))
    scores = spark.read.load(str(tmp_path / output), "parquet" if "." in output else "delta")
    assert dict(scores.groupBy("score_month").count().collect()) == months


@pytest.mark.parametrize("output", ["scores.csv", "scores.parquet"])
def test_a_failed_rename_keeps_the_earlier_scores(write, tmp_path, monkeypatch, output):
    path = tmp_path / output
    write(path, 3)
    refuse_renames(monkeypatch, lambda source, target: path in (target, target.parent))
    with pytest.raises(OSError, match="not supported"):
        write(path, 5)
    assert len((pd.read_csv if ".csv" in output else pd.read_parquet)(path)) == 3


def test_a_failed_rename_through_hadoop_keeps_the_earlier_file(spark, tmp_path):
    (tmp_path / "scores").write_text("old")
    target = Remote(f"file:{tmp_path}/scores")
    with pytest.raises(OSError, match="gone"):
        move(Remote(f"file:{tmp_path}/gone"), target)
    assert target.read_text("utf-8") == "old"
    (tmp_path / "new").write_text("new")
    move(Remote(f"file:{tmp_path}/new"), target)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"scores": "new"}


def test_a_users_file_stays_and_an_earlier_versions_parts_go(spark, write, tmp_path):
    path = tmp_path / "scores.parquet"
    spark.range(0, 8, 1, 2).write.parquet(str(path))
    with pytest.raises(ObligorError, match="not a table of scores"):
        write(path)
    (path / "_obligor_scores").touch()
    (path / "notes.txt").write_text("mine")
    for count in (3, 5):
        write(path, count)
        assert [len(pd.read_parquet(file)) for file in path.glob("*.parquet")] == [count]
    assert (path / "notes.txt").read_text() == "mine"


def test_a_csv_that_the_user_added_to_is_theirs(write, tmp_path):
    (tmp_path / "scores.csv").write_text("id,note,pd\n1,call back,0.5\n")
    with pytest.raises(ObligorError, match="not a table of scores"):
        write(tmp_path / "scores.csv")


def test_a_key_takes_the_type_of_the_other_months_or_is_refused(write, tmp_path):
    path = tmp_path / "scores.parquet"
    write(path, 2, "2027-01")
    write(path, 2, "2027-02", "string(id)")
    for key in ("concat('00', id)", "concat('A', id)", "id + 0.5d"):
        with pytest.raises(ObligorError, match="'id' is of type bigint"):
            write(path, 2, "2027-03", key)
    assert pd.read_parquet(path)["id"].tolist() == [0, 1, 0, 1]


def test_tables_that_the_catalog_has_forgotten(spark, write):
    """As each command's session does, without a metastore."""
    warehouse = spark.conf.get("spark.sql.warehouse.dir")
    ours, theirs = (f"t{uuid4().hex}" for _ in range(2))
    spark.range(7).write.parquet(f"{warehouse}/{theirs}")
    with pytest.raises(ObligorError, match="not a table of scores"):
        write(f"table:{theirs}")
    assert spark.read.parquet(f"{warehouse}/{theirs}").count() == 7

    write(f"table:{ours}", 2, "2027-01")
    folder = Path(warehouse.removeprefix("file:"))
    (folder / ours).rename(folder / f"{ours}_again")
    write(f"table:{ours}_again", 3, "2027-02", "string(id)")
    assert spark.table(f"{ours}_again").count() == 5


def test_a_run_is_finished_only_when_whole(tmp_path, monkeypatch):
    def build(name):
        (tmp_path / name / "scores").mkdir(parents=True)
        for file in ("results.json", "scores/part", "tables"):
            (tmp_path / name / file).write_text("{}")
        return tmp_path / name

    def refused(source, target):
        assert not (tmp_path / "20270101-000000-000002" / "results.json").exists()
        return source.is_dir() or source == tmp_path / "second" / "tables"

    refuse_renames(monkeypatch, refused)
    first = publish(build("first"), tmp_path, "20270101-000000-000001")
    with pytest.raises(OSError, match="not supported"):
        publish(build("second"), tmp_path, "20270101-000000-000002")
    assert (first.path / "scores" / "part").exists()
    assert finished_runs(tmp_path) == [first]
    assert list(tmp_path.glob("2027*")) == [first.path]
