"""`obligor monitor`: a month's drift, and its accuracy where outcomes are known."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.core.calendar import month_index, month_name
from obligor.core.paths import StoragePath
from obligor.core.progress import log
from obligor.data.assembly import Assembled, first_that_holds, unscorable_rules
from obligor.data.loan_terms import number
from obligor.data.scoring_inputs import REASON
from obligor.data.writers.scores import output_path
from obligor.engine.frames import col, readable
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.errors import ObligorError
from obligor.report import monitoring as report
from obligor.runs.folder import REPORT, SCORES, Run, load_run
from obligor.runs.history import MonitoringHistory
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import as_json, read_model
from obligor.settings.base import validated
from obligor.settings.histories import parse_month
from obligor.settings.sources import Source
from obligor.workflows.common.batch import score_batch
from obligor.workflows.common.drift import feature_column, measure_drift
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT, read_scores
from obligor.workflows.common.scoring import needs_delta, saved_model
from obligor.workflows.job import Monitor
from obligor.workflows.registry import find_job

PSI_LIMIT = 0.25
"""The customary mark of a population that has shifted."""


def monitor(
    run: str | Path | Run,
    data: Any,
    spark: SparkSession | None = None,
    month: Any = None,
    limit: float = PSI_LIMIT,
    sources: Mapping[str, Any] = {},
    output: str | Path | None = None,
) -> dict[str, Any]:
    """Measures a later table's drift and accuracy against the run, and adds them to its history.

    Drift is the population stability index. Over the bins, with shares a now and e in training::

        PSI = sum (a - e) log(a / e)

    Parameters
    ----------
    run : str, Path or Run
        A run, its folder, or the folder whose latest run is meant.
    data : str, Path, dict or DataFrame
        The later rows: a source, as in a config. Accuracy is measured if it has outcomes.
    spark : SparkSession, optional
        If unset, the active session, or one that is started and stopped for this call.
    month : str or date, optional
        The month under which the figures are kept. If unset, this one.
    limit : float
        A PSI above this raises an alert.
    sources : dict, optional
        By name, joined tables or histories to read in place of those that training read.
    output : str or Path, optional
        The folder of the history and its page. If unset, under `monitoring` beside the run.

    Returns
    -------
    dict
        The figures. `alerts` lists what has drifted or fails the input checks.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> obligor.monitor("runs/cards", obligor.datasets.make_loans(seed=1))["alerts"]
    []
    """
    source = validated(Source, data, "The input")
    as_of = None if month is None else month_index(parse_month(month))
    delta = needs_delta(run, source, sources) or (
        (load_run(run).path / SCORES / "_delta_log").exists()
    )
    with session_for(spark, delta) as session, translate_spark_errors(source.label):
        run = load_run(run)
        model = saved_model(run, month=as_of)
        job_monitor = find_job(run.results["job"]).parts.monitor
        assert job_monitor  # A job that scores has one.
        folder = output_path(output) if output else run.path.parent / "monitoring" / run.path.name
        history = MonitoringHistory(folder)
        history.check(run)
        with scratch_folder(folder) as scratch:
            check_scratch(session, scratch)
            log.info("Scoring")
            inputs, no_outcomes = _read_inputs(session, run, model, source, sources, scratch)
            results = {
                "run": run.path.name,
                "month": month_name(as_of or month_index(datetime.now(UTC).date())),
                "input": source.label,
                "limit": limit,
                **_measure(inputs, no_outcomes, run, model, job_monitor, limit, scratch),
                "report": str(folder / REPORT),
            }
            history.add(results, scratch)
            page = report.page(run.results, history.months(), job_monitor.as_tested(run))
            history.put(REPORT, page, scratch)
    return results


def _read_inputs(
    spark: SparkSession,
    run: Run,
    model: ScoringModel,
    source: Source,
    sources: Mapping[str, Any],
    scratch: StoragePath,
) -> tuple[Assembled, str | None]:
    """With the outcomes if they can be had, or else with the reason."""
    weight = list(filter(None, [run.config.get("weight")]))
    arguments = (spark, source, sources, scratch, model.optional, weight)
    try:
        inputs = read_model(run, "outcomes").apply(*arguments)
    except ObligorError as lacking:
        return model.preparation.apply(*arguments), str(lacking)
    # An outcome is no attribute: a row that has nothing else is as unscorable as in `score`.
    attributes = [] if model.preparation.scores_blank_rows else list(model.preparation.features)
    reason = F.coalesce(col(REASON), first_that_holds(unscorable_rules(inputs, attributes, {})))
    return replace(inputs, frame=inputs.frame.withColumn(REASON, reason)), None


def _weight(rows: DataFrame, run: Run) -> Column:
    """An input that has training's weight column is a sample, as training's rows were."""
    name = run.config.get("weight")
    if name not in rows.columns:
        return F.lit(1.0)
    return F.when(number(rows, name) >= 0, number(rows, name)).otherwise(1.0)


def _measure(
    inputs: Assembled,
    no_outcomes: str | None,
    run: Run,
    model: ScoringModel,
    job_monitor: Monitor,
    limit: float,
    scratch: StoragePath,
) -> dict[str, Any]:
    rows = inputs.frame
    carried = {feature_column(name): readable(rows, name) for name in model.treatments.inputs.names}
    carried[SAMPLE_WEIGHT] = _weight(rows, run)
    carried |= {} if no_outcomes else job_monitor.outcomes(rows, run)
    batch = score_batch(inputs, run, model, scratch, carried)
    if not batch.counts["scored"]:
        causes = " ".join(each.message for each in batch.breaks)
        raise ObligorError(f"The input has no row that can be scored. {causes}".strip())

    log.info("Measuring")
    earlier = read_scores(rows.sparkSession, run)
    watched = job_monitor.watched(batch.frame)
    drift = measure_drift(watched, earlier, run, model.treatments.bins, job_monitor.SCORE)
    accuracy = {} if no_outcomes else job_monitor.accuracy(batch.frame, earlier, run)
    moved = ["score"] if drift["score_psi"] > limit else []
    moved += [line["column"] for line in drift["columns"] if line["psi"] > limit]
    return as_json(
        {
            "alerts": list(dict.fromkeys([*moved, *(each.name for each in batch.breaks)])),
            **batch.counts,
            **drift,
            "accuracy": accuracy,
            "no_accuracy_because": no_outcomes or (None if accuracy else "no outcome has matured"),
        }
    )
