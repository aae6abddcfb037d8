"""Prepares a job's rows once: exclusions, samples and counts. Every later step reads this table."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from secrets import token_hex

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor import __version__
from obligor.core.columns import ColumnBatch
from obligor.core.passes import through
from obligor.core.paths import StoragePath, spark_address
from obligor.core.progress import log
from obligor.core.reserved import TARGET
from obligor.data.assembly import (
    NO_ATTRIBUTES,
    Assembled,
    assemble,
    first_that_holds,
    is_absent,
    is_present,
    named_rules,
    unscorable_rules,
)
from obligor.data.funnel_columns import funnel_columns, late_dates
from obligor.data.identifiers import identifier_reason
from obligor.data.joins import match_flag
from obligor.data.labels import Labelling
from obligor.data.months import month_number
from obligor.data.readers.sources import open_source
from obligor.data.readers.tables import ROW
from obligor.data.samples import (
    DEVELOPMENT,
    HASH,
    IN_TIME,
    ONE_SIDE,
    PART,
    SPLIT_DATE,
    TEST,
    Repeats,
    gather,
    row_hash,
    sample_number,
    with_crowds_spread,
    with_keys_on_one_side,
)
from obligor.data.scoring_inputs import REASON
from obligor.data.waterfall import EXAMPLE, count_rows
from obligor.engine.frames import col, kinds, readable_columns
from obligor.engine.session import translate_spark_errors
from obligor.engine.table import open_table
from obligor.engine.transfer import read_scratch
from obligor.errors import ObligorError
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig

__all__ = ["DEVELOPMENT", "HASH", "IN_TIME", "PART", "TEST"]

BENCHMARK = "_obligor_benchmark"
SCORABLE = "_obligor_scorable"
PREPARED = "prepared-"
"""Starts the name of a table from which an interrupted run can resume."""
_UNUSED_BY_SCRATCH = (
    "parquet.enable.dictionary",
    "parquet.page.write-checksum.enabled",
    "parquet.column.statistics.enabled",
    "parquet.size.statistics.enabled",
)
_PLAIN_TYPES = (T.NumericType, T.BooleanType, T.StringType, T.DateType, T.TimestampType)
_IDENTIFIER_ROWS = 50_000
"""Enough for a sample of 20 million row numbers to hold a hundred pairs of neighbours."""


@dataclass(frozen=True)
class SampleFilter:
    """A view of the scorable rows of some samples."""

    parts: tuple[int, ...]

    def __call__(self, rows: ColumnBatch) -> ColumnBatch:
        return rows.take(np.isin(rows.integer(PART), self.parts) & (rows.number(SCORABLE) > 0))

    def of(self, frame: DataFrame) -> DataFrame:
        return frame.where(col(PART).isin(*self.parts) & col(SCORABLE))


@dataclass(frozen=True)
class Population:
    """The prepared table, with the features to learn from and what was learned about the rest."""

    frame: DataFrame
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    carried: tuple[str, ...]
    """The job's own further columns."""
    late_flags: dict[str, str]
    """For each date behind a feature, the column that is 1 where it is after the snapshot."""
    assembled: Assembled
    waterfall: pd.DataFrame
    joins: pd.DataFrame
    samples: pd.DataFrame
    duplicate_rows: int
    identifiers: dict[str, str] = field(default_factory=dict)
    """The columns that a pattern matched and that were left out, each with the reason."""
    leaks: dict[str, str] = field(default_factory=dict)
    """The likely leaks, each with the evidence."""

    @property
    def features(self) -> list[str]:
        return [*self.numbers, *self.texts]

    @property
    def fitting_columns(self) -> list[str]:
        return [*self.features, *self.carried, TARGET, HASH, PART, SCORABLE]

    def scorable_rows(self, part: int) -> int:
        return int(self.samples["scorable"][part])

    def only(self, features: Collection[str]) -> "Population":
        return replace(
            self,
            numbers=tuple(name for name in self.numbers if name in features),
            texts=tuple(name for name in self.texts if name in features),
        )


def prepare(
    spark: SparkSession,
    config: JobConfig,
    labeller: Callable[[Assembled], Labelling],
    scratch: StoragePath,
) -> Population:
    population = _population(spark, config, labeller, scratch)
    identifiers = _identifiers(population, config)
    features = tuple(name for name in config.features if name not in identifiers)
    if identifiers:
        named = ", ".join(identifiers)
        if not features:
            raise ObligorError(f"features: the patterns match only identifiers ({named}).")
        log.info("  left out as identifiers: %s", named)
    return replace(keep_features(population, features, config), identifiers=identifiers)


