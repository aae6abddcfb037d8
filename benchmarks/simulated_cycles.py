"""Simulated tapes whose vintages and calendar months have known effects, for tests of accuracy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

LAG = 4  # As in the job's own simulation.
_AGES = np.arange(1, 60 + LAG)[:, None]
_TRAIL = 60  # Months simulated before the first, so that paths do not all start at zero.


@dataclass(frozen=True)
class World:
    """Sizes are standard deviations of log odds."""

    loans: int = 20_000
    months: int = 60
    growth: float = 0.02
    calendar: float = 0.2
    vintage: float = 0.15
    half_life: float = 24
    waves: bool = False
    """Whether calendar effects are a smooth cycle of five to nine years, and not a random path."""
    humped: bool = True
    """Whether charge-offs rise and fall with age and payoffs rise, or else both stay level."""

    def _path(self, random: np.random.Generator, size: float) -> np.ndarray:
        kept = 0.5 ** (1 / self.half_life)
        shocks = random.normal(0, size * np.sqrt(1 - kept**2), self.months + len(_AGES) + _TRAIL)
        return np.convolve(shocks, kept ** np.arange(len(shocks)))[_TRAIL : len(shocks)]

    def _paths(self, seed: int) -> np.ndarray:
        """Of charge-offs by calendar month and by vintage, and of payoffs by calendar month."""
        random = np.random.default_rng(seed)
        sizes = self.calendar, self.vintage, self.calendar
        paths = np.array([self._path(random, size) for size in sizes])
        if self.waves:
            turns = np.arange(paths.shape[1]) / random.uniform(60, 108) + random.random()
            paths[0] = np.sqrt(2) * self.calendar * np.sin(2 * np.pi * turns)
        return paths

    def tape(self, seed: int) -> pd.DataFrame:
        """Each loan's whole life, and its true `expected` loss if open in the last month.

        An odd seed has the paths of the even one before it, upside down. So the luck of the cycle
        cancels within each pair, and a few dozen books can show a bias of one per cent.
        """
        pair, mirrored = divmod(seed, 2)
        calendar, vintage, refinancing = (-1) ** mirrored * self._paths(pair)
        random = np.random.default_rng([pair, 1 + mirrored])
        volume = np.exp(self.growth * np.arange(self.months))
        origin = random.choice(self.months, self.loans, p=volume / volume.sum())
        quality = random.normal(size=self.loans)
        is_long = (random.random(self.loans) < 0.3) & (origin >= self.months // 3)
        term = np.where(is_long, 60, 36)
        amount = np.exp(random.normal(9, 0.5, self.loans))
        rate = np.clip(0.13 - 0.02 * quality + random.normal(0, 0.02, self.loans), 0.03, 0.3)

        risk = -0.5 * quality + 4 * rate + 0.2 * is_long + vintage[origin]
        seasoning = self.humped * (0.9 * np.log(_AGES / 15) - (_AGES - 15) / 18)
        ageing = 0.012 * _AGES if self.humped else 0.25
        charge_off = expit(-5.8 + risk + seasoning + calendar[origin + _AGES])
        charge_off *= (_AGES >= LAG) & (term + LAG > _AGES)
        payoff = expit(-4.5 + 0.15 * quality + ageing + refinancing[origin + _AGES])
        payoff = np.where(term + LAG - 1 <= _AGES, 1, payoff * (term > _AGES))
        paid = (_AGES - LAG).clip(0, term)
        owed = amount * (1 - ((1 + rate / 12) ** paid - 1) / ((1 + rate / 12) ** term - 1))

        draws = random.random((2, *charge_off.shape))
        ending = np.select([draws[0] < charge_off, draws[1] < payoff], [1, 2], 0)
        life = (ending > 0).argmax(axis=0) + 1
        ahead = origin + _AGES >= self.months
        alive = np.cumprod(np.where(ahead, (1 - charge_off) * (1 - payoff), 1), axis=0)
        defaults = np.vstack([np.ones(self.loans), alive[:-1]]) * charge_off * ahead
        described = {"origin": origin, "score": quality, "amount": amount, "rate": rate}
        return pd.DataFrame(described).assign(
            term=term,
            age=life,
            status=ending[life - 1, np.arange(self.loans)],
            expected=(defaults * owed).sum(axis=0) * (origin + life >= self.months),
        )
