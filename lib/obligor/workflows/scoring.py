"""`obligor score`: raw rows through a run's model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.data.preparation import REASON
from obligor.data.writing import check_replaceable, format_of, publish_scores
from obligor.engine.frames import col, literal_path, require_numbers
from obligor.engine.scoring import with_outputs, with_several
from obligor.engine.session import explained, session_for
from obligor.errors import ObligorError
from obligor.maths.calendar import month_index
from obligor.maths.columns import Columns
from obligor.models.spark_members import load_members, with_member_scores
from obligor.progress import log
from obligor.runs.folder import MODEL, Run, load_run, scratch_folder
from obligor.runs.writing import read_model
from obligor.settings.base import validated
from obligor.settings.histories import parse_month
from obligor.settings.sources import Output, Source
from obligor.workflows.jobs import find_job


def saved_model(run: Run, challenger: str | None) -> Any:
    find_job(run.results["job"]).part("model")  # Registers the classes that the file names.
    model = read_model(run)
    if not hasattr(model, "score"):
        raise ObligorError(
            "A selection run has no model to score with. `obligor show` lists its columns."
        )
    if challenger and not hasattr(model, "challenger"):
        raise ObligorError(f"A run of the {run.results['job']} job keeps only its chosen model.")
    return model.challenger(challenger) if challenger else model


def score(
    run: str | Path | Run,
    data: Any,
    output: str | Path,
    spark: SparkSession | None = None,
    sources: Mapping[str, Any] = {},
    challenger: str | None = None,
    as_of: Any = None,
    grid: bool = False,
) -> dict[str, Any]:
    """Writes the key and scores of every row of `data`, a source as in a config, and counts them.

    `output` is Parquet or CSV by its suffix, else Delta. `sources` replaces joined tables by name.
    `challenger` names a candidate of a bad-account run to use in place of the champion.
    `as_of` is the month at which a lifetime run ages loans that have dates and no duration.
    With `grid`, an offer run writes a row for every applicant and offer.
    """
    found = load_run(run)
    job, model = find_job(found.results["job"]).part("model"), saved_model(found, challenger)
    source = validated(Source, data, "The input")
    target = Path(validated(Output, {"path": output}, "The output").path)
    for held in filter(None, [source.path, found.path]):
        if target.is_relative_to(held) or Path(held).is_relative_to(target):
            raise ObligorError(f"The output {target} would change {held}. Choose another path.")
    if grid and not hasattr(model, "grid"):
        raise ObligorError("Only a run of the offer job has a grid.")
    check_replaceable(target, list(job.GRID_OUTPUTS if grid else job.OUTPUTS))
    paths = [*sources.values(), *(each["path"] for each in model.preparation.tables)]
    delta = "delta" in (format_of(target), source.found_format()) or any(
        isinstance(path, str | Path) and (Path(path) / "_delta_log").exists() for path in paths
    )
    with (
        scratch_folder(target.parent) as scratch,
        session_for(spark, delta) as session,
        explained(source.label),
    ):
        log.info("Scoring")
        rows = model.preparation.apply(
            session, source, sources, scratch, getattr(model, "optional", ())
        )
        rows, further = ready(model, rows, found, as_of)
        _scored(rows, further, model, job.OUTPUTS).write.parquet(str(scratch / "scored"))
        scored = session.read.parquet(literal_path(scratch / "scored"))
        counts = _counts(scored, list(model.treatments.inputs.levels))
        scored = scored.select(*map(col, (*model.preparation.identifiers, *job.OUTPUTS)))
        if grid:
            read = [*model.treatments.inputs.names, *further]
            scored = with_several(
                rows.where(col(REASON).isNull()),
                model.preparation.identifiers,
                read,
                model.grid,
                job.GRID_OUTPUTS,
            )
        publish_scores(scored, target, scratch)
    return {"output": str(target), "run": found.path.name, **counts}


def _unseen_flag(place: int) -> str:
    return f"_obligor_unseen_{place}"


def ready(model: Any, rows: DataFrame, run: Run, as_of: Any = None) -> tuple[DataFrame, list[str]]:
    """The rows with what else the model reads besides its features, and those columns' names."""
    require_numbers(rows, model.treatments.inputs.numbers)
    if hasattr(model, "ready"):
        return model.ready(rows, None if as_of is None else month_index(parse_month(as_of)))
    members = load_members(model.ensemble, run.path / MODEL)
    names = [model.ensemble.members[place].column for place in members]
    return with_member_scores(rows, model.ensemble, members), names


def _scored(
    rows: DataFrame, further: list[str], model: Any, outputs: Mapping[str, T.DataType]
) -> DataFrame:
    inputs = model.treatments.inputs
    # Under names of our own, since a feature may be called what an output is.
    plain = {f"_obligor_out_{name}": name for name in outputs if name != REASON}
    flags = {_unseen_flag(place): name for place, name in enumerate(inputs.levels)}

    def derive(block: Columns) -> dict[str, Any]:
        made = model.score(block)
        return {ours: made[name] for ours, name in plain.items()} | {
            flag: inputs.unseen(name, block) for flag, name in flags.items()
        }

    types = {ours: outputs[name] for ours, name in plain.items()} | dict.fromkeys(
        flags, T.BooleanType()
    )
    read = list(dict.fromkeys([*inputs.names, *further]))
    scorable = col(REASON).isNull()
    return with_outputs(rows, read, derive, types).select(
        *map(col, model.preparation.identifiers),
        *(F.when(scorable, col(ours)).alias(name) for ours, name in plain.items()),
        REASON,
        *flags,
    )


def _counts(scored: DataFrame, texts: list[str]) -> dict[str, Any]:
    unseen = [F.count(F.when(col(_unseen_flag(place)), 1)) for place in range(len(texts))]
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