def keep_features(
    population: Population, features: Collection[str], config: JobConfig
) -> Population:
    """With these features alone. A row that has none of them is now unscorable, as in scoring."""
    kept = population.only(features)
    if config.scores_blank_rows or kept.features in ([], population.features):
        return kept
    frame = kept.frame
    present = (F.when(is_present(frame, name), True) for name in kept.features)
    is_blank = col(SCORABLE) & F.coalesce(*present).isNull()
    counts = frame.where(is_blank).groupBy(PART).count().collect()
    by_part = {row[PART]: row["count"] for row in counts}
    if not by_part:
        return kept
    lost = np.array([by_part.get(part, 0) for part in (DEVELOPMENT, IN_TIME, TEST)])
    waterfall = kept.waterfall.copy()
    waterfall.loc[waterfall.index[-1], ["removed", "left"]] += [lost.sum(), -lost.sum()]
    reason = F.when(is_blank, NO_ATTRIBUTES).otherwise(col(REASON))
    return replace(
        kept,
        frame=frame.withColumns({REASON: reason, SCORABLE: col(SCORABLE) & ~is_blank}),
        waterfall=waterfall,  # Its last line is that of rows with no attributes.
        samples=kept.samples.assign(scorable=kept.samples["scorable"] - lost),
    )


def _population(
    spark: SparkSession,
    config: JobConfig,
    labeller: Callable[[Assembled], Labelling],
    scratch: StoragePath,
) -> Population:
    assembled = _assembled(spark, config, scratch)
    labelling = labeller(assembled)
    frame = assembled.frame if labelling.frame is None else labelling.frame
    texts = _text_features(frame, config)
    carried = labelling.carried | funnel_columns(frame, config.selection)
    late = late_dates(frame, config)
    late_flags = {name: f"_obligor_late_{number}" for number, name in enumerate(late)}

    exclusions = named_rules(frame, "exclude", config.exclude)
    if config.split.date:
        exclusions.append((f"missing {config.split.date}", is_absent(frame, config.split.date)))
    exclusions += [*labelling.refusals.items(), *labelling.exclusions]
    steps = [name for name, _ in exclusions]
    attributes = () if config.scores_blank_rows else config.features
    unscorable = unscorable_rules(assembled, attributes, config.unscorable)

    further = carried | {late_flags[name]: is_late for name, is_late in late.items()}
    further |= {
        TARGET: labelling.target,
        EXAMPLE: _example(config, labelling, steps),
        REASON: first_that_holds(unscorable),
    }
    frame = _to_store(frame, config, exclusions, further)
    folder = scratch / _prepared_name(config, assembled)
    with translate_spark_errors(config.data.label):
        if (folder / "_SUCCESS").exists():
            log.info("  resuming from the table that an interrupted run prepared")
            frame = read_scratch(spark, folder, like=frame)
        else:
            frame = materialised(frame, folder)
        for source in assembled.opened:
            source.check_unchanged()
        if config.split.date and config.key:
            steps.append(ONE_SIDE)
        duplicates = 0
        if config.split.date or not labelling.refuses_repeats:  # It shuffles every row.
            frame, duplicates = _with_fair_samples(frame, config, -len(steps), scratch)
    reasons = [name for name, _ in unscorable]
    counts = count_rows(frame, config, assembled, steps, reasons, labelling.refusals)
    return Population(
        frame=frame,
        numbers=tuple(name for name in config.features if name not in texts),
        texts=texts,
        carried=tuple(carried),
        late_flags=late_flags,
        assembled=assembled,
        waterfall=counts.waterfall,
        joins=counts.joins,
        samples=counts.samples,
        duplicate_rows=duplicates,
    )


def _assembled(spark: SparkSession, config: JobConfig, scratch: StoragePath) -> Assembled:
    names = config.training_columns()
    plan = config.plan()
    main = open_source(spark, config.data, plan.needs(names).raw, numbered=not config.key)
    return assemble(
        spark,
        main,
        plan,
        names,
        config.expected_kinds(),
        scratch,
        config.outcome(),
        config.features,
    )


def _text_features(frame: DataFrame, config: JobConfig) -> tuple[str, ...]:
    texts = []
    for name, kind in kinds(frame, config.features).items():
        if kind == "vector":
            raise ObligorError(f"features: {name!r} is a vector. List plain columns.")
        if kind == "text" or name in config.treatments.categorical:
            texts.append(name)
    return tuple(texts)


def _example(config: JobConfig, labelling: Labelling, steps: Sequence[str]) -> Column:
    """What a refusal quotes of a row. Null for all others, so that it costs nothing to write."""
    shown = {name: col(name) for name in config.key} | labelling.shown
    values = (F.concat(F.lit(f"{name} "), value.cast("string")) for name, value in shown.items())
    refused = [-number for number, step in enumerate(steps, 1) if step in labelling.refusals]
    return F.when(col(PART).isin(refused), F.concat_ws(", ", *values))


