"""Effects of vintage and calendar month on log odds, as paths that wander and revert to zero.

Age, vintage and calendar month cannot be told apart by data alone, since any two give the third.
The prior settles it: a path is as small as the data allows. Its size and persistence are averaged
over by their marginal likelihood, so a book without cycles gets paths near zero. Knots that lie
ahead have no data, so the same prior gives their forecast and its uncertainty.

The forecast is the path's likeliest value, with no half variance added to make its odds a mean.
That would be worth about one per cent, but far more whenever one odd month made the path look big.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from obligor.core.stored import stored

_MONTHS_BACK = np.r_[0:120:3, 120:361:12]
"""Knots are quarterly, and yearly where the past no longer bears on the forecast."""
_MONTHS_AHEAD = np.array([3, 6, 9, 12, 18, 24, 36, 48, 72, 120, 240])
_MATERN_HALF = 1.678  # The x at which (1 + x) exp(-x) is a half.
_PASSING_SHARE = 0.03  # Of the variance: seasons and one-off events, which do not carry on.
_SIZES = {1 / 32: 0.15, 1 / 8: 0.08, 1 / 4: 0.12, 1 / 2: 0.25, 1: 0.28, 2: 0.1, 4: 0.02}
"""Multiples of the usual size, each with its prior probability. The least stands for no effect."""


@dataclass(frozen=True)
class PathPrior:
    size: float
    """The usual standard deviation, in log odds."""
    cycle_half_life: float
    """The months after which half of the correlation is left, if the path turns smoothly."""
    drift_half_life: float
    """The same if it moves by independent shocks. Beforehand, either is as likely."""

    def _correlations(self, knots: np.ndarray) -> list[np.ndarray]:
        """Matern's, of orders 3/2 and 1/2."""
        apart = np.abs(knots[:, None] - knots)
        turned = _MATERN_HALF * apart / self.cycle_half_life
        lasting = (1 + turned) * np.exp(-turned), 0.5 ** (apart / self.drift_half_life)
        passing = _PASSING_SHARE * np.eye(len(knots))
        return [(1 - _PASSING_SHARE) * correlation + passing for correlation in lasting]

    def covariance(self, knots: np.ndarray) -> np.ndarray:
        """Before any data is seen."""
        return self.size**2 * np.mean(self._correlations(knots), axis=0)

    def candidates(self, knots: np.ndarray) -> list["_Candidate"]:
        return [
            _Candidate((factor * self.size) ** 2 * correlation, np.log(_SIZES[factor]))
            for factor, correlation in product(_SIZES, self._correlations(knots))
        ]


class _Candidate(NamedTuple):
    covariance: np.ndarray
    log_prior: float


CALENDAR = PathPrior(0.3, 48, 144)
"""A recession, at two of these, nearly doubles charge-offs. Part of any change is the lender's own
and lasts, so the recent level counts for more than that of a distant past."""
VINTAGE = PathPrior(0.13, 48, 24)
"""Underwriting drifts over years, and the features show only part of that."""


@stored("time_path")
@dataclass(frozen=True)
class TimePath:
    """Straight between its knots, which are calendar months, and level beyond them."""

    knots: np.ndarray
    values: np.ndarray
    last_seen: float
    """Later knots are forecasts."""

    @staticmethod
    def over(first: float, last: float) -> "TimePath":
        """Zero, with knots for these months and those ahead."""
        back = _MONTHS_BACK[: np.searchsorted(_MONTHS_BACK, last - first) + 1]
        knots = last + np.append(-back[::-1], _MONTHS_AHEAD).astype(float)
        return TimePath(knots, np.zeros(len(knots)), last)

    def at(self, months: np.ndarray) -> np.ndarray:
        return np.interp(months, self.knots, self.values)

    def basis(self, months: np.ndarray) -> np.ndarray:
        """Months by knots: what each knot's value counts for."""
        units = np.eye(len(self.knots))
        return np.column_stack([np.interp(months, self.knots, unit) for unit in units])


class LearnedPrior(NamedTuple):
    centre: np.ndarray
    covariance: np.ndarray


def learn_prior(
    paths: list[tuple[PathPrior, TimePath]], information: np.ndarray, score: np.ndarray
) -> LearnedPrior:
    """One normal prior for the paths, in place of the mixture of sizes and shapes.

    The log likelihood of their values u, with all else integrated out, is taken to be
    `score . u - u . information . u / 2`. The covariance is the candidates', averaged by how well
    each fits. An unlikely large size dominates that average, and would let noise through. So the
    centre is set to give the average of the candidates' own estimates.
    """
    seen = np.concatenate([path.knots <= path.last_seen for _, path in paths])
    covariances = []
    estimates = []
    log_weights = []
    for chosen in product(*(prior.candidates(path.knots) for prior, path in paths)):
        covariances.append(block_diag(*(candidate.covariance for candidate in chosen)))
        with_seen = covariances[-1][:, seen]
        widening = np.eye(seen.sum()) + information[np.ix_(seen, seen)] @ with_seen[seen]
        estimates.append(with_seen @ np.linalg.solve(widening, score[seen]))
        log_prior = sum(candidate.log_prior for candidate in chosen)
        log_weights.append(log_prior + (score @ estimates[-1] - np.linalg.slogdet(widening)[1]) / 2)
    weights = softmax(log_weights)
    covariance = np.tensordot(weights, covariances, 1)
    estimate = weights @ estimates
    return LearnedPrior(estimate + covariance @ (information @ estimate - score), covariance)
