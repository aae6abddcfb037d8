"""Loops over each spell's months, which spare the logistic hazards a row for every month."""

import numpy as np

from obligor.algorithms.solvers.compiled import compiled
from obligor.algorithms.survival.months import AFTER_MATURITY, BEFORE_MATURITY

MATURITY_CELLS = BEFORE_MATURITY + AFTER_MATURITY + 1


@compiled
def _cell(age: int, term: float, ages: int) -> int:
    """Each age up to `ages` has a cell, and then each month around maturity."""
    if age + BEFORE_MATURITY < term:
        return min(age, ages) - 1
    return ages + min(int(age + BEFORE_MATURITY - term), MATURITY_CELLS - 1)


@compiled
def sum_months(
    x: np.ndarray,
    score: np.ndarray,
    spans: np.ndarray,
    term: np.ndarray,
    weight: np.ndarray,
    by_age: np.ndarray,
    by_date: np.ndarray,
) -> tuple:
    """The loss, and its first and second derivatives by row, by cell of age, and by date.

    A row of `spans` is start, stop, event, curve and calendar offset. `by_age` is curves by cells.
    In the last two results, the columns are the gradient, the curvature, and that times x.
    """
    width = by_age.shape[1]
    ages = by_age.shape[1] - MATURITY_CELLS
    dated = len(by_date) > 1
    loss = 0.0
    rows = np.zeros((2, len(x)))
    both = np.zeros((by_age.size, len(by_date)))
    cells = np.zeros((by_age.size, x.shape[1] + 2))
    dates = np.zeros((len(by_date), x.shape[1] + 2))
    for row in range(len(x)):
        start, stop, event, curve, offset = spans[row]
        values = x[row]
        likelihood = 1.0
        for age in range(start + 1, stop + 1):
            cell = _cell(age, term[row], ages)
            date = min(max(offset + age, 0), len(by_date) - 1)
            odds = np.exp(min(max(score[row] + by_age[curve, cell] + by_date[date], -60.0), 60.0))
            spared = 1 / (1 + odds)
            probability = odds * spared
            happened = event and age == stop
            likelihood *= probability if happened else spared
            if likelihood < 1e-200:
                loss -= weight[row] * np.log(likelihood)
                likelihood = 1.0
            slope = weight[row] * (-spared if happened else probability)
            curvature = weight[row] * probability * spared
            rows[0, row] += slope
            rows[1, row] += curvature
            both[curve * width + cell, date] += curvature
            sums = cells[curve * width + cell]
            sums[0] += slope
            sums[1] += curvature
            for column in range(len(values)):
                sums[column + 2] += curvature * values[column]
            if dated:
                sums = dates[date]
                sums[0] += slope
                sums[1] += curvature
                for column in range(len(values)):
                    sums[column + 2] += curvature * values[column]
        loss -= weight[row] * np.log(likelihood)
    return loss, rows, both, cells, dates


@compiled
def sum_influence(
    score: np.ndarray,
    spans: np.ndarray,
    term: np.ndarray,
    by_age: np.ndarray,
    by_date: np.ndarray,
    of_cell: np.ndarray,
    of_date: np.ndarray,
) -> tuple:
    """Each row's summed residuals, plain and times the loadings of their cells and dates."""
    width = by_age.shape[1]
    ages = by_age.shape[1] - MATURITY_CELLS
    plain = np.zeros(len(score))
    loaded = np.zeros((len(score), of_cell.shape[1]))
    for row in range(len(score)):
        start, stop, event, curve, offset = spans[row]
        for age in range(start + 1, stop + 1):
            cell = _cell(age, term[row], ages)
            date = min(max(offset + age, 0), len(by_date) - 1)
            residual = 1 / (1 + np.exp(-score[row] - by_age[curve, cell] - by_date[date]))
            residual -= event and age == stop
            plain[row] += residual
            for column in range(of_cell.shape[1]):
                loading = of_cell[curve * width + cell, column] + of_date[date, column]
                loaded[row, column] += residual * loading
    return plain, loaded


@compiled
def fill_probabilities(
    odds: np.ndarray,
    spans: np.ndarray,
    term: np.ndarray,
    by_age: np.ndarray,
    by_date: np.ndarray,
    first: int,
    last: int,
    probabilities: np.ndarray,
) -> None:
    """Fills these months after each start. Here the three effects are odds."""
    ages = by_age.shape[1] - MATURITY_CELLS
    for row in range(len(odds)):
        start, _, _, curve, offset = spans[row]
        for month in range(first, last + 1):
            age = start + month
            date = min(max(offset + age, 0), len(by_date) - 1)
            both = odds[row] * by_age[curve, _cell(age, term[row], ages)] * by_date[date]
            probabilities[row, month - 1] = both / (1 + both)
