"""Whole months on the scale of `obligor.data.months`, without Spark."""

import datetime
import math

import numpy as np

_FIRST_DATED = 12 * 1800


def month_index(month: float | datetime.date) -> float:
    """201503 is March 2015. Any other number counts months from some start."""
    if isinstance(month, datetime.date):
        return float(month.year * 12 + month.month - 1)
    if 190001 <= month <= 299912 and 1 <= month % 100 <= 12:
        return float(month // 100 * 12 + math.floor(month % 100) - 1)
    return float(math.floor(month))


def month_name(index: float) -> str:
    return f"{index // 12:.0f}-{index % 12 + 1:02.0f}" if index >= _FIRST_DATED else f"{index:g}"


def month_indexes(values: np.ndarray, are_dates: bool) -> np.ndarray:
    """Of month numbers, or of dates as days since 1970."""
    if are_dates:
        months = np.nan_to_num(values).astype("datetime64[D]").astype("datetime64[M]").astype(float)
        return np.where(np.isnan(values), np.nan, months + 12 * 1970)
    distinct, place = np.unique(values, return_inverse=True)
    return np.array([each if np.isnan(each) else month_index(each) for each in distinct], float)[
        place
    ]
