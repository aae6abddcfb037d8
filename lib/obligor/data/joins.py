"""Joins on checked keys, plain or as of each row's snapshot."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.paths import StoragePath
from obligor.data.months import month_number
from obligor.data.readers.sources import Opened
from obligor.data.typed import read_typed
from obligor.engine.frames import col, field, kind_of
from obligor.errors import ObligorError
from obligor.settings.sources import Join, Linked

SNAPSHOT, TIME = "_obligor_snapshot", "_obligor_time"
_UNTIL, _ROUNDING = "_obligor_until", 1e-9


def match_flag(place: int) -> str:
    return f"_obligor_matched_{place}"


class Link:
    """The right side of a join, with its keys in the type that they are compared in."""

    def __init__(
        self,
        left: DataFrame,
        linked: Linked,
        source: Opened,
        date: str | None,
        wanted: Mapping[str, str],
        expected: Mapping[str, str],
        scratch: StoragePath,
        features: Sequence[str] = (),
    ) -> None:
        pairs = linked.key or {}
        self.keys = [f"_obligor_on_{place}" for place in range(len(pairs))]
        # Keys stay text, so that 000123 keeps its zeros.
        kinds = ["date" if kind_of(field(left, ours)) == "date" else "text" for ours in pairs]
        read = dict(zip(self.keys, pairs.values(), strict=True)) | ({TIME: date} if date else {})
        right = read_typed(
            source,
            read | dict(wanted),
            dict(expected) | dict(zip(self.keys, kinds, strict=True)),
            scratch,
            features,
        )
        self.same = []
        for ours, theirs in zip(pairs, self.keys, strict=True):
            our_key, their_key = _comparable(
                ours, field(left, ours).dataType, theirs, field(right, theirs).dataType
            )
            right = right.withColumn(theirs, their_key)
            self.same.append(our_key == col(theirs))
        self.right = (
            right.withColumn(TIME, month_number(right, TIME, f"{linked.label}, column {date!r}"))
            if date
            else right
        )
        self.identity = [*self.keys, *([TIME] if date else [])]
        self.keyless = F.greatest(F.lit(False), *(col(name).isNull() for name in self.identity))

    def onto(self, left: DataFrame, right: DataFrame, flag: str, *conditions: Column) -> DataFrame:
        """Always a left join, so that an unmatched row is counted before anything drops it."""
        joined = left.join(right, [*self.same, *conditions], "left")
        return joined.withColumn(flag, col(self.keys[0]).isNotNull()).drop(*self.keys, TIME, _UNTIL)


def _comparable(
    ours: str, our_type: T.DataType, theirs: str, their_type: T.DataType
) -> tuple[Column, Column]:
    """Spark would compare text with a number as doubles, which confuses long keys."""
    if isinstance(our_type, T.StringType) == isinstance(their_type, T.StringType):
        return col(ours), col(theirs)

    def as_text(key: Column, kind: T.DataType) -> Column:
        if isinstance(kind, T.FractionalType):
            return F.regexp_replace(key.cast("decimal(38,6)").cast("string"), r"\.?0{1,6}$", "")
        return key.cast("string")

    return as_text(col(ours), our_type), as_text(col(theirs), their_type)


def join_table(
    left: DataFrame, link: Link, join: Join, flag: str
) -> tuple[DataFrame, dict[str, Any]]:
    facts = _checked(link, join)
    if not join.as_of:
        return link.onto(left, link.right, flag), facts
    # Each record holds until the next one, so a snapshot matches one at most.
    following = F.lead(TIME).over(Window.partitionBy(*link.keys).orderBy(TIME))
    right = link.right.where(~link.keyless).withColumn(
        _UNTIL, F.coalesce(following, F.lit(float("inf")))
    )
    known = col(SNAPSHOT) - join.lag_months + _ROUNDING
    conditions = [col(TIME) <= known, known < col(_UNTIL)]
    if join.max_age_months is not None:
        conditions.append(col(SNAPSHOT) - col(TIME) <= join.max_age_months + _ROUNDING)
    return link.onto(left, right, flag, *conditions), facts


def _checked(link: Link, join: Join) -> dict[str, Any]:
    repeated = ~link.keyless & (F.col("count") > 1)
    (found,) = (
        link.right.groupBy(*link.identity)
        .count()
        .agg(
            F.sum("count").alias("rows"),
            F.sum(F.when(link.keyless, F.col("count"))).alias("keyless"),
            F.count(F.when(repeated, 1)).alias("repeated"),
            F.min(F.when(repeated, F.concat_ws(", ", *link.keys))).alias("example"),
        )
        .collect()
    )
    if found["repeated"]:
        names, unit = ", ".join((join.key or {}).values()), "key and date" if join.as_of else "key"
        raise ObligorError(
            f"{join.label}: {found['repeated']:,} keys are on more than one row (first: {names} "
            f"{found['example']}). A joined table has one row for each {unit}: aggregate or "
            "correct it."
        )
    return {"source_rows": found["rows"] or 0, "source_rows_without_key": found["keyless"] or 0}
