"""The macro series as a model reads them: some of them, each at its lags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import EVENT
from obligor.core.stored import stored


@stored("lagged_series")
@dataclass(frozen=True)
class LaggedSeries:
    series: str
    lag: int

    @property
    def name(self) -> str:
        return f"{self.series} (lag {self.lag})" if self.lag else self.series


def at_lags(names: Sequence[str], lags: Mapping[str, Sequence[int]]) -> tuple[LaggedSeries, ...]:
    return tuple(
        LaggedSeries(name, lag) for name in names for lag in sorted(set(lags.get(name, (0,))))
    )


def lagged(economy: MacroSeries, wanted: Sequence[LaggedSeries] | None) -> MacroSeries:
    """None is every series as it is. A lag reaches that much further past the last month."""
    if wanted is None:
        return economy
    months = np.arange(len(economy.values) + max((term.lag for term in wanted), default=0))
    values = np.empty((len(months), len(wanted)))
    for column, term in enumerate(wanted):
        path = economy.values[:, economy.names.index(term.series)]
        values[:, column] = path.take(months - term.lag, mode="clip")
    signs = {
        term.name: economy.signs[term.series] for term in wanted if term.series in economy.signs
    }
    names = tuple(term.name for term in wanted)
    return replace(economy, names=names, values=values, signs=signs, indexes=())


def rows_at(economy: MacroSeries, month: np.ndarray) -> np.ndarray:
    """The row of `economy.values` for each calendar month."""
    return (np.nan_to_num(month) - economy.first).astype(int).clip(0, len(economy.values) - 1)


def signs_of(economy: MacroSeries, cause: int = EVENT) -> list[int]:
    """0 where a series may act either way."""
    return [economy.signs_for(cause).get(name, 0) for name in economy.names]


def log_level(economy: MacroSeries, index: str, month: np.ndarray) -> np.ndarray:
    """Of a price index. Past its last month, it goes on growing as it last did."""
    levels = np.log(economy.values[:, economy.names.index(index)])
    growth = np.diff(levels[-2:]).sum()
    beyond = np.maximum(month - economy.first - len(levels) + 1, 0)
    return levels[rows_at(economy, month)] + growth * beyond
