"""Calibration of log odds: a slope from held-out rows, and a level from all the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.newton import Problem, minimise
from obligor.core.blocks import Block
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored

_SLOPE_SPREAD = 0.2  # Of the prior about 1, which matters only where there are few bads.
_LEAST_SLOPE = 0.05  # Calibration never turns the ranking round.


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    intercept: float
    slope: float

    def apply(self, log_odds: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * log_odds

    def probability(self, log_odds: np.ndarray) -> np.ndarray:
        # Kernels call this: pickle may look for a bare ufunc in one of the caller's modules.
        return expit(self.apply(log_odds))


def _on_offset(slope: float, block: Block) -> Block:
    return replace(block, offset=slope * block.x[:, 0])


def platt_scaling(firmness: float, prior_slope: float = 0.0) -> Fit[Calibration]:
    """The logistic regression on a block's one column. `firmness` is the prior's precision."""
    weight = yield from total(lambda block: block.weight.sum())
    problem = Problem(losses.logistic, np.zeros(1), np.ones(1), l2=firmness / weight)
    fitting = minimise(problem, np.zeros(2), 25, 1e-4)
    intercept, change = (yield from through(partial(_on_offset, prior_slope), fitting)).beta
    return Calibration(float(intercept), prior_slope + float(change))


def calibrate(held_out: Callable[..., Block], training: Callable[..., Block]) -> Fit[Calibration]:
    """Both views give a block whose one column is the raw log odds.

    A model's own rows overstate its spread but not its mean, and more rows fix the mean better.
    """
    platt = yield from through(held_out, platt_scaling(_SLOPE_SPREAD**-2, prior_slope=1.0))
    slope = max(platt.slope, _LEAST_SLOPE)
    level_only = Problem(losses.logistic, np.zeros(1), np.zeros(1))
    fitting = minimise(level_only, np.array([np.clip(platt.intercept, -2, 2), 0]), 12, 1e-5)
    level = yield from through(training, through(partial(_on_offset, slope), fitting))
    return Calibration(float(level.beta[0]), slope)
