"""Macro paths: history, then a scenario while it is supportable, then reversion to the mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.survival.months import MacroSeries
from obligor.core.stored import stored


@stored("scenario")
@dataclass(frozen=True)
class Scenario:
    name: str
    weight: float
    economy: MacroSeries


NO_SCENARIOS: tuple[Scenario, ...] = (Scenario("base", 1.0, MacroSeries()),)


def known_by(history: MacroSeries, month: float) -> MacroSeries:
    months = int(min(month - history.first + 1, len(history.values)))
    return replace(history, values=history.values[:months])


def extended(history: MacroSeries, path: np.ndarray, reversion_months: int) -> MacroSeries:
    """`path` is the months after the history."""
    values = np.vstack([history.values, path])
    mean = history.values.mean(axis=0)
    way = np.arange(1, reversion_months + 1)[:, None] / max(reversion_months, 1)
    reverting = values[-1] + way * (mean - values[-1])
    later = np.vstack([reverting, mean])
    for column in map(history.names.index, history.indexes):
        later[:, column] = _growing(values[:, column], len(history.values), np.append(way, 1))
    return replace(history, values=np.vstack([values, later]))


def _growing(levels: np.ndarray, history_months: int, way: np.ndarray) -> np.ndarray:
    """An index's next levels, as its last year's growth goes this much of the way to its mean."""
    growth = np.diff(np.log(levels))
    recent = growth[-12:].mean() if len(growth) else 0.0
    usual = growth[: history_months - 1].mean() if history_months > 1 else 0.0
    return levels[-1] * np.exp(np.cumsum(recent + way * (usual - recent)))


def scenarios_of(
    history: MacroSeries,
    paths: Mapping[str, np.ndarray],
    weights: Mapping[str, float],
    reversion: int,
) -> tuple[Scenario, ...]:
    return tuple(
        Scenario(name, weight, extended(history, paths[name], reversion))
        for name, weight in weights.items()
    )


def without_foresight(history: MacroSeries, reversion_months: int) -> tuple[Scenario, ...]:
    """For a past date, whose scenarios are not known: reversion starts at once."""
    return (Scenario("base", 1.0, extended(history, history.values[:0], reversion_months)),)
