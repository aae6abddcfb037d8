"""What every fitted survival model offers."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from obligor.algorithms.survival.grid import share
from obligor.algorithms.survival.spells import Spells


@dataclass(frozen=True, kw_only=True)
class FittedSurvival:
    names: tuple[str, ...]
    dropped: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    follow_up: np.ndarray | None = None
    """For each stratum, the last time at which a row was at risk."""

    def risk(self, spells: Spells) -> np.ndarray:
        """Higher means sooner."""
        raise NotImplementedError

    def observed_incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        """Causes by rows by times, as the data shows it. Each row has its own row of `times`."""
        raise NotImplementedError

    def incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        """Rows by times: the probability of the event by then, from time 0.

        Past a stratum's follow-up, each cause keeps its mean hazard of the later half of it.
        """
        times = np.broadcast_to(times, (len(spells), len(times)))
        if self.follow_up is None or (times <= self.follow_up.min()).all():
            return self.observed_incidence(spells, times)[0]
        end = self.follow_up.take(spells.stratum, mode="clip")[:, None]
        # A whole number, so that whole months of events are set against whole months of time.
        middle = np.where(end >= 2, end // 2, end / 2)
        observed = self.observed_incidence(spells, np.hstack([middle, end, times]))
        by_middle, by_end, by_times = np.split(observed, [1, 2], axis=2)
        later_half = by_end - by_middle
        hazard = share(later_half.sum(axis=0), 1 - by_middle.sum(axis=0)).clip(0, 1)
        halves_beyond = share(np.maximum(times - end, 0), end - middle)
        ended_beyond = (1 - by_end.sum(axis=0)) * (1 - (1 - hazard) ** halves_beyond)
        return by_times[0] + ended_beyond * share(later_half[0], later_half.sum(axis=0))

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError


def cumulative_incidence(probabilities: np.ndarray) -> np.ndarray:
    """From each period's probabilities (causes first, periods last), those by its end."""
    surviving = np.cumprod(1 - probabilities.sum(axis=0), axis=-1)
    before = np.concatenate([np.ones_like(surviving[..., :1]), surviving[..., :-1]], axis=-1)
    return np.cumsum(probabilities * before, axis=-1)


def exit_probabilities(rates: np.ndarray) -> np.ndarray:
    """From hazards that compete through a period, causes first, the share that each ends."""
    both = np.maximum(rates.sum(axis=0), 1e-300)
    return rates * (-np.expm1(-both) / both)