def _to_store(
    frame: DataFrame,
    config: JobConfig,
    exclusions: Sequence[tuple[str, Column]],
    further: dict[str, Column],
) -> DataFrame:
    """The prepared table's columns. `further` may read `PART`, and has `REASON`."""
    inputs = _features_and_their_sources(frame, config)
    split = config.split
    split_date = month_number(frame, split.date, "split.date") if split.date else F.lit(0)
    benchmark = col(config.benchmark) if config.benchmark else F.lit(None)
    excluded = first_that_holds([(-number, rule) for number, (_, rule) in enumerate(exclusions, 1)])
    frame = frame.withColumns({HASH: row_hash(frame, config), SPLIT_DATE: split_date})
    frame = frame.withColumn(PART, F.coalesce(excluded, sample_number(config.split)).cast("short"))
    frame = frame.select(
        *(_stored_key(frame, name).alias(name) for name in config.identifiers()),
        *([] if config.key else [ROW]),
        *readable_columns(frame, inputs, inputs),
        *map(match_flag, range(len(config.joins) + len(config.histories))),
        *(column.alias(name) for name, column in further.items()),
        benchmark.cast("double").alias(BENCHMARK),
        SPLIT_DATE,
        HASH,
        PART,
    )
    return frame.withColumn(SCORABLE, col(REASON).isNull())


def _with_fair_samples(
    frame: DataFrame, config: JobConfig, set_aside: int, scratch: StoragePath
) -> tuple[DataFrame, int]:
    """Mends the samples where rows share a hash, and counts the exact duplicates."""
    repeats = Repeats.count(frame, config.key)
    mended = with_crowds_spread(frame, config) if repeats.has_crowds else frame
    if repeats.returning_share:
        mended = with_keys_on_one_side(mended, config, repeats.returning_share, set_aside)
    if mended is not frame:
        frame = materialised(mended, scratch / f"resampled-{token_hex(4)}")
    return frame, repeats.duplicates


def _identifiers(population: Population, config: JobConfig) -> dict[str, str]:
    """Among the features that only a pattern asked for."""
    matched = population.only(config.matched_by_pattern())
    if not matched.features:
        return {}
    rows = population.scorable_rows(DEVELOPMENT)
    gathering = gather(matched.numbers, matched.texts, rows, _IDENTIFIER_ROWS)
    with open_table(matched.frame, matched.fitting_columns, config.execution) as table:
        sample = table.run(through(SampleFilter((DEVELOPMENT,)), gathering))
    sample = sample[~sample.index.duplicated()]
    reasons = {name: identifier_reason(name, sample[name]) for name in matched.features}
    return {name: reason for name, reason in reasons.items() if reason}


def _features_and_their_sources(frame: DataFrame, config: JobConfig) -> list[str]:
    """The features, and each other column that a batch's input checks may need training's of."""
    read = config.training_columns()
    wanted = {name.lower() for name in (*read, *trace(read, config.derive)[0])}
    wanted -= {name.lower() for name in (*config.features, *config.identifiers())}
    plain = (each.name for each in frame.schema if isinstance(each.dataType, _PLAIN_TYPES))
    return [*config.features, *(name for name in plain if name.lower() in wanted)]


def _prepared_name(config: JobConfig, assembled: Assembled) -> str:
    """The same only for the same settings on the same data, so it is random for a DataFrame."""
    pinned = all("version" in each or "modified" in each for each in assembled.inputs)
    recipe = [__version__, config.model_dump(mode="json"), assembled.inputs, pinned or token_hex()]
    return f"{PREPARED}{sha256(json.dumps(recipe).encode()).hexdigest()[:16]}"


def _stored_key(frame: DataFrame, name: str) -> Column:
    """Keys pass through Arrow unchanged only as text or whole numbers."""
    kind = frame.select(col(name)).schema[0].dataType
    return col(name) if isinstance(kind, T.IntegralType) else col(name).cast("string")


def materialised(frame: DataFrame, folder: StoragePath) -> DataFrame:
    """Without dictionaries of numbers, statistics and checksums, writing takes half the time."""
    texts = [each.name for each in frame.schema if isinstance(each.dataType, T.StringType)]
    options = dict.fromkeys(_UNUSED_BY_SCRATCH, "false") | {"maxRecordsPerFile": "500000"}
    options |= {f"parquet.enable.dictionary#{name}": "true" for name in texts}
    frame.write.options(**options).parquet(spark_address(folder))
    return read_scratch(frame.sparkSession, folder, like=frame)
