import runpy
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pandas as pd
from pyspark.ml.util import DefaultParamsReader

from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block, scramble
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.workflows.lifetime import simulate as lifetime
from obligor.workflows.offer import simulate as offer
from obligor.workflows.selection import simulate as selection


def block(x, y, weight=None):
    x = np.asfortranarray(np.asarray(x, float).reshape(len(y), -1))
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    return Block(x, np.asarray(y, float), weight, scramble(np.arange(len(y), dtype=np.uint64)))


def fit(settings, x, y, weight=None, names=None, block_rows=10**9, binary=False):
    rows = block(x, y, weight)
    names = tuple(names or (f"x{place + 1}" for place in range(rows.x.shape[1])))
    return run(
        fit_learner(TrainingSchema(names, len(rows), binary), settings),
        list(rows.slices(block_rows)),
    )


def column_blocks(frame, block_rows=10**9):
    parts = (frame[start : start + block_rows] for start in range(0, len(frame), block_rows))
    return [ColumnBatch.of(dict(part.items())) for part in parts]


def as_spark(spark, frame, folder, files=1):
    """Through Parquet, which is quicker than createDataFrame and keeps nulls apart from NaN."""
    path = folder / uuid4().hex
    path.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(path / f"{number}.parquet", index=False)
    return spark.read.parquet(str(path))


def borrowers(rows, seed=0):
    random = np.random.default_rng(seed)
    balance, age = np.exp(random.normal(8, 1, rows)).round(), random.uniform(1, 40, rows).round(2)
    home = random.choice(["RENT", "OWN", "MORTGAGE"], rows, p=[0.5, 0.1, 0.4])
    level = 9 + 0.2 * np.log(balance) + 0.03 * np.minimum(age, 15) + 0.2 * (home == "MORTGAGE")
    return pd.DataFrame(
        {
            "id": [f"{number:06d}" for number in range(rows)],
            "balance": balance,
            "age": np.where(random.random(rows) < 0.1, np.nan, age),
            "home": home,
            "opened": (np.datetime64("2020-01-01") + random.integers(0, 1000, rows)).astype(object),
            "income": np.exp(level + 0.3 * random.normal(size=rows)).round(),
        }
    )


def run_notebook(job, spark, folder, rows):
    """With stand-ins for what Databricks defines. The session must be left as it was found."""

    def settings():
        return {
            name: value
            for name, value in spark.sql("SET").collect()
            if "lastCommitVersion" not in name and "fieldId" not in name  # Delta sets these itself.
        }

    shown, before = [], settings()
    widgets = SimpleNamespace(
        text=lambda *_: None, get={"folder": str(folder), "rows": str(rows)}.get
    )
    names = {
        "spark": spark,
        "dbutils": SimpleNamespace(widgets=widgets),
        "display": shown.append,
        "displayHTML": shown.append,
    }
    done = runpy.run_path(str(Path(__file__).parents[1] / "notebooks" / f"{job}.py"), names)
    assert not settings().items() ^ before.items(), settings().items() ^ before.items()
    return SimpleNamespace(
        folder=folder, run=done["run"], page=shown[0], scores=shown[-1].toPandas(), names=done
    )


def spells(x, stop, status, **more):
    kinds = {"stratum": int, "key": np.uint64}
    given = {name: np.asarray(each, kinds.get(name, float)) for name, each in more.items()}
    x = np.asarray(x, float)
    x = np.asfortranarray(x if x.ndim == 2 else x[:, None])
    return Spells.of(x, stop=np.asarray(stop, float), status=np.asarray(status, int), **given)


def spell_blocks(rows, count):
    return [rows.take(part) for part in np.array_split(np.arange(len(rows))[::-1], count)]


def small_job(job, folder, rows=2500):
    """A quick config of any job on a CSV file, and its rows."""
    make = {
        "lifetime": lambda: lifetime.make_table("loans", 0, rows, 0),
        "selection": lambda: selection.make_table(30, "", 0, rows, 0),
    }.get(job, lambda: offer.make_table("", 0, rows, 0))
    data = make().to_pandas().rename(columns=lambda name: "id" if name.endswith("_id") else name)
    personal, terms = (
        ["bureau_score", "utilisation", "home"],
        {name: name for name in ("amount", "term", "rate")},
    )
    trees = {"learner": "boosted_trees", "trees": 5, "max_depth": 2, "row_share": 1}
    settings = {
        "income": {
            "target": "income",
            "features": ["amount", *personal],
            "model": {"candidates": ["linear", trees], "second_layer": 1},
        },
        "bad_account": {
            "target": "would_be_bad",
            "features": personal,
            "model": {"candidates": ["scorecard", trees]},
        },
        "lifetime": {
            "features": ["bureau_score", "product"],
            "duration": "age",
            "status": "status",
            "loan": terms,
            "lgd": 0.9,
            "challengers": [],
        },
        "offer": {"target": "would_be_bad", "features": personal, "offer": terms},
        "selection": {
            "target": "bad",
            "features": "x*",
            "selection": {"filters": ["profile"], "searches": ["stepwise"], "trees": 5},
        },
    }[job]
    folder.mkdir(exist_ok=True)
    data.to_csv(folder / "rows.csv", index=False)
    output = {"path": str(folder / "runs"), "format": "parquet"}
    return {
        "job": job,
        "data": str(folder / "rows.csv"),
        "key": "id",
        "output": output,
    } | settings, data


JOBS = ("income", "bad_account", "lifetime", "offer", "selection")


def load_stage(path, spark):
    """As a Pipeline does: by the class that was saved."""
    reader = spark.sparkContext if spark.version < "4" else spark
    return DefaultParamsReader.loadParamsInstance(str(path), reader)
