"""Joins the sources and derives columns, in the same way for training and for scoring."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.calendar import month_index
from obligor.core.paths import StoragePath
from obligor.data.columns import assign_columns, hints, history_columns, history_hints, label_of
from obligor.data.histories import with_history, with_wide_features
from obligor.data.joins import SNAPSHOT, Link, LinkFacts, join_table, match_flag
from obligor.data.months import known_at
from obligor.data.readers.sources import Opened, open_source
from obligor.data.typed import ValueReader
from obligor.engine.frames import col, field, kind_of
from obligor.engine.session import translate_spark_errors
from obligor.errors import ObligorError
from obligor.schema.columns import Schema
from obligor.settings.expressions import for_spark
from obligor.settings.histories import History, Label, Needs, Plan, Snapshot

NO_ATTRIBUTES = "no attributes"


@dataclass(frozen=True)
class Assembled:
    frame: DataFrame
    plan: Plan
    opened: list[Opened]
    schema: Schema
    supplied_by: dict[str, list[str]]
    """The columns that each join and history gave."""
    link_facts: list[LinkFacts]
    """For each join, then each history; `match_flag` counts them likewise."""
    last_statement: float | None
    """The month number at which the label's history ends."""
    other_months: int
    """Rows of the main table that are not at a chosen snapshot."""

    @property
    def inputs(self) -> list[dict[str, Any]]:
        return [source.version for source in self.opened]


def assemble(
    spark: SparkSession,
    main: Opened,
    plan: Plan,
    names: list[str],
    expected: Mapping[str, str],
    scratch: StoragePath,
    label: Label | None = None,
    features: Sequence[str] = (),
    trained: Schema | None = None,
    unread_by_sql: Collection[str] = (),
) -> Assembled:
    """A frame with `names`, raw or derived. `expected` gives some columns' kind, or `time`.

    With the schema that was `trained`, the columns mean what they did then.
    """
    needs = plan.needs(names)
    trained = trained or Schema()
    reader = ValueReader(
        scratch,
        plan.time_zone,
        _roles(plan, expected),
        set(map(str.lower, features)),
        trained,
        Schema(months_end=trained.months_end),
        unread_by_sql,
    )
    opened = [open_source(spark, join, hints(join, needs.raw)) for join in plan.joins]
    headers = [source.names for source in (main, *opened)]
    from_main, *from_joins = assign_columns(needs.raw, main.source, plan.joins, headers)
    frame, other_months = _at_snapshots(reader.read(main, from_main), plan.snapshot, reader.schema)

    facts: list[LinkFacts] = []
    supplied_by: dict[str, list[str]] = {}
    for join, source, wanted in zip(plan.joins, opened, from_joins, strict=True):
        with translate_spark_errors(join.label):
            link = Link.read(reader, frame, join, source, join.as_of, wanted)
            frame, fact = join_table(frame, link, join, match_flag(len(facts)))
        facts.append(fact)
        supplied_by[join.title] = list(wanted)

    last_statement = None
    for history, made in zip(plan.histories, needs.long, strict=True):
        own_label = label_of(history, label)
        columns = history_columns(history, made, own_label)
        source = open_source(spark, history, history_hints(history, columns))
        with translate_spark_errors(history.label):
            link = _history_link(reader, frame, history, source, columns)
            frame, fact = with_history(
                frame, link, history, made, own_label, match_flag(len(facts))
            )
        last_statement = fact["last_month"] if own_label else last_statement
        opened.append(source)
        facts.append(fact)
        supplied_by[history.title] = list(made)

    frame = _with_derived(reader, frame, plan, needs)
    return Assembled(
        frame,
        plan,
        [main, *opened],
        reader.schema,
        supplied_by,
        facts,
        last_statement,
        other_months,
    )


def _roles(plan: Plan, expected: Mapping[str, str]) -> dict[str, str]:
    """A key stays as it is written, unless it is needed as a number or a date too."""
    roles = {name.lower(): kind for name, kind in expected.items()}
    for name in map(str.lower, (*plan.key, *plan.linking)):
        if roles.get(name, "text") == "text":
            roles[name] = "key"
    if plan.snapshot:
        roles[plan.snapshot.date.lower()] = "time"
    return roles


