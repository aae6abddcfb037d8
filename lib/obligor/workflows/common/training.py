"""`obligor run`: any job, from its config to a published run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from obligor import __version__
from obligor.algorithms.preprocessing.bins import bin_codes
from obligor.core.paths import StoragePath, is_address, storage_path
from obligor.core.progress import Steps, log
from obligor.core.stored import FORMAT_VERSION
from obligor.data.features import with_listed_features
from obligor.data.population import PREPARED
from obligor.data.readers.listing import is_delta, is_small
from obligor.data.scoring_inputs import ScoringInputs
from obligor.data.writers.delta import CatalogScores
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.runs.folder import REPORT, Run, new_run_name, publish
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import write_model, write_results
from obligor.settings.job import JobConfig
from obligor.workflows.common.config import check_columns, load_config
from obligor.workflows.common.findings import with_first_page
from obligor.workflows.common.input_baseline import with_input_baseline
from obligor.workflows.common.leaks import with_findings
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.registry import find_job
from obligor.workflows.tracking import check_tracking, log_run


def run(
    conf: str | Path | Mapping[str, Any],
    spark: SparkSession | None = None,
    overrides: Sequence[str] = (),
) -> Run:
    """Prepares, trains, validates, and writes a new run under the config's `output`.

    Parameters
    ----------
    conf : str, Path or dict
        A YAML file, or the same keys as a dict. In a dict, a source may be a DataFrame.
    spark : SparkSession, optional
        If unset, the active session, or one that is started and stopped for this call.
    overrides : sequence of str, optional
        Changes to the config, such as `"split.test=0.3"`.

    Returns
    -------
    Run
        Its results, tables and report. A notebook shows the report.

    Examples
    --------
    >>> import obligor
    >>> config = {
    ...     "job": "bad_account",
    ...     "data": obligor.datasets.make_loans(),
    ...     "key": "id",
    ...     "target": "bad",
    ...     "features": ["bureau", "utilisation", "home"],
    ...     "model": {"candidates": ["scorecard"]},
    ...     "output": {"path": "runs/cards", "format": "parquet"},
    ... }
    >>> obligor.run(config).report.name
    'report.html'
    """
    if spark is None and isinstance(conf, str) and is_address(conf):  # Only Spark can read it.
        with session_for(None, delta=True) as session:
            return run(conf, session, overrides)
    config = load_config(conf, overrides)
    check_columns(config)  # A misspelt column should not cost Spark's start-up.
    if config.mlflow:
        check_tracking(config.mlflow)
    output = storage_path(config.output.path)
    table = CatalogScores(config.output.table) if config.output.table else None
    loading = Thread(target=_load_libraries, args=[config.job])
    loading.start()
    with (
        session_for(spark, uses_delta(config), all(map(is_small, config.sources()))) as session,
        translate_spark_errors("Spark failed"),
        scratch_folder(output, PREPARED) as scratch,
    ):
        loading.join()
        check_scratch(session, scratch, config.output.format == "delta")
        if table:
            table.check(session, [])
            table.try_writing(session)
        built = scratch / "run"
        built.mkdir()
        finished = publish(built, output, _build(session, config, built, scratch))
        if table:
            table.publish(read_scores(session, finished), scratch)
        if config.mlflow:
            log.info("Logged to MLflow as run %s", log_run(finished, config.mlflow))
        _ = finished.results, finished.config  # On object storage, only Spark can read them.
    return finished


def _load_libraries(job: str) -> None:
    """While Python would only wait for Spark to start. A failure shows again where it is used."""
    with suppress(Exception):
        _ = find_job(job).parts
        bin_codes(np.zeros((1, 1)), [np.zeros(0)])  # Numba's first call loads its compiler.
        import_module("xgboost")


def uses_delta(config: JobConfig) -> bool:
    writes_delta = bool(config.output.table) or config.output.format == "delta"
    return writes_delta or any(map(is_delta, config.sources()))


def _build(spark: SparkSession, config: JobConfig, built: StoragePath, scratch: StoragePath) -> str:
    """Trains, writes every file of the run in `built`, and returns the run's name."""
    job = find_job(config.job)
    steps = Steps()
    listed = with_listed_features(spark, config)
    trained = job.parts.train(spark, listed, steps, built, scratch)
    with steps("Writing the report"):
        tables = trained.tables
        if isinstance(trained.model, ScoringModel):
            model = trained.model
            if not model.input_baseline.columns:  # An earlier run's model keeps its own.
                model = with_input_baseline(model, trained.population, listed)
            tables = tables | {"input_ranges": model.input_baseline.summary()}
            read = [*model.preparation.features, *listed.outcome_columns()]
            assembled = trained.population.assembled
            write_model(built, model, ScoringInputs.of(listed, assembled, read, listed.outcome()))
        else:
            write_model(built, trained.model, None)
        results = {
            "job": job.name,
            "run": new_run_name(),
            **with_findings(trained.results, trained.population),
            "seconds": steps.seconds,
            "obligor_version": __version__,
            "spark_version": spark.version,
            "format_version": FORMAT_VERSION,
        }
        results = with_first_page(results, tables, trained.population, listed)
        settings = config.model_dump(mode="json")
        write_results(built, results, tables, settings)
        (built / REPORT).write_text(job.parts.page(results, tables, settings), "utf-8")
    return results["run"]
