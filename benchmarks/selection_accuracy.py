"""The default funnel on known truth, and on Taiwan's card accounts with shuffled columns added.

python benchmarks/selection_accuracy.py FOLDER
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from sklearn.metrics import roc_auc_score

import obligor
from obligor import selection
from obligor.workflows.selection.simulate import make_table

BOOSTING = {"objective": "binary", "learning_rate": 0.02, "num_leaves": 12, "verbose": -1}
BOOSTING |= {"feature_fraction": 0.6, "min_data_in_leaf": 50, "num_threads": 1}


def table(spark: SparkSession, rows: pd.DataFrame, folder: Path) -> DataFrame:
    path = folder / f"{time.monotonic_ns()}.parquet"
    rows.to_parquet(path)
    return spark.read.parquet(str(path))


def selected(spark: SparkSession, rows: pd.DataFrame, folder: Path) -> list[str]:
    funnel = selection.Funnel(
        features_col=[name for name in rows if name != "bad"], label_col="bad"
    )
    return funnel.fit(table(spark, rows, folder)).selected


def simulated(rows: int, seed: int, signal: float = 1.0) -> pd.DataFrame:
    return make_table(500, "", 0, rows, seed, signal).to_pandas().drop(columns="account_id")


def taiwan(spark: SparkSession, data: Path, folder: Path) -> None:
    rows = pd.read_csv(data / "taiwan_card_default.csv.gz", header=1).rename(
        columns={"DEFAULT": "bad"}
    )
    real = [name for name in rows if name.startswith(("LIMIT", "PAY", "BILL"))]
    for seed in range(3):
        random = np.random.default_rng(seed)
        shuffled = {
            f"shuffled_{at}": random.permutation(rows[real[at % len(real)]]) for at in range(200)
        }
        test = random.random(len(rows)) < 0.3
        kept = selected(spark, rows[[*real, "bad"]].assign(**shuffled)[~test], folder)
        aucs = []
        for names in (real, [name for name in kept if name in real]):
            model = lightgbm.train(
                BOOSTING, lightgbm.Dataset(rows[names][~test], rows["bad"][~test]), 350
            )
            aucs.append(roc_auc_score(rows["bad"][test], model.predict(rows[names][test])))
        print(f"Taiwan: kept {kept}; AUC {aucs[1]:.4f} against {aucs[0]:.4f} with all real columns")


def search_speed(spark: SparkSession, folder: Path) -> None:
    rows = simulated(20_000, 0).drop(columns="x006").fillna(0)
    frame, names = table(spark, rows, folder), list(rows.columns[1:201])
    for method in ("stepwise", "tabu", "annealing", "genetic"):
        found = selection.SubsetSelector(features_col=names, label_col="bad", method=method).fit(
            frame
        )
        tried, seconds = found.tables["searches"].loc[0, ["subsets_tried", "seconds"]]
        print(f"{method}, 200 columns: {tried / seconds:,.0f} subsets a second")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    session = obligor.start_spark(delta=False)
    with tempfile.TemporaryDirectory() as temporary:
        taiwan(session, Path(sys.argv[1]), Path(temporary))
        for each in range(3):
            names = selected(session, simulated(50_000, each), Path(temporary))
            missed = sorted({f"x{at:03d}" for at in range(20)} - set(names))
            print(
                f"500 columns: missed {missed}, kept the noise "
                f"{[name for name in names if name >= 'x020']}"
            )
        counts = [
            len(selected(session, simulated(10_000, each, 0), Path(temporary)))
            for each in range(10)
        ]
        print(f"With no true column, kept {counts}")
        search_speed(session, Path(temporary))
