"""Dates and month numbers on one scale: whole months, with the day as a fraction."""

import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.engine.frames import col, field, kind_of
from obligor.errors import ObligorError


def month_number(frame: DataFrame, name: str, label: str) -> Column:
    kind = kind_of(field(frame, name))
    if kind not in ("date", "number"):
        raise ObligorError(f"{label}: its dates are {kind}. They must be dates, or month numbers.")
    return (
        _of_date(col(name).cast("date")) if kind == "date" else _of_number(col(name).cast("double"))
    )


def month_literal(month: float | datetime.date) -> Column:
    return (
        _of_date(F.lit(month))
        if isinstance(month, datetime.date)
        else _of_number(F.lit(float(month)))
    )


def _of_date(date: Column) -> Column:
    """Every month's last day has the same fraction, so month ends are whole months apart."""
    day = F.when(date == F.last_day(date), 31).otherwise(F.dayofmonth(date))
    return F.year(date) * 12 + F.month(date) - 1 + (day - 1) / 31


def _of_number(number: Column) -> Column:
    """201503 is March 2015. Any other number counts months from some start."""
    is_year_and_month = number.between(190001, 299912) & (number % 100).between(1, 12)
    return F.when(is_year_and_month, F.floor(number / 100) * 12 + number % 100 - 1).when(
        ~F.isnan(number), number
    )
