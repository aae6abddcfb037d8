"""The further columns that the funnel and the search for leaks read."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.selection.ranking import PERIOD, condition_column
from obligor.data.assembly import named_rules
from obligor.data.months import ROUNDING, month_number
from obligor.engine.frames import kinds
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig
from obligor.settings.selection import FunnelSettings

_FIRST_CALENDAR_MONTH = 12 * 1800
"""A smaller month number counts from some start, and cannot be set against a date."""


def funnel_columns(frame: DataFrame, settings: FunnelSettings | None) -> dict[str, Column]:
    if settings is None:
        return {}
    rules = named_rules(frame, "selection.filters", {sql: sql for sql in settings.conditions()})
    columns = {condition_column(index): rule for index, (_, rule) in enumerate(rules)}
    if settings.date:
        columns[PERIOD] = month_number(frame, settings.date, "selection.date").cast("double")
    return columns


def late_dates(frame: DataFrame, config: JobConfig) -> dict[str, Column]:
    """For each date behind a feature, in lower case: 1 where it is after the row's own date."""
    if not (decision_date := config.decision_date()):
        return {}
    sources = kinds(frame, trace(config.features, config.derive)[0])
    flags = {}
    for name in (name for name, kind in sources.items() if kind == "date"):
        decided = month_number(frame, decision_date, decision_date)
        # The first of a month often stands for all of it.
        decided = F.when(decided == F.floor(decided), decided + 30 / 31).otherwise(decided)
        is_late = month_number(frame, name, name) > decided + ROUNDING
        flags[name.lower()] = F.when(decided >= _FIRST_CALENDAR_MONTH, is_late).cast("double")
    return flags
