"""`obligor run`: any job, from its config to a published run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from obligor import __version__
from obligor.core.paths import storage_path
from obligor.core.progress import Steps, log
from obligor.core.stored import FORMAT_VERSION
from obligor.data.features import with_listed_features
from obligor.data.population import PREPARED
from obligor.data.scoring_inputs import ScoringInputs
from obligor.data.writers.scores import ScoresTable
from obligor.engine.session import session_for, translate_spark_errors
from obligor.runs.folder import REPORT, Run, new_run_name, publish
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import write_model, write_results
from obligor.workflows.common.config import check_columns, load_config
from obligor.workflows.common.leaks import with_findings
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.registry import find_job
from obligor.workflows.tracking import log_run, require_mlflow


def run(
    conf: str | Path | Mapping[str, Any],
    spark: SparkSession | None = None,
    overrides: Sequence[str] = (),
) -> Run:
    """Prepares, trains, validates, and writes a new run under the config's `output`."""
    config = load_config(conf, overrides)
    check_columns(config)  # A misspelt column should not cost Spark's start-up.
    if config.mlflow:
        require_mlflow()
    job, output, steps = find_job(config.job), storage_path(config.output.path), Steps()
    with (
        session_for(spark, config.uses_delta(), config.is_small()) as session,
        translate_spark_errors("Spark failed"),
        scratch_folder(output, PREPARED) as scratch,
    ):
        copy = ScoresTable(config.output.table) if config.output.table else None
        if copy:
            copy.check(session, ())
        built, listed = scratch / "run", with_listed_features(session, config)
        built.mkdir()
        outcome = job.parts.train(session, listed, steps, built, scratch)
        with steps("Writing the report"):
            name = new_run_name()
            results = {
                "job": job.name,
                "run": name,
                **with_findings(outcome.results, outcome.population),
                "seconds": steps.seconds,
                "obligor_version": __version__,
                "spark_version": session.version,
                "format_version": FORMAT_VERSION,
            }
            settings, outcomes = config.model_dump(mode="json"), None
            if isinstance(outcome.model, ScoringModel):
                read = [*outcome.model.preparation.features, *listed.outcome_columns()]
                outcomes = ScoringInputs.of(
                    listed, outcome.population.assembled, read, listed.outcome()
                )
            write_model(built, outcome.model, outcomes)
            write_results(built, results, outcome.tables, settings)
            (built / REPORT).write_text(job.parts.page(results, outcome.tables, settings), "utf-8")
        finished = publish(built, output, name)
        if copy:
            copy.publish(read_scores(session, finished), scratch)
        if config.mlflow:
            log.info("Logged to MLflow as run %s", log_run(finished, config.mlflow))
        _ = (
            finished.results,
            finished.config,
        )  # On object storage they cannot be read without Spark.
    return finished
