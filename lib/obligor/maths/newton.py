"""Newton's method for a linear score under any smooth loss, one pass for each step.

It minimises sum(weight * loss) / sum(weight) + l1 * sum|b| + l2 * sum(b^2) / 2, with b on
standardised columns and the intercept first and unpenalised.
"""

from dataclasses import dataclass

import numpy as np

from obligor.maths.blocks import Block
from obligor.maths.compiled import descend
from obligor.maths.losses import Loss
from obligor.maths.passes import Fit, total

_CACHE_CELLS = 250_000


@dataclass(frozen=True)
class Problem:
    loss: Loss
    mean: np.ndarray
    scale: np.ndarray
    """One over each column's spread, and 0 for a column that is left out."""
    l1: float = 0.0
    l2: float = 0.0

    def sums(self, beta: np.ndarray, block: Block) -> tuple[float, float, np.ndarray, np.ndarray]:
        """Weight, loss, gradient and Hessian."""
        scale = np.append(1.0, self.scale)
        loss, gradient, hessian = 0.0, np.zeros(len(beta)), np.zeros((len(beta),) * 2)
        for part in block.slices(max(_CACHE_CELLS // len(beta), 2048)):
            x = np.ones((len(part), len(beta)), order="F")
            np.subtract(part.x, self.mean, out=x[:, 1:])
            value, slope, curvature = self.loss(x @ (beta * scale) + part.offset, part.y)
            loss += part.weight @ value
            gradient += (part.weight * slope) @ x
            x *= np.sqrt(part.weight * curvature)[:, None]
            hessian += x.T @ x
        return block.weight.sum(), loss, gradient * scale, hessian * np.outer(scale, scale)

    def penalty(self, beta: np.ndarray) -> float:
        return self.l1 * np.abs(beta[1:]).sum() + self.l2 * (beta[1:] @ beta[1:]) / 2

    def minimum_of_quadratic(
        self, beta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray:
        hessian = hessian + 1e-13 * np.eye(len(beta))
        if not self.l1:
            ridge = np.append(0.0, np.full(len(beta) - 1, self.l2))
            return beta - np.linalg.solve(hessian + np.diag(ridge), gradient + ridge * beta)
        # The intercept is profiled out, since it has no penalty.
        target, pull = hessian @ beta - gradient, hessian[0, 1:] / hessian[0, 0]
        slopes, gram = beta[1:].copy(), hessian[1:, 1:] - np.outer(pull, hessian[0, 1:])
        descend(gram, target[1:] - pull * target[0], self.l1, self.l2, slopes, 1e-11)
        return np.append(target[0] / hessian[0, 0] - pull @ slopes, slopes)

    def in_user_units(self, beta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = beta[1:] * self.scale
        return float(beta[0] - slopes @ self.mean), slopes


@dataclass(frozen=True)
class Solution:
    beta: np.ndarray
    hessian: np.ndarray
    """Of the summed loss, without the penalty; likewise `loss`."""
    loss: float
    last_step: np.ndarray
    passes: int
    converged: bool


def minimise(
    problem: Problem, beta: np.ndarray, most_passes: int, tolerance: float = 1e-7
) -> Fit[Solution]:
    """Stops when no coefficient moves by more than `tolerance`. That last step is still taken."""
    least, step = np.inf, np.zeros(len(beta))
    for passes in range(1, most_passes + 1):
        weight, trial_loss, gradient, trial_hessian = yield from total(problem.sums, beta + step)
        objective = trial_loss / weight + problem.penalty(beta + step)
        if objective > least + 1e-13:
            step = step / 2
            continue
        beta, least, loss, hessian = beta + step, objective, trial_loss, trial_hessian
        step = problem.minimum_of_quadratic(beta, gradient / weight, hessian / weight) - beta
        if np.abs(step).max() <= tolerance:
            return Solution(beta + step, hessian, loss, step, passes, True)
        step *= min(1, 10 / np.abs(step).max())  # Far from the data, curvature vanishes.
    return Solution(beta, hessian, loss, step, passes, False)
