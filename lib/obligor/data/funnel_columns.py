"""The further columns that a funnel's settings ask for."""

from pyspark.sql import Column, DataFrame

from obligor.algorithms.selection.ranking import PERIOD, condition_column
from obligor.data.assembly import named_rules
from obligor.data.months import month_number
from obligor.settings.selection import FunnelSettings


def funnel_columns(frame: DataFrame, settings: FunnelSettings | None) -> dict[str, Column]:
    if settings is None:
        return {}
    rules = named_rules(frame, "selection.filters", {sql: sql for sql in settings.conditions()})
    columns = {condition_column(at): rule for at, (_, rule) in enumerate(rules)}
    if settings.date:
        columns[PERIOD] = month_number(frame, settings.date, "selection.date").cast("double")
    return columns
