"""Features and labels from monthly statements, as seen from a snapshot.

Time is a month number, with the day as its fraction. A statement is known at a snapshot only if it
is dated no later than the snapshot less the reporting lag; features are made from no other.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from obligor.errors import ObligorError

BUCKETS = ("current", "1-29", "30-59", "60-89", "90-119", "120+", "charged off")
CHARGED_OFF = 99_999.0
"""Days past due, for an account that has been charged off."""


@dataclass(frozen=True)
class Statements:
    """The statements of a block of snapshots, flat. `owner` is each one's snapshot, in order."""

    snapshot: np.ndarray
    owner: np.ndarray
    time: np.ndarray
    source: str

    def _cells(
        self, kept: np.ndarray, month: np.ndarray, months: int
    ) -> tuple[np.ndarray, np.ndarray]:
        index = np.flatnonzero(kept & (month < months))
        cell = month[index].astype(np.intp) * len(self.snapshot) + self.owner[index]
        if len(cell) and np.bincount(cell).max() > 1:
            raise ObligorError(
                f"{self.source}: an account has more than one statement in a month. "
                "Keep one row for each key and month."
            )
        return index, cell

    def past(self, columns: Iterable[np.ndarray], months: int, lag: int) -> list[np.ndarray]:
        """Each column as months by snapshots, newest month first, with NaN for no statement."""
        horizon = (self.snapshot - lag)[self.owner]
        index, cell = self._cells(
            self.time <= horizon + 1e-9, np.floor(horizon) - np.floor(self.time), months
        )
        grids = []
        for values in columns:
            grid = np.full(months * len(self.snapshot), np.nan)
            grid[cell] = values[index]
            grids.append(grid.reshape(months, -1))
        return grids

    def outcomes(
        self, days_late: np.ndarray, months: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Days late at the snapshot, on the next statement, and at worst in the window."""
        ahead = self.time - self.snapshot[self.owner]
        stated = ~np.isnan(days_late)
        now, following, worst = np.full((3, len(self.snapshot)), np.nan)
        future = stated & (ahead > 1e-9) & (ahead <= months + 1e-9)
        np.fmax.at(worst, self.owner[future], days_late[future])
        for days, kept in ((now, stated & (ahead <= 1e-9)), (following, future)):
            nearest = np.full(len(self.snapshot), np.inf)
            np.minimum.at(nearest, self.owner[kept], np.abs(ahead[kept]))
            kept = kept & (np.abs(ahead) == nearest[self.owner])
            np.fmax.at(days, self.owner[kept], days_late[kept])
        return now, following, worst


def bucket(days_late: np.ndarray) -> np.ndarray:
    """The index in `BUCKETS`, or one past the end for no statement."""
    index = np.searchsorted([0.5, 30, 60, 90, 120, CHARGED_OFF], days_late, side="right")
    return np.where(np.isnan(days_late), len(BUCKETS), index)


def _first_stated(grid: np.ndarray) -> np.ndarray:
    return grid[(~np.isnan(grid)).argmax(axis=0), np.arange(grid.shape[1])]


def statistic(name: str, grid: np.ndarray) -> np.ndarray:
    """Of each snapshot's window, newest month first. NaN where there are too few statements."""
    stated = ~np.isnan(grid)
    count = stated.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        match name:
            case "last":
                return _first_stated(grid)
            case "mean":
                return np.where(stated, grid, 0).sum(axis=0) / count
            case "max":
                return np.fmax.reduce(grid)
            case "min":
                return np.fmin.reduce(grid)
            case "ever":
                return np.where(count, (grid > 0).any(axis=0), np.nan)
            case "change":
                return np.where(count > 1, _first_stated(grid) - _first_stated(grid[::-1]), np.nan)
            case "ratio":
                mean = statistic("mean", grid)
                return np.where(mean != 0, _first_stated(grid) / mean, np.nan)
            case "slope":
                month = -np.arange(len(grid))[:, None] * stated
                month = (month - month.sum(axis=0) / count) * stated
                rise = np.where(stated, grid - _first_stated(grid), 0)
                return (month * rise).sum(axis=0) / (month * month).sum(axis=0)
    raise ValueError(name)
