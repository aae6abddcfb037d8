"""What the monthly hazard models share: whole months, maturity, and the economy."""

from dataclasses import dataclass, field, replace

import numpy as np

from obligor.algorithms.survival.fitted import FittedSurvival, cumulative_incidence
from obligor.algorithms.survival.spells import CENSORED, EVENT, Spells
from obligor.core.stored import stored
from obligor.errors import ObligorError

MAX_MONTHS = 1200  # A century: a longer duration is in days.
NO_TERM = 2 * MAX_MONTHS  # A revolving account's infinite term, where a whole number is needed.
BEFORE_MATURITY = 2
AFTER_MATURITY = 8
"""In these months around its term, a loan's hazards follow the term and not its age."""


@stored("economy")
@dataclass(frozen=True)
class MacroSeries:
    """Macro series by calendar month. Beyond either end, the nearest month holds."""

    names: tuple[str, ...] = ()
    first: int = 0
    values: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))
    signs: dict[str, int] = field(default_factory=dict)
    """Series that may only raise (1) or only lower (-1) charge-offs."""
    indexes: tuple[str, ...] = ()
    """Price levels, whose growth reverts to its mean, not their level."""

    def signs_for(self, cause: int) -> dict[str, int]:
        """A series that raises charge-offs must not undo that by also hastening payoffs."""
        return {name: sign if cause == EVENT else -sign for name, sign in self.signs.items()}

    @property
    def months(self) -> np.ndarray:
        return self.first + np.arange(len(self.values))

    def between(self, first: float, last: float, centre: np.ndarray) -> "MacroSeries":
        """Just these months, less `centre`."""
        rows = np.arange(int(first), int(last) + 1) - self.first
        values = self.values.take(rows, axis=0, mode="clip") - centre
        return replace(self, first=int(first), values=values)

    def offsets(self, spells: Spells) -> np.ndarray:
        """Add an age, and clip, for the row of `values`."""
        return (np.nan_to_num(spells.origin) - self.first).astype(np.int64)


def in_months(cause: int, spells: Spells) -> Spells:
    """Whole months, with `cause` as the event. An event at time 0 falls in the first month.

    Charge-off is settled first, so a month that ends in one is no month at risk of payoff.
    """
    if spells.stop.max() > MAX_MONTHS:
        raise ObligorError(
            f"A duration is {spells.stop.max():,.0f}, and the limit is {MAX_MONTHS:,}. "
            "Durations must be in months."
        )
    start = np.floor(np.maximum(spells.start, 0))
    stop = np.maximum(np.ceil(spells.stop), start + (spells.status != CENSORED))
    stop -= (spells.status == EVENT) & (cause != EVENT)
    months = replace(spells, start=start, stop=stop, status=(spells.status == cause).astype(int))
    return months.take(stop > start)


@dataclass(frozen=True, kw_only=True)
class MonthlyModel(FittedSurvival):
    def conditional(
        self, cause: int, spells: Spells, months: int, economy: MacroSeries
    ) -> np.ndarray:
        """Rows by the months after `start`. For payoff, given no charge-off in the month."""
        raise NotImplementedError

    def probabilities(self, spells: Spells, months: int, economy: MacroSeries) -> np.ndarray:
        """Causes by rows by months: each one's probability for a loan that is still open."""
        charge_off, payoff = (self.conditional(cause, spells, months, economy) for cause in (1, 2))
        return np.array([charge_off, (1 - charge_off) * payoff])

    def incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        new = replace(spells, start=np.zeros(len(spells)))
        months = np.ceil(times).astype(int)
        parts = np.array_split(np.arange(len(new)), len(new) // 4096 + 1)
        paths = (self.probabilities(new.take(rows), months.max(), MacroSeries()) for rows in parts)
        return np.vstack([cumulative_incidence(path)[0][:, months - 1] for path in paths])
