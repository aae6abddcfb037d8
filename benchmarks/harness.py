"""The clock, and the ways in which each side is given a table."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml import Pipeline, PipelineModel, feature
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession

from peers import running_h2o
from platforms import Setup
from results import Results
from shapes import Shape

_QUICK_SECONDS = 8


@dataclass
class Bench:
    spark: SparkSession
    folder: Path
    name: str
    setup: Setup
    shape: Shape
    results: Results
    closing: ExitStack

    def path(self, rows: int | None = None) -> Path:
        return self.shape.path(self.folder, rows or self.shape.rows)

    def table(self, rows: int | None = None) -> DataFrame:
        """Uncached."""
        return self.setup.read(self.spark, self.path(rows))

    def in_memory(self, rows: int | None = None) -> pd.DataFrame:
        return pd.read_parquet(self.path(rows))

    @cached_property
    def test_path(self) -> Path:
        path = self.folder / f"{self.shape.name}-test.parquet"
        self.shape.test.to_parquet(path)
        return path

    @cached_property
    def test_table(self) -> DataFrame:
        return self.spark.read.parquet(str(self.test_path))

    @cached_property
    def h2o_tables(self) -> tuple[Any, Any]:
        """The training and test rows, already imported."""
        h2o = self.closing.enter_context(running_h2o())
        frames = tuple(h2o.import_file(str(each)) for each in (self.path(), self.test_path))
        for frame in frames:
            frame["bad"] = frame["bad"].asfactor()
        return frames

    def assembly(self, impute: bool = True) -> list[Any]:
        """The least that Spark ML needs to make a vector of this table's columns."""
        numbers, texts, gaps = self.shape.numbers, self.shape.texts, self.shape.gaps
        coded, indicators = ([f"{name}_{end}" for name in texts] for end in ("code", "flags"))
        stages = [feature.Imputer(inputCols=gaps, outputCols=gaps)] if gaps and impute else []
        if texts:
            stages += [
                feature.StringIndexer(inputCols=texts, outputCols=coded, handleInvalid="keep"),
                feature.OneHotEncoder(inputCols=coded, outputCols=indicators),
            ]
        columns = {"inputCols": [*numbers, *indicators], "outputCol": "features"}
        return [*stages, feature.VectorAssembler(**columns, handleInvalid="keep")]

    def fit_spark_ml(
        self, *stages: Any, impute: bool = True, rows: int | None = None
    ) -> PipelineModel:
        """Spark ML's iterative learners cache their own input."""
        return Pipeline(stages=[*self.assembly(impute), *stages]).fit(self.table(rows))

    def spark_ml_scores(self, model: PipelineModel) -> np.ndarray:
        scored = model.transform(self.test_table)
        classifies = "probability" in scored.columns
        score = vector_to_array("probability")[1] if classifies else "prediction"
        return scored.select(score).toPandas().to_numpy()[:, 0]

    def time(
        self,
        work: str,
        who: str,
        fit: Callable[[], Any],
        quality: Callable[[Any], str],
        rows: int | None = None,
    ) -> None:
        """Only `fit` is timed. If it is quick on either side, its time is the better of two."""
        self.table(rows)  # Writes it, the first time.
        times: list[float] = []
        while not times or (len(times) < 2 and times[0] < _QUICK_SECONDS):
            started = time.perf_counter()
            model = fit()
            times.append(time.perf_counter() - started)
        self.record(work, who, min(times), quality(model), rows)

    def record(
        self, work: str, who: str, seconds: float, quality: str, rows: int | None = None
    ) -> None:
        self.results.add(self.name, work, who, rows or self.shape.rows, seconds, quality)

    def time_ours(
        self, work: str, estimator: Any, quality: Callable[[Any], str], rows: int | None = None
    ) -> None:
        """`quality` is given the test rows' predictions."""
        estimator.setParams(features_col=self.shape.features)
        self.time(
            work,
            "obligor",
            lambda: estimator.fit(self.table(rows)),
            lambda model: quality(model.predict(self.shape.test)),
            rows,
        )

    def time_spark_ml(
        self,
        work: str,
        who: str,
        quality: Callable[[Any], str],
        *stages: Any,
        impute: bool = True,
        rows: int | None = None,
    ) -> None:
        self.time(
            work,
            who,
            lambda: self.fit_spark_ml(*stages, impute=impute, rows=rows),
            lambda model: quality(self.spark_ml_scores(model)),
            rows,
        )

    def time_h2o(
        self, work: str, who: str, quality: Callable[[Any], str], model: Any, label: str
    ) -> None:
        if self.setup.spark_peers_only:
            return
        training, test = self.h2o_tables
        self.time(
            work,
            who,
            lambda: model.train(self.shape.features, label, training),
            lambda _: quality(model.predict(test).as_data_frame().iloc[:, -1].to_numpy()),
        )
