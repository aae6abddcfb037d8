"""Loss given default, learned from the loans that were charged off.

    final LGD = link(features . slopes + series in the month of charge-off . slopes)
    share recovered so far = (1 - final LGD) x completion[months since charge-off]

Both are fitted at once by least squares, weighted by the principal charged off so that the dollars
come out right. Completion is 1 once workouts have ended, and the data says how long they take.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.algorithms.preprocessing.design import Design, sources
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.lending import book as columns
from obligor.lending.moving import MovingFeature
from obligor.lending.series import LaggedSeries, lagged, rows_at
from obligor.settings.lending import MAX_LGD


def final_lgd(score: np.ndarray, logistic: bool) -> np.ndarray:
    return expit(score) if logistic else score.clip(0, MAX_LGD)


@stored("lgd_columns")
@dataclass(frozen=True)
class LgdColumns:
    design: Design
    moving: tuple[MovingFeature, ...]
    series: tuple[LaggedSeries, ...]

    @property
    def names(self) -> list[str]:
        moving = (feature.name for feature in self.moving)
        return [*self.design.names, *moving, *(term.name for term in self.series)]

    @property
    def raw(self) -> set[str]:
        still = {name for term in self.design.terms for name in sources(term)}
        return still | {feature.measured.column for feature in self.moving}

    def by_month(
        self, rows: ColumnBatch, seen: np.ndarray, age: np.ndarray, economy: MacroSeries
    ) -> list[np.ndarray]:
        """The columns after the design's, for a charge-off at each `age`, rows by months."""
        series = lagged(economy, self.series)
        date = rows_at(series, rows.number(columns.ORIGIN)[:, None] + age)
        moving = [feature.values(rows, seen, age, economy) for feature in self.moving]
        return [*moving, *(path[date] for path in series.values.T)]


@stored("lgd_workouts")
@dataclass(frozen=True)
class Workouts:
    """What an LGD model was learned from."""

    finished: int
    unfinished: int
    blank: int
    too_recent: int
    """Left out, since the data runs past the month and theirs had not ended by then."""
    sampled_share: float
    months: tuple[int, ...]
    completion: np.ndarray
    """The share of final recoveries that is seen before each of `months`."""
    bands: np.ndarray
    """Of finished workouts, by predicted LGD: loans, predicted and realised."""


@stored("lgd_model")
@dataclass(frozen=True)
class LgdModel:
    columns: LgdColumns
    logistic: bool
    intercept: float
    slopes: np.ndarray
    standard_errors: np.ndarray
    mean: float
    """The final LGD of the charge-offs that it learned from."""
    workouts: Workouts
    mean_error: float = 0.0
    """The standard error of `mean`."""

    def predict(
        self, rows: ColumnBatch, age: np.ndarray, months: int, economy: MacroSeries
    ) -> np.ndarray:
        """Rows by the months after `age`, or by one month if nothing moves."""
        still, moving = np.split(self.slopes, [len(self.columns.design.terms)])
        score = self.intercept + (self.columns.design.matrix(rows) @ still)[:, None]
        ahead = age[:, None] + np.arange(1, months + 1)
        values = self.columns.by_month(rows, age, ahead, economy)
        for slope, column in zip(moving, values, strict=True):
            score = score + slope * column
        return final_lgd(score, self.logistic)

    def summary(self) -> pd.DataFrame:
        figures = {"coefficient": self.slopes, "std_error": self.standard_errors}
        return pd.DataFrame(figures, pd.Index(self.columns.names, name="term"))
