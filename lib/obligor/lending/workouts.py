"""Fits final LGD and the completion of workouts together, on a sample of charge-offs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from obligor.core.blocks import Block
from obligor.lending.lgd import final_lgd
from obligor.lending.slopes import RowTerms, Slopes, fit_slopes

LEAST_FINISHED = 30  # The mean of fewer is off by over five points.
WORKOUT_MONTHS = (3, 6, 9, 12, 18, 24, 30, 36, 48, 60)  # Recoveries come fastest at first.
_LEAST_FINISHED_SHARE = 0.1  # With less, the level would rest on the book's first few months.
_STEP_COST = 4.0  # A further step of completion must be two standard errors from nothing.
_BANDS = 5  # Of predicted LGD, in the table of fit.


class Defaults(NamedTuple):
    """A sample of charge-offs, with a row for each time that a loan's features were seen."""

    x: np.ndarray
    """Standardised, after a column of ones."""
    realised: np.ndarray
    months_since: np.ndarray
    loan: np.ndarray
    of_loan: np.ndarray
    """The share of its loan that each row stands for."""
    weight: np.ndarray
    """It sums to the number of equal loans that would tell as much."""


class WorkoutFit(NamedTuple):
    logistic: bool
    steps: tuple[int, ...]
    slopes: Slopes


def _fit_candidate(
    defaults: Defaults, logistic: bool, steps: tuple[int, ...], signs: Sequence[int], rising: bool
) -> WorkoutFit:
    """`steps` are the months at which completion changes, which if `rising` is only upwards."""
    size = defaults.x.shape[1]
    waiting = defaults.months_since[:, None] < np.array(steps)

    def terms_at(values: np.ndarray) -> RowTerms:
        score = defaults.x @ values[:size]
        final = final_lgd(score, logistic)
        steepness = final * (1 - final) if logistic else final == score
        completion = 1 - waiting @ values[size:]
        error = 1 - (1 - final) * completion - defaults.realised
        jacobian = np.hstack(
            [defaults.x * (steepness * completion)[:, None], waiting * (1 - final)[:, None]]
        )
        weight = defaults.weight
        return RowTerms(weight * error**2 / 2, weight * error, weight, jacobian)

    mean = np.average(defaults.realised, weights=defaults.weight).clip(0.01, 0.99)
    start = np.zeros(size + len(steps))
    start[0] = logit(mean) if logistic else mean
    all_signs = np.array([*[0] * (size - len(signs)), *signs, *[rising] * len(steps)])
    return WorkoutFit(logistic, steps, fit_slopes(terms_at, start, all_signs))


def best_fit(defaults: Defaults, shortest: int, signs: Sequence[int], rising: bool) -> WorkoutFit:
    """Workouts take no time, or at least the `shortest`. The link is the one that fits better."""
    least = max(LEAST_FINISHED, _LEAST_FINISHED_SHARE * defaults.of_loan.sum())
    ends = sorted({*WORKOUT_MONTHS, shortest} - {0})
    lengths = [
        end
        for end in ends
        if end == shortest
        or (end > shortest and defaults.of_loan @ (defaults.months_since >= end) >= least)
    ]
    ends = [end for end in ends if end > defaults.months_since.min()]
    choices = dict.fromkeys(tuple(end for end in ends if end <= last) for last in (0, *lengths))

    def cost(candidate: WorkoutFit) -> float:
        misfit = np.log(candidate.slopes.terms.loss.sum() + 1e-12)
        return defaults.weight.sum() * misfit + _STEP_COST * len(candidate.steps)

    candidates = (
        _fit_candidate(defaults, logistic, steps, signs, rising)
        for steps in choices
        for logistic in (True, False)
    )
    return min(candidates, key=cost)


def bands_of_fit(defaults: Defaults, final: np.ndarray, finished: np.ndarray) -> np.ndarray:
    cuts = np.quantile(final[finished], np.arange(1, _BANDS) / _BANDS)
    band = np.unique(np.searchsorted(cuts, final[finished]), return_inverse=True)[1]
    weight = defaults.weight
    loans, weights, predicted, realised = (
        np.bincount(band, values[finished])
        for values in (defaults.of_loan, weight, weight * final, weight * defaults.realised)
    )
    return np.column_stack([loans.round(), predicted / weights, realised / weights])


def error_of_mean(defaults: Defaults, final: np.ndarray, finished: np.ndarray) -> float:
    """Of final LGD, by principal. It rests on the finished workouts, each loan's rows as one."""
    weight = defaults.weight * finished
    by_loan = np.bincount(defaults.loan, weight * (defaults.realised - final))
    return float(np.linalg.norm(by_loan) / weight.sum())


def as_defaults(sample: Block, x: np.ndarray, panel: bool) -> Defaults:
    _, loan, rows = np.unique(sample.key, return_inverse=True, return_counts=True)
    of_loan = 1 / rows[loan] if panel else np.ones(len(sample))
    weight = sample.weight * of_loan
    weight *= weight.sum() / (weight @ sample.weight)
    with_ones = np.column_stack([np.ones(len(sample)), x])
    return Defaults(with_ones, sample.y, sample.x[:, 0], loan, of_loan, weight)
