"""Joins the sources and derives columns, in the same way for training and for scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.data.columns import assign_columns, hints
from obligor.data.sources import Opened, conform, open_source
from obligor.engine.frames import col, field, kind_of
from obligor.engine.session import explained
from obligor.errors import ObligorError
from obligor.settings.expressions import for_spark, trace
from obligor.settings.sources import Join, Source


@dataclass(frozen=True)
class Assembled:
    frame: DataFrame
    inputs: list[dict[str, Any]]
    raw_kinds: dict[str, str]
    supplied_by: dict[str, list[str]]
    """The raw columns that each join gave."""
    joins: list[Join]
    join_facts: list[dict[str, Any]]


def match_flag(place: int) -> str:
    return f"_obligor_matched_{place}"


def assemble(
    spark: SparkSession,
    main: Opened,
    joins: Sequence[Join],
    derive: Mapping[str, str],
    names: Sequence[str],
    expected: Mapping[str, str],
    scratch: Path,
) -> Assembled:
    """A frame with `names`, raw or derived. `expected` gives the kind of some raw columns."""
    raw, derive = trace(names, derive)
    opened = [open_source(spark, join, hints(join, raw)) for join in joins]
    from_main, *from_joins = assign_columns(
        raw, main.source, joins, [each.names for each in (main, *opened)]
    )
    # Keys stay text, so that 000123 keeps its zeros.
    expected = {name: "text" for join in joins for name in join.key or ()} | dict(expected)
    frame = main.read(from_main, expected, scratch)
    facts = []
    for place, (join, source, wanted) in enumerate(zip(joins, opened, from_joins, strict=True)):
        keys = {f"_obligor_on_{at}": theirs for at, theirs in enumerate((join.key or {}).values())}
        kinds = {
            name: "date" if kind_of(field(frame, ours)) == "date" else "text"
            for name, ours in zip(keys, join.key or (), strict=True)
        }
        right = source.read(keys | wanted, expected | kinds, scratch)
        with explained(join.label):
            frame, fact = _join(frame, right, join, list(keys), match_flag(place))
        facts.append(fact)
    raw_kinds: dict[str, str] = {}
    for each in frame.schema:
        if not each.name.startswith("_obligor") and not isinstance(
            each.dataType, T.StructType | T.ArrayType | T.MapType
        ):
            raw_kinds[each.name] = kind_of(each)
    for name, sql in derive.items():
        with explained(f"derive.{name}"):
            frame = frame.withColumn(name, F.expr(for_spark(sql)))
            frame.schema  # noqa: B018  Spark Connect analyses only when asked.
    derived = {name: kind for name, kind in expected.items() if name in derive and name not in raw}
    return Assembled(
        conform(frame, derived, "derive"),
        [each.version for each in (main, *opened)],
        raw_kinds,
        {join.title: list(wanted) for join, wanted in zip(joins, from_joins, strict=True)},
        list(joins),
        facts,
    )


def open_main(
    spark: SparkSession,
    source: Source,
    joins: Sequence[Join],
    derive: Mapping[str, str],
    names: Sequence[str],
) -> Opened:
    keys = [name for join in joins for name in join.key or ()]
    return open_source(spark, source, [*trace(names, derive)[0], *keys])


def _join(
    left: DataFrame, right: DataFrame, join: Join, keys: list[str], flag: str
) -> tuple[DataFrame, dict[str, Any]]:
    """Always a left join, so that an unmatched row is counted before anything drops it."""
    pairs = [
        _comparable(
            col(ours), field(left, ours).dataType, col(theirs), field(right, theirs).dataType
        )
        for ours, theirs in zip(join.key or (), keys, strict=True)
    ]
    right = right.withColumns({name: theirs for name, (_, theirs) in zip(keys, pairs, strict=True)})
    keyless = F.greatest(F.lit(False), *(col(name).isNull() for name in keys))
    repeated = ~keyless & (F.col("count") > 1)
    (found,) = (
        right.groupBy(*keys)
        .count()
        .agg(
            F.sum("count").alias("rows"),
            F.sum(F.when(keyless, F.col("count"))).alias("keyless"),
            F.count(F.when(repeated, 1)).alias("repeated"),
            F.min(F.when(repeated, F.concat_ws(", ", *keys))).alias("example"),
        )
        .collect()
    )
    if found["repeated"]:
        names = ", ".join((join.key or {}).values())
        raise ObligorError(
            f"{join.label}: {found['repeated']:,} keys are on more than one row (first: {names} "
            f"{found['example']}). A joined table has one row for each key: aggregate or correct it."
        )
    same = [ours == col(name) for name, (ours, _) in zip(keys, pairs, strict=True)]
    joined = left.join(right, same, "left").withColumn(flag, col(keys[0]).isNotNull()).drop(*keys)
    return joined, {
        "source_rows": found["rows"] or 0,
        "source_rows_without_key": found["keyless"] or 0,
    }


def _comparable(
    ours: Column, our_type: T.DataType, theirs: Column, their_type: T.DataType
) -> tuple[Column, Column]:
    """Spark would compare text with a number as doubles, which confuses long keys."""
    if isinstance(our_type, T.StringType) == isinstance(their_type, T.StringType):
        return ours, theirs

    def as_text(key: Column, kind: T.DataType) -> Column:
        if isinstance(kind, T.FractionalType):
            return F.regexp_replace(key.cast("decimal(38,6)").cast("string"), r"\.?0{1,6}$", "")
        return key.cast("string")

    return as_text(ours, our_type), as_text(theirs, their_type)


def named_rules(
    frame: DataFrame, section: str, rules: Mapping[str, str]
) -> list[tuple[str, Column]]:
    """Named conditions, checked to be true-or-false. One that comes out null does not hold."""
    conditions = []
    for name, sql in rules.items():
        with explained(f"{section}.{name}"):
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


def unscorable_rules(
    assembled: Assembled, features: Sequence[str], rules: Mapping[str, str]
) -> list[tuple[str, Column]]:
    frame = assembled.frame
    unmatched = [
        (f"no match in {join.title}", ~col(match_flag(place)))
        for place, join in enumerate(assembled.joins)
        if join.how == "inner"
    ]
    any_feature = F.coalesce(*(F.when(is_present(frame, name), True) for name in features))
    return [
        *unmatched,
        *named_rules(frame, "unscorable", rules),
        ("no attributes", any_feature.isNull()),
    ]


def first_that_holds(conditions: Sequence[tuple[Any, Column]]) -> Column:
    return F.coalesce(*(F.when(condition, F.lit(value)) for value, condition in conditions))
