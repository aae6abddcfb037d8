"""Positive amounts: the scale on which they are modelled, and the way back to money."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import boxcox, inv_boxcox

from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.solvers.moments import Moments, least_squares
from obligor.core.blocks import Block
from obligor.core.passes import Fit, total
from obligor.core.stored import stored

# A segment with fewer calibration rows than this borrows the pooled figures.
_LEAST_ROWS = 50


@stored("amount_scale")
@dataclass(frozen=True)
class AmountScale:
    """The Box-Cox transform; power 0 is the log. Scores are held within the range seen."""

    power: float
    least: float = -np.inf
    most: float = np.inf

    def forward(self, amounts: Any) -> np.ndarray:
        return np.log(amounts) if self.power == 0 else boxcox(amounts, self.power)

    def back(self, scores: np.ndarray) -> np.ndarray:
        scores = np.clip(scores, self.least, self.most)
        return np.exp(scores) if self.power == 0 else inv_boxcox(scores, self.power)


def best_power(rows: Block) -> float:
    """Box and Cox's maximum-likelihood power for the linear regression of y on x."""
    # Relative to the geometric mean the Jacobian is 1, so the least error is the most likely.
    relative = rows.y / np.exp(np.average(np.log(rows.y), weights=rows.weight))

    def squared_error(power: float) -> float:
        moments = Moments.of(Block(rows.x, boxcox(relative, power), rows.weight, rows.key))
        line = least_squares(moments)
        return float(moments.squared_error(line.intercept, line.slopes))

    best = minimize_scalar(squared_error, bounds=(-1, 1.5), options={"xatol": 1e-3})
    return round(float(best.x), 2)


@stored("amount_calibration")
@dataclass(frozen=True)
class AmountCalibration:
    """What held-out residuals say of each segment."""

    scale: AmountScale
    median_residual: float
    low_residual: np.ndarray
    high_residual: np.ndarray
    smearing: np.ndarray

    def estimate(self, scores: np.ndarray) -> np.ndarray:
        return self.scale.back(scores + self.median_residual)

    def amounts(self, segment: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
        estimate = self.estimate(scores)
        return {
            "estimate": estimate,
            "mean": self.scale.back(scores) * self.smearing[segment],
            "low": np.minimum(self.scale.back(scores + self.low_residual[segment]), estimate),
            "high": np.maximum(self.scale.back(scores + self.high_residual[segment]), estimate),
        }


def calibrate_amounts(
    scale: AmountScale,
    segments: int,
    coverage: float,
    read: Callable[[Any], tuple[np.ndarray, np.ndarray, np.ndarray]],
) -> Fit[AmountCalibration]:
    """Split-conformal intervals and Duan's smearing. `read` gives segments, scores and amounts."""

    def residuals(block: Any) -> dict[int | None, np.ndarray]:
        segment, scores, amounts = read(block)
        residual = scale.forward(amounts) - scores
        return {None: residual} | {own: residual[segment == own] for own in range(segments)}

    def ranks(rows: int) -> list[int]:
        high = math.ceil(round((rows + 1) * (1 + coverage) / 2, 6)) - 1
        return [rows - 1 - high, rows // 2, high]

    def ratios(block: Any) -> np.ndarray:
        segment, scores, amounts = read(block)
        ratio = amounts / scale.back(scores)
        return np.array([np.bincount(segment, series, segments) for series in (None, ratio)])

    ranked = yield from order_statistics(residuals, ranks)
    rows, ratio = yield from total(ratios)
    enough = rows >= _LEAST_ROWS
    low, _, high = np.array([ranked[own if enough[own] else None] for own in range(segments)]).T
    smearing = np.where(enough, ratio / np.maximum(rows, 1), ratio.sum() / rows.sum())
    _, median, _ = ranked[None]
    return AmountCalibration(scale, median, low, high, smearing)
