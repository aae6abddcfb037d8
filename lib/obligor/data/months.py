"""The month scale of `obligor.core.calendar` in Spark, with the day as a month's fraction."""

import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.calendar import COMPACT_DAYS, COMPACT_MONTHS
from obligor.core.grammar import DAY
from obligor.engine.frames import col, field, kind_of
from obligor.errors import ObligorError
from obligor.schema.columns import ColumnSchema

ROUNDING = 1e-9
"""Months: about 3 milliseconds, and far above the error of a sum of month numbers."""
_LONGEST_MONTH = 31
_END_OF_DAY = 1 - 10 * ROUNDING * _LONGEST_MONTH
"""Short of the next day by well over `ROUNDING`."""


def month_number(frame: DataFrame, name: str, label: str) -> Column:
    """Of the start of each row's day or month."""
    kind = kind_of(field(frame, name))
    if kind == "date":
        return _of_date(col(name).cast("date"))
    if kind == "number":
        return _of_number(col(name).cast("double"))
    raise ObligorError(f"{label}: its dates are {kind}. They must be dates, or month numbers.")


def month_literal(month: float | datetime.date) -> Column:
    if isinstance(month, datetime.date):
        return _of_date(F.lit(month))
    return _of_number(F.lit(float(month)))


def known_at(frame: DataFrame, name: str, column: ColumnSchema, months_end: bool) -> Column:
    """The month number from which a row is known: its instant, or the end of its day or month."""
    start = month_number(frame, name, f"Column {name!r}")
    if column.grain is None:  # A count of months has no days to tell apart.
        return start
    share_of_day = F.lit(_END_OF_DAY)
    if isinstance(field(frame, name).dataType, T.TimestampNTZType):
        minutes = F.hour(col(name)) * 60 + F.minute(col(name))
        seconds = minutes * 60 + F.extract(F.lit("SECOND"), col(name)).cast("double")
        has_time = (seconds > 0) | F.lit(column.grain == "instant")
        share_of_day = F.least(F.when(has_time, seconds / DAY), share_of_day)
    known = start + share_of_day / _LONGEST_MONTH
    if column.grain != "month" or not months_end:
        return known
    month_end = start + (_LONGEST_MONTH - 1 + _END_OF_DAY) / _LONGEST_MONTH
    return F.when(start == F.floor(start), month_end).otherwise(known)


def _of_date(date: Column) -> Column:
    """Every month's last day has the same fraction, so month ends are whole months apart."""
    day = F.when(date == F.last_day(date), _LONGEST_MONTH).otherwise(F.dayofmonth(date))
    return F.year(date) * 12 + F.month(date) - 1 + (day - 1) / _LONGEST_MONTH


def _of_number(number: Column) -> Column:
    """201503 is March 2015, and 20150320 a day of it. Any other number counts months."""
    is_day = number.between(*COMPACT_DAYS)
    stamp = F.when(is_day, F.floor(number / 100)).otherwise(number)
    year = F.floor(stamp / 100).cast("int")
    month = (stamp % 100).cast("int")
    days_in = F.when(is_day, number % 100 - 1).otherwise(0).cast("int")
    is_stamp = stamp.between(*COMPACT_MONTHS) & (stamp % 100).between(1, 12)
    date = F.date_add(F.make_date(year, month, F.lit(1)), days_in)
    return F.when(is_stamp, _of_date(date)).when(~F.isnan(number), number)
