"""Joins the sources and derives columns, in the same way for training and for scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.paths import StoragePath
from obligor.data.columns import assign_columns, hints, history_columns, history_hints, label_of
from obligor.data.histories import with_history, with_wide_features
from obligor.data.joins import SNAPSHOT, Link, join_table, match_flag
from obligor.data.months import month_literal, month_number
from obligor.data.readers.sources import Opened, open_source
from obligor.data.typed import conform, read_typed
from obligor.engine.frames import col, field, kind_of
from obligor.engine.session import translate_spark_errors
from obligor.errors import ObligorError
from obligor.settings.expressions import for_spark
from obligor.settings.histories import Label, Plan, Snapshot


@dataclass(frozen=True)
class Assembled:
    frame: DataFrame
    plan: Plan
    opened: list[Opened]
    raw_kinds: dict[str, str]
    supplied_by: dict[str, list[str]]
    """The columns that each join and history gave."""
    link_facts: list[dict[str, Any]]
    """For each join, then each history; `match_flag` counts them likewise."""
    last_statement: float | None
    """The month number at which the label's history ends."""
    other_months: int
    """Rows of the main table that are not at a chosen snapshot."""

    @property
    def inputs(self) -> list[dict[str, Any]]:
        return [each.version for each in self.opened]


def assemble(
    spark: SparkSession,
    main: Opened,
    plan: Plan,
    names: list[str],
    expected: Mapping[str, str],
    scratch: StoragePath,
    label: Label | None = None,
    features: Sequence[str] = (),
) -> Assembled:
    """A frame with `names`, raw or derived. `expected` gives the kind of some raw columns.

    Any other of `features` that holds amounts as text is read as numbers.
    """
    needs = plan.needs(names)
    opened = [open_source(spark, join, hints(join, needs.raw)) for join in plan.joins]
    headers = [each.names for each in (main, *opened)]
    from_main, *from_joins = assign_columns(needs.raw, main.source, plan.joins, headers)
    keys = {name: "text" for each in (*plan.joins, *plan.histories) for name in each.key or ()}
    spelled = {name.lower(): name for name in (*needs.raw, *needs.derive)}
    expected = {
        spelled.get(name.lower(), name): kind for name, kind in (keys | dict(expected)).items()
    }
    frame, other_months = _at_snapshots(
        read_typed(main, from_main, expected, scratch, features), plan.snapshot, main
    )
    facts: list[dict[str, Any]] = []
    for join, source, wanted in zip(plan.joins, opened, from_joins, strict=True):
        with translate_spark_errors(join.label):
            link = Link(frame, join, source, join.as_of, wanted, expected, scratch, features)
            frame, fact = join_table(frame, link, join, match_flag(len(facts)))
        facts.append(fact)
    raw_kinds: dict[str, str] = {
        each.name: kind_of(each)
        for each in frame.schema
        if not each.name.startswith("_obligor")
        and not isinstance(each.dataType, T.StructType | T.ArrayType | T.MapType)
    }

    last_statement = None
    for history, made in zip(plan.histories, needs.long, strict=True):
        own_label = label_of(history, label)
        columns = history_columns(history, made, own_label)
        opened.append(open_source(spark, history, history_hints(history, columns)))
        assign_columns(history_hints(history, columns), history, [], [opened[-1].names])
        with translate_spark_errors(history.label):
            link = Link(
                frame,
                history,
                opened[-1],
                history.date,
                {name: name for name in columns},
                {},
                scratch,
            )
            frame, fact = with_history(
                frame, link, history, made, own_label, match_flag(len(facts))
            )
        last_statement = fact["last_month"] if own_label else last_statement
        facts.append(fact)
    if needs.wide:
        with translate_spark_errors("wide_history"):
            frame = with_wide_features(frame, plan.wide_history, needs.wide)
    for name, sql in needs.derive.items():
        with translate_spark_errors(f"derive.{name}"):
            frame = frame.withColumn(name, F.expr(for_spark(sql)))
            frame.schema  # noqa: B018  Spark Connect analyses only when asked.

    derived = {
        name: kind
        for name, kind in expected.items()
        if name in needs.derive and name not in needs.raw
    }
    supplied = zip(
        (*plan.joins, *plan.histories),
        [*map(list, from_joins), *map(list, needs.long)],
        strict=True,
    )
    return Assembled(
        conform(frame, derived, "derive"),
        plan,
        [main, *opened],
        raw_kinds,
        {table.title: columns for table, columns in supplied},
        facts,
        last_statement,
        other_months,
    )


def _at_snapshots(
    frame: DataFrame, snapshot: Snapshot | None, main: Opened
) -> tuple[DataFrame, int]:
    if snapshot is None:
        return frame, 0
    frame = frame.withColumn(
        SNAPSHOT,
        month_number(frame, snapshot.date, f"{main.source.label}, column {snapshot.date!r}"),
    )
    if not snapshot.at:
        return frame, 0
    chosen = F.floor(SNAPSHOT).isin(*(F.floor(month_literal(month)) for month in snapshot.at))
    return frame.where(chosen), frame.where(~F.coalesce(chosen, F.lit(False))).count()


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
    found = field(frame, name)
    if isinstance(found.dataType, T.DoubleType | T.FloatType):
        return F.abs(col(name)) < float("inf")
    return F.trim(col(name)) != "" if kind_of(found) == "text" else col(name).isNotNull()


def is_absent(frame: DataFrame, name: str) -> Column:
    return ~F.coalesce(is_present(frame, name), F.lit(False))


def unscorable_rules(
    assembled: Assembled, attributes: Sequence[str], rules: Mapping[str, str]
) -> list[tuple[str, Column]]:
    """A row must have one of the `attributes`, if any are named."""
    frame, plan = assembled.frame, assembled.plan
    undated = [("no snapshot date", col(SNAPSHOT).isNull())] if plan.snapshot else []
    unmatched = [
        (f"no match in {join.title}", ~col(match_flag(place)))
        for place, join in enumerate(plan.joins)
        if join.how == "inner"
    ]
    present = [F.when(is_present(frame, name), True) for name in attributes]
    blank = [("no attributes", F.coalesce(*present).isNull())] if attributes else []
    return [*undated, *unmatched, *named_rules(frame, "unscorable", rules), *blank]


def first_that_holds(conditions: Sequence[tuple[Any, Column]]) -> Column:
    if not conditions:
        return F.lit(None).cast("string")
    return F.coalesce(*(F.when(condition, F.lit(value)) for value, condition in conditions))
