"""What the monthly logistic hazards expect of their parameters before they see the data."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from obligor.algorithms.solvers.moments import reciprocal
from obligor.algorithms.survival.hazard_model import TERM_SPREAD, HazardLayout
from obligor.algorithms.survival.hazard_objective import Blocks, HazardObjective
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import COMPETING, EVENT, Spells
from obligor.algorithms.survival.time_effects import PathPrior, TimePath
from obligor.settings.survival import LogisticHazardSettings

_FLAG_SPREAD = 5.0  # The most for all of a rare flag. Other slopes have 1 for a standard deviation.
_LATE_FADE = 0.25
"""Of that spread, for a slope's change between horizons more than a quarter apart. Between nearer
ones it has all of it, since arrears decide which of the next months a loan can fail in."""
_LEVEL_SPREAD = 3.0  # The same for the level, which is near nothing until arrears can mature.
_SEASONING = {EVENT: -0.25, COMPETING: 0.25}
"""The expected trend with age after the first year, in prior spreads: about 8% a year.
The weakest borrowers leave early, and a shrinking balance is ever easier to pay off. A prior of
no trend overstates the loss of most books whose long terms have yet to grow old."""


def column_spreads(rows: Spells, deviations: np.ndarray, repeats: float) -> np.ndarray:
    """The prior spread of each slope, in its column's units."""
    spreads = reciprocal(deviations)
    spreads = np.where(np.isin(rows.x, (0, 1)).all(axis=0), spreads.clip(0, _FLAG_SPREAD), spreads)
    # A column that only restates the term must not undo the borrowing between terms.
    _, firsts, term = np.unique(rows.term, return_index=True, return_inverse=True)
    if 1 < len(firsts) < len(rows) / 2:
        restates = (rows.x == rows.x[firsts[term]]).all(axis=0) & (np.ptp(rows.x, axis=0) > 0)
        narrow = TERM_SPREAD / np.sqrt(repeats) * reciprocal(np.ptp(rows.x, axis=0))
        spreads = np.where(restates, np.minimum(spreads, narrow), spreads)
    return spreads


def repeats_of_events(rows: Spells) -> float:
    """How often a panel's starting months count the same ending: Kish's design effect."""
    _, counts = np.unique(rows.key[rows.status > 0], return_counts=True)
    return float(counts @ counts / counts.sum()) if len(counts) else 1.0


@dataclass(frozen=True)
class HazardPrior:
    layout: HazardLayout
    economy: MacroSeries
    """Centred, and cut to the months of the data."""
    settings: LogisticHazardSettings
    spreads: np.ndarray
    """Of the columns' slopes, as the next is of the macro series'."""
    macro_spreads: np.ndarray
    calendar: tuple[PathPrior, TimePath] | None
    vintage: tuple[PathPrior, TimePath] | None
    repeats: float
    """Effects that all horizons share see each event this often, so their prior counts as often."""

    @property
    def paths(self) -> list[tuple[PathPrior, TimePath]]:
        return [path for path in (self.calendar, self.vintage) if path]

    def _slope_basis(self, horizons: np.ndarray) -> np.ndarray:
        """Each slope is its last horizon's, plus a step for each horizon back from that."""
        steps = np.append(np.where(np.diff(horizons) > 3, _LATE_FADE, 1.0), 1.0)
        fading = np.triu(np.ones((len(horizons),) * 2)) * steps
        spreads = np.append(self.spreads / np.sqrt(self.settings.shrinkage), _LEVEL_SPREAD)
        basis = np.kron(fading, np.diag(spreads))
        basis[:, -1] = 0  # The curves hold the last horizon's level.
        return basis

    def objective(self, cause: int, horizons: np.ndarray, weight: float) -> HazardObjective:
        months = self.economy.months
        calendar, vintage = (
            path[1].basis(months) if path else np.zeros((len(months), 0))
            for path in (self.calendar, self.vintage)
        )
        bases = Blocks(
            slopes=self._slope_basis(horizons),
            cells=self.layout.walks() / np.sqrt(self.settings.smoothing),
            dates=np.hstack([self.economy.values * self.macro_spreads, calendar]),
            vintages=vintage,
        )
        slopes = bases.slopes.shape[1]
        before_macro = slopes + bases.cells.shape[1]
        covariances = [prior.covariance(path.knots) for prior, path in self.paths]
        shared = np.eye(bases.cells.shape[1] + len(self.macro_spreads))
        shared = block_diag(shared, *map(np.linalg.inv, covariances))
        precision = block_diag(np.eye(slopes), self.repeats * shared)
        signs = np.zeros(len(precision))
        for name, sign in self.economy.signs_for(cause).items():
            signs[before_macro + self.economy.names.index(name)] = sign
        centre = np.zeros(len(precision))
        centre[slopes + self.layout.trend_steps()] = _SEASONING[cause]
        return HazardObjective(
            self.layout, self.economy, horizons, bases, centre, precision, signs, weight
        )
