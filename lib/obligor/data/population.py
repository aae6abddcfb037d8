"""Prepares a job's rows once: exclusions, samples and counts. Every later step reads this table."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from hashlib import sha256
from secrets import token_hex

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor import __version__
from obligor.core.columns import ColumnBatch
from obligor.core.paths import StoragePath
from obligor.core.progress import log
from obligor.data.assembly import (
    Assembled,
    assemble,
    first_that_holds,
    is_absent,
    named_rules,
    unscorable_rules,
)
from obligor.data.funnel_columns import funnel_columns
from obligor.data.joins import match_flag
from obligor.data.labels import Labelling
from obligor.data.readers.sources import open_source
from obligor.data.scoring_inputs import REASON
from obligor.data.waterfall import EXAMPLE, PART, count_rows
from obligor.engine.frames import col, key_hash, kinds, literal_path, readable, readable_columns
from obligor.engine.session import translate_spark_errors
from obligor.errors import ObligorError
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig, Split

HASH, TARGET, BENCHMARK = (f"_obligor_{name}" for name in ("hash", "target", "benchmark"))
DEVELOPMENT, IN_TIME, TEST = range(3)
PREPARED = "prepared-"
SCORABLE = "_obligor_scorable"
_UNUSED_BY_SCRATCH = (
    *("parquet.enable.dictionary", "parquet.page.write-checksum.enabled"),
    *("parquet.column.statistics.enabled", "parquet.size.statistics.enabled"),
)
_PLAIN_TYPES = (T.NumericType, T.BooleanType, T.StringType, T.DateType, T.TimestampType)
_STRADDLES = "key on both sides of the out-of-time date"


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
    frame: DataFrame
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    carried: tuple[str, ...]
    """The job's own further columns."""
    assembled: Assembled
    waterfall: pd.DataFrame
    joins: pd.DataFrame
    samples: pd.DataFrame

    @property
    def features(self) -> list[str]:
        return [*self.numbers, *self.texts]

    @property
    def fitting_columns(self) -> list[str]:
        return [*self.features, *self.carried, TARGET, HASH, PART, SCORABLE]

    def only(self, features: Collection[str]) -> "Population":
        numbers, texts = (
            tuple(name for name in each if name in features) for each in (self.numbers, self.texts)
        )
        return replace(self, numbers=numbers, texts=texts)


def prepare(
    spark: SparkSession,
    config: JobConfig,
    labeller: Callable[[Assembled], Labelling],
    scratch: StoragePath,
) -> Population:
    names, split, plan = config.training_columns(), config.split, config.plan()
    main = open_source(spark, config.data, plan.needs(names).raw)
    assembled = assemble(
        spark,
        main,
        plan,
        names,
        config.expected_kinds(),
        scratch,
        config.outcome(),
        config.features,
    )
    labelling = labeller(assembled)
    frame = assembled.frame if labelling.frame is None else labelling.frame

    labelling = replace(
        labelling, carried=labelling.carried | funnel_columns(frame, config.selection)
    )
    exclusions = named_rules(frame, "exclude", config.exclude)
    if split.date:
        exclusions.append((f"missing {split.date}", is_absent(frame, split.date)))
    refusals = range(len(exclusions) + 1, len(exclusions) + len(labelling.refusals) + 1)
    exclusions += [*labelling.refusals.items(), *labelling.exclusions]
    attributes = () if config.scores_blank_rows else config.features
    unscorable = unscorable_rules(assembled, attributes, config.unscorable)
    feature_kinds = kinds(frame, config.features)
    for name in (name for name, kind in feature_kinds.items() if kind == "vector"):
        raise ObligorError(f"features: {name!r} is a vector. List plain columns.")

    frame = frame.withColumn(TARGET, labelling.target)
    frame = frame.withColumns(
        {HASH: _row_hash(frame, config), REASON: first_that_holds(unscorable)}
    )
    excluded = first_that_holds([(-number, rule) for number, (_, rule) in enumerate(exclusions, 1)])
    shown = {name: col(name) for name in config.key} | labelling.shown
    described = F.concat_ws(
        ", ", *(F.concat(F.lit(f"{name} "), each.cast("string")) for name, each in shown.items())
    )
    frame = frame.withColumn(PART, F.coalesce(excluded, _sample(split)).cast("short"))
    refused = col(PART).between(1 - refusals.stop, -refusals.start)
    benchmark = col(config.benchmark) if config.benchmark else F.lit(None)
    inputs = _features_and_their_sources(frame, config)
    frame = frame.select(
        *(_stored_key(frame, name).alias(name) for name in config.identifiers()),
        *readable_columns(frame, inputs, inputs),
        *(match_flag(place) for place in range(len(assembled.link_facts))),
        *(column.alias(name) for name, column in labelling.carried.items()),
        TARGET,
        benchmark.cast("double").alias(BENCHMARK),
        F.when(refused, described).alias(EXAMPLE),
        HASH,
        REASON,
        col(REASON).isNull().alias(SCORABLE),
        PART,
    )
    with translate_spark_errors(config.data.label):
        folder = scratch / _prepared_name(config, assembled)
        if (folder / "_SUCCESS").exists():
            log.info("  resuming from the table that an interrupted run prepared")
            frame = spark.read.schema(frame.schema).parquet(literal_path(folder))
        else:
            frame = materialised(frame, folder)
        for each in assembled.opened:
            each.check_unchanged()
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
        tuple(labelling.carried),
        assembled,
        *count_rows(
            frame, config, assembled, steps, [name for name, _ in unscorable], labelling.refusals
        ),
    )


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


def _row_hash(frame: DataFrame, config: JobConfig) -> Column:
    """Of the key. A row without one is hashed by its values, in whatever form a file gave them."""
    # A few columns are enough for the odd null key, and keep the generated code small.
    names = (TARGET, *(config.features[:4] if config.key else config.features))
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
    in_time = split.in_time if split.date else split.in_time * (1 - split.test)
    tested = (
        col(split.date) >= F.lit(split.out_of_time_from) if split.date else draw >= 1 - split.test
    )
    return F.when(tested, TEST).when(draw < in_time, IN_TIME).otherwise(DEVELOPMENT)


def materialised(frame: DataFrame, folder: StoragePath) -> DataFrame:
    """Without dictionaries of numbers, statistics and checksums, writing takes half the time."""
    texts = [each.name for each in frame.schema if isinstance(each.dataType, T.StringType)]
    options = dict.fromkeys(_UNUSED_BY_SCRATCH, "false") | {"maxRecordsPerFile": "500000"}
    options |= {f"parquet.enable.dictionary#{name}": "true" for name in texts}
    frame.write.options(**options).parquet(str(folder))
    return frame.sparkSession.read.schema(frame.schema).parquet(literal_path(folder))


def _one_side_only(frame: DataFrame, split: Split, excluded: int, folder: StoragePath) -> DataFrame:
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
    return materialised(frame.drop("_obligor_both"), folder)
