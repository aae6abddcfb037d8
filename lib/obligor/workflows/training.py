"""`obligor run`: any job, from its config to a published run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from obligor import __version__
from obligor.data.features import with_listed_features
from obligor.engine.session import explained, session_for
from obligor.maths.stored import FORMAT_VERSION
from obligor.progress import Steps
from obligor.runs.folder import REPORT, Run, new_run_name, publish, scratch_folder
from obligor.runs.writing import write_model, write_results
from obligor.workflows.config import check_columns, load_config
from obligor.workflows.jobs import find_job


def run(
    conf: str | Path | Mapping[str, Any],
    spark: SparkSession | None = None,
    overrides: Sequence[str] = (),
) -> Run:
    """Prepares, trains, validates, and writes a new run under the config's `output`."""
    config = load_config(conf, overrides)
    check_columns(config)  # A misspelt column should not cost Spark's start-up.
    job, output, steps = find_job(config.job), Path(config.output.path), Steps()
    with scratch_folder(output) as scratch:
        built = scratch / "run"
        built.mkdir()
        with session_for(spark, config.uses_delta()) as session, explained("Spark failed"):
            listed = with_listed_features(session, config)
            outcome = job.part("steps").train(session, listed, steps, built, scratch)
            spark_version = session.version
        with steps("Writing the report"):
            name = new_run_name()
            results = {
                "job": job.name,
                "run": name,
                **outcome.results,
                "seconds": steps.seconds,
                "obligor_version": __version__,
                "spark_version": spark_version,
                "format_version": FORMAT_VERSION,
            }
            settings = config.model_dump(mode="json")
            write_model(built, outcome.model)
            write_results(built, results, outcome.tables, settings)
            (built / REPORT).write_text(job.report.page(results, outcome.tables, settings), "utf-8")
        return publish(built, output, name)
