"""Joins on checked keys, plain or as of each row's snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.data.months import ROUNDING, known_at
from obligor.data.readers.sources import Opened
from obligor.data.typed import ValueReader
from obligor.engine.frames import col, field, kind_of
from obligor.errors import ObligorError
from obligor.settings.sources import Join, Linked

SNAPSHOT = "_obligor_snapshot"
TIME = "_obligor_time"
"""The month numbers from which a main row, and a row of a further table, are known."""
_UNTIL = "_obligor_until"


class LinkFacts(TypedDict):
    source_rows: int
    source_rows_without_key: int
    last_month: NotRequired[float | None]


def match_flag(index: int) -> str:
    return f"_obligor_matched_{index}"


@dataclass(frozen=True)
class Link:
    """The right side of a join, with its keys in the type that they are compared in."""

    right: DataFrame
    keys: list[str]
    equal_keys: list[Column]
    is_dated: bool

    @staticmethod
    def read(
        reader: ValueReader,
        left: DataFrame,
        linked: Linked,
        source: Opened,
        date: str | None,
        wanted: Mapping[str, str],
        own: Mapping[str, str | None] = {},
    ) -> "Link":
        """`wanted` and `own` are as for `ValueReader.read`."""
        pairs = linked.key or {}
        keys = {f"_obligor_on_{index}": ours for index, ours in enumerate(pairs)}
        linking = {key: pairs[ours] for key, ours in keys.items()}
        roles = {
            key: "date" if kind_of(field(left, ours)) == "date" else "key"
            for key, ours in keys.items()
        }
        if date:
            linking[TIME] = date
            roles[TIME] = "time"
        right = reader.read(source, {**linking, **wanted}, {**roles, **own}, linked.title)
        equal_keys = []
        for key, ours in keys.items():
            types = field(left, ours).dataType, field(right, key).dataType
            has_text = any(isinstance(each, T.StringType) for each in types)
            if has_text:  # Spark would compare text with a number as doubles, which confuses keys.
                right = right.withColumn(key, _as_text(right, key))
            equal_keys.append((_as_text(left, ours) if has_text else col(ours)) == col(key))
        if date:
            column = reader.schema.others[f"{linked.title}.{date}"]
            right = right.withColumn(TIME, known_at(right, TIME, column, reader.schema.months_end))
        return Link(right, list(keys), equal_keys, bool(date))

    @property
    def identity(self) -> list[str]:
        """The columns that no two rows share."""
        return [*self.keys, TIME] if self.is_dated else self.keys

    @property
    def is_keyless(self) -> Column:
        return F.greatest(F.lit(False), *(col(name).isNull() for name in self.identity))

    def onto(self, left: DataFrame, right: DataFrame, flag: str, *conditions: Column) -> DataFrame:
        """Always a left join, so that an unmatched row is counted before anything drops it."""
        joined = left.join(right, [*self.equal_keys, *conditions], "left")
        return joined.withColumn(flag, col(self.keys[0]).isNotNull()).drop(*self.keys, TIME, _UNTIL)


def _as_text(frame: DataFrame, name: str) -> Column:
    """The key 7 is the same as 7.0, as pandas saves it beside a blank, but not as 007."""
    data_type = field(frame, name).dataType
    if isinstance(data_type, T.IntegralType):
        return col(name).cast("string")
    if isinstance(data_type, T.DecimalType) and data_type.scale == 0:
        return col(name).cast("string")
    if isinstance(data_type, T.FractionalType):
        return F.regexp_replace(col(name).cast("decimal(38,6)").cast("string"), r"\.?0{1,6}$", "")
    if kind_of(field(frame, name)) == "date":
        return F.regexp_replace(col(name).cast("string"), " 00:00:00$", "")
    text = col(name).cast("string")
    whole = F.regexp_replace(text, r"^(\d+)\.0$", "$1")
    return F.when(text.endswith(".0"), whole).otherwise(text)


def join_table(left: DataFrame, link: Link, join: Join, flag: str) -> tuple[DataFrame, LinkFacts]:
    facts = _require_unique_keys(link, join)
    if not join.as_of:
        return link.onto(left, link.right, flag), facts
    # Each record holds until the next one, so a snapshot matches one at most.
    following = F.lead(TIME).over(Window.partitionBy(*link.keys).orderBy(TIME))
    until = F.coalesce(following, F.lit(float("inf")))
    right = link.right.where(~link.is_keyless).withColumn(_UNTIL, until)
    known = col(SNAPSHOT) - join.lag_months + ROUNDING
    conditions = [col(TIME) <= known, known < col(_UNTIL)]
    if join.max_age_months is not None:
        conditions.append(col(SNAPSHOT) - col(TIME) <= join.max_age_months + ROUNDING)
    return link.onto(left, right, flag, *conditions), facts


def _require_unique_keys(link: Link, join: Join) -> LinkFacts:
    is_repeated = ~link.is_keyless & (F.col("count") > 1)
    (counts,) = (
        link.right.groupBy(*link.identity)
        .count()
        .agg(
            F.sum("count").alias("rows"),
            F.sum(F.when(link.is_keyless, F.col("count"))).alias("keyless"),
            F.count(F.when(is_repeated, 1)).alias("repeated"),
            F.min(F.when(is_repeated, F.concat_ws(", ", *link.keys))).alias("example"),
        )
        .collect()
    )
    if counts["repeated"]:
        names = ", ".join((join.key or {}).values())
        unit = "key and date" if join.as_of else "key"
        raise ObligorError(
            f"{join.label}: {counts['repeated']:,} keys are on more than one row (first: {names} "
            f"{counts['example']}). A joined table has one row for each {unit}: aggregate or "
            "correct it."
        )
    return {"source_rows": counts["rows"] or 0, "source_rows_without_key": counts["keyless"] or 0}
