"""`obligor explain`: one row's values, what each did to its score, and its reasons."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.data.readers.listing import is_small
from obligor.data.readers.tables import ROW
from obligor.data.scoring_inputs import REASON
from obligor.data.writers.target import ROW_NUMBER
from obligor.engine.frames import col, field
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.models.spark_members import load_members, with_member_scores
from obligor.runs.folder import MODEL, Run, load_run
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import as_json
from obligor.settings.base import validated
from obligor.settings.sources import Source
from obligor.workflows.common.model import EnsembleModel, ScoringModel
from obligor.workflows.common.scoring import needs_delta, saved_model


def explain(
    run: str | Path | Run,
    data: Any,
    key: Any,
    spark: SparkSession | None = None,
    sources: Mapping[str, Any] = {},
    challenger: str | None = None,
) -> dict[str, Any]:
    """Shows how one row came by its score.

    Parameters
    ----------
    run : str, Path or Run
        A run, its folder, or the folder whose latest run is meant.
    data : str, Path, dict or DataFrame
        Raw rows: a source, as in a config.
    key : str, int or list
        The row's key, with a value for each of its columns. If the run has none, the row's number.
    spark : SparkSession, optional
        If unset, the active session, or one that is started and stopped for this call.
    sources : dict, optional
        By name, joined tables or histories to read in place of those that training read.
    challenger : str, optional
        A bad-account candidate to use in place of the champion.

    Returns
    -------
    dict
        The row's `key`, what `obligor.score` gives it, its `reasons` as a list, and `columns`.
        Each of those has a `value`, with its `bin` and `points` or else its `contribution`.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> obligor.explain("runs/cards", obligor.datasets.make_loans(5, seed=1), key=3)["key"]
    {'id': '3'}
    """
    source = validated(Source, data, "The input")
    with (
        session_for(spark, needs_delta(run, source, sources), is_small(source)) as session,
        translate_spark_errors(source.label),
    ):
        run = load_run(run)
        model = saved_model(run, challenger)
        inputs = model.preparation
        names = inputs.identifiers if inputs.has_key else (ROW,)
        values = list(map(str, key if isinstance(key, list | tuple) else [key]))
        titles = [ROW_NUMBER if name == ROW else name for name in names]
        if not 0 < len(values) <= len(names):
            raise ObligorError(f"Give the key as a value of {', then of '.join(titles)}.")
        with scratch_folder(run.path.parent) as scratch:
            check_scratch(session, scratch)
            frame = inputs.apply(session, source, sources, scratch, model.optional).frame
            matched = _explained(
                _with_key(frame, dict(zip(names, values, strict=False))), run, model
            )
    stated = dict(zip(titles, values, strict=False))
    if len(matched) != 1:
        written = " and ".join(f"{name} {value}" for name, value in stated.items())
        rest = f" Give its {titles[len(values)]} too." if matched and titles[len(values) :] else ""
        count = "more than one row" if matched else "no row"
        raise ObligorError(f"{source.label} has {count} with {written}.{rest}")
    return as_json({"key": stated, "run": run.path.name, **matched[0]})


def _with_key(frame: DataFrame, key: Mapping[str, str]) -> DataFrame:
    """Two rows are enough to show that the key is not one row's."""
    for name, value in key.items():
        is_fraction = isinstance(field(frame, name).dataType, T.DoubleType | T.FloatType)
        frame = frame.where(
            col(name).cast("string").isin(value, f"{value}.0" if is_fraction else value)
        )
    return frame.limit(2)


def _explained(frame: DataFrame, run: Run, model: ScoringModel) -> Sequence[dict[str, Any]]:
    read = [*model.preparation.features, REASON]
    if isinstance(model, EnsembleModel):
        members = load_members(model.ensemble, run.path / MODEL)
        frame = with_member_scores(frame, model.ensemble, members)
        read += [model.ensemble.members[index].column for index in members]
    with open_table(frame, read, "local") as table:
        return table.run(total(partial(_explain_rows, model))) or []


def _value(kind: str, name: str, row: ColumnBatch) -> object:
    if row.is_missing(name)[0]:
        return None
    if kind == "date":
        return str(date(1970, 1, 1) + timedelta(int(row.number(name)[0])))
    return row.number(name)[0] if kind == "number" else row.arrow(name)[0].as_py()


def _explain_rows(model: ScoringModel, rows: ColumnBatch) -> list[dict[str, Any]]:
    explained = []
    for index in range(len(rows)):
        row = rows.take(pd.RangeIndex(len(rows)) == index)
        outputs = {REASON: None} | {name: own[0] for name, own in model.score(row).items()}
        unscorable = row.arrow(REASON)[0].as_py() or outputs[REASON]
        values = {
            name: _value(kind, name, row) for name, kind in model.preparation.features.items()
        }
        effects = {} if unscorable else model.effects(row)
        outputs = {name: None if unscorable else outputs[name] for name in model.outputs}
        columns = [
            {"column": name, "value": values.get(name), **own} for name, own in effects.items()
        ]
        columns += [
            {"column": name, "value": values[name]} for name in values if name not in effects
        ]
        reasons = [text for name, text in outputs.items() if text and _is_reason(name)]
        explained.append(outputs | {REASON: unscorable, "reasons": reasons, "columns": columns})
    return explained


def _is_reason(output: str) -> bool:
    return output.removeprefix("reason_").isdigit()


def as_text(explanation: Mapping[str, Any]) -> str:
    def shown(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else str(value)

    lists = ("key", "reasons", "columns")
    facts = explanation["key"] | {
        name: value
        for name, value in explanation.items()
        if name not in lists and not name.startswith("reason_") and value is not None
    }
    columns = pd.DataFrame(explanation["columns"], dtype=object).apply(lambda own: own.map(shown))
    lines = [f"{name}: {shown(value)}" for name, value in facts.items()]
    lines += ["", columns.to_string(index=False), ""]
    for name in filter(_is_reason, explanation):
        rank = name.removeprefix("reason_")
        code = explanation.get(f"reason_code_{rank}")
        if explanation[name]:
            coded = f" ({code})" if code and code != explanation[name] else ""
            lines.append(f"Reason {rank}: {explanation[name]}{coded}")
    return "\n".join(lines).rstrip()
