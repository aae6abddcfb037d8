"""`obligor export`: a run's derived columns, treatments, model and calibration as one query."""

from pathlib import Path

from obligor.core.sql import cases
from obligor.data.scoring_inputs import REASON
from obligor.errors import ObligorError
from obligor.export.expressions import translated
from obligor.export.models import ensemble_sql
from obligor.export.query import Query
from obligor.export.terms import RawColumns
from obligor.runs.folder import Run, load_run
from obligor.workflows.common.model import EnsembleModel
from obligor.workflows.common.scoring import saved_model


def export_sql(
    run: str | Path | Run,
    dialect: str = "spark",
    table: str = "input",
    challenger: str | None = None,
) -> str:
    """`table` has the key and the raw columns, with any joined columns and history features."""
    model, query = saved_model(load_run(run), challenger), Query(dialect, table)
    if not isinstance(model, EnsembleModel):
        raise ObligorError(
            f"A {load_run(run).results['job']} run has no SQL form. Use `obligor score`."
        )
    preparation = model.preparation
    made: dict[str, str] = {}
    for name, sql in preparation.plan["derive"].items():
        (made[name.lower()],) = query.add([translated(query, sql, made)])
    columns = RawColumns.read(
        query, model.ensemble.treatments.inputs, preparation.features, made=made
    )
    rules = [
        (translated(query, sql, made), query.text(name))
        for name, sql in preparation.unscorable.items()
    ]
    if not preparation.scores_blank_rows:
        rules.append((columns.all_missing(), query.text("no attributes")))
    (reason,) = query.add([f"CAST({cases(rules)} AS STRING)"])
    outputs = model.outputs_sql(*ensemble_sql(columns, model.ensemble))
    scored = {name: cases([(f"{reason} IS NULL", sql)]) for name, sql in outputs.items()}
    identifiers = {
        name: made.get(name.lower()) or query.quoted(name) for name in preparation.identifiers
    }
    return query.select([], identifiers | scored | {REASON: reason})
