"""`obligor score`: raw rows through a run's model."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession

from obligor.core.calendar import month_index, month_name
from obligor.core.paths import Remote, StoragePath, storage_path
from obligor.core.progress import log
from obligor.data.assembly import Assembled
from obligor.data.input_checks import refusal
from obligor.data.readers.listing import is_delta, is_small
from obligor.data.readers.tables import ROW
from obligor.data.scoring_inputs import REASON
from obligor.data.writers.delta import CatalogScores, DeltaScores
from obligor.data.writers.scores import scores_target
from obligor.data.writers.target import MONTH, ROW_NUMBER
from obligor.engine.frames import col, refuse_clashes, with_columns
from obligor.engine.preflight import check_scratch
from obligor.engine.scoring import with_several
from obligor.engine.session import session_for, translate_spark_errors
from obligor.errors import ObligorError
from obligor.runs.folder import Run, load_run, new_run_name
from obligor.runs.scratch import scratch_folder
from obligor.settings.base import validated
from obligor.settings.histories import parse_month
from obligor.settings.sources import Source
from obligor.workflows.common.batch import score_batch
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.registry import find_job


def score(
    run: str | Path | Run,
    data: Any,
    output: str | Path,
    spark: SparkSession | None = None,
    sources: Mapping[str, Any] = {},
    challenger: str | None = None,
    month: Any = None,
    grid: bool = False,
    accept: bool = False,
) -> dict[str, Any]:
    """Writes the key and scores of every row of a table, and counts them.

    Parameters
    ----------
    run : str, Path or Run
        A run, its folder, or the folder whose latest run is meant.
    data : str, Path, dict or DataFrame
        The rows to score: a source, as in a config.
    output : str or Path
        `table:NAME`; or Parquet or CSV, by its suffix; or else Delta.
    spark : SparkSession, optional
        If unset, the active session, or one that is started and stopped for this call.
    sources : dict, optional
        By name, joined tables or histories to read in place of those that training read.
    challenger : str, optional
        A bad-account candidate to use in place of the champion.
    month : str or date, optional
        Only this month of the output is replaced, and a lifetime run ages dated loans to it.
    grid : bool, default False
        An offer run writes a row for every applicant and offer.
    accept : bool, default False
        Scores a batch that is grossly unlike training's, which is otherwise refused.

    Returns
    -------
    dict
        The counts of rows, and the results of the input checks.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> applicants = obligor.datasets.make_loans(200, seed=1)
    >>> obligor.score("runs/cards", applicants, "scores.parquet")["rows"]
    200
    """
    source = validated(Source, data, "The input")
    as_of = None if month is None else month_index(parse_month(month))
    target = scores_target(output, None if as_of is None else month_name(as_of))
    delta = isinstance(target, CatalogScores | DeltaScores) or needs_delta(run, source, sources)
    with (
        session_for(spark, delta, is_small(source) and not grid) as session,
        translate_spark_errors(source.label),
    ):
        run = load_run(run)
        model = saved_model(run, challenger, as_of)
        numbering = {} if model.preparation.has_key else {ROW_NUMBER: col(ROW)}
        outputs = model.grid().outputs if grid else model.outputs
        columns = [*numbering, *model.preparation.identifiers, *outputs]
        if isinstance(target, CatalogScores):
            _refuse_overlap(target.name.lower(), [(source.table or "").lower()])
            beside = run.path
        else:
            _refuse_overlap(target.path, [source.path, run.path, *_joined_paths(model, sources)])
            beside = target.path
        target.check(session, columns)
        if isinstance(target, CatalogScores):
            target.try_writing(session)

        with scratch_folder(beside.parent) as scratch:
            check_scratch(session, scratch, isinstance(target, DeltaScores))
            log.info("Scoring")
            inputs = model.preparation.apply(
                session,
                source,
                sources,
                scratch,
                model.optional,
                numbers=model.treatments.inputs.numbers,
                finds_blank_rows=grid,
            )
            batch = score_batch(inputs, run, model, scratch, numbering)
            if batch.breaks and not accept:
                raise ObligorError(refusal(source.label, batch.breaks, "--accept"))
            if grid and not batch.counts["scored"]:
                raise ObligorError(f"{source.label} has no row that can be scored.")
            scores = _grid(inputs, model, numbering) if grid else batch.frame
            scores = scores.select(*map(col, columns))
            if numbering:  # In one file, so that Delta too is read back in the input's order.
                scores = scores.repartition(1).sortWithinPartitions(ROW_NUMBER)
            refuse_clashes(scores, [MONTH] if target.month else [])
            results = {"output": str(target), "run": run.path.name, **batch.counts}
            results["accepted"] = bool(batch.breaks)
            if batch.breaks:  # First, so that accepted scores are never without their record.
                described = {"input": source.label, "month": target.month}
                results["accepted_record"] = _record_acceptance(run, described | results)
            target.publish(scores, scratch)
    return results


def _grid(inputs: Assembled, model: ScoringModel, numbering: Mapping[str, Column]) -> DataFrame:
    """A line for each scorable row and offer."""
    lines = with_several(
        inputs.frame.where(col(REASON).isNull()),
        [*([ROW] if numbering else []), *model.preparation.identifiers],
        list(model.preparation.features),
        model.grid().lines,
        model.grid().outputs,
    )
    return with_columns(lines, numbering)


def saved_model(
    run: Run, challenger: str | None = None, month: float | None = None
) -> ScoringModel:
    """The run's champion or a challenger, as it scores the rows of a month."""
    model = find_job(run.results["job"]).read_model(run)
    if not isinstance(model, ScoringModel):
        raise ObligorError(
            "A selection run has no model to score with. `obligor show` lists its columns."
        )
    model = model.challenger(challenger) if challenger else model
    return model if month is None else model.in_month(month)


def needs_delta(run: str | Path | Run, source: Source, sources: Mapping[str, Any]) -> bool:
    """A run on object storage cannot be read before Spark has started, so it is taken to."""
    if isinstance(storage_path(run), Remote) or is_delta(source):
        return True
    paths = _joined_paths(saved_model(load_run(run)), sources)
    return any(isinstance(path, Path) and (path / "_delta_log").exists() for path in paths)


def _joined_paths(model: ScoringModel, sources: Mapping[str, Any]) -> list[StoragePath]:
    tables = [*sources.values(), *model.preparation.tables]
    paths = [table.get("path") if isinstance(table, Mapping) else table for table in tables]
    return [storage_path(path) for path in paths if isinstance(path, str | PathLike)]


def _refuse_overlap(output: object, inputs: Iterable[object]) -> None:
    for given in filter(None, inputs):
        shorter, longer = sorted([f"{output}/", f"{given}/"], key=len)
        if longer.startswith(shorter):
            raise ObligorError(f"The output {output} would change {given}. Choose another.")


def _record_acceptance(run: Run, results: Mapping[str, Any]) -> str:
    """Beside the run, where a validator finds every batch whose checks were overruled."""
    folder = run.path.parent / "accepted" / run.path.name
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / f"{new_run_name()}.json"
    record.write_text(json.dumps(results, indent=1), "utf-8")
    log.warning("The input checks were overruled, as %s records", record)
    return str(record)
