"""Losses of a raw score, for a target that is an amount or a 0/1 flag."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit, logit, xlogy

from obligor.core.sql import QueryBuilder, clipped

RowLosses: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each row's loss, with its first and second derivatives in the score."""
Loss: TypeAlias = Callable[[np.ndarray, np.ndarray], RowLosses]
"""Takes scores and y."""

LEAST_PD = 1e-6  # Keeps log odds finite.


def squared(score: np.ndarray, y: np.ndarray) -> RowLosses:
    error = score - y
    return error**2 / 2, error, np.ones_like(error)


def logistic(score: np.ndarray, y: np.ndarray) -> RowLosses:
    probability = expit(score)
    loss = np.maximum(score, 0) - y * score + np.log1p(np.exp(-np.abs(score)))
    return loss, probability - y, probability * (1 - probability)


def squared_hinge(score: np.ndarray, y: np.ndarray) -> RowLosses:
    side = 2 * y - 1
    shortfall = np.maximum(1 - side * score, 0)
    return shortfall**2 / 2, -side * shortfall, (shortfall > 0).astype(float)


def log_odds(probability: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probability, LEAST_PD, 1 - LEAST_PD))


def log_odds_sql(query: QueryBuilder, probability: str) -> str:
    (held,) = query.add([clipped(probability, LEAST_PD, 1 - LEAST_PD)])
    return f"LN({held} / (1 - {held}))"


def tweedie(power: float, score: np.ndarray, y: np.ndarray) -> RowLosses:
    """With a log link and the expected curvature. Power 1 is Poisson's, and 2 the gamma."""
    score = np.clip(score, -200, 200)
    mean = np.exp(score)
    curvature = np.exp((2 - power) * score)
    if power == 1:
        loss = xlogy(y, y / mean) - y + mean
    elif power == 2:
        loss = y / mean - np.log(y / mean) - 1
    else:
        fitted = curvature * (1 / (2 - power) - y / mean / (1 - power))
        loss = y ** (2 - power) / (1 - power) / (2 - power) + fitted
    return loss, curvature * (1 - y / mean), curvature
