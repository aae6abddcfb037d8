"""The classifiers and binning beside their peers."""

from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml import classification
from pyspark.ml.feature import VectorAssembler
from sklearn.metrics import roc_auc_score

from harness import FEATURES, Bench
from obligor import features, metrics, models

COLUMNS = {"features_col": FEATURES, "label_col": "bad"}


def beside_spark_ml(bench: Bench, work: str, ours: Any, theirs: Any) -> None:
    def our_auc(model: Any) -> str:
        return f"AUC {roc_auc_score(bench.test['bad'], model.predict(bench.test)):.4f}"

    def their_auc(model: Any) -> str:
        test = bench.spark.createDataFrame(bench.test)
        scored = model.transform(
            VectorAssembler(inputCols=FEATURES, outputCol="features").transform(test)
        )
        return f"AUC {metrics.auc(scored, 'bad', 'probability'):.4f}"

    bench.time(
        work,
        "obligor",
        bench.rows,
        lambda: ours.setParams(**COLUMNS).fit(bench.table(bench.rows)),
        our_auc,
    )
    bench.time(
        work,
        "Spark ML",
        bench.rows,
        lambda: bench.fit_spark_ml(theirs.setLabelCol("bad"), bench.rows),
        their_auc,
    )


def logistic(bench: Bench) -> None:
    beside_spark_ml(
        bench,
        "Logistic regression",
        models.LogisticRegression(),
        classification.LogisticRegression(),
    )


def boosting(bench: Bench) -> None:
    """Spark ML's first tree takes a whole step, and its margin is half the log odds."""
    ours = models.BoostedTrees(trees=20, max_depth=6, learning_rate=0.3)
    beside_spark_ml(
        bench,
        "Boosting, 20 trees of depth 6",
        ours,
        classification.GBTClassifier(maxIter=20, maxDepth=6),
    )


def forest(bench: Bench) -> None:
    ours = models.RandomForest(trees=20, max_depth=8, column_share=0.16)
    theirs = classification.RandomForestClassifier(numTrees=20, maxDepth=8)
    beside_spark_ml(bench, "Forest, 20 trees of depth 8, 8 columns a split", ours, theirs)


def binning(bench: Bench) -> None:
    from optbinning import BinningProcess

    def peer() -> BinningProcess:
        table = pd.read_parquet(bench.path(rows))
        monotone = {name: {"monotonic_trend": "auto_asc_desc"} for name in FEATURES}
        return BinningProcess(FEATURES, binning_fit_params=monotone, n_jobs=-1).fit(
            table[FEATURES], table["bad"]
        )

    def held_out(woe: np.ndarray) -> str:
        return (
            "mean AUC "
            f"{np.mean([roc_auc_score(bench.test['bad'], -column) for column in woe.T]):.4f}"
        )

    def our_quality(model: Any) -> str:
        treated = model.transform(bench.spark.createDataFrame(bench.test).coalesce(1)).select(
            "treated"
        )
        return held_out(np.array([row[0] for row in treated.collect()]))

    work, rows = "Monotone binning", bench.rows
    bench.time(
        work,
        "obligor",
        rows,
        lambda: features.Binning(**COLUMNS, max_bins=20).fit(bench.table(rows)),
        our_quality,
    )
    bench.time(
        work,
        "optbinning",
        rows,
        peer,
        lambda model: held_out(model.transform(bench.test[FEATURES]).to_numpy()),
    )


CASES = {"logistic": logistic, "boosting": boosting, "forest": forest, "binning": binning}
