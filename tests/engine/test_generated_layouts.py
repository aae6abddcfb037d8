"""Fits and scores see Spark's own rows, whatever wrote the table and whatever was done to it."""

import sys
from random import Random
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark import cloudpickle
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.passes import Stack, total
from obligor.engine.frames import col
from obligor.engine.scoring import with_outputs
from obligor.engine.table import open_table
from obligor.engine.transfer import Transfer

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import it.
HOMES = ["own", "rent", "", "mère"]
BRANCHES = ["north", "a b+c", "50%/#?", "é=1"]
TYPES = {
    "id": "bigint",
    "a": "double",
    "b": "double",
    "rate": "float",
    "n": "int",
    "small": "smallint",
    "flag": "boolean",
    "x.y": "double",
    "cents": "decimal(9,2)",
    "part": "int",
    "home": "string",
    "branch": "string",
}
OWN_COLUMNS = ["id", "a", "b", "rate", "n", "small", "flag", "x.y", "home"]
"""Of types that Python reads, and never partitions."""


def new_rows(random, first, count):
    draw = np.random.default_rng(random.randrange(2**32))

    def with_nulls(values):
        return pa.array(values, mask=draw.random(count) < random.choice([0, 0.2, 0.2, 1]))

    def with_nan(values):
        return np.where(draw.random(count) < 0.1, np.nan, values)

    return pa.table(
        {
            "id": np.arange(first, first + count),
            "a": with_nulls(with_nan(draw.normal(size=count))),
            "b": draw.normal(size=count),
            "rate": with_nulls(with_nan(draw.random(count)).astype(np.float32)),
            "n": with_nulls(draw.integers(0, 2**31, count, np.int32)),
            "small": draw.integers(0, 9, count, np.int16),
            "flag": with_nulls(draw.random(count) < 0.5),
            "x.y": draw.normal(size=count),
            "cents": with_nulls(draw.integers(0, 9999, count) / 4).cast(pa.decimal128(9, 2)),
            "part": draw.integers(0, 2, count, np.int32),
            "home": with_nulls(draw.choice(HOMES, count)),
            "branch": pa.array(draw.choice(BRANCHES[:2], count)),
        }
    )


def retyped(rows, name, kind):
    return rows.set_column(rows.column_names.index(name), name, rows[name].cast(kind))


def as_required(rows):
    schema = pa.schema(
        field.with_nullable(rows[field.name].null_count > 0) for field in rows.schema
    )
    return rows.cast(schema)


HABITS_OF_WRITERS = {
    "reversed": lambda rows: rows.select(rows.column_names[::-1]),
    "long text": lambda rows: retyped(rows, "home", pa.large_string()),
    "required": as_required,
}
EARLIER_SCHEMAS = {
    "categories": lambda rows: retyped(rows, "home", pa.dictionary(pa.int8(), pa.string(), True)),
    "bytes": lambda rows: retyped(rows, "home", pa.binary()),
    "unsigned": lambda rows: retyped(rows, "small", pa.uint8()),
    "narrower": lambda rows: retyped(rows, "id", pa.uint32()),
    "capitals": lambda rows: rows.rename_columns([name.upper() for name in rows.column_names]),
    "no b or home": lambda rows: rows.drop_columns(["b", "home"]),
    "few columns": lambda rows: rows.select(["cents", "part"]),
}


def parquet_table(spark, folder, random, story):
    """Files by several writers. Under a partition's folder, a file's own `part` is not Spark's."""
    partitions = random.sample(["part", "branch"], random.choice([0, 0, 1, 2]))
    habits = HABITS_OF_WRITERS | random.choice([{}, EARLIER_SCHEMAS])
    for number in range(random.randint(2, 6)):
        values = {"part": random.randint(0, 1), "branch": random.choice(BRANCHES)}
        place = folder.joinpath(*(f"{name}={quote(str(values[name]), '')}" for name in partitions))
        place.mkdir(parents=True, exist_ok=True)
        habit = random.choice(list(habits))
        rows = habits[habit](new_rows(random, 1000 * number, random.choice([0, 1, 300, 700, 700])))
        pq.write_table(
            rows,
            place
            / f"{random.choice(['', '', '', '', '_', '.'] if number else [''])}{number}.parquet",
            row_group_size=random.choice([45, 250, 1000]),
            compression=random.choice(["snappy", "zstd", "none"]),
            data_page_size=100,
            write_batch_size=20,
            write_page_index=True,  # Spark then skips pages inside a row group.
        )
        story.append(f"{len(rows)} rows, {habit}, in {place.relative_to(folder)}")
    schema = ", ".join(f"`{name}` {kind}" for name, kind in TYPES.items())
    return spark.read.schema(schema).parquet(str(folder))


