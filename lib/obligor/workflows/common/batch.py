"""A batch of raw rows through a run's model, counted and checked in the same pass."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.design import Inputs
from obligor.core.columns import ColumnBatch, as_arrow
from obligor.core.paths import StoragePath
from obligor.data.assembly import NO_ATTRIBUTES, Assembled
from obligor.data.input_checks import LEAST_ROWS, Break, InputBaseline, InputColumn
from obligor.data.joins import match_flag
from obligor.data.population import materialised
from obligor.data.scoring_inputs import REASON
from obligor.engine.frames import col, require_numbers, with_columns
from obligor.engine.scoring import with_outputs
from obligor.errors import ObligorError
from obligor.models.spark_members import load_members, with_member_scores
from obligor.runs.folder import MODEL, Run
from obligor.runs.writing import as_json
from obligor.workflows.common.model import EnsembleModel, ScoringModel

_COUNTS = "_obligor_counts"
"""Holds a block's counts on its first row, so that the inputs need not be written to be counted."""
_COUNTS_TYPE = pa.list_(pa.int64())


@dataclass(frozen=True)
class ScoredBatch:
    frame: DataFrame
    """The identifiers, the outputs, and the columns that were to be carried."""
    counts: dict[str, Any]
    """The rows scored, unscorable and given a fallback, and the input checks, as JSON."""
    breaks: list[Break]


def score_batch(
    inputs: Assembled,
    run: Run,
    model: ScoringModel,
    scratch: StoragePath,
    carried: Mapping[str, Column],
) -> ScoredBatch:
    rows = with_columns(
        inputs.frame,
        {
            InputColumn(table.title, "join").source: col(match_flag(index))
            for index, table in enumerate((*inputs.plan.joins, *inputs.plan.histories))
        },
    )
    baseline = model.input_baseline.only(rows.columns)
    scored = materialised(_with_scores(rows, run, model, baseline, carried), scratch / "scored")

    by_reason, counted = _add_up(scored)
    row_count = sum(by_reason.values())
    main = inputs.opened[0]
    if not row_count:
        raise ObligorError(f"{main.source.label} has no rows, so nothing was written.")
    main.reconcile(row_count + inputs.other_months)
    scored_count = by_reason.pop(None, 0)
    fallbacks = _fallback_columns(model.treatments.inputs)
    counts: dict[str, Any] = {
        "rows": row_count,
        "skipped": main.skipped,
        "scored": scored_count,
        "unscorable": dict(sorted(by_reason.items())),
    }
    for title, names in fallbacks.items():
        own, counted = np.split(counted, [len(names)])
        counts[title] = {name: count for name, count in zip(names, own, strict=True) if count}
    breaks = baseline.breaks(counted)
    if not scored_count and row_count >= LEAST_ROWS:
        reasons = "; ".join(counts["unscorable"])
        breaks.append(Break("unscorable", f"No row can be scored: {reasons}."))
    counts["input_checks"] = baseline.figures(counted) | {
        "breaks": [each.message for each in breaks]
    }
    return ScoredBatch(scored.drop(_COUNTS), as_json(counts), breaks)


def _fallback_columns(inputs: Inputs) -> dict[str, list[str]]:
    """The columns in which a row may have a value that the model did not learn from."""
    return {
        "rare_or_unseen_categories": list(inputs.levels),
        "unseen_blanks_or_codes": list(inputs.unseen_numbers),
    }


def _count_fallbacks(inputs: Inputs, rows: ColumnBatch) -> np.ndarray:
    names = chain.from_iterable(_fallback_columns(inputs).values())
    return np.array([np.count_nonzero(inputs.unseen(name, rows)) for name in names], np.int64)


def _with_scores(
    rows: DataFrame,
    run: Run,
    model: ScoringModel,
    baseline: InputBaseline,
    carried: Mapping[str, Column],
) -> DataFrame:
    require_numbers(rows, model.treatments.inputs.numbers)
    read = [*model.preparation.features, *(column.source for column in baseline.columns), REASON]
    if isinstance(model, EnsembleModel):
        members = load_members(model.ensemble, run.path / MODEL)
        rows = with_member_scores(rows, model.ensemble, members)
        read += [model.ensemble.members[index].column for index in members]
    # Under names of our own, since a feature may be called what an output is.
    aliases = {name: f"_obligor_out_{name}" for name in model.outputs}

    def derive(block: ColumnBatch) -> dict[str, Any]:
        outputs = model.score(block)
        own = as_arrow(outputs.get(REASON, pa.nulls(len(block)))).cast(pa.string())
        outputs[REASON] = pc.if_else(model.preparation.blank_rows(block), NO_ATTRIBUTES, own)
        reasons = pc.coalesce(block.arrow(REASON).cast(pa.string()), outputs[REASON])
        is_scorable = reasons.is_null().to_numpy(zero_copy_only=False)
        fallbacks = _count_fallbacks(model.treatments.inputs, block.take(is_scorable))
        first = pa.array([np.concatenate([fallbacks, baseline.count(block)])], _COUNTS_TYPE)
        counts = pa.concat_arrays([first, pa.nulls(len(block), _COUNTS_TYPE)])[: len(block)]
        return {alias: outputs[name] for name, alias in aliases.items()} | {_COUNTS: counts}

    types = {alias: model.outputs[name] for name, alias in aliases.items()}
    types[_COUNTS] = T.ArrayType(T.LongType())
    reason = F.coalesce(col(REASON), col(aliases[REASON]))
    outputs = {name: F.when(reason.isNull(), col(alias)) for name, alias in aliases.items()}
    written = {**outputs, REASON: reason, **carried}
    return with_outputs(rows, list(dict.fromkeys(read)), derive, types).select(
        *(col(name).alias(name) for name in model.preparation.identifiers),
        *(column.alias(name) for name, column in written.items()),
        _COUNTS,
    )


def _add_up(scored: DataFrame) -> tuple[dict[str | None, int], np.ndarray]:
    """The rows with each unscorable reason, and the sum of the blocks' counts."""
    items = scored.select(col(REASON), F.posexplode_outer(_COUNTS).alias("item", "value"))
    sums = [F.count("*").alias("rows"), F.sum("value").alias("sum")]
    by_reason = Counter[str | None]()
    by_item = Counter[int]()
    for line in items.groupBy(REASON, "item").agg(*sums).collect():
        if not line.item:  # A row with counts is there once for each item, so only item 0 counts.
            by_reason[line[REASON]] += line.rows
        if line.item is not None:
            by_item[line.item] += line.sum
    return by_reason, np.array([by_item[item] for item in sorted(by_item)], np.int64)
