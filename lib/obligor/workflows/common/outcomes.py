"""Reads later rows together with what became of them, for `monitor` and `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import StoragePath
from obligor.data.assembly import Assembled, first_that_holds, unscorable_rules
from obligor.data.loan_terms import number
from obligor.data.scoring_inputs import REASON
from obligor.engine.frames import col
from obligor.errors import ObligorError
from obligor.runs.folder import Run
from obligor.runs.writing import read_model
from obligor.settings.sources import Source
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT
from obligor.workflows.job import Monitor
from obligor.workflows.registry import find_job


@dataclass(frozen=True)
class LaterRows:
    inputs: Assembled
    carried: dict[str, Column]
    """`SAMPLE_WEIGHT`, and the job's outcome columns if the input has them."""
    why_no_outcomes: str | None


def monitor_of(run: Run) -> Monitor:
    job_monitor = find_job(run.results["job"]).parts.monitor
    assert job_monitor  # A job that scores has one.
    return job_monitor


def read_later_rows(
    spark: SparkSession,
    run: Run,
    model: ScoringModel,
    source: Source,
    sources: Mapping[str, Any],
    scratch: StoragePath,
) -> LaterRows:
    """With the identifiers that `model` asks for."""
    fate = (run.config.get("applications") or {}).get("status")
    if_present = list(filter(None, [run.config.get("weight"), fate, *run.config["key"]]))
    arguments = (spark, source, sources, scratch, model.optional, if_present)
    with_outcomes = replace(read_model(run, "outcomes"), identifiers=model.preparation.identifiers)
    try:
        inputs = with_outcomes.apply(*arguments)
    except ObligorError as lacking:
        inputs = model.preparation.apply(*arguments)
        return LaterRows(inputs, _weight(inputs, run), str(lacking))
    # An outcome is no attribute: a row that has nothing else is as unscorable as in `score`.
    attributes = [] if model.preparation.scores_blank_rows else list(model.preparation.features)
    reason = F.coalesce(col(REASON), first_that_holds(unscorable_rules(inputs, attributes, {})))
    inputs = replace(inputs, frame=inputs.frame.withColumn(REASON, reason))
    carried = _weight(inputs, run) | monitor_of(run).outcomes(inputs.frame, run)
    return LaterRows(inputs, carried, None)


def _weight(inputs: Assembled, run: Run) -> dict[str, Column]:
    """An input that has training's weight column is a sample, as training's rows were."""
    name = run.config.get("weight")
    if name not in inputs.frame.columns:
        return {SAMPLE_WEIGHT: F.lit(1.0)}
    weight = number(inputs.frame, name)
    return {SAMPLE_WEIGHT: F.when(weight >= 0, weight).otherwise(1.0)}
