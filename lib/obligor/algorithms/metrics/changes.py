"""Whether a figure has really moved: by more than chance explains, and by enough to matter.

Asking for both is what lets one rule serve a batch of 50 rows and one of 20 million.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, kl_div, ndtr

ALERT_ERRORS = 3.0
"""A control chart's limit. A sound model passes it in one direction once in 740 months."""
_MOST_LEVEL_ERROR = 0.15
"""However few rows set a model's level, half as many bads again as it expects is no accident."""
_LEAST_EXPECTED = 0.1
"""Keeps one event from being infinitely surprising where none was forecast."""


@dataclass(frozen=True)
class Change:
    reference: float
    now: float
    standard_errors: float
    """How far the figure has moved for the worse. NaN if the rows are too few to tell."""
    is_material: bool

    @property
    def is_alert(self) -> bool:
        return bool(self.is_material and self.standard_errors > ALERT_ERRORS)


class Estimate(NamedTuple):
    value: float
    error: float


class Share(NamedTuple):
    value: float
    rows: float


def _deviance(reference: np.ndarray, now: np.ndarray) -> float:
    """The G statistic of two samples' counts. Unlike Pearson's, it holds for nearly empty bins."""
    counts = np.array([reference, now], float)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return max(2 * float(kl_div(counts, expected).sum()), 0.0)


def share_fall(reference: Share, now: Share, tolerance: float) -> Change:
    fall = reference.value - now.value
    half_a_row = np.clip(fall, -0.5 / now.rows, 0.5 / now.rows)  # The correction for continuity.
    before, after = (
        np.array([share.value, 1 - share.value]) * share.rows
        for share in (reference, Share(now.value + half_a_row, now.rows))
    )
    errors = np.sign(fall) * np.sqrt(_deviance(before, after))
    return Change(reference.value, now.value, errors, fall > tolerance)


def ranking_fall(reference: Estimate, now: Estimate, tolerance: float) -> Change:
    """Of an AUC or a concordance, for which guessing gives a half."""
    fall = reference.value - now.value
    reference_error = reference.error
    if fall > 0:  # However small the test sample was, a large batch ranked at random must show.
        reference_error = min(reference_error, abs(reference.value - 0.5) / (ALERT_ERRORS + 1))
    error = np.hypot(reference_error, now.error)
    return Change(reference.value, now.value, fall / (error or np.nan), fall > tolerance)


def auc_error(auc: float, bads: float, goods: float) -> float:
    """Hanley and McNeil's standard error, which needs only the counts."""
    among_bads = auc / (2 - auc) - auc**2
    among_goods = 2 * auc**2 / (1 + auc) - auc**2
    variance = auc * (1 - auc) + (bads - 1) * among_bads + (goods - 1) * among_goods
    return float(np.sqrt(variance / (bads * goods)))


def ratio_change(ratio: float, standard_errors: float, tolerance: float) -> Change:
    """Of actual to expected, which should be 1. Either direction is for the worse."""
    is_material = not 1 / (1 + tolerance) <= ratio <= 1 + tolerance
    return Change(1.0, ratio, standard_errors, is_material)


def events_change(
    actual: float, expected: Estimate, events_learned_from: float, tolerance: float
) -> Change:
    """A count of events against its forecast, by the root of the Poisson deviance.

    `expected.error` is the count's standard deviation if the forecast is right. The forecast's own
    level is known only as well as the events that it was learned from allow.
    """
    to_events = expected.value / expected.error**2 if expected.error else 1.0
    events = max(expected.value * to_events, _LEAST_EXPECTED)
    level_variance = min(1 / max(events_learned_from, 1), _MOST_LEVEL_ERROR**2)
    deviance = 2 * kl_div(actual * to_events, events) / (1 + events * level_variance)
    ratio = actual / expected.value if expected.value else (np.inf if actual else 1.0)
    return ratio_change(ratio, float(np.sqrt(max(deviance, 0))), tolerance)


def differ_beyond_chance(reference: np.ndarray, now: np.ndarray, tests: int) -> bool:
    """Two samples' counts by bin. All of `tests` such tests together err as seldom as one."""
    bins = np.count_nonzero(reference + now)
    return bool(chdtrc(bins - 1, _deviance(reference, now)) < ndtr(-ALERT_ERRORS) / tests)
