"""Turns a config's patterns and histories into a plain list of features."""

from typing import TypeVar

from pyspark.sql import SparkSession

from obligor.data.columns import hints
from obligor.data.readers.sources import open_source
from obligor.errors import ObligorError
from obligor.settings.base import matches
from obligor.settings.job import JobConfig

C = TypeVar("C", bound=JobConfig)


def with_listed_features(spark: SparkSession, config: C) -> C:
    """A pattern never takes in a column that has another part to play."""
    plan = config.plan()
    known = [*config.derive, *plan.generated()]
    if any("*" in name for name in config.features):
        raw = plan.needs(config.training_columns()).raw
        known = [*open_source(spark, config.data, raw).names, *known]
        for join in config.joins:
            own = set(map(str.lower, [*(join.key or {}).values(), join.as_of or ""]))
            names = open_source(spark, join, hints(join, raw)).names
            known += [join.prefix + name for name in names if name.lower() not in own]
    reserved = set(map(str.lower, config.reserved_columns()))
    features: dict[str, str] = {}
    for pattern in (*config.features, *plan.generated(), *config.implied_features()):
        found = [pattern]
        if "*" in pattern:
            found = [
                name
                for name in known
                if name and matches(name, [pattern]) and name.lower() not in reserved
            ]
            if not found:
                raise ObligorError(f"features: no column matches {pattern!r}.")
        for name in found:
            features.setdefault(name.lower(), name)
    config.refuse_barred(list(features.values()))
    return config.with_features(list(features.values()))
