"""`obligor export`: a run's whole model as one query, or its points as PMML."""

from collections.abc import Sequence
from pathlib import Path

from obligor.core.progress import log
from obligor.core.sql import cases
from obligor.data.assembly import NO_ATTRIBUTES
from obligor.data.scoring_inputs import REASON, ScoringInputs
from obligor.errors import ObligorError
from obligor.export.expressions import translated
from obligor.export.pmml import scorecard_pmml
from obligor.export.pmml_fields import Fields
from obligor.export.query import Query
from obligor.export.terms import RawColumns
from obligor.runs.folder import Run, load_run
from obligor.schema.parser import is_filled, parsed_whatever_its_type
from obligor.schema.sql import Sql
from obligor.workflows.common.model import EnsembleModel
from obligor.workflows.common.scoring import saved_model


class InputSteps:
    """The steps of a query that lead from raw columns to features."""

    def __init__(self, query: Query, inputs: ScoringInputs) -> None:
        self.query = query
        self.inputs = inputs
        self.made: dict[str, str] = {}
        """The query's column for each name that a step has made, in lower case."""
        self.kinds = {
            name.lower(): column.kind.replace("key", "text")
            for name, column in inputs.schema.columns.items()
        }
        self.unreadable: list[tuple[str, str]] = []
        """Conditions, each with its reason for giving no score."""

    def column(self, name: str) -> str:
        return self.made.get(name.lower()) or self.query.quoted(name)

    def parse(self, names: dict[str, str]) -> None:
        """Each column is read by the schema's entry of the name that it maps to."""
        sql = Sql(self.query.dialect, self.inputs.time_zone)
        schemas = {
            name: schema for name in names if (schema := self.inputs.schema.get(names[name]))
        }
        cells = {name: self.column(name) for name in schemas}
        values = self.query.add(
            [parsed_whatever_its_type(sql, cells[name], schemas[name]) for name in schemas]
        )
        for (name, schema), value in zip(schemas.items(), values, strict=True):
            self.made[name.lower()] = value
            self.kinds[name.lower()] = schema.kind.replace("key", "text")
            if schema.storage == "string" and schema.kind in ("number", "date"):
                is_unread = f"{value} IS NULL AND {is_filled(sql, cells[name])}"
                self.unreadable.append((is_unread, self.query.text(f"unreadable {name}")))

    def derive(self, identifiers: Sequence[str] = ()) -> None:
        """The columns that the features, the rules and these `identifiers` need."""
        derive = self.inputs.derivations(identifiers)
        for name, sql in derive.items():
            term = translated(self.query, sql, self.made, self.kinds)
            (self.made[name.lower()],) = self.query.add([term.sql])
            self.kinds[name.lower()] = term.kind
        self.parse({name: f"derive.{name}" for name in derive})

    def reason(self, *last: tuple[str, str]) -> str:
        """The column that says why a row gets no score."""
        rules = [
            (translated(self.query, sql, self.made, self.kinds).sql, self.query.text(name))
            for name, sql in self.inputs.unscorable.items()
        ]
        return self.query.add([f"CAST({cases([*self.unreadable, *rules, *last])} AS STRING)"])[0]


def export_sql(
    run: str | Path | Run,
    dialect: str = "spark",
    table: str = "input",
    challenger: str | None = None,
) -> str:
    """Writes a run's model as one query.

    Parameters
    ----------
    run
        An income or bad-account run, or its folder.
    dialect
        `spark` or `duckdb`.
    table
        The table to score. It has the key and the raw columns, with any joined columns and history
        features. A column that training read from text may be text in the same form, or typed.
    challenger
        A bad-account candidate to use in place of the champion.

    Returns
    -------
    str
        A query that gives the columns of `obligor.score`.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> import duckdb
    >>> query = obligor.export_sql("runs/cards", "duckdb", table="applicants")
    >>> database = duckdb.connect().register("applicants", obligor.datasets.make_loans(5, seed=1))
    >>> database.sql(query).df()[["id", "pd", "score"]].shape
    (5, 3)
    """
    run = load_run(run)
    model = saved_model(run, challenger)
    if not isinstance(model, EnsembleModel):
        raise ObligorError(f"A {run.results['job']} run has no SQL form. Use `obligor score`.")
    inputs = model.preparation
    query = Query(dialect, table)
    steps = InputSteps(query, inputs)
    steps.parse({name: name for name in inputs.raw_columns()})
    steps.derive(inputs.identifiers)
    columns = RawColumns.read(
        query, model.ensemble.treatments.inputs, inputs.features, made=steps.made
    )
    blank = [] if inputs.scores_blank_rows else [(columns.all_missing(), query.text(NO_ATTRIBUTES))]
    reason = steps.reason(*blank)
    outputs = model.sql(columns)
    scored = {name: cases([(f"{reason} IS NULL", sql)]) for name, sql in outputs.items()}
    identifiers = {name: steps.column(name) for name in inputs.identifiers}
    return query.select([], identifiers | scored | {REASON: reason})


def export_pmml(run: str | Path | Run, challenger: str | None = None) -> str:
    """Writes a run's points model as a PMML 4.4 Scorecard.

    Parameters
    ----------
    run
        A bad-account run, or its folder.
    challenger
        A scorecard among the run's candidates, to use in place of the champion.

    Returns
    -------
    str
        A document whose outputs are the columns of `obligor.score`.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> "<Scorecard" in obligor.export_pmml("runs/cards", challenger="scorecard")
    True
    """
    run = load_run(run)
    model = saved_model(run, challenger)
    policy = model.policy() if isinstance(model, EnsembleModel) else None
    if not policy:
        raise ObligorError(
            "PMML needs one table of points, and this model is not one. Choose a bad-account "
            "run's scorecard with --model scorecard, or train it as the champion."
        )
    inputs = model.preparation
    schemas = inputs.schema.columns | inputs.schema.others
    kinds = {name.removeprefix("derive."): schema.kind for name, schema in schemas.items()}
    ratios = {
        ratio.name: ratio.sql(list(map(Query("spark", "input").quoted, ratio.columns)))
        for ratio in policy.scorecard.ratios
    }
    fields = Fields(kinds | inputs.features, inputs.derivations(()) | ratios)
    document = scorecard_pmml(policy, fields, inputs.unscorable, run.path.name)
    if fields.supplied:
        supplied = ", ".join(dict.fromkeys(fields.supplied))
        log.warning("PMML cannot derive these columns, and takes them as inputs: %s", supplied)
    return document
