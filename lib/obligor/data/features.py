"""Turns a config's patterns and histories into a plain list of features."""

from typing import TypeVar

from pyspark.sql import SparkSession

from obligor.data.columns import hints
from obligor.data.readers.sources import open_source
from obligor.errors import ObligorError
from obligor.settings.base import matches, require_matches
from obligor.settings.job import JobConfig

C = TypeVar("C", bound=JobConfig)


def with_listed_features(spark: SparkSession, config: C) -> C:
    """A pattern never takes in a column that is in `drop`, or has another part to play."""
    generated = config.plan().generated()
    columns = [*config.derive, *generated]
    if config.drop or any("*" in name for name in config.features):
        columns = [*_source_columns(spark, config), *columns]
    require_matches("drop", config.drop, columns, "column")
    reserved = set(map(str.lower, config.reserved_columns()))
    offered = [
        name
        for name in columns
        if name and name.lower() not in reserved and not matches(name, config.drop)
    ]
    features: dict[str, str] = {}
    generated = [name for name in generated if not matches(name, config.drop)]
    for pattern in (*config.features, *generated, *config.implied_features()):
        names = (
            [name for name in offered if matches(name, [pattern])] if "*" in pattern else [pattern]
        )
        if not names:
            raise ObligorError(f"features: no column matches {pattern!r}.")
        for name in names:
            features.setdefault(name.lower(), name)
    if config.needs_features and not features:
        raise ObligorError("drop: it leaves no feature.")
    config.refuse_barred(list(features.values()))
    return config.with_features(list(features.values()))


def _source_columns(spark: SparkSession, config: JobConfig) -> list[str]:
    raw = config.plan().needs(config.training_columns()).raw
    columns = list(open_source(spark, config.data, raw).names)
    for join in config.joins:
        linking = set(map(str.lower, [*(join.key or {}).values(), join.as_of or ""]))
        names = open_source(spark, join, hints(join, raw)).names
        columns += [join.prefix + name for name in names if name.lower() not in linking]
    return columns
