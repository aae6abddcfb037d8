"""What every fitted survival model offers."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from obligor.algorithms.survival.spells import Spells


@dataclass(frozen=True, kw_only=True)
class FittedSurvival:
    names: tuple[str, ...]
    dropped: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def risk(self, spells: Spells) -> np.ndarray:
        """Higher means sooner."""
        raise NotImplementedError

    def incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        """Rows by times: the chance of the event by then, from time 0."""
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError


def cumulative_incidence(chances: np.ndarray) -> np.ndarray:
    """From each period's chance of each cause (causes first, periods last), those by its end."""
    surviving = np.cumprod(1 - chances.sum(axis=0), axis=-1)
    before = np.concatenate([np.ones_like(surviving[..., :1]), surviving[..., :-1]], axis=-1)
    return np.cumsum(chances * before, axis=-1)


def chances_of(rates: np.ndarray) -> np.ndarray:
    """From hazards that compete through a period, causes first, the chance that each ends it."""
    both = np.maximum(rates.sum(axis=0), 1e-300)
    return rates * (-np.expm1(-both) / both)
