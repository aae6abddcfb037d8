"""The distinct event times of each stratum, and who is at risk at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from obligor.algorithms.survival.spells import CENSORED, Spells
from obligor.core.passes import Fit, total
from obligor.core.stored import stored
from obligor.errors import ObligorError

MAX_EVENT_TIMES = 3_000_000  # The driver holds several arrays of this length.
_CACHED_SLOTS = 2_000  # A longer grid is searched in order of time, to stay in the cache.


def _paired(stratum: np.ndarray | int, time: np.ndarray) -> np.ndarray:
    """NumPy sorts complex numbers by their real part, then their imaginary one."""
    pairs = np.empty(len(time), complex)
    pairs.real = stratum
    pairs.imag = time
    return pairs


@stored("time_grid")
@dataclass(frozen=True)
class TimeGrid:
    """Each stratum has a run of slots: one at minus infinity, then one for each time.

    A spell is at risk in the slots after that of its start, up to and with that of its stop.
    """

    times: np.ndarray
    firsts: np.ndarray
    """Each stratum's first slot, then the number of slots."""

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def strata(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.firsts) - 1), np.diff(self.firsts))

    @cached_property
    def _pairs(self) -> np.ndarray:
        return _paired(self.strata, self.times)

    def slot(self, stratum: np.ndarray | int, time: np.ndarray) -> np.ndarray:
        """The last one at or before each time."""
        order = np.argsort(time) if len(self) > _CACHED_SLOTS else slice(None)
        grid = self.times
        if len(self.firsts) > 2:
            grid = self._pairs
            time = _paired(stratum, time)
        slots = np.empty(len(time), np.intp)
        slots[order] = np.searchsorted(grid, time[order], side="right") - 1
        return slots

    def slots(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        """Rows by times, each row in its own stratum."""
        return np.column_stack([self.slot(spells.stratum, column) for column in times.T])

    def so_far(self, values: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """Running totals within each stratum, with each slot's own value."""
        runs = (values[first:end] for first, end in pairwise(self.firsts))
        return np.concatenate([operation.accumulate(run) for run in runs])

    def still_to_come(self, values: np.ndarray) -> np.ndarray:
        runs = (values[first:end] for first, end in pairwise(self.firsts))
        return np.concatenate([np.cumsum(run[::-1], axis=0)[::-1] for run in runs])

    def previous(self, values: np.ndarray) -> np.ndarray:
        """Each slot's predecessor's value. A first slot is its own."""
        return values[np.arange(len(self)) - (self.times > -np.inf)]

    def subset(self, kept: np.ndarray) -> "TimeGrid":
        return TimeGrid(self.times[kept], np.append(0, np.cumsum(kept))[self.firsts])


class _Tally:
    """Sums by distinct key. Merging waits until the parts have doubled, which keeps it linear."""

    def __init__(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
        self.parts = parts

    def __add__(self, other: "_Tally") -> "_Tally":
        joined = _Tally(self.parts + other.parts)
        sizes = [len(keys) for keys, _ in joined.parts]
        return joined.merged() if sum(sizes) > 2 * sizes[0] + 10_000 else joined

    def merged(self) -> "_Tally":
        keys, values = map(np.concatenate, zip(*self.parts, strict=True))
        distinct, index = np.unique(keys, return_inverse=True)
        if len(distinct) > MAX_EVENT_TIMES:
            raise ObligorError(
                f"There are more than {MAX_EVENT_TIMES:,} distinct event times, which is the "
                "limit. Round the durations, to days for example."
            )
        sums = [np.bincount(index, column, len(distinct)) for column in values.T]
        return _Tally([(distinct, np.column_stack(sums))])


@dataclass(frozen=True)
class EventCounts:
    grid: TimeGrid
    weight: np.ndarray
    """Slots by the two causes; likewise `rows`."""
    rows: np.ndarray


def _tally(causes: tuple[int, ...], spells: Spells) -> _Tally:
    ended = np.isin(spells.status, causes)
    cause = spells.status[ended, None] == np.array([1, 2])
    values = np.hstack([cause * spells.weight[ended, None], cause])
    return _Tally([(_paired(spells.stratum[ended], spells.stop[ended]), values)]).merged()


def event_times(
    strata: int = 1, causes: tuple[int, ...] = (1, 2), also: Sequence[float] = ()
) -> Fit[EventCounts]:
    """`also` are further times for the first stratum."""
    first_slots = _paired(np.arange(strata), np.full(strata, -np.inf))
    keys = np.append(first_slots, _paired(0, np.array(also, float)))
    tally = yield from total(_tally, causes)
    parts = [(keys, np.zeros((len(keys), 4))), *(tally.parts if tally else ())]
    ((keys, sums),) = _Tally(parts).merged().parts
    firsts = np.searchsorted(keys.real, np.arange(strata + 1))
    return EventCounts(TimeGrid(keys.imag.copy(), firsts), sums[:, :2], sums[:, 2:])


@dataclass(frozen=True)
class _Latest:
    """Times whose sum over blocks is their maximum."""

    times: np.ndarray

    def __add__(self, other: "_Latest") -> "_Latest":
        return _Latest(np.maximum(self.times, other.times))


def find_follow_up(strata: int = 1) -> Fit[np.ndarray]:
    """For each stratum, the last time at which a row is at risk."""

    def latest(spells: Spells) -> _Latest:
        times = np.zeros(strata)
        np.maximum.at(times, spells.stratum * (strata > 1), spells.stop)
        return _Latest(times)

    return ((yield from total(latest)) or _Latest(np.zeros(strata))).times


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Zero where there is no whole."""
    shape = np.broadcast_shapes(np.shape(part), np.shape(whole))
    return np.divide(part, whole, out=np.zeros(shape), where=whole > 0)


@dataclass(frozen=True)
class RiskTable:
    """Weights by slot."""

    grid: TimeGrid
    events: np.ndarray
    """Slots by causes."""
    at_risk: np.ndarray
    censored: np.ndarray
    """At exactly the slot's time."""

    @cached_property
    def hazard(self) -> np.ndarray:
        return share(self.events, self.at_risk[:, None])

    @cached_property
    def survival(self) -> np.ndarray:
        """From all causes."""
        return self.grid.so_far(np.maximum(1 - self.hazard.sum(axis=1), 0), np.multiply)

    @cached_property
    def observed(self) -> np.ndarray:
        """The weight that would be at risk had there been no events.

        Without late entry it is the total weight times G(t-), the share not yet censored.
        """
        return share(self.at_risk, self.grid.previous(self.survival))


def _comings_and_goings(grid: TimeGrid, spells: Spells) -> np.ndarray:
    low, high = (grid.slot(spells.stratum, time) for time in (spells.start, spells.stop))
    on_time = (spells.status == CENSORED) & (grid.times[high] == spells.stop)
    late = grid.times[low] > -np.inf
    net = np.bincount(high, spells.weight, len(grid))
    net -= np.bincount(low, spells.weight * late, len(grid))
    return np.array([net, np.bincount(high, spells.weight * on_time, len(grid))])


def risk_table(strata: int = 1, also: Sequence[float] = ()) -> Fit[RiskTable]:
    return (yield from with_risk_sets((yield from event_times(strata, also=also))))


def with_risk_sets(events: EventCounts) -> Fit[RiskTable]:
    """A stratum's first slot has the weight of all who enter before its first time."""
    sums = yield from total(_comings_and_goings, events.grid)
    net, censored = np.zeros((2, len(events.grid))) if sums is None else sums
    at_risk = np.maximum(events.grid.still_to_come(net), events.weight.sum(axis=1))
    return RiskTable(events.grid, events.weight, at_risk, censored)
