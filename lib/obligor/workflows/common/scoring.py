"""`obligor score`: raw rows through a run's model."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.calendar import month_index, month_name
from obligor.core.columns import ColumnBatch
from obligor.core.paths import Remote, StoragePath, storage_path
from obligor.core.progress import log
from obligor.data.scoring_inputs import REASON
from obligor.data.writers.scores import ScoresPath, ScoresTable, format_of
from obligor.engine.frames import col, literal_path, require_numbers
from obligor.engine.scoring import with_outputs, with_several
from obligor.engine.session import session_for, translate_spark_errors
from obligor.errors import ObligorError
from obligor.models.spark_members import load_members, with_member_scores
from obligor.runs.folder import MODEL, Run, load_run
from obligor.runs.scratch import scratch_folder
from obligor.settings.base import validated
from obligor.settings.histories import parse_month
from obligor.settings.sources import Output, Source
from obligor.workflows.common.model import EnsembleModel, ScoringModel
from obligor.workflows.registry import find_job

TABLE = "table:"


def saved_model(run: Run, challenger: str | None = None) -> ScoringModel:
    model = find_job(run.results["job"]).read_model(run)
    if not isinstance(model, ScoringModel):
        raise ObligorError(
            "A selection run has no model to score with. `obligor show` lists its columns."
        )
    return model.challenger(challenger) if challenger else model


def needs_delta(run: Any, source: Source, sources: Mapping[str, Any]) -> bool:
    """A run on object storage cannot be read before Spark has started, so it is taken to."""
    if isinstance(storage_path(run), Remote) or source.found_format() == "delta":
        return True
    paths = [
        *sources.values(),
        *(each["path"] for each in saved_model(load_run(run)).preparation.tables),
    ]
    found = (storage_path(each) for each in paths if isinstance(each, str | PathLike))
    return any(isinstance(each, Path) and (each / "_delta_log").exists() for each in found)


def score(
    run: str | Path | Run,
    data: Any,
    output: str | Path,
    spark: SparkSession | None = None,
    sources: Mapping[str, Any] = {},
    challenger: str | None = None,
    month: Any = None,
    grid: bool = False,
) -> dict[str, Any]:
    """Writes the key and scores of every row of `data`, a source as in a config, and counts them.

    `output` is `table:NAME`, or Parquet or CSV by its suffix, or else Delta. With `month`, only
    that month is replaced, and a lifetime run ages dated loans to then. `sources` replaces joined
    tables by name. `challenger` names a bad-account candidate to use in place of the champion. With
    `grid`, an offer run writes a row for every applicant and offer.
    """
    source, as_of = (
        validated(Source, data, "The input"),
        None if month is None else month_index(parse_month(month)),
    )
    target = _target(output, None if as_of is None else month_name(as_of), source)
    delta = isinstance(target, ScoresTable) or format_of(target.path) == "delta"
    with (
        session_for(
            spark, needs_delta(run, source, sources) or delta, source.is_small and not grid
        ) as session,
        translate_spark_errors(source.label),
    ):
        found = load_run(run)
        model = saved_model(found, challenger)
        outputs = model.grid().outputs if grid else model.outputs
        if isinstance(target, ScoresPath):
            tables = (each["path"] for each in model.preparation.tables)
            _refuse_overlap(target.path, [source.path, found.path, *tables])
        target.check(session, list(outputs))

        beside = target.path if isinstance(target, ScoresPath) else found.path
        with scratch_folder(beside.parent) as scratch:
            log.info("Scoring")
            rows = model.preparation.apply(session, source, sources, scratch, model.optional).frame
            with_scores(rows, found, model, as_of).write.parquet(str(scratch / "scored"))
            scored = session.read.parquet(literal_path(scratch / "scored"))
            counts = _counts(scored, list(model.treatments.inputs.levels))
            identifiers = model.preparation.identifiers
            scored = scored.select(*map(col, (*identifiers, *model.outputs)))
            if grid:
                rows, read = rows.where(col(REASON).isNull()), list(model.preparation.features)
                scored = with_several(rows, identifiers, read, model.grid().lines, outputs)
            target.publish(scored, scratch)
    return {"output": str(target), "run": found.path.name, **counts}


def _target(output: str | Path, month: str | None, source: Source) -> ScoresPath | ScoresTable:
    if not str(output).startswith(TABLE):
        return ScoresPath(
            storage_path(validated(Output, {"path": output}, "The output").path), month
        )
    name = str(output).removeprefix(TABLE)
    if name.lower() == (source.table or "").lower():
        raise ObligorError(f"The output {name} would change the input. Choose another table.")
    return ScoresTable(name, month)


def _refuse_overlap(target: StoragePath, held: list[Any]) -> None:
    for each in filter(None, held):
        shorter, longer = sorted([f"{target}/", f"{each}/"], key=len)
        if longer.startswith(shorter):
            raise ObligorError(f"The output {target} would change {each}. Choose another path.")


def _unseen_flag(place: int) -> str:
    return f"_obligor_unseen_{place}"


def with_scores(
    rows: DataFrame,
    run: Run,
    model: ScoringModel,
    as_of: float | None,
    carried: Mapping[str, Column] = {},
) -> DataFrame:
    """The identifiers, the outputs, each text column's fallback flag, and what is `carried`."""
    inputs, read = model.treatments.inputs, list(model.preparation.features)
    require_numbers(rows, inputs.numbers)
    outputs = model.outputs
    if isinstance(model, EnsembleModel):
        ensemble = model.ensemble
        members = load_members(ensemble, run.path / MODEL)
        rows = with_member_scores(rows, ensemble, members)
        read += [ensemble.members[at].column for at in members]
    if as_of is not None:
        model = model.in_month(as_of)
    # Under names of our own, since a feature may be called what an output is.
    plain = {name: f"_obligor_out_{name}" for name in outputs}
    flags = {_unseen_flag(at): name for at, name in enumerate(inputs.levels)}

    def derive(block: ColumnBatch) -> dict[str, Any]:
        made = {REASON: np.full(len(block), None)} | model.score(block)
        unseen = {flag: inputs.unseen(name, block) for flag, name in flags.items()}
        return {ours: made[name] for name, ours in plain.items()} | unseen

    types = {ours: outputs[name] for name, ours in plain.items()} | dict.fromkeys(
        flags, T.BooleanType()
    )
    reason = F.coalesce(col(REASON), col(plain[REASON]))
    return with_outputs(rows, read, derive, types).select(
        *map(col, model.preparation.identifiers),
        *(
            F.when(reason.isNull(), col(ours)).alias(name)
            for name, ours in plain.items()
            if name != REASON
        ),
        reason.alias(REASON),
        *flags,
        *(each.alias(name) for name, each in carried.items()),
    )


def _counts(scored: DataFrame, texts: list[str]) -> dict[str, Any]:
    unseen = [F.count(F.when(col(_unseen_flag(at)), 1)) for at in range(len(texts))]
    by_reason = {
        row[0]: row[1:] for row in scored.groupBy(REASON).agg(F.count("*"), *unseen).collect()
    }
    rows = sum(counts[0] for counts in by_reason.values())
    done, *fallbacks = by_reason.pop(None, [0] * (len(texts) + 1))
    return {
        "rows": rows,
        "scored": done,
        "unscorable": {reason: counts[0] for reason, counts in sorted(by_reason.items())},
        "rare_or_unseen_categories": {
            name: n for name, n in zip(texts, fallbacks, strict=True) if n
        },
    }
