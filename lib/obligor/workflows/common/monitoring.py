"""`obligor monitor`: a month's drift, and its accuracy where outcomes are known."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.stability import psi
from obligor.core.calendar import month_index, month_name
from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.core.paths import Remote, StoragePath, storage_path
from obligor.core.progress import log
from obligor.data.scoring_inputs import REASON
from obligor.engine.frames import literal_path, readable
from obligor.engine.session import session_for, translate_spark_errors
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.report import monitoring as report
from obligor.runs.folder import REPORT, Run, load_run, read_json
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import as_json, read_model
from obligor.settings.base import validated
from obligor.settings.histories import parse_month
from obligor.settings.sources import Output, Source
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.common.scoring import needs_delta, saved_model, with_scores
from obligor.workflows.registry import find_job

PSI_LIMIT = 0.25
_FOLDER = "monitoring"


def monitor(
    run: str | Path | Run,
    data: Any,
    spark: SparkSession | None = None,
    month: Any = None,
    limit: float = PSI_LIMIT,
    sources: Mapping[str, Any] = {},
    output: str | Path | None = None,
) -> dict[str, Any]:
    """Measures `data` against the run, and puts it in the history as `month`, by default this one.

    `alerts` lists what has a PSI above `limit`. The history and its page are kept in `output`, by
    default under `monitoring` beside the run.
    """
    source = validated(Source, data, "The input")
    as_of = None if month is None else month_index(parse_month(month))
    local = storage_path(run)
    delta = (
        needs_delta(run, source, sources)
        or isinstance(local, Remote)
        or (load_run(run).path / "scores" / "_delta_log").exists()
    )
    with session_for(spark, delta) as session, translate_spark_errors(source.label):
        found = load_run(run)
        job, model = find_job(found.results["job"]), saved_model(found)
        folder = found.path.parent / _FOLDER / found.path.name
        folder = (
            storage_path(validated(Output, {"path": output}, "The output").path)
            if output
            else folder
        )
        with scratch_folder(folder) as scratch:
            log.info("Scoring")
            checks = job.parts.monitor
            assert checks  # A job that scores has one.
            rows, why_not = _prepared(session, found, model, source, sources, scratch)
            carried = {
                _feature(at): readable(rows, name)
                for at, name in enumerate(model.treatments.inputs.names)
            }
            carried |= {} if why_not else checks.outcomes(rows, found)
            with_scores(rows, found, model, as_of, carried).write.parquet(str(scratch / "scored"))
            scored = session.read.parquet(literal_path(scratch / "scored"))

            log.info("Measuring")
            earlier = read_scores(session, found)
            figures = _drift(checks.watched(scored), earlier, found, model, checks.SCORE)
            accuracy = {} if why_not else checks.accuracy(scored, earlier, found)
            moved = {"score": figures["score_psi"]} | {
                each["column"]: each["psi"] for each in figures["columns"]
            }
            results = {
                "run": found.path.name,
                "month": month_name(
                    month_index(datetime.now(UTC).date()) if as_of is None else as_of
                ),
                "input": source.label,
                "limit": limit,
                "alerts": [name for name, value in moved.items() if value > limit],
                **figures,
                "accuracy": accuracy,
                "no_accuracy_because": why_not or (None if accuracy else "no outcome has matured"),
                "report": str(folder / REPORT),
            }
            _record(as_json(results), found, checks.as_tested(found), folder, scratch)
    return as_json(results)


def _feature(place: int) -> str:
    return f"_obligor_feature_{place}"


def _prepared(
    spark: SparkSession,
    run: Run,
    model: ScoringModel,
    source: Source,
    sources: Mapping[str, Any],
    scratch: StoragePath,
) -> tuple[DataFrame, str | None]:
    """With the outcomes if they can be had, or else with the reason."""
    optional = model.optional
    try:
        return read_model(run, "outcomes").apply(
            spark, source, sources, scratch, optional
        ).frame, None
    except ObligorError as lacking:
        return model.preparation.apply(spark, source, sources, scratch, optional).frame, str(
            lacking
        )


def _drift(
    scored: DataFrame, earlier: DataFrame, run: Run, model: ScoringModel, score: str
) -> dict[str, Any]:
    def scores_of(rows: ColumnBatch) -> np.ndarray:
        return rows.number(score)[~np.isnan(rows.number(score))]

    if "sample" in earlier.columns:
        earlier = earlier.where(F.col("sample") == "development")
    with open_table(earlier, [score]) as table:
        deciles = table.run(
            order_statistics(
                lambda rows: {0: scores_of(rows)}, lambda rows: np.arange(1, 10) * rows // 10
            )
        )
        cuts = np.unique(deciles.get(0, []))

        def by_decile(rows: ColumnBatch) -> np.ndarray:
            return np.bincount(
                np.searchsorted(cuts, scores_of(rows), side="right"), minlength=len(cuts) + 1
            )

        expected = table.run(total(by_decile))

    names, bins = model.treatments.inputs.names, model.treatments.bins
    places = {name: _feature(at) for at, name in enumerate(names)}

    def counts(rows: ColumnBatch) -> tuple:
        usable = rows.take(rows.text(REASON).among([""]))
        own = ColumnBatch(len(usable), lambda form, name: getattr(usable, form)(places[name]))
        blank = {name: int(own.text(name).among([""]).sum()) for name in bins.levels}
        return (
            len(rows),
            len(usable),
            by_decile(usable),
            np.nansum(usable.number(score)),
            bins.count(own),
            blank,
        )

    with open_table(scored, [score, REASON, *places.values()]) as table:
        found = table.run(total(counts))
    if found is None or not found[1]:
        raise ObligorError("The input has no row that can be scored.")
    rows, usable, actual, summed, by_column, blank = found
    columns = []
    for name, baseline in (
        run.tables["baseline"].groupby("column", sort=False) if len(run.tables["baseline"]) else ()
    ):
        before, now = (
            pd.Series(each / each.sum(), bins.labels[name])
            for each in (baseline["rows"].to_numpy(), by_column[name])
        )
        missing = blank[name] / usable if name in blank else now.iloc[-1]
        line = {"column": name, "psi": psi(baseline["rows"].to_numpy(), by_column[name])}
        line |= {"missing_before": before.get("missing", 0.0), "missing": missing}
        if name in blank:  # Missing values that training hardly had are counted with the rest.
            line |= {
                "unseen_before": before.iloc[-1],
                "unseen": now.iloc[-1] - missing * ("" not in bins.levels[name]),
            }
        columns.append(line)
    return {
        "rows": rows,
        "scored": usable,
        "score": score,
        "mean_score": summed / max(actual.sum(), 1),
        "score_psi": psi(expected, actual)
        if actual.any() and expected is not None and expected.any()
        else np.nan,
        "score_shares": {
            "before": expected / max(expected.sum(), 1),
            "now": actual / max(actual.sum(), 1),
        },
        "columns": sorted(columns, key=lambda each: -each["psi"]),
    }


def _record(
    results: dict[str, Any],
    run: Run,
    tested: Mapping[str, Any],
    folder: StoragePath,
    scratch: StoragePath,
) -> None:
    """Each month is a file of its own, so measuring one again replaces no other."""

    def put(name: str, text: str) -> None:
        (scratch / name).write_text(text, "utf-8")
        if isinstance(folder, Remote):
            (folder / name).remove()
        (scratch / name).rename(folder / name)  # type: ignore[arg-type]

    put(f"month-{results['month']}.json", json.dumps(results, indent=1))
    history = [read_json(each) for each in folder.iterdir() if each.name.startswith("month-")]
    history.sort(key=lambda each: month_index(parse_month(each["month"])))
    put(REPORT, report.page(run.results, history, tested))
