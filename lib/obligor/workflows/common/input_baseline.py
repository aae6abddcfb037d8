"""Records what a run's inputs were like, for the checks of each batch that it scores."""

from dataclasses import replace
from typing import Any

from obligor.core.passes import Fit, through, together, total
from obligor.data.input_checks import (
    Counts,
    InputBaseline,
    InputColumn,
    InputKind,
    fit_input_baseline,
)
from obligor.data.population import SCORABLE, Population
from obligor.data.samples import PART, TEST
from obligor.engine.frames import kinds
from obligor.engine.table import open_table
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig
from obligor.workflows.common.model import ScoringModel


def with_input_baseline(
    model: ScoringModel, population: Population, config: JobConfig
) -> ScoringModel:
    """Excluded rows count too, since a batch to be scored has its own such rows."""
    columns = _columns(model, population, config)
    names = [column.name for column in columns]
    fits: dict[str, Fit[Any]] = {
        "inputs": fit_input_baseline(columns),
        "rows": total(lambda rows: (len(rows), int(rows.number(SCORABLE).sum()))),
    }
    fit = through(lambda rows: rows.take(rows.integer(PART) != TEST), together(fits))
    with open_table(population.frame, [PART, SCORABLE, *names], config.execution) as table:
        fitted, (rows, scorable_rows) = table.run(fit).values()
    joins = (
        InputColumn(
            line["source"],
            "join",
            training=Counts(line["matched"] + line["unmatched"], line["matched"])._asdict(),
        )
        for line in population.joins.to_dict("records")
    )
    return replace(
        model, input_baseline=InputBaseline((*joins, *fitted.columns), rows, scorable_rows)
    )


def _columns(model: ScoringModel, population: Population, config: JobConfig) -> list[InputColumn]:
    """All that scoring reads, and the raw columns behind those that are derived."""
    features = list(model.preparation.features)
    levels = model.treatments.inputs.levels
    codes = config.treatments.special_codes
    optional = [*model.optional, *trace(model.optional, config.derive)[0]]
    times = [*model.times, *trace(model.times, config.derive)[0]]
    prepared = set(population.frame.columns) - set(model.preparation.identifiers)
    names = [name for name in (*features, *trace(features, config.derive)[0]) if name in prepared]
    columns = []
    for name, stored_as in kinds(population.assembled.frame, names).items():
        kind: InputKind = "number"
        if name in levels:
            kind = "category"
        elif stored_as == "text":
            kind = "text"
        elif stored_as == "date" or name in times:
            kind = "time"
        special = (*codes.get(name, ()), *codes.get("*", ()))
        columns.append(
            InputColumn(name, kind, special, levels.get(name, ()), optional=name in optional)
        )
    return columns
