"""The search for the bins of most information value whose bad rates follow a trend."""

import numpy as np

from obligor.algorithms.solvers.compiled import compiled
from obligor.settings.learners import Trend

_DIRECTIONS = {"peak": (1, -1), "valley": (-1, 1)}


def directions(trend: Trend) -> tuple[int, int]:
    """Of the bad rate, before and after its one turn."""
    return (trend, trend) if isinstance(trend, int) else _DIRECTIONS[trend]


def follows(risks: np.ndarray, trend: Trend) -> bool:
    before, after = directions(trend)
    changes = np.diff(risks)
    has_turned = np.cumsum(before * changes < 0) > 0
    return bool((after * changes[has_turned] >= 0).all())


@compiled
def _extend_runs(value: np.ndarray, rate: np.ndarray, signs: np.ndarray, most: int) -> tuple:
    """By earlier runs, whether the trend has turned, and the last run's two ends: the best value,
    the start of the run before, and whether the trend had turned by then."""
    ends = len(value)
    best = np.full((most, 2, ends, ends), -np.inf)
    earlier = np.zeros((most, 2, ends, ends), np.int64)
    had_turned = np.zeros((most, 2, ends, ends), np.int64)
    best[0, 0, 0] = value[0]
    for run in range(1, most):
        for turned in range(1 + (signs[0] != signs[1])):
            for was in range(turned + 1):
                for first in range(run, ends):
                    for end in range(first + 1, ends):
                        for before in range(first):
                            reached = best[run - 1, was, before, first] + value[first, end]
                            change = signs[turned] * (rate[first, end] - rate[before, first])
                            is_allowed = change > 1e-12 or not signs[turned]
                            if is_allowed and reached > best[run, turned, first, end]:
                                best[run, turned, first, end] = reached
                                earlier[run, turned, first, end] = before
                                had_turned[run, turned, first, end] = was
    return best, earlier, had_turned


def best_groups(
    counts: np.ndarray,
    totals: np.ndarray,
    trend: Trend,
    most: int,
    least_weight: float,
    least_bads: float = 0,
) -> tuple[float, np.ndarray]:
    """The runs of adjacent bins with most information value whose bad rates strictly rise (1),
    fall (-1), turn at most once, or do as they like (0). Exact, by dynamic programming.
    """
    size = len(counts)
    reached = np.vstack([[0, 0], np.cumsum(counts, axis=0)])
    goods, bads = np.moveaxis(reached[None] - reached[:, None], 2, 0)  # [first, past the last]
    allowed = (goods > 1e-9) & (bads > 1e-9) & (goods + bads >= least_weight)
    allowed &= bads >= least_bads - 1e-9
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = bads / (goods + bads)
        ratio = goods / totals[0] / (bads / totals[1])
        value = np.where(allowed, (goods / totals[0] - bads / totals[1]) * np.log(ratio), -np.inf)
    signs = np.array(directions(trend), np.int64)
    best, earlier, had_turned = _extend_runs(value, rate, signs, max(min(most, size), 1))
    finals = best[..., size] - 1e-12 * np.arange(len(best))[:, None, None]
    groups = np.zeros(size, int)
    if not np.isfinite(finals.max()):
        return 0.0, groups
    runs, turned, first = map(int, np.unravel_index(finals.argmax(), finals.shape))
    end = size
    for run in range(runs, 0, -1):
        groups[first:end] = run
        state = (run, turned, first, end)
        end = first
        first = earlier[state]
        turned = had_turned[state]
    return float(finals.max()), groups