def _at_snapshots(
    frame: DataFrame, snapshot: Snapshot | None, schema: Schema
) -> tuple[DataFrame, int]:
    if snapshot is None:
        return frame, 0
    column = schema.get(snapshot.date)
    if column is None:
        raise ObligorError(f"snapshot: {snapshot.date!r} must hold dates or month numbers.")
    frame = frame.withColumn(SNAPSHOT, known_at(frame, snapshot.date, column, schema.months_end))
    if not snapshot.at:
        return frame, 0
    chosen = F.floor(SNAPSHOT).isin(*map(month_index, snapshot.at))
    return frame.where(chosen), frame.where(~F.coalesce(chosen, F.lit(False))).count()


def _history_link(
    reader: ValueReader, frame: DataFrame, history: History, source: Opened, columns: list[str]
) -> Link:
    assign_columns(history_hints(history, columns), history, [], [source.names])
    named_plainly = {sql.strip("`").lower() for sql in history.columns.values()}
    roles = {name: "amount" if name.lower() in named_plainly else None for name in columns}
    wanted = {name: name for name in columns}
    return Link.read(reader, frame, history, source, history.date, wanted, roles)


def _with_derived(reader: ValueReader, frame: DataFrame, plan: Plan, needs: Needs) -> DataFrame:
    if needs.wide:
        with translate_spark_errors("wide_history"):
            frame = with_wide_features(frame, plan.wide_history, needs.wide)
    for name, sql in needs.derive.items():
        with translate_spark_errors(f"derive.{name}"):
            frame = frame.withColumn(name, F.expr(for_spark(sql)))
            # What SQL has read in the session's time zone goes back to the clock time that it read.
            if isinstance(field(frame, name).dataType, T.TimestampType):
                frame = frame.withColumn(name, col(name).cast("timestamp_ntz"))
    return reader.read_derived(frame, [name for name in needs.derive if name not in needs.raw])


def named_rules(
    frame: DataFrame, section: str, rules: Mapping[str, str]
) -> list[tuple[str, Column]]:
    """Named conditions, checked to be true-or-false. One that comes out null does not hold."""
    conditions = []
    for name, sql in rules.items():
        with translate_spark_errors(f"{section}.{name}"):
            condition = F.expr(for_spark(sql))
            kind = frame.select(condition).schema[0].dataType
        if not isinstance(kind, T.BooleanType):
            raise ObligorError(
                f"{section}.{name}: {sql!r} gives {kind.simpleString()}, not true or false."
            )
        conditions.append((name, condition))
    return conditions


def is_present(frame: DataFrame, name: str) -> Column:
    """Null or false for null, NaN, infinity and blank text."""
    column = field(frame, name)
    if isinstance(column.dataType, T.DoubleType | T.FloatType):
        return F.abs(col(name)) < float("inf")
    return F.trim(col(name)) != "" if kind_of(column) == "text" else col(name).isNotNull()


def is_absent(frame: DataFrame, name: str) -> Column:
    return ~F.coalesce(is_present(frame, name), F.lit(False))


def unscorable_rules(
    assembled: Assembled, attributes: Sequence[str], rules: Mapping[str, str]
) -> list[tuple[str, Column]]:
    """A row must have one of the `attributes`, if any are named."""
    frame = assembled.frame
    plan = assembled.plan
    undated = [("no snapshot date", col(SNAPSHOT).isNull())] if plan.snapshot else []
    unmatched = [
        (f"no match in {join.title}", ~col(match_flag(index)))
        for index, join in enumerate(plan.joins)
        if join.how == "inner"
    ]
    present = [F.when(is_present(frame, name), True) for name in attributes]
    blank = [(NO_ATTRIBUTES, F.coalesce(*present).isNull())] if attributes else []
    return [*undated, *unmatched, *named_rules(frame, "unscorable", rules), *blank]


def first_that_holds(conditions: Sequence[tuple[str | int, Column]]) -> Column:
    """The value that goes with the first true condition, or null."""
    if not conditions:
        return F.lit(None).cast("string")
    return F.coalesce(*(F.when(condition, F.lit(value)) for value, condition in conditions))
