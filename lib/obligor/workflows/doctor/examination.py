"""The checks that need Spark, in an order in which each rests on those before it."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from obligor.core.paths import StoragePath, spark_address, storage_path
from obligor.data.readers.sources import open_source
from obligor.data.writers.delta import CatalogScores
from obligor.datasets import make_loans
from obligor.engine.delta_jars import WAYS_OUT
from obligor.engine.preflight import check_scratch
from obligor.engine.session import has_delta, session_for, translate_spark_errors
from obligor.engine.transfer import read_scratch
from obligor.errors import ObligorError
from obligor.runs.scratch import scratch_folder
from obligor.settings.job import JobConfig
from obligor.settings.sources import Source, Tracking
from obligor.workflows.common.config import check_columns, load_config
from obligor.workflows.common.scoring import score
from obligor.workflows.common.training import run, uses_delta
from obligor.workflows.doctor import cluster
from obligor.workflows.doctor.findings import Diagnosis, Finding
from obligor.workflows.tracking import check_tracking

_ROWS = 2000
"""Enough bad accounts for each of the tiny job's samples."""


@dataclass
class _Trial:
    """What the checks have opened so far."""

    cleanup: ExitStack
    config: JobConfig | None = None
    spark: SparkSession = field(init=False)
    scratch: StoragePath = field(init=False)

    def start(self, given: SparkSession | None) -> Finding:
        try:
            self.spark = self.cleanup.enter_context(session_for(given, delta=True, small=True))
        except ObligorError:  # Delta has a check of its own.
            self.spark = self.cleanup.enter_context(session_for(given, delta=False, small=True))
        return cluster.describe_spark(self.spark)

    def read_config(self, conf: str | Path | Mapping[str, Any]) -> Finding:
        self.config = load_config(conf)
        check_columns(self.config)
        return Finding("ok", f"It is a valid config of the {self.config.job} job.")

    def open_output(self, output: str | Path | None) -> Finding:
        folder = storage_path(output or (self.config.output.path if self.config else "."))
        self.scratch = self.cleanup.enter_context(scratch_folder(folder))
        check_scratch(self.spark, self.scratch)
        return Finding("ok", f"The driver and the executors share {folder}, and may write there.")

    def write_delta(self) -> Finding:
        if not has_delta(self.spark):
            is_needed = not self.config or uses_delta(self.config)
            return Finding("failed" if is_needed else "warning", f"Spark has none. {WAYS_OUT}")
        self.spark.range(1).write.format("delta").save(spark_address(self.scratch / "delta"))
        return Finding("ok", "A table can be written in the output folder.")

    def read_files(self) -> Finding:
        self.spark.range(_ROWS).write.parquet(spark_address(self.scratch / "rows"))
        return cluster.check_reading(read_scratch(self.spark, self.scratch / "rows"))

    def run_job(self) -> Finding:
        loans = make_loans(_ROWS)
        config = {
            "job": "bad_account",
            "data": loans,
            "key": "id",
            "target": "bad",
            "features": ["bureau", "utilisation", "home"],
            "model": {"candidates": ["scorecard"]},
            "execution": "spark",
            "output": {"path": str(self.scratch / "runs"), "format": "parquet"},
        }
        finished = run(config, self.spark)
        counts = score(finished, loans, str(self.scratch / "scores.parquet"), self.spark)
        auc = finished.results["metrics"]["test"]["auc"]
        return Finding(
            "ok", f"A scorecard of AUC {auc:.3f} was saved, and scored {counts['scored']:,} rows."
        )

    def read_source(self, source: Source) -> Finding:
        opened = open_source(self.spark, source, [])
        if opened.frame is not None:
            opened.frame.limit(1).collect()  # Seeing the columns takes fewer rights than reading.
        return Finding("ok", f"{source.label} can be read, and has {len(opened.names)} columns.")

    def write_table(self, name: str) -> Finding:
        table = CatalogScores(name)
        table.check(self.spark, [])
        table.try_writing(self.spark)
        return Finding("ok", f"{name} can take the scores.")

    def log_to_mlflow(self) -> Finding:
        settings = self.config.mlflow if self.config else None
        if not settings and (self.config or "MLFLOW_TRACKING_URI" not in os.environ):
            return Finding("skipped", "It is not configured.")
        check_tracking(settings or Tracking())
        return Finding("ok", "A run and a file can be logged.")


def examine(
    diagnosis: Diagnosis,
    conf: str | Path | Mapping[str, Any] | None,
    spark: SparkSession | None,
    output: str | Path | None,
) -> None:
    def passes(subject: str, check: Callable[..., Finding], *arguments: object) -> bool:
        plainly = translate_spark_errors("Spark failed")(check)
        return diagnosis.examine(subject, partial(plainly, *arguments))

    with ExitStack() as cleanup:
        trial = _Trial(cleanup)
        if not passes("Spark", trial.start, spark):
            return
        if conf is not None:
            passes("Config", trial.read_config, conf)
        if trial.config:
            for number, source in enumerate(trial.config.sources(), 1):
                passes(f"Source {number}", trial.read_source, source)
            if trial.config.output.table:
                passes("Catalog table", trial.write_table, trial.config.output.table)
        passes("MLflow", trial.log_to_mlflow)

        rows = trial.spark.range(_ROWS)
        passes("Caching", cluster.check_caching, rows.where("id % 2 = 0"))
        has_output = passes("Output folder", trial.open_output, output)
        if has_output:
            passes("Delta", trial.write_delta)
        has_workers = passes("Workers", cluster.check_workers, trial.spark)
        if has_workers:
            passes("Spilling", cluster.check_spilling, rows)
            passes("Trees", cluster.check_meeting, rows)
        if has_workers and has_output:
            passes("Reading files", trial.read_files)
            passes("Tiny job", trial.run_job)
        else:
            diagnosis.findings["Tiny job"] = Finding("skipped", "Mend what failed, and run again.")
