"""Dates and month numbers on one scale: months since the start of year 0."""

import datetime

import numpy as np

COMPACT_MONTHS = (190001, 299912)
COMPACT_DAYS = (19000101, 29991231)
"""Numbers in these ranges are dates without their dashes."""
FIRST_DATED = 12 * 1800
"""A smaller index counts months from some start of the user's own."""


def month_index(month: float | datetime.date) -> float:
    """201503 and 20150320 are in March 2015. Any other number counts months from some start."""
    if isinstance(month, datetime.date):
        return float(month.year * 12 + month.month - 1)
    return float(month_indexes(np.array(month, float), are_dates=False))


def month_name(index: float) -> str:
    return f"{index // 12:.0f}-{index % 12 + 1:02.0f}" if index >= FIRST_DATED else f"{index:g}"


def month_indexes(values: np.ndarray, are_dates: bool) -> np.ndarray:
    """Of month numbers, or of dates as days since 1970."""
    if are_dates:
        months = np.nan_to_num(values).astype("datetime64[D]").astype("datetime64[M]").astype(float)
        return np.where(np.isnan(values), np.nan, months + 12 * 1970)
    stamps = np.where(_between(values, *COMPACT_DAYS), values // 100, values)
    year, month = np.divmod(np.floor(stamps), 100)
    is_stamp = _between(stamps, *COMPACT_MONTHS) & _between(month, 1, 12)
    return np.where(is_stamp, year * 12 + month - 1, np.floor(values))


def _between(values: np.ndarray, least: float, most: float) -> np.ndarray:
    return (least <= values) & (values <= most)
