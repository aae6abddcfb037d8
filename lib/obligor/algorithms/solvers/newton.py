"""Newton's method for a linear score under any smooth loss, one pass for each step.

It minimises sum(weight * loss) / sum(weight) + l1 * sum|b| + l2 * sum(b^2) / 2, with b on
standardised columns and the intercept first and unpenalised.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy.optimize import lsq_linear

from obligor.algorithms.solvers.compiled import descend
from obligor.algorithms.solvers.losses import Loss
from obligor.core.blocks import Block
from obligor.core.passes import Fit, run, total

Derivatives: TypeAlias = tuple[float, float, np.ndarray, np.ndarray]
"""Summed weight, loss, gradient and Hessian: a plain tuple, which passes add item by item."""


class Objective(Protocol):
    @property
    def longest_step(self) -> float: ...

    def evaluate(self, beta: np.ndarray) -> Fit[Derivatives]: ...

    def penalty(self, beta: np.ndarray) -> float: ...

    def minimum_of_quadratic(
        self, beta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray: ...


@dataclass(frozen=True)
class Problem:
    loss: Loss
    mean: np.ndarray
    scale: np.ndarray
    """One over each column's spread, and 0 for a column that is left out."""
    l1: float = 0.0
    l2: float = 0.0
    signs: np.ndarray | None = None
    """For each column, 1 or -1 if its slope must have that sign. Not with a penalty."""
    rough: bool = False
    """The Hessian's products are in single precision, which is enough to find the way."""
    longest_step = 10.0  # Far from the data, curvature vanishes.

    def evaluate(self, beta: np.ndarray) -> Fit[Derivatives]:
        return total(self.sums, beta)

    def sums(self, beta: np.ndarray, block: Block) -> Derivatives:
        scale = np.append(1.0, self.scale)
        loss = 0.0
        gradient = np.zeros(len(beta))
        hessian = np.zeros((len(beta),) * 2)
        for part in block.cached_slices():
            x = np.empty((len(part), len(beta)), order="F")
            x[:, 0] = 1
            np.subtract(part.x, self.mean, out=x[:, 1:])
            value, slope, curvature = self.loss(x @ (beta * scale) + part.offset, part.y)
            loss += part.weight @ value
            gradient += (part.weight * slope) @ x
            x *= np.sqrt(part.weight * curvature)[:, None]
            if self.rough:  # Standardised first, so that no square overflows.
                x = np.multiply(x, scale, out=np.empty_like(x, np.float32), casting="same_kind")
            hessian += x.T @ x
        hessian *= 1 if self.rough else np.outer(scale, scale)
        return block.weight.sum(), loss, gradient * scale, hessian

    def penalty(self, beta: np.ndarray) -> float:
        return self.l1 * np.abs(beta[1:]).sum() + self.l2 * (beta[1:] @ beta[1:]) / 2

    def minimum_of_quadratic(
        self, beta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray:
        hessian = hessian + 1e-13 * np.eye(len(beta))
        if self.signs is not None and self.signs.any():
            signs = np.append(0, self.signs)
            root = np.linalg.cholesky(hessian)
            bounds = (np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
            target = root.T @ beta - np.linalg.solve(root, gradient)
            return lsq_linear(root.T, target, bounds, "bvls").x
        if not self.l1:
            ridge = np.append(0.0, np.full(len(beta) - 1, self.l2))
            return beta - np.linalg.solve(hessian + np.diag(ridge), gradient + ridge * beta)
        # The intercept is profiled out, since it has no penalty.
        target = hessian @ beta - gradient
        pull = hessian[0, 1:] / hessian[0, 0]
        slopes = beta[1:].copy()
        gram = hessian[1:, 1:] - np.outer(pull, hessian[0, 1:])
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

    def diagnosis(self, names: Sequence[str], what: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The last columns' names whose coefficients never stop moving, and a note if any do."""
        if self.converged:
            return (), ()
        moving = np.abs(self.last_step[len(self.last_step) - len(names) :])
        far = moving > max(1e-3, 0.1 * moving.max(initial=0))
        separating = tuple(names[index] for index in np.flatnonzero(far).tolist())
        cause = f": {', '.join(separating)} may separate {what}, with no finite coefficient"
        return separating, (
            f"Did not converge in {self.passes} steps{cause if separating else ''}.",
        )


def minimise(
    problem: Objective,
    beta: np.ndarray,
    most_passes: int,
    tolerance: float = 1e-7,
    settled: float = -1.0,
    sampled: Block | None = None,
) -> Fit[Solution]:
    """Stops when no coefficient moves by more than `tolerance`, or a step's squared length in
    standard errors is under `settled`. That last step is still taken.

    `sampled` rows tell how the curvature changes along a step, which saves about one pass.
    """
    least_objective = np.inf
    step = np.zeros(len(beta))
    flat_steps = 0
    for passes in range(1, most_passes + 1):
        weight, trial_loss, gradient, trial_hessian = yield from problem.evaluate(beta + step)
        objective = trial_loss / weight + problem.penalty(beta + step)
        if not objective <= least_objective + 1e-13:
            step = step / 2
            continue
        beta = beta + step
        least_objective = objective
        loss = trial_loss
        hessian = trial_hessian
        step = problem.minimum_of_quadratic(beta, gradient / weight, hessian / weight) - beta
        longest = np.abs(step).max(initial=0)
        gain = abs(step @ hessian @ step)
        if longest <= tolerance or gain <= settled:
            return Solution(beta + step, hessian, loss, step, passes, True)
        # Long steps that gain nothing: the likelihood has no top, and rounding would soon hide it.
        flat_steps += longest > 1e-2 and gain < 1e-11 * weight
        if flat_steps == 2:
            break
        step *= min(1, problem.longest_step / longest)
        if sampled is not None and longest < 1:
            bent = gradient / weight + _beyond_quadratic(problem, beta, step, sampled)
            better = problem.minimum_of_quadratic(beta, bent, hessian / weight) - beta
            step = better if np.abs(better - step).max() < longest / 2 else step
    return Solution(beta, hessian, loss, step, passes, False)


def _beyond_quadratic(
    problem: Objective, beta: np.ndarray, step: np.ndarray, rows: Block
) -> np.ndarray:
    """The part of the mean gradient after the step that the Hessian does not foresee."""
    weight, _, before, hessian = run(problem.evaluate(beta), [rows])
    _, _, after, _ = run(problem.evaluate(beta + step), [rows])
    return (after - before - hessian @ step) / weight
