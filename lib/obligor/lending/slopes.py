"""A small regression on rows that the driver holds, with signs, and errors clustered by loan."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

_MOST_STEPS = 50  # Newton's method takes about six; the rest are for halved steps.
_SETTLED = 1e-4  # A step that gains less loss than this is a hundredth of a standard error.


class RowTerms(NamedTuple):
    """Each row's weighted loss, and how it changes with the row's prediction."""

    loss: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray
    jacobian: np.ndarray
    """Rows by parameters: how the prediction changes with each."""


class Slopes(NamedTuple):
    values: np.ndarray
    terms: RowTerms
    hessian: np.ndarray

    def errors(self, loan: np.ndarray) -> np.ndarray:
        """Sandwich errors. `loan` numbers each row's loan from 0."""
        scores = (self.terms.slope * column for column in self.terms.jacobian.T)
        by_loan = np.array([np.bincount(loan, score) for score in scores])
        return np.linalg.norm(np.linalg.solve(self.hessian, by_loan), axis=1)


def fit_slopes(
    terms_at: Callable[[np.ndarray], RowTerms], start: np.ndarray, signs: np.ndarray
) -> Slopes:
    """Minimises the loss plus half the squared distance from `start`, which steadies thin columns.

    A parameter whose sign is 1 or -1 keeps to that side of zero.
    """
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    values = start
    step = np.zeros(len(start))
    least = np.inf
    for _ in range(_MOST_STEPS):
        trial = terms_at(values + step)
        objective = trial.loss.sum() + np.square(values + step - start).sum() / 2
        if objective > least:
            step /= 2
            continue
        values = values + step
        least = objective
        gradient = trial.slope @ trial.jacobian + values - start
        hessian = trial.jacobian.T * trial.curvature @ trial.jacobian + np.eye(len(start))
        best = Slopes(values, trial, hessian)
        root = np.linalg.cholesky(hessian)
        target = root.T @ values - np.linalg.solve(root, gradient)
        step = lsq_linear(root.T, target, bounds, "bvls").x - values
        if step @ hessian @ step < _SETTLED:
            break
    return best
