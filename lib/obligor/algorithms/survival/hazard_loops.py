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
def _fade(horizons: np.ndarray, ahead: int, knot: int) -> tuple[int, float]:
    """The last horizon reached, from `knot` on, and the share of the way onward."""
    last = len(horizons) - 1
    while knot < last and ahead >= horizons[knot + 1]:
        knot += 1
    if knot == last:
        return knot, 0.0
    return knot, (ahead - horizons[knot]) / (horizons[knot + 1] - horizons[knot])


@compiled
def _add_scaled(sums: np.ndarray, index: int, knot: int, scale: float, values: np.ndarray) -> None:
    for column in range(len(values)):
        sums[index, knot, column] += scale * values[column]


@compiled
def sum_months(
    x: np.ndarray,
    scores: np.ndarray,
    horizons: np.ndarray,
    spans: np.ndarray,
    term: np.ndarray,
    weight: np.ndarray,
    by_age: np.ndarray,
    by_date: np.ndarray,
) -> tuple:
    """The loss and its derivatives, as the fields of `hazard_objective._MonthSums`.

    A row of `spans` is start, stop, event, curve, calendar offset and the age of its snapshot.
    `scores` is log odds, in rows by horizons. `by_age` (curves by cells) and `by_date` are odds.
    """
    width = by_age.shape[1]
    ages = width - MATURITY_CELLS
    months = len(by_date)
    loss = 0.0
    row_slope = np.zeros(scores.shape)
    row_curvature = np.zeros(scores.shape)
    row_overlap = np.zeros(scores.shape)
    cell_slope = np.zeros(by_age.size)
    date_slope = np.zeros(months)
    cell_x = np.zeros((by_age.size, len(horizons), x.shape[1]))
    date_x = np.zeros((months, len(horizons), x.shape[1]))
    vintage_x = np.zeros_like(date_x)
    date_cell = np.zeros((months, by_age.size))
    vintage_cell = np.zeros_like(date_cell)
    vintage_date = np.zeros((months, months))
    for row in range(len(x)):
        start, stop, event, curve, offset, seen = spans[row]
        vintage = min(max(offset, 0), months - 1)
        values = x[row]
        likelihood = own_odds = 1.0
        knot = 0
        for age in range(start + 1, stop + 1):
            knot, onward = _fade(horizons, age - seen, knot)
            if age - seen <= horizons[-1] or age == start + 1:
                score = scores[row, knot]
                if onward:
                    score += onward * (scores[row, knot + 1] - score)
                own_odds = np.exp(min(score, 100.0))
            cell = _cell(age, term[row], ages)
            date = min(max(offset + age, 0), months - 1)
            odds = min(max(own_odds * by_age[curve, cell] * by_date[date], 1e-26), 1e26)
            cell += curve * width
            spared = 1 / (1 + odds)
            probability = odds * spared
            happened = event and age == stop
            likelihood *= probability if happened else spared
            if likelihood < 1e-200:
                loss -= weight[row] * np.log(likelihood)
                likelihood = 1.0
            slope = weight[row] * (-spared if happened else probability)
            curvature = weight[row] * probability * spared
            cell_slope[cell] += slope
            date_slope[date] += slope
            date_cell[date, cell] += curvature
            vintage_cell[vintage, cell] += curvature
            vintage_date[vintage, date] += curvature
            row_overlap[row, knot] += curvature * onward * (1 - onward)
            for side in range(2 if onward else 1):
                share = onward if side else 1 - onward
                row_slope[row, knot + side] += slope * share
                row_curvature[row, knot + side] += curvature * share
                _add_scaled(cell_x, cell, knot + side, curvature * share, values)
                if months > 1:
                    _add_scaled(date_x, date, knot + side, curvature * share, values)
        loss -= weight[row] * np.log(likelihood)
        for reached in range(min(knot + 2, len(horizons))):
            _add_scaled(vintage_x, vintage, reached, row_curvature[row, reached], values)
    by_row = row_slope, row_curvature, row_overlap
    with_x = cell_x, date_x if months > 1 else vintage_x, vintage_x
    return loss, *by_row, cell_slope, date_slope, *with_x, date_cell, vintage_cell, vintage_date


@compiled
def sum_influence(
    scores: np.ndarray,
    horizons: np.ndarray,
    spans: np.ndarray,
    term: np.ndarray,
    by_age: np.ndarray,
    by_date: np.ndarray,
    of_cell: np.ndarray,
    of_date: np.ndarray,
) -> tuple:
    """Each row's summed residuals: by horizon, and times the loadings of their cells and dates."""
    width = by_age.shape[1]
    ages = width - MATURITY_CELLS
    by_horizon = np.zeros(scores.shape)
    loaded = np.zeros((len(scores), of_cell.shape[1]))
    for row in range(len(scores)):
        start, stop, event, curve, offset, seen = spans[row]
        knot = 0
        for age in range(start + 1, stop + 1):
            knot, onward = _fade(horizons, age - seen, knot)
            following = knot + (onward > 0)
            score = (1 - onward) * scores[row, knot] + onward * scores[row, following]
            cell = _cell(age, term[row], ages)
            date = min(max(offset + age, 0), len(by_date) - 1)
            odds = np.exp(min(score, 100.0)) * by_age[curve, cell] * by_date[date]
            residual = odds / (1 + odds) - (event and age == stop)
            by_horizon[row, knot] += residual * (1 - onward)
            by_horizon[row, following] += residual * onward
            for column in range(of_cell.shape[1]):
                loading = of_cell[curve * width + cell, column] + of_date[date, column]
                loaded[row, column] += residual * loading
    return by_horizon, loaded


@compiled
def sum_by_cell(
    values: np.ndarray, spans: np.ndarray, term: np.ndarray, curves: int, ages: int
) -> np.ndarray:
    """From rows by the months after each start, to curves by cells."""
    sums = np.zeros((curves, ages + MATURITY_CELLS))
    for row in range(len(values)):
        start, _, _, curve, _, _ = spans[row]
        for month in range(values.shape[1]):
            sums[curve, _cell(start + month + 1, term[row], ages)] += values[row, month]
    return sums


@compiled
def fill_probabilities(
    scores: np.ndarray,
    horizons: np.ndarray,
    fading: bool,
    spans: np.ndarray,
    term: np.ndarray,
    by_age: np.ndarray,
    by_date: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Fills the months after each start. Here `by_age` and `by_date` are by horizon first."""
    ages = by_age.shape[2] - MATURITY_CELLS
    for row in range(len(scores)):
        start, _, _, curve, offset, seen = spans[row]
        knot = 0
        own_odds = growth = 1.0
        for month in range(probabilities.shape[1]):
            age = start + month + 1
            before = knot
            knot, onward = _fade(horizons, age - seen, knot)
            own_odds *= growth
            if knot > before or not month:
                gap = horizons[min(knot + 1, len(horizons) - 1)] - horizons[knot]
                rise = scores[row, knot + 1] - scores[row, knot] if fading and gap > 1 else 0.0
                own_odds = np.exp(scores[row, knot] + onward * rise)
                growth = np.exp(rise / gap) if rise else 1.0
            date = min(max(offset + age, 0), by_date.shape[1] - 1)
            odds = own_odds * by_age[knot, curve, _cell(age, term[row], ages)] * by_date[knot, date]
            probabilities[row, month] = odds / (1 + odds)
