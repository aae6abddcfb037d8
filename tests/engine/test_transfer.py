"""A short cut gives Spark's own rows, or is not taken."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark import cloudpickle
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.passes import Stack, total
from obligor.data.readers.tables import from_pandas
from obligor.engine import compat, parquet, table
from obligor.engine.scoring import with_outputs
from obligor.engine.transfer import Transfer, read_scratch

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import it.
NUMBERS = ["id", "a", "b", "count", "small", "flag"]
COLUMNS = [*NUMBERS, "home"]


def rows_from(first, count):
    random = np.random.default_rng(first)
    return pd.DataFrame(
        {
            "id": np.arange(first, first + count),
            "a": np.where(random.random(count) < 0.1, np.nan, random.normal(size=count)),
            "b": random.normal(size=count).astype(np.float32),
            "count": pd.array(random.choice([1, 2, None], count), "Int32"),
            "small": random.integers(0, 9, count).astype(np.int16),
            "flag": random.random(count) < 0.5,
            "home": random.choice(["own", "rent", None], count),
            "part": random.integers(0, 2, count),
        }
    )


def as_matrix(block):
    return np.column_stack([*map(block.number, NUMBERS), block.text("home").among(["own"])])


def in_order(matrix):
    return matrix[np.lexsort(np.nan_to_num(matrix).T[::-1])]


def by_spark(frame):
    columns = [*(F.col(name).cast("double") for name in NUMBERS), F.expr("double(home <=> 'own')")]
    return in_order(np.array(frame.select(*columns).collect(), float))


def by_tasks(frame):
    def twice():
        first = yield from total(lambda block: Stack(as_matrix(block)))
        assert (yield from total(len)) == len(first.arrays()[0])
        return first.arrays()[0]

    with table.open_table(frame, COLUMNS, "spark") as rows:
        return in_order(rows.run(twice()))


def way_of(frame):
    transfer = Transfer(frame, COLUMNS)
    if transfer.whole_files():
        return "whole files"
    return "by address" if transfer.crossing()[1].stored else "crossing"


@pytest.fixture(scope="module")
def frames(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd name é+%20")
    for name in ("plain", "loose", "summary", "evolved"):
        (folder / name).mkdir()
        for first in (0, 300):
            rows = rows_from(first, 300)
            if name == "loose":
                rows.to_parquet(folder / name, partition_cols=["part"])
            else:
                rows.to_parquet(folder / name / f"{first}.parquet", row_group_size=70)
    rows_from(600, 50).to_parquet(folder / "loose" / "root.parquet")
    shutil.copy(folder / "plain" / "0.parquet", folder / "summary" / "_metadata")
    later = rows_from(600, 50).drop(columns="b").rename(columns={"a": "A"})
    later.to_parquet(folder / "evolved" / "9.parquet")

    def read(*names):
        return spark.read.parquet(*(str(folder / name) for name in names))

    def delta(name, **properties):
        path = str(tmp_path_factory.mktemp(name))
        read("plain").write.format("delta").options(**properties).save(path)
        if properties:
            spark.sql(f"DELETE FROM delta.`{path}` WHERE id % 7 = 3")
        return spark.read.format("delta").load(path)

    plain = read("plain")
    vectors = delta("vectors", **{"delta.enableDeletionVectors": "true"})
    plain.where("id > 9").withColumn("a", F.lit(0.0)).createOrReplaceTempView("masked")
    return {
        "plain": plain,
        "filtered": plain.where("a > 0 or home = 'own'"),
        "swapped": plain.selectExpr("id", "b AS a", "a AS b", *COLUMNS[3:]),
        "derived": plain.where("id % 3 > 0").withColumn("a", F.col("a") + F.col("part")),
        "loose files": read("loose"),
        "one partition": read("loose").where("part = 1"),
        "partition as a feature": read("loose").withColumn("small", F.col("part")),
        "summary file": read("summary"),
        "named twice": read("plain", "plain"),
        "evolved": read("evolved"),
        "limit": plain.orderBy("id").limit(100),
        "union": plain.union(plain),
        "view": spark.table("masked"),
        "delta": delta("delta"),
        "deletion vectors": vectors,
        "deletion vectors, filtered": vectors.where("small > 2"),
        "column mapping": delta("mapped", **{"delta.columnMapping.mode": "name"}),
    }


WAYS = {
    "whole files": ["plain", "swapped", "loose files", "summary file", "named twice", "delta"],
    "by address": [
        *("filtered", "derived", "one partition", "partition as a feature", "evolved"),
        *("deletion vectors", "deletion vectors, filtered"),
    ],
    "crossing": ["limit", "union", "view", "column mapping"],
}


@pytest.mark.parametrize(("way", "name"), [(way, name) for way in WAYS for name in WAYS[way]])
def test_fits_and_scores_see_sparks_own_rows(frames, way, name):
    frame = frames[name]
    assert way_of(frame) == way
    np.testing.assert_array_equal(by_tasks(frame), by_spark(frame))

    def row_sums(block):
        return {"sum": np.nansum(as_matrix(block), axis=1)}

    scored = with_outputs(frame, COLUMNS, row_sums, {"sum": T.DoubleType()})
    assert scored.columns == [*frame.columns, "sum"]
    found = np.array(scored.orderBy("id").select("sum").collect())[:, 0]
    np.testing.assert_allclose(found, np.nansum(by_spark(frame), axis=1))


def test_packed_numbers_keep_their_types_and_blanks(spark):
    rows = rows_from(0, 50).assign(c=1.5, d=-2.0, big=2**62 + 1)
    names = [*COLUMNS, "c", "d", "big"]
    transfer = Transfer(from_pandas(spark, rows.astype({"count": float})), names)
    sent, unpacker = transfer.crossing()
    assert len(unpacker.packed) == 6
    (found,) = unpacker.tables(
        compat.collected(transfer.frame.select(*sent)).combine_chunks().to_batches()
    )
    expected = compat.collected(transfer.selected)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())


@pytest.fixture(scope="module")
def numbered_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbered")
    for file, group_rows in enumerate((30_000, 9_000)):
        numbers = pa.table({"n": np.arange(30_000) + 100_000 * file})
        pq.write_table(numbers, folder / f"{file}.parquet", row_group_size=group_rows)
    return folder


@given(st.lists(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 29_999)), min_size=1)))
def test_rows_are_fetched_by_address_in_any_order(numbered_files, batches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_WINDOW_CELLS", 1)
        reader = parquet.RowReader({"n": pa.int64()})
        for batch in batches:
            files, places = np.array(batch).T
            addresses = pa.array([(numbered_files / f"{file}.parquet").as_uri() for file in files])
            assert reader.take(addresses, places)["n"].to_pylist() == list(files * 100_000 + places)


def test_blocks_are_made_again_when_lost_and_deleted_afterwards(spark, frames, monkeypatch):
    spilled = []
    delete = table._delete_blocks
    monkeypatch.setattr(
        table, "_delete_blocks", lambda *given: (spilled.extend(given[1]), delete(*given))
    )
    frame = frames["filtered"]
    with table.open_table(frame, COLUMNS, "spark") as rows:
        assert rows.run(total(len)) == frame.count()
        lost = rows._work.carrier.first()["path"]
        shutil.move(lost, f"{lost}.moved")
        assert rows.run(total(len)) == frame.count()
        shutil.move(f"{lost}.moved", lost)
    assert lost in spilled
    assert not any(map(os.path.exists, spilled))


def test_scratch_files_need_no_plan_but_must_be_within_reach(spark, frames, tmp_path, monkeypatch):
    frames["plain"].write.parquet(str(tmp_path / "own"))
    monkeypatch.setattr(compat, "parquet_origin", lambda frame: None)  # As on Spark Connect.
    frame = read_scratch(spark, tmp_path / "own")
    assert way_of(frame) == "whole files"
    with table.open_table(frame, COLUMNS, "spark") as rows:
        groups = rows._scan.row_groups
        groups[0] = groups[0]._replace(path=str(tmp_path / "on another machine"))
        assert rows.run(total(len)) == 600
