"""The table that the benchmarks run on, and the clock."""

import os
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import DataFrame, SparkSession
from scipy.special import expit

FEATURES = [f"x{place}" for place in range(50)]
_FILE_ROWS = 250_000


def make_rows(rows: int, seed: int) -> pd.DataFrame:
    """Correlated columns; a signal of lines, hinges, a wave and products; an amount and a flag."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 50)) + 0.5 * random.normal(size=(rows, 1))
    signal = x[:, :12] @ np.linspace(0.4, -0.3, 12) + np.maximum(x[:, 12] - 0.5, 0)
    signal += 0.5 * np.abs(x[:, 13]) + 0.6 * np.sin(1.5 * x[:, 14])
    signal += 0.5 * np.tanh(x[:, 0]) * np.maximum(x[:, 15], 0)
    return pd.DataFrame(x, columns=FEATURES).assign(
        label=signal + random.normal(size=rows),
        bad=(random.random(rows) < expit(signal - 3.5)).astype(float),
        **_times(random, signal),
    )


def _times(random: np.random.Generator, signal: np.ndarray) -> dict[str, np.ndarray]:
    """Exact times, and the same in 60 whole months."""
    default, left = (
        random.exponential(600 * np.exp(-0.6 * signal)),
        random.uniform(0, 60, len(signal)),
    )
    moment = np.minimum(default, left)
    return {"moment": moment, "duration": np.ceil(moment), "event": (default < left).astype(float)}


@dataclass
class Bench:
    spark: SparkSession
    folder: Path
    rows: int
    test: pd.DataFrame = field(default_factory=lambda: make_rows(100_000, seed=10**6))
    lines: list[dict[str, Any]] = field(default_factory=list)

    def path(self, rows: int) -> Path:
        path = self.folder / f"rows-{rows}"
        if not path.exists():
            path.mkdir()
            for number, first in enumerate(range(0, rows, _FILE_ROWS)):
                part = make_rows(min(_FILE_ROWS, rows - first), seed=number)
                part.to_parquet(path / f"{number}.parquet", row_group_size=_FILE_ROWS // 2)
        return path

    def table(self, rows: int) -> DataFrame:
        """Uncached."""
        return self.spark.read.parquet(str(self.path(rows)))

    def fit_spark_ml(self, estimator: Any, rows: int) -> Any:
        """With its assembly. Spark ML's iterative learners cache their own input."""
        assembler = VectorAssembler(inputCols=FEATURES, outputCol="features")
        return estimator.fit(assembler.transform(self.table(rows)))

    def time(
        self, work: str, who: str, rows: int, fit: Callable[[], Any], quality: Callable[[Any], str]
    ) -> None:
        """Only `fit` is timed."""
        self.path(rows)
        started = time.perf_counter()
        model = fit()
        self.record(work, who, rows, time.perf_counter() - started, quality(model))

    def record(self, work: str, who: str, rows: int, seconds: float, quality: str) -> None:
        ours = [
            line["seconds"]
            for line in self.lines
            if (line["work"], line["who"], line["rows"]) == (work, "obligor", rows)
        ]
        ratio = f"{seconds / ours[0]:.1f}x" if ours else ""
        self.lines.append({"work": work, "who": who, "rows": rows, "seconds": seconds})
        print(f"| {work} | {who} | {rows:,} | {seconds:.1f} | {ratio} | {quality} |", flush=True)


def print_heading() -> None:
    packages = ("pyspark", "numpy", "xgboost-cpu", "scikit-learn")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n")
    print(
        "| Work | Who | Rows | Seconds | Times ours | Held-out quality |\n|---|---|--:|--:|--:|---|"
    )
