"""Calibration of log odds: a slope from held-out rows, and a level from all the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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

    def chance(self, log_odds: np.ndarray) -> np.ndarray:
        # Kernels call this: pickle may look for a bare ufunc in one of the caller's modules.
        return expit(self.apply(log_odds))


def calibrate(held_out: Callable[..., Block], training: Callable[..., Block]) -> Fit[Calibration]:
    """Both views give a block whose one column is the raw log odds.

    A model's own rows overstate its spread but not its mean, and more rows fix the mean better.
    """

    def on_offset(slope: float) -> Callable[[Block], Block]:
        return lambda block: replace(block, offset=slope * block.x[:, 0])

    weight = yield from through(held_out, total(lambda block: block.weight.sum()))
    problem = Problem(losses.logistic, np.zeros(1), np.ones(1), l2=1 / (_SLOPE_SPREAD**2 * weight))
    found = yield from through(
        held_out, through(on_offset(1), minimise(problem, np.zeros(2), 12, 1e-4))
    )
    slope = max(1 + found.beta[1], _LEAST_SLOPE)
    level_only = Problem(losses.logistic, np.zeros(1), np.zeros(1))
    start = np.array([np.clip(found.beta[0], -2, 2), 0])
    found = yield from through(
        training, through(on_offset(slope), minimise(level_only, start, 12, 1e-5))
    )
    return Calibration(float(found.beta[0]), float(slope))
