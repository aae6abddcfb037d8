"""`obligor monitor`: a month's drift, and its accuracy where outcomes are known."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from obligor.algorithms.metrics.changes import Share
from obligor.core.calendar import month_index, month_name
from obligor.core.paths import StoragePath
from obligor.core.progress import log
from obligor.data.writers.scores import output_path
from obligor.engine.frames import readable
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.errors import ObligorError
from obligor.report import monitoring as report
from obligor.runs.folder import REPORT, SCORES, Run, load_run
from obligor.runs.history import MonitoringHistory
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import as_json
from obligor.settings.base import validated
from obligor.settings.histories import parse_month
from obligor.settings.sources import Source
from obligor.workflows.common.alerts import Accuracy, scorable_check
from obligor.workflows.common.batch import score_batch
from obligor.workflows.common.drift import feature_column, measure_drift
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.outcomes import LaterRows, monitor_of, read_later_rows
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.common.scoring import needs_delta, saved_model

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
        A PSI above this raises an alert, unless the batch is so small that chance explains it.
    sources : dict, optional
        By name, joined tables or histories to read in place of those that training read.
    output : str or Path, optional
        The folder of the history and its page. If unset, under `monitoring` beside the run.

    Returns
    -------
    dict
        The figures. `alerts` names what has drifted, fails the input checks, or has become less
        accurate or less often scorable. `alert_messages` has a sentence on each.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> obligor.monitor("runs/cards", obligor.datasets.make_loans(seed=1))["alerts"]
    []
    """
    source = validated(Source, data, "The input")
    as_of = None if month is None else month_index(parse_month(month))
    this_month = month_index(datetime.now(UTC).date())
    delta = needs_delta(run, source, sources) or (
        (load_run(run).path / SCORES / "_delta_log").exists()
    )
    with session_for(spark, delta) as session, translate_spark_errors(source.label):
        run = load_run(run)
        model = saved_model(run, month=as_of)
        folder = output_path(output) if output else run.path.parent / "monitoring" / run.path.name
        history = MonitoringHistory(folder)
        history.check(run)
        with scratch_folder(folder) as scratch:
            check_scratch(session, scratch)
            log.info("Scoring")
            later = read_later_rows(session, run, model, source, sources, scratch)
            results = {
                "run": run.path.name,
                "month": month_name(this_month if as_of is None else as_of),
                "input": source.label,
                "limit": limit,
                **_measure(later, run, model, limit, as_of, scratch),
                "report": str(folder / REPORT),
            }
            history.add(results, scratch)
            page = report.page(run.results, history.months(), monitor_of(run).as_tested(run))
            history.put(REPORT, page, scratch)
    return results


def _measure(
    later: LaterRows,
    run: Run,
    model: ScoringModel,
    limit: float,
    month: float | None,
    scratch: StoragePath,
) -> dict[str, Any]:
    job_monitor = monitor_of(run)
    rows = later.inputs.frame
    carried = {feature_column(name): readable(rows, name) for name in model.treatments.inputs.names}
    batch = score_batch(later.inputs, run, model, scratch, carried | later.carried)
    if not batch.counts["scored"]:
        causes = " ".join(each.message for each in batch.breaks)
        raise ObligorError(f"The input has no row that can be scored. {causes}".strip())

    log.info("Measuring")
    earlier = read_scores(rows.sparkSession, run)
    watched = job_monitor.watched(batch.frame)
    drift = measure_drift(watched, earlier, run, model, job_monitor.SCORE, limit)
    if later.why_no_outcomes:
        accuracy = Accuracy(why_none=later.why_no_outcomes)
    else:
        accuracy = job_monitor.accuracy(batch.frame, earlier, run, month)
    scorable = scorable_check(
        _usually_scorable(run, model),
        Share(drift.figures["scored"] / drift.figures["rows"], drift.figures["rows"]),
        drift.unscorable,
    )
    checks = [scorable, *accuracy.checks]
    alerts = [
        *drift.alerts,
        *((fault.name, fault.message) for fault in batch.breaks),
        *((check.name, check.message) for check in checks if check.change.is_alert),
    ]
    messages: dict[str, str] = {}
    for name, message in alerts:  # A column may both drift and fail an input check.
        messages[name] = f"{messages.get(name, '')} {message}".lstrip()
    return as_json(
        {
            "alerts": list(messages),
            "alert_messages": messages,
            **batch.counts,
            **drift.figures,
            "accuracy": accuracy.figures,
            "no_accuracy_because": None if accuracy.figures else accuracy.why_none,
            "checks": [check.figures() for check in checks],
        }
    )


def _usually_scorable(run: Run, model: ScoringModel) -> Share:
    """The lesser of training's shares with and without excluded rows, as an input may be either."""
    kept = monitor_of(run).scorable_in_training(run)
    read = model.input_baseline
    return min(kept, Share(read.scorable_rows / read.rows, read.rows)) if read.rows else kept
