"""A source gives all its rows, once each and numbered in order, or is refused."""

import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql.readwriter import DataFrameReader

from obligor.data.readers.sources import open_source
from obligor.data.readers.tables import ROW
from obligor.errors import ObligorError
from obligor.settings.sources import Source
from obligor.workflows.common.config import load_config

LOANS = pd.DataFrame({"id": range(1, 9), "home": ["a b", "own"] * 4})


def read(spark, tmp_path, names=("id",), **source):
    opened = open_source(spark, Source(**source), names, numbered=True)
    rows = opened.cells({name: name for name in names}, tmp_path).toPandas()
    opened.reconcile(len(rows))
    rows = rows.sort_values(ROW)
    assert rows[ROW].tolist() == list(range(1, len(rows) + 1))
    return rows, opened


@pytest.fixture
def remote(spark, tmp_path):
    """The address of `tmp_path` on a file system that only Spark can open."""
    spark.conf.set(
        f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '')}.link./data", tmp_path.as_uri()
    )
    return f"viewfs://{tmp_path.name.replace('_', '')}/data"


def untidy_folder(folder):
    for name in ("a/home=a%20b", "b/2023 [old]", "home=own"):
        (folder / name).mkdir(parents=True)
    LOANS[["id"]][:2].to_parquet(folder / "a/home=a%20b/0.parquet", index=False)
    LOANS[2:3].to_parquet(folder / "b/2023 [old]/0.parquet", index=False)
    LOANS[["id"]][3:7].to_parquet(folder / "home=own/0.parquet", index=False)
    LOANS[["id"]][7:].to_parquet(folder / "loose.parquet", index=False)
    return [*["a b"] * 3, *["own"] * 4, None]


def test_parquet_in_sub_folders_and_beside_partitions(spark, tmp_path, remote):
    homes = untidy_folder(tmp_path / "loans")
    for path in (f"{remote}/loans", (tmp_path / "loans").as_uri()):
        rows, opened = read(spark, tmp_path, ["id", "home"], path=path)
        assert rows["id"].tolist() == LOANS["id"].tolist()
        assert rows["home"].tolist() == homes
    with pytest.raises(ObligorError, match="holds 8 rows, but 7 are accounted for"):
        opened.reconcile(7)


def test_nanoseconds_and_types_that_vary_by_file(spark, tmp_path, remote):
    homes = untidy_folder(tmp_path / "loans")
    stamp = np.datetime64("2024-03-31T23:59:59.999999999")
    pd.DataFrame({"id": [9.0], "at": [stamp]}).to_parquet(tmp_path / "loans/z.parquet")
    for path in (f"{remote}/loans", tmp_path / "loans"):
        rows, _ = read(spark, tmp_path, ["id", "home", "at"], path=path)
        assert rows["id"].tolist() == list(range(1, 10))
        assert rows["home"].tolist() == [*homes, None]
        assert rows["at"].dropna().tolist() == [datetime(2024, 3, 31, 23, 59, 59, 999999)]


def test_a_pattern_of_remote_csv_and_a_frame_keep_their_order(spark, tmp_path, remote):
    LOANS[:3].to_csv(tmp_path / "q1.csv")
    LOANS[3:].to_csv(tmp_path / "q2.csv")
    assert read(spark, tmp_path, path=f"{remote}/q*.csv")[0]["id"].tolist() == list("12345678")
    assert read(spark, tmp_path, path=f"{remote}/q1.csv")[0]["id"].tolist() == list("123")
    frame = spark.range(8, 0, -1, 3)
    assert read(spark, tmp_path, frame=frame)[0]["id"].tolist() == list(range(8, 0, -1))


def test_a_config_at_an_address_finds_its_paths_there(tmp_path, remote):
    (tmp_path / "conf").mkdir()
    text = "{job: income, data: ../loans, target: a, features: b, output: /runs}"
    (tmp_path / "conf" / "job.yaml").write_text(text)
    config = load_config(f"{remote}/conf/job.yaml")
    assert (config.data.path, config.output.path) == (f"{remote}/loans", "/runs")


def test_a_pandas_time_without_a_zone_gets_none(spark):
    rows = pd.DataFrame({"at": pd.to_datetime(["2024-03-31 23:30"]), "blank": None})
    frame = open_source(spark, Source(frame=rows), []).frame
    assert frame.dtypes[0] == ("at", "timestamp_ntz")
    assert frame.first()["at"] == datetime(2024, 3, 31, 23, 30)


def test_delta_is_read_whole_and_known_by_its_identity(spark, tmp_path, remote, monkeypatch):
    def create():
        writer = spark.createDataFrame(LOANS).coalesce(1).write.format("delta")
        writer.partitionBy("home").save(str(tmp_path / "all" / "loans"))
        return open_source(spark, Source(path=tmp_path / "all" / "loans"), []).version

    first = create()
    for root in (remote, tmp_path):
        for part in ("all/loans/home=own", "all/loans/*/*.parquet", "all"):
            with pytest.raises(ObligorError, match="loans is a Delta table"):
                open_source(spark, Source(path=f"{root}/{part}"), [])
    shutil.rmtree(tmp_path / "all")
    second = create()
    assert first["version"] == second["version"] == 0
    assert first["table_id"] != second["table_id"]

    def without_time_travel(reader, name, value):
        raise AnalysisException("[ROW_LEVEL_SECURITY_FEATURE_NOT_SUPPORTED.TIME_TRAVEL]")

    monkeypatch.setattr(DataFrameReader, "option", without_time_travel)
    table = f"delta.`{tmp_path}/all/loans`"
    filtered = open_source(spark, Source(table=table), [])
    assert filtered.names == ["id", "home"]
    assert "version" not in filtered.version  # So no later run resumes from its rows.
    with pytest.raises(ObligorError, match="TIME_TRAVEL"):
        open_source(spark, Source(table=table, version=0), [])