def delta_table(spark, folder, random, story):
    """A table with a history, at one of its versions."""
    table = f"delta.`{folder}`"
    properties = random.choice(
        [
            {},
            {"delta.enableDeletionVectors": "true"},
            {"delta.enableDeletionVectors": "true"},
            {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"},
        ]
    )
    partitions = random.sample(["part", "branch"], random.choice([0, 1, 2]))

    def batch(number):
        path = folder.with_name(f"batch{number}.parquet")
        pq.write_table(new_rows(random, 1000 * number, 600), path)
        return spark.read.parquet(str(path))

    def write(rows, mode="append", **options):
        options |= {"mergeSchema": "true", "parquet.block.size": "2000"}
        rows.write.format("delta").save(str(folder), None, mode, partitions, **options)

    write(batch(0).drop("b"), **properties)
    write(batch(1))
    changes = [
        f"DELETE FROM {table} WHERE id % 7 = 3",
        f"DELETE FROM {table} WHERE id BETWEEN 90 AND 1200",
        f"DELETE FROM {table} WHERE part = 0",
        f"UPDATE {table} SET a = b, b = 7 WHERE small < 3",
        f"OPTIMIZE {table}",
        "overwrite",
    ]
    history = random.sample(changes, 2)
    for change in history:
        if change == "overwrite":
            write(batch(2).where("part = 1"), "overwrite", replaceWhere="part = 1")
        else:
            spark.sql(change)
    if "delta.columnMapping.mode" in properties:
        for old, new in [("a", "spare"), ("b", "a"), ("spare", "b")]:
            spark.sql(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    version = random.choice([{}, {}, {"versionAsOf": 1}])
    story += [properties, partitions, *history, version]
    return spark.read.format("delta").options(**version).load(str(folder))


PLAIN_STEPS = {
    "swap": lambda frame: frame.withColumns({"a": F.col("b"), "b": F.col("a")}),
    "copy": lambda frame: frame.withColumn("b", F.col("a")),
    "capitals": lambda frame: frame.toDF(*(name.upper() for name in frame.columns)),
    "alias": lambda frame: frame.alias("loans"),
    "shadow": lambda frame: frame.withColumn("a", F.col("b") * 2),
    "narrow": lambda frame: frame.withColumn("b", F.col("b").cast("float")),
    "fill": lambda frame: frame.withColumn("n", F.coalesce("n", F.lit(-1))),
    "partition as a feature": lambda frame: frame.withColumn("small", F.col("part")),
    "own _metadata": lambda frame: frame.withColumn("_metadata", F.lit(1)),
    "range": lambda frame: frame.where("id % 1000 > 130 AND id > 270 AND id < 2150"),
    "scattered": lambda frame: frame.where("a > 0 OR home = 'own'"),
    "nulls": lambda frame: frame.where("n IS NULL OR isnan(rate)"),
    "partition": lambda frame: frame.where("part = 1"),
    "branch": lambda frame: frame.where("branch != 'north'"),
    "no rows": lambda frame: frame.where("id < 0"),
}
OTHER_STEPS = {
    "limit": lambda frame: frame.orderBy("id", "cents", "part", "branch").limit(150),
    "sample": lambda frame: frame.sample(0.5, seed=1),
    "union": lambda frame: frame.union(frame.where("small > 4")),
    "join": lambda frame: frame.join(frame.where("small > 4").select("id"), "id", "left_anti"),
}


def as_numbers(block, names):
    """A text is its place in the list of those that are drawn."""

    def number(name):
        if TYPES[name] != "string":
            return block.number(name)
        texts = [text for text in HOMES + BRANCHES if text]
        return sum(block.text(name).among([text]) * (1.0 + texts.index(text)) for text in texts)

    return np.column_stack([number(name) for name in names])


def sparks_numbers(names):
    texts = F.array(*(F.lit(text) for text in HOMES + BRANCHES if text))
    return [
        F.coalesce(F.call_function("array_position", texts, col(name)), F.lit(0)).cast("double")
        if TYPES[name] == "string"
        else col(name).cast("double")
        for name in names
    ]


def in_order(matrix):
    return matrix[np.lexsort(np.nan_to_num(matrix, nan=-99).T)]


def assert_sparks_rows(frame, names, story=()):
    def collected(rows, *columns):
        return np.array(rows.select(*columns).collect(), float).reshape(-1, len(columns))

    def every_row(block):
        return Stack(as_numbers(block, names))

    def echo(block):
        return dict(zip(outputs, as_numbers(block, names).T.copy(), strict=True))

    expected = in_order(collected(frame, *sparks_numbers(names)))
    for execution in ("spark", "local") if Transfer(frame, names).whole_files() else ("spark",):
        with open_table(frame, names, execution) as rows:
            stack = rows.run(total(every_row)) if len(expected) else None
        found = stack.arrays()[0] if stack else expected[:0]
        np.testing.assert_array_equal(in_order(found), expected, str(story))

    outputs = {f"seen{place}": T.DoubleType() for place in range(len(names))}
    scored = with_outputs(frame, names, echo, outputs)
    seen, beside = np.hsplit(collected(scored, *outputs, *sparks_numbers(names)), 2)
    np.testing.assert_array_equal(seen, beside, str(story))
    np.testing.assert_array_equal(in_order(beside), expected, str(story))


@pytest.fixture
def session(spark):
    """Its settings end with the test."""
    session = spark.newSession()
    session.conf.set("spark.sql.shuffle.partitions", "2")
    session.conf.set("spark.databricks.delta.snapshotPartitions", "1")
    return session


@pytest.mark.parametrize(
    ("make", "seed"),
    [*((parquet_table, seed) for seed in range(4)), *((delta_table, seed) for seed in range(2))],
)
def test_generated_tables(session, tmp_path, make, seed):
    """After a change to the short cuts, run a few dozen seeds once."""
    random = Random(seed)
    story = []
    frame = make(session, tmp_path / "odd name é+", random, story)
    settings = {
        "spark.sql.files.maxPartitionBytes": random.choice(["20k", "128m", "128m"]),
        "spark.sql.execution.arrow.maxRecordsPerBatch": random.choice(["97", "10000"]),
        "spark.sql.parquet.enableVectorizedReader": random.choice(["true", "true", "false"]),
    }
    for name, value in settings.items():
        session.conf.set(name, value)
    story.append(settings)

    assert_sparks_rows(frame, OWN_COLUMNS, story)
    steps = random.sample(list(PLAIN_STEPS), random.randint(1, 3))
    if random.random() < 0.25:
        steps.append(random.choice(list(OTHER_STEPS)))
    for step in steps:
        frame = (PLAIN_STEPS | OTHER_STEPS)[step](frame)
    names = random.choice([OWN_COLUMNS, list(TYPES)])
    assert_sparks_rows(frame, random.sample(names, len(names)), [*story, *steps])


def two_files(folder, change):
    random = Random(0)
    pq.write_table(new_rows(random, 0, 50), folder / "0.parquet")
    pq.write_table(change(new_rows(random, 50, 50)), folder / "1.parquet")
    return [str(folder / f"{number}.parquet") for number in range(2)]


def test_files_that_differ_in_which_columns_may_be_null(session, tmp_path):
    assert_sparks_rows(session.read.parquet(*two_files(tmp_path, as_required)), OWN_COLUMNS)


def test_names_in_another_case_are_other_columns_if_spark_says_so(session, tmp_path):
    session.conf.set("spark.sql.caseSensitive", "true")
    frame = session.read.parquet(*two_files(tmp_path, EARLIER_SCHEMAS["capitals"]))
    assert_sparks_rows(frame, OWN_COLUMNS)


def test_a_table_of_local_and_remote_files(session, tmp_path):
    local, _ = two_files(tmp_path, lambda rows: rows)
    session.conf.set("fs.viewfs.mounttable.far.link./loans", tmp_path.as_uri())
    session.conf.set("fs.viewfs.impl.disable.cache", "true")
    frame = session.read.parquet(local, "viewfs://far/loans/1.parquet")
    listed = sorted(frame.inputFiles())
    frame.inputFiles = lambda: listed  # Spark lists them in no fixed order.
    assert_sparks_rows(frame, OWN_COLUMNS)
