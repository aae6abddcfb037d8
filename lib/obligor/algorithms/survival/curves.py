"""Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves, and the log-rank test."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from obligor.algorithms.survival.fitted import FittedSurvival
from obligor.algorithms.survival.grid import RiskTable, TimeGrid, find_follow_up, risk_table, share
from obligor.algorithms.survival.spells import Spells
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.settings.survival import CurveSettings

_LOG_RANK_CELLS = 2_000_000  # Times by groups in one pass, which bounds the driver's memory.
_LOG_RANK_GROUPS = 500  # The test inverts a matrix of groups by groups.


@stored("log_rank")
@dataclass(frozen=True)
class LogRank:
    """Of cause 1, with the competing event censored."""

    statistic: float
    degrees_of_freedom: int
    observed: np.ndarray
    expected: np.ndarray

    @property
    def p_value(self) -> float:
        freedom = self.degrees_of_freedom
        return float(chdtrc(freedom, self.statistic)) if freedom else np.nan


@stored("curves")
@dataclass(frozen=True, kw_only=True)
class Curves(FittedSurvival):
    """The last stratum is all the groups together."""

    groups: tuple[str, ...]
    grid: TimeGrid
    events: np.ndarray
    at_risk: np.ndarray
    confidence: float
    band: str
    log_rank: LogRank | None

    @property
    def _table(self) -> RiskTable:
        return RiskTable(self.grid, self.events, self.at_risk, np.zeros(0))

    def _incidences(self) -> np.ndarray:
        table = self._table
        return self.grid.so_far(self.grid.previous(table.survival)[:, None] * table.hazard)

    def risk(self, spells: Spells) -> np.ndarray:
        return self.observed_incidence(spells, np.full((len(spells), 1), np.inf))[0, :, 0]

    def observed_incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        return self._incidences().T[:, self.grid.slots(spells, times)]

    def summary(self) -> pd.DataFrame:
        table = self._table
        grid = self.grid
        reach = ndtri((1 + self.confidence) / 2)
        ended = self.events.sum(axis=1)
        survival = table.survival
        hazard = table.hazard[:, 0]
        greenwood = share(ended, self.at_risk * (self.at_risk - ended))
        log_error = np.where(survival > 0, np.sqrt(grid.so_far(greenwood)), np.nan)
        low, high = _band(survival, log_error * reach, self.band)
        columns = {
            "group": np.array([*self.groups, "all"], object)[grid.strata],
            "time": grid.times,
            "at_risk": self.at_risk,
            "events": self.events[:, 0],
            "competing_events": self.events[:, 1],
            "survival": survival,
            "std_error": survival * log_error,
            "low": low,
            "high": high,
            "hazard": hazard,
            "cumulative_hazard": grid.so_far(hazard),
            "cumulative_hazard_error": np.sqrt(grid.so_far(share(hazard, self.at_risk))),
        }
        for cause, name in enumerate(("incidence", "competing_incidence")):
            incidence = self._incidences()[:, cause]
            error = _incidence_error(table, cause, incidence, greenwood)
            low, high = _band(incidence, share(error, incidence) * reach, "log")
            columns |= {name: incidence, f"{name}_error": error}
            columns |= {f"{name}_low": low, f"{name}_high": high}
        return pd.DataFrame(columns)[grid.times > -np.inf].reset_index(drop=True)


def _band(value: np.ndarray, log_reach: np.ndarray, scale: str) -> tuple[np.ndarray, np.ndarray]:
    signs = np.array([[-1], [1]])
    with np.errstate(all="ignore"):
        ends = {
            "plain": value * (1 + signs * log_reach),
            "log": value * np.exp(signs * log_reach),
            "log_log": value ** np.exp(signs * log_reach / np.log(value)),
        }[scale].clip(0, 1)
    return ends[0], ends[1]


def _incidence_error(
    table: RiskTable, cause: int, incidence: np.ndarray, greenwood: np.ndarray
) -> np.ndarray:
    """By the delta method, with each sum over (F(t) - F(s)) expanded into running totals."""
    so_far = table.grid.so_far
    before = table.grid.previous(table.survival)
    hazard = table.hazard[:, cause]
    cross = before * share(hazard, table.at_risk)
    variance = (
        incidence**2 * so_far(greenwood)
        - 2 * incidence * so_far(incidence * greenwood + cross)
        + so_far(incidence**2 * greenwood + 2 * incidence * cross + before * cross * (1 - hazard))
    )
    return np.sqrt(np.maximum(variance, 0))


def pooled(spells: Spells) -> Spells:
    return replace(spells, stratum=np.zeros(len(spells), int))


def fit_curves(groups: tuple[str, ...], settings: CurveSettings) -> Fit[Curves]:
    """A spell's stratum is its index among `groups`."""
    by_group = {"groups": risk_table(len(groups))} if groups else {}
    everyone = {"all": through(pooled, risk_table())}
    results = yield from together(by_group | everyone | {"end": find_follow_up(len(groups) or 1)})
    follow_up = results.pop("end")
    tables = list(results.values())
    times = np.concatenate([table.grid.times for table in tables])
    tested = 1 < len(groups) <= _LOG_RANK_GROUPS
    return Curves(
        names=(),
        follow_up=np.append(follow_up[: len(groups)], follow_up.max()),
        groups=groups,
        grid=TimeGrid(times, np.append(np.flatnonzero(times == -np.inf), len(times))),
        events=np.concatenate([table.events for table in tables]),
        at_risk=np.concatenate([table.at_risk for table in tables]),
        confidence=settings.confidence,
        band=settings.band,
        log_rank=(yield from _log_rank(*tables)) if tested else None,
    )


def _log_rank(by_group: RiskTable, everyone: RiskTable) -> Fit[LogRank]:
    groups = len(by_group.grid.firsts) - 1
    slots = np.flatnonzero(everyone.events[:, 0])
    expected = np.zeros(groups)
    variance = np.zeros((groups, groups))
    for part in np.array_split(slots, len(slots) * groups // _LOG_RANK_CELLS + 1):
        events = everyone.events[part, 0]
        rows = everyone.at_risk[part]
        shares = (yield from total(_at_risk, everyone.grid.times[part], groups)) / rows
        spread = share(events * (rows - events), rows - 1)
        expected += shares @ events
        variance += np.diag(shares @ spread) - (shares * spread) @ shares.T
    observed = np.bincount(by_group.grid.strata, by_group.events[:, 0])
    gap = observed - expected
    statistic = gap @ np.linalg.pinv(variance, 1e-10, hermitian=True) @ gap
    return LogRank(float(statistic), max(int((expected > 0).sum()) - 1, 0), observed, expected)


def _at_risk(times: np.ndarray, groups: int, spells: Spells) -> np.ndarray:
    size = len(times) + 1
    times_passed = (np.searchsorted(times, end, "right") for end in (spells.start, spells.stop))
    cells = (spells.stratum * size + passed for passed in times_passed)
    entering, leaving = (np.bincount(cell, spells.weight, groups * size) for cell in cells)
    return np.cumsum((entering - leaving).reshape(groups, size), axis=1)[:, :-1]
