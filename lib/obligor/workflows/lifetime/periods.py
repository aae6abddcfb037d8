"""Turns data that moves in quarters into months, in which everything is fitted and forecast."""

import numpy as np
import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

from obligor.core.calendar import FIRST_DATED, month_name
from obligor.lending import book


def in_months(index: float | np.ndarray, step: int) -> np.ndarray:
    """A date's month stays as it is. A plain count of periods becomes one of months."""
    return np.where(index < FIRST_DATED, index * step, index)


def column_in_months(index: Column, step: int) -> Column:
    return index if step == 1 else F.when(index < FIRST_DATED, index * step).otherwise(index)


def period_name(month: float, step: int) -> str:
    """As the user would write it."""
    return month_name(month if month >= FIRST_DATED else np.ceil(month / step))


def month_of_ending(
    recorded: Column, start: Column, status: Column, term: Column, seed: Column, step: int
) -> Column:
    """The age at which a loan ended, given the age at the end of that period.

    If every ending fell in a period's last month, the hazards would be spikes, and losses late and
    too small. So `seed`, a hash, spreads them evenly. A loan that reached maturity paid off then.
    """
    if step == 1:
        return recorded
    matured = (status == book.PAID_OFF) & term.between(recorded - step + 1, recorded)
    spread = F.when(matured, F.ceil(term)).otherwise(recorded - F.pmod(seed, F.lit(step)))
    ended = status.isin(book.CHARGED_OFF, book.PAID_OFF, book.SOLD) & (recorded > start)
    return F.when(ended, F.greatest(spread, start + 1)).otherwise(recorded)


def from_period_starts(series: pd.DataFrame, as_of: float, step: int) -> pd.DataFrame:
    """A value dated at the end of a period holds for all of it, so it moves to its start."""
    at_ends = ((series.index - as_of) % step == 0).all()
    return series.set_axis(series.index - (step - 1)) if at_ends else series
