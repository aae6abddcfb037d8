"""Prepares a job's rows once: exclusions, samples and counts. Every later step reads this table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.data.assembly import (
    Assembled,
    assemble,
    first_that_holds,
    is_present,
    match_flag,
    named_rules,
    open_main,
    unscorable_rules,
)
from obligor.data.preparation import REASON, Preparation
from obligor.engine.frames import col, key_hash, kinds, literal_path, readable
from obligor.engine.session import explained
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.maths.columns import Columns
from obligor.maths.passes import total
from obligor.settings.job import JobConfig, Split

HASH, PART, TARGET, BENCHMARK = (
    f"_obligor_{name}" for name in ("hash", "part", "target", "benchmark")
)
DEVELOPMENT, IN_TIME, TEST = range(3)
"""A row's `PART`. An excluded row has minus its rule's number."""
_SCORABLE = "_obligor_scorable"
_STRADDLES = "key on both sides of the out-of-time date"
_LEAST_ROWS = (30, 5, 1)


@dataclass(frozen=True)
class Part:
    """A view of the scorable rows of some samples."""

    parts: tuple[int, ...]

    def __call__(self, rows: Columns) -> Columns:
        return rows.take(np.isin(rows.integer(PART), self.parts) & (rows.number(_SCORABLE) > 0))

    def of(self, frame: DataFrame) -> DataFrame:
        return frame.where(col(PART).isin(*self.parts) & col(_SCORABLE))


@dataclass(frozen=True)
class Population:
    frame: DataFrame
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    preparation: Preparation
    inputs: list[dict[str, Any]]
    waterfall: pd.DataFrame
    joins: pd.DataFrame
    samples: pd.DataFrame

    @property
    def fitting_columns(self) -> list[str]:
        return [*self.numbers, *self.texts, TARGET, HASH, PART, _SCORABLE]


def prepare(
    spark: SparkSession,
    config: JobConfig,
    target_rules: Callable[[Column], list[tuple[str, Column]]],
    scratch: Path,
) -> Population:
    """`target_rules` names the targets that this job cannot learn from."""
    names, split = config.training_columns(), config.split
    expected = dict.fromkeys(config.text_columns(), "text")
    expected |= dict.fromkeys(filter(None, [config.target, config.benchmark]), "number")
    if split.date:
        expected[split.date] = "date" if isinstance(split.out_of_time_from, date) else "number"
    main = open_main(spark, config.data, config.joins, config.derive, names)
    assembled = assemble(spark, main, config.joins, config.derive, names, expected, scratch)
    frame = assembled.frame

    target = col(config.target).cast("double")
    exclusions = named_rules(frame, "exclude", config.exclude)
    for name in filter(None, [config.target, split.date]):
        exclusions.append((f"missing {name}", ~F.coalesce(is_present(frame, name), F.lit(False))))
    exclusions += target_rules(target)
    unscorable = unscorable_rules(assembled, config.features, config.unscorable)
    feature_kinds = kinds(frame, config.features)
    for name in (name for name, kind in feature_kinds.items() if kind == "vector"):
        raise ObligorError(f"features: {name!r} is a vector. List plain columns.")

    frame = frame.withColumns(
        {HASH: _row_hash(frame, config), REASON: first_that_holds(unscorable)}
    )
    excluded = first_that_holds([(-number, rule) for number, (_, rule) in enumerate(exclusions, 1)])
    benchmark = col(config.benchmark) if config.benchmark else F.lit(None)
    frame = frame.select(
        *(_stored_key(frame, name).alias(name) for name in config.key),
        *(readable(frame, name).alias(name) for name in config.features),
        *(match_flag(place) for place in range(len(config.joins))),
        target.alias(TARGET),
        benchmark.cast("double").alias(BENCHMARK),
        HASH,
        REASON,
        col(REASON).isNull().alias(_SCORABLE),
        F.coalesce(excluded, _sample(split)).cast("short").alias(PART),
    )
    with explained(config.data.label):
        frame = _materialised(frame, scratch / "prepared")
        steps = [name for name, _ in exclusions]
        if split.date and config.key:
            steps.append(_STRADDLES)
            frame = _one_side_only(frame, split, -len(steps), scratch / "one-sided")
    texts = [
        name
        for name, kind in feature_kinds.items()
        if kind == "text" or name in config.treatments.categorical
    ]
    return Population(
        frame,
        tuple(name for name in config.features if name not in texts),
        tuple(texts),
        Preparation.of(config, assembled),
        assembled.inputs,
        *_count(frame, config, assembled, steps, [name for name, _ in unscorable]),
    )


def _row_hash(frame: DataFrame, config: JobConfig) -> Column:
    """Of the key. A row without one is hashed by its values, in whatever form a file gave them."""
    # A few columns are enough for the odd null key, and keep the generated code small.
    names = (config.target, *(config.features[:4] if config.key else config.features))
    values = [
        F.lower(F.trim(col(name))) if kind == "text" else readable(frame, name).cast("double")
        for name, kind in kinds(frame, names).items()
    ]
    if not config.key:
        return F.xxhash64(*values)
    keys = list(map(col, config.key))
    has_key = F.coalesce(*(each.cast("string") for each in keys)).isNotNull()
    return F.when(has_key, key_hash(*keys)).otherwise(F.xxhash64(*values))


def _stored_key(frame: DataFrame, name: str) -> Column:
    """Keys pass through Arrow unchanged only as text or whole numbers."""
    kind = frame.select(col(name)).schema[0].dataType
    return col(name) if isinstance(kind, T.IntegralType) else col(name).cast("string")


def _draw(split: Split, purpose: str) -> Column:
    return F.pmod(F.xxhash64(col(HASH), F.lit(purpose), F.lit(split.seed)), F.lit(1_000_000)) / 1e6


def _sample(split: Split) -> Column:
    draw = _draw(split, "sample")
    tested = (
        col(split.date) >= F.lit(split.out_of_time_from) if split.date else draw >= 1 - split.test
    )
    return F.when(tested, TEST).when(draw < split.in_time, IN_TIME).otherwise(DEVELOPMENT)


def _materialised(frame: DataFrame, folder: Path) -> DataFrame:
    frame.write.option("maxRecordsPerFile", 500_000).parquet(str(folder))
    return frame.sparkSession.read.schema(frame.schema).parquet(literal_path(folder))


def _one_side_only(frame: DataFrame, split: Split, excluded: int, folder: Path) -> DataFrame:
    """A key with rows before and after the date keeps those of one side, drawn by its hash."""
    tested = col(PART) == TEST
    sides = (
        frame.where(col(PART) >= 0)
        .groupBy(HASH)
        .agg((F.min(tested) != F.max(tested)).alias("both"))
    )
    straddlers = sides.where("both").select(HASH, F.lit(True).alias("_obligor_both"))
    if straddlers.isEmpty():
        return frame
    wrong_side = (
        col("_obligor_both") & (col(PART) >= 0) & (tested != (_draw(split, "side") < split.test))
    )
    part = F.when(wrong_side, excluded).otherwise(col(PART)).cast("short")
    frame = frame.join(straddlers, HASH, "left").withColumn(PART, part)
    return _materialised(frame.drop("_obligor_both"), folder)


def _count(
    frame: DataFrame,
    config: JobConfig,
    assembled: Assembled,
    steps: Sequence[str],
    reasons: Sequence[str],
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The waterfall, the joins' match rates, and the samples' sizes."""
    flags = [match_flag(place) for place in range(len(config.joins))]
    reasons = list(dict.fromkeys(reasons))

    def counts(rows: Columns) -> tuple[np.ndarray, ...]:
        part, reason = rows.integer(PART), rows.text(REASON)
        kept = part >= 0
        return (
            np.bincount(-part[~kept], minlength=len(steps) + 1)[1:],
            np.array([(kept & reason.among([each])).sum() for each in reasons]),
            np.bincount(part[kept], minlength=3),
            np.bincount(part[kept & reason.among([""])], minlength=3),
            np.array([rows.number(flag).sum() for flag in flags], int),
        )

    with open_table(frame, [PART, REASON, *flags], config.execution) as table:
        found = table.run(total(counts))
    if found is None:
        raise ObligorError(f"{config.data.label} has no rows.")
    excluded, unscored, sizes, scorable, matched = found
    rows = int(excluded.sum() + sizes.sum())
    removed = np.concatenate([[0], excluded, unscored])
    labels = ["rows read", *steps, *(f"unscorable: {each}" for each in reasons)]
    waterfall = pd.DataFrame({"step": labels, "removed": removed, "left": rows - removed.cumsum()})
    joins = pd.DataFrame(
        {
            "source": join.title,
            "how": join.how,
            **facts,
            "matched": hits,
            "unmatched": rows - hits,
            "match_rate": hits / rows,
        }
        for join, facts, hits in zip(config.joins, assembled.join_facts, matched, strict=True)
    )
    for join, hits in zip(config.joins, matched, strict=True):
        if not hits:
            raise ObligorError(
                f"{join.label}: no row matches {config.data.label} on {', '.join(join.key or ())}. "
                "Check that both spell the key alike, leading zeros included."
            )
    for name, size, least in zip(config.split.samples, scorable, _LEAST_ROWS, strict=True):
        if size < least:
            lost = "; ".join(f"{step}: {n:,}" for step, n in zip(labels, removed, strict=True) if n)
            raise ObligorError(
                f"{config.data.label}: the {name} sample has {size} of the {rows:,} rows, and needs {least}. "
                f"Check `split` and `exclude`.{f' Left out were {lost}.' if lost else ''}"
            )
    return (
        waterfall,
        joins,
        pd.DataFrame({"sample": config.split.samples, "rows": sizes, "scorable": scorable}),
    )
