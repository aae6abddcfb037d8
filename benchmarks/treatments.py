"""Treatments, binning and scoring a whole chain, beside their peers."""

from collections.abc import Callable
from itertools import count
from typing import Any
from uuid import uuid4

import numpy as np
from optbinning import BinningProcess
from pyspark.ml import Pipeline, feature, regression
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

import obligor
from harness import Bench
from obligor import features, models

_SHARES = [0.005, 0.5, 0.995]
_PLAIN = {"transforms": False, "interactions": 0}
_CHAIN_ROWS = 20_000


def capping(bench: Bench) -> None:
    """Ours also finds the categories and prunes collinear columns."""
    work, numbers = "Imputing and capping", bench.shape.numbers

    def quality(quantiles: Any) -> str:
        rows = bench.in_memory()
        gaps = [
            max((values < found).mean() - share, share - (values <= found).mean(), 0)
            for name, own in zip(numbers, quantiles, strict=True)
            for values in [rows[name].dropna().to_numpy()]
            for found, share in zip(own, _SHARES, strict=True)
        ]
        return f"rank error {np.mean(gaps):.4f}"

    ours = features.Treatments(features_col=bench.shape.features, **_PLAIN)
    bench.time(
        work,
        "obligor",
        lambda: ours.fit(bench.table()),
        lambda model: quality(model.summary[["floor", "fill", "cap"]].dropna().to_numpy()),
    )
    bench.time(
        work,
        "approxQuantile",
        lambda: bench.table().approxQuantile(numbers, _SHARES, 0.002),
        quality,
    )


def binning(bench: Bench) -> None:
    work, shape, rows = "Monotone binning", bench.shape, bench.in_memory(bench.shape.fewer_rows)

    def quality(woe: np.ndarray) -> str:
        return f"mean AUC {np.mean([roc_auc_score(shape.test['bad'], -x) for x in woe.T]):.4f}"

    def our_quality(model: Any) -> str:
        treated = model.transform(bench.test_table).select("treated").collect()
        return quality(np.array([row[0].toArray() for row in treated]))

    ours = features.Binning(features_col=shape.features, label_col="bad", max_bins=20)
    bench.time(work, "obligor", lambda: ours.fit(bench.table(len(rows))), our_quality, len(rows))
    monotone = {name: {"monotonic_trend": "auto_asc_desc"} for name in shape.numbers}
    peer = BinningProcess(shape.features, binning_fit_params=monotone, n_jobs=-1)
    bench.time(
        work,
        "optbinning",
        lambda: peer.fit(rows[shape.features], rows["bad"]),
        lambda model: quality(
            model.transform(shape.test[shape.features], metric_missing="empirical").to_numpy()
        ),
        len(rows),
    )


def scoring(bench: Bench) -> None:
    """Imputes, caps, encodes and predicts every row. Both chains are fitted beforehand."""
    shape, training = bench.shape, bench.table(_CHAIN_ROWS)
    limits = bench.in_memory(_CHAIN_ROWS)[shape.numbers].quantile(_SHARES[::2])
    capped = [
        f"least(greatest({name}, {low}D), {high}D) {name}" for name, (low, high) in limits.items()
    ]
    query = f"SELECT {', '.join([*capped, *shape.texts])}, label FROM __THIS__"
    *encoding, assembler = bench.assembly()
    imputing = [each for each in encoding if isinstance(each, feature.Imputer)]
    treating = [*imputing, feature.SQLTransformer(statement=query), *encoding[len(imputing) :]]
    trees = {"learner": "boosted_trees", "trees": 50, "max_depth": 5, "learning_rate": 0.2}
    for title, learner, peer in (
        ("a linear model", "linear", regression.LinearRegression()),
        ("50 trees", trees, regression.GBTRegressor(maxIter=50, maxDepth=5)),
    ):
        ours = models.SegmentedRegressor(
            features_col=shape.features,
            first_layer=1,
            second_layer=1,
            candidates=[learner],
            ratios=0,
        )
        chains = {
            "obligor": ours.setParams(**_PLAIN).fit(training),
            "Spark ML PipelineModel": Pipeline(stages=[*treating, assembler, peer]).fit(training),
        }
        for who, chain in chains.items():
            bench.time(
                f"Scoring a chain with {title}",
                who,
                lambda chain=chain: (_error(chain, bench.table()), chain),
                lambda done: f"MSE {_error(done[1], bench.test_table):.4f}",
            )
    _score_command(bench, trees, chains["Spark ML PipelineModel"])


def _score_command(bench: Bench, trees: dict[str, Any], peer: Any) -> None:
    """Both write a key and the estimates to Delta. Ours adds input checks and intervals."""

    def keyed(rows: DataFrame) -> DataFrame:
        return rows.withColumns({"id": F.xxhash64("label"), "income": F.exp("label")})

    def time(who: str, score: Callable[[str], Any]) -> None:
        outputs = (str(bench.folder / f"scores-{uuid4().hex}") for _ in count())
        bench.time("obligor score, 50 trees", who, lambda: score(next(outputs)), lambda _: "")

    config = {
        "job": "income",
        "data": keyed(bench.table(_CHAIN_ROWS)),
        "key": "id",
        "target": "income",
        "features": bench.shape.features,
        "treatments": _PLAIN,
        "model": {"candidates": [trees], "first_layer": 1, "second_layer": 1, "ratios": 0},
        "output": str(bench.folder / "runs"),
    }
    run = obligor.run(config, bench.spark)
    time("obligor", lambda output: obligor.score(run, keyed(bench.table()), output, bench.spark))
    scored = keyed(peer.transform(bench.table())).select("id", "prediction")
    time("Spark ML PipelineModel", scored.write.format("delta").save)


def _error(chain: Any, rows: DataFrame) -> float:
    return chain.transform(rows).agg(F.mean((F.col("prediction") - F.col("label")) ** 2)).first()[0]


CASES = (capping, binning, scoring)
