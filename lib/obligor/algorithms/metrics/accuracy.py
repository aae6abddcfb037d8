"""How close estimated amounts come to actual ones. Every figure here is exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.concordance import Pairs
from obligor.algorithms.metrics.quantiles import medians, order_statistics
from obligor.core.passes import Fit, total


def _share(part: Any, whole: Any) -> Any:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(part, whole)


def window_accuracy(pairs: Pairs, windows: Sequence[float]) -> Fit[np.ndarray]:
    """WPE: for each window, in percent, the share of estimates that close to the actual amount."""

    def hits(block: Any) -> np.ndarray:
        actual, estimate = pairs(block)
        miss = np.abs(estimate - actual) * 100
        size = np.abs(actual)
        return np.array([len(actual), *((miss <= window * size).sum() for window in windows)])

    counts = yield from total(hits)
    return np.full(len(windows), np.nan) if counts is None else _share(counts[1:], counts[0])


def threshold_accuracy(pairs: Pairs, thresholds: Sequence[float]) -> Fit[pd.DataFrame]:
    """Accuracy of "above this amount", beside what guessing would give."""
    edges = np.unique(np.asarray(thresholds, float))

    def above(block: Any) -> np.ndarray:
        actual, estimate = (np.searchsorted(edges, values) for values in pairs(block))
        series = (actual, estimate, np.minimum(actual, estimate))
        counts = np.array([np.bincount(band, minlength=len(edges) + 1) for band in series])
        return np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]

    counts = yield from total(above)
    counts = np.zeros((3, len(edges) + 1)) if counts is None else counts
    actual, estimated, both = _share(counts[:, 1:], counts[0, 0])
    return pd.DataFrame(
        {
            "threshold": edges,
            "one_tail_accuracy": _share(both, estimated),
            "one_tail_no_model": actual,
            "capture_rate": _share(both, actual),
            "capture_no_model": estimated,  # Flagging as many rows at random.
            "classification_accuracy": 1 - actual - estimated + 2 * both,
            "classification_no_model": np.maximum(actual, 1 - actual),  # Always the likelier side.
            "classification_random": actual**2 + (1 - actual) ** 2,  # Another row's amount.
        }
    )


@dataclass(frozen=True)
class ClassificationArea:
    """Classification accuracy averaged over every threshold in a range."""

    value: float
    no_model: float

    @property
    def lift(self) -> float:
        return self.value / self.no_model - 1


def classification_area(pairs: Pairs, low: float, high: float) -> Fit[ClassificationArea]:
    """A row is misclassified at just the thresholds between its two amounts, so no grid is needed.

    Always guessing the likelier side is the same as estimating the median for everyone.
    """
    median = (yield from medians(lambda block: {"actual": pairs(block)[0]})).get("actual")
    if median is None:
        return ClassificationArea(np.nan, np.nan)

    def lengths(block: Any) -> np.ndarray:
        actual, estimate = (np.clip(values, low, high) for values in pairs(block))
        guess = np.clip(median, low, high)
        return np.array(
            [len(actual), np.abs(estimate - actual).sum(), np.abs(guess - actual).sum()]
        )

    rows, *wrong = yield from total(lengths)
    return ClassificationArea(*(float(1 - length / rows / (high - low)) for length in wrong))


def quantile_groups(pairs: Pairs, groups: int = 20) -> Fit[pd.DataFrame]:
    """Rows in equal groups by estimate, with each group's medians. Ties stay in one group."""
    cuts = yield from order_statistics(
        lambda block: {"estimate": pairs(block)[1]},
        lambda rows: np.arange(1, groups) * rows // groups,
    )
    by_group = partial(_by_group, pairs, cuts.get("estimate", np.zeros(0)))
    middle = yield from medians(by_group)
    sums = yield from total(
        lambda block: {name: (len(own), own.sum()) for name, own in by_group(block).items()}
    )
    rows = []
    for group in sorted({group for group, _ in middle}):
        count, estimated = sums[group, "estimate"]
        _, actual = sums[group, "actual"]
        middles = (middle[group, "estimate"], middle[group, "actual"])
        rows.append((group, count, *middles, estimated / count, actual / count))
    figures = ["median_estimate", "median_actual", "mean_estimate", "mean_actual"]
    return pd.DataFrame(rows, columns=["group", "rows", *figures])


def _by_group(pairs: Pairs, cuts: np.ndarray, block: Any) -> dict[tuple[int, str], np.ndarray]:
    actual, estimate = pairs(block)
    group = np.searchsorted(cuts, estimate, side="right").astype(np.int16)
    parts = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    return {
        (number, side): values[rows]
        for number, rows in enumerate(parts, 1)
        for side, values in (("actual", actual), ("estimate", estimate))
        if len(rows)
    }


@dataclass(frozen=True)
class PairsOf:
    """Reads two raw columns, without the rows where either is missing."""

    outcome: str
    score: str

    def __call__(self, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        outcome = columns.number(self.outcome)
        score = columns.number(self.score)
        missing = np.isnan(outcome) | np.isnan(score)
        return (outcome[~missing], score[~missing]) if missing.any() else (outcome, score)


def scorable_rate(estimate: str) -> Fit[float]:
    counts = yield from total(lambda rows: (np.isfinite(rows.number(estimate)).sum(), len(rows)))
    return float(_share(*counts)) if counts else np.nan


def interval_coverage(actual: str, low: str, high: str) -> Fit[float]:
    def covered(columns: Any) -> tuple[int, int]:
        value, least, most = map(columns.number, (actual, low, high))
        return ((least <= value) & (value <= most)).sum(), np.isfinite(value + least + most).sum()

    counts = yield from total(covered)
    return float(_share(*counts)) if counts else np.nan
