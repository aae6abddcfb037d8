"""A fixed number of L-BFGS steps, from a first guess of the curvature that SciPy's cannot take."""

from collections.abc import Callable

import numpy as np

Precondition = Callable[[np.ndarray], np.ndarray]


def descend_lbfgs(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    point: np.ndarray,
    precondition: Precondition,
    steps: int,
) -> np.ndarray:
    loss, gradient = objective(point)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    length = 1.0
    for _ in range(steps):
        move = -length * _direction(gradient, history, precondition)
        trial_loss, trial_gradient = objective(point + move)
        if move @ (trial_gradient - gradient) > 0:
            history.append((move, trial_gradient - gradient))
        if trial_loss < loss:
            point = point + move
            loss = trial_loss
            gradient = trial_gradient
            length = min(2 * length, 1)
        else:
            length /= 4
    return point


def _direction(
    gradient: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]], precondition: Precondition
) -> np.ndarray:
    if not history:
        return precondition(gradient)
    move, change = history[-1]
    along = move @ gradient / (move @ change)
    earlier = _direction(gradient - along * change, history[:-1], precondition)
    return earlier + move * (along - change @ earlier / (move @ change))
