"""A score's bands, distribution and vintages, all from one pass that sums by cells of the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.calibration import calibration_of, calibration_terms
from obligor.algorithms.metrics.ranking import auc_of_counts
from obligor.algorithms.preprocessing.bins import weighted_quantiles
from obligor.core.calendar import month_name

LEAST_ROWS = 20
"""Figures of fewer rows could point to a borrower, and are only noise."""
UNDATED = -(2**31)
"""The month of a row that has none."""
_CELLS_TO_DOUBLE_THE_ODDS = 20
"""Ties within so fine a cell move an AUC only in its fourth place."""
_MOST_BANDS = 16
_MOST_VINTAGES = 16
"""Either table then fits half a page."""
_MOST_BARS = 40
"""Enough to show a second hump, and few enough to be smooth."""
_DECILES = [tenths / 10 for tenths in range(1, 10)]
_KEYS = ["sample", "month", "score"]


@dataclass(frozen=True)
class ScoreCells:
    """Sums for each sample, month and cell of the score. A cell is named by its least score."""

    sums: pd.DataFrame

    @staticmethod
    def of(keys: Sequence[np.ndarray], terms: dict[str, np.ndarray]) -> "ScoreCells":
        summed = pd.DataFrame(terms, copy=False).groupby(list(keys), sort=False).sum()
        return ScoreCells(summed.rename_axis(_KEYS))

    def __add__(self, other: "ScoreCells") -> "ScoreCells":
        return ScoreCells(pd.concat([self.sums, other.sums]).groupby(_KEYS, sort=False).sum())


def cell_width(pdo: float) -> float:
    """A power of ten, so that round scores are edges of cells."""
    return float(10.0 ** round(np.log10(pdo / _CELLS_TO_DOUBLE_THE_ODDS)))


def cell_of(score: np.ndarray, width: float, cut_off: float | None) -> np.ndarray:
    """The cut-off always starts a cell."""
    cell = (np.floor(score / width) * width).round(10)
    return cell if cut_off is None else np.where(score >= cut_off, np.maximum(cell, cut_off), cell)


def cell_terms(
    bad: np.ndarray, weight: np.ndarray, probability: np.ndarray, score: np.ndarray
) -> dict[str, np.ndarray]:
    counts = {"rows": np.ones(len(bad)), "bad_rows": bad, "points": weight * score}
    return counts | {"weight": weight} | calibration_terms(bad, weight, probability)


def _quantiles(cells: pd.DataFrame, shares: Sequence[float]) -> np.ndarray:
    return weighted_quantiles(cells["score"].to_numpy(), cells["weight"].to_numpy(), shares)


def _round_edges(cells: pd.DataFrame, width: float, most: int) -> np.ndarray:
    """Of at most so many equal bands, which cover all but the outermost half per cents."""
    low, high = _quantiles(cells, [0.005, 0.995])
    steps = (width * digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if high // step - low // step < most)
    return (np.arange(low // step, high // step + 2) * step).round(10)


def _band_starts(cells: pd.DataFrame, width: float, cut_off: float | None) -> np.ndarray:
    """Round scores and the cut-off, with enough rows between each two."""
    rounded = _round_edges(cells, width, _MOST_BANDS)[1:-1]
    fixed = [] if cut_off is None else [cut_off]

    def rows_between(one: float, other: float) -> float:
        inside = cells["score"].between(min(one, other), max(one, other), inclusive="left")
        return cells["rows"][inside].sum()

    starts = [-np.inf, *fixed, np.inf]
    for start in rounded:
        if all(rows_between(start, other) >= LEAST_ROWS for other in starts):
            starts.append(start)
    return np.sort(starts)[:-1]


def score_bands(cells: pd.DataFrame, width: float, cut_off: float | None) -> pd.DataFrame:
    """Safest first. The cumulative figures are of all who score `from` or more."""
    starts = _band_starts(cells, width, cut_off)
    band = np.searchsorted(starts, cells["score"], side="right") - 1
    sums = cells.drop(columns=_KEYS).groupby(band).sum()[::-1]
    edges = np.array([np.nan, *starts[1:], np.nan])
    reached = sums.cumsum()
    figures = calibration_of(sums)
    bands = pd.DataFrame(
        {
            "from": edges[sums.index],
            "below": edges[sums.index + 1],
            "rows": sums["rows"].astype(int),
            "goods": sums["goods"],
            "bads": sums["bads"],
            "odds": sums["goods"] / sums["bads"].where(sums["bads"] > 0),
            "mean_pd": figures["mean_pd"],
            "bad_rate": figures["bad_rate"],
            "approved": reached["weight"] / sums["weight"].sum(),
            "cumulative_bad_rate": reached["bads"] / reached["weight"],
        }
    )
    return bands.reset_index(drop=True)


def with_profit(bands: pd.DataFrame, gain: float, loss: float) -> pd.DataFrame:
    """Each band's profit for an account in it, and the running total for each applicant."""
    profit = gain * bands["goods"] - loss * bands["bads"]
    accounts = bands["goods"] + bands["bads"]
    return bands.assign(
        profit_per_account=profit / accounts,
        cumulative_profit=profit.cumsum(),
        profit_per_applicant=profit.cumsum() / accounts.sum(),
    )


def distribution(cells: pd.DataFrame, width: float, samples: Sequence[str]) -> pd.DataFrame:
    """Each sample's goods and bads in equal bands. The outermost two also hold the tails."""
    edges = _round_edges(cells, width, _MOST_BARS)
    bar = np.searchsorted(edges[1:-1], cells["score"], side="right")
    sums = cells.groupby(["sample", bar])[["goods", "bads"]].sum()
    bars = pd.MultiIndex.from_product([samples, edges[:-1]], names=["sample", "from"])
    every = pd.MultiIndex.from_product([samples, range(len(edges) - 1)])
    sums = sums.reindex(every, fill_value=0.0).set_axis(bars).reset_index()
    return sums.assign(below=np.tile(edges[1:], len(samples)))


def by_decile(cells: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each sample's weight in the deciles of the reference sample's score."""
    cuts = np.unique(_quantiles(cells[cells["sample"] == reference], _DECILES))
    starts = np.append(-np.inf, cuts)[np.searchsorted(cuts, cells["score"], side="right")]
    return cells.groupby([starts, "sample"])["weight"].sum().unstack(fill_value=0.0)


def _period_names(months: pd.Series) -> pd.Series:
    """Months, quarters or years: the shortest of which there are few enough."""
    dated = months[months != UNDATED]
    length = next((n for n in (1, 3) if (dated // n).nunique() <= _MOST_VINTAGES), 12)

    def name(month: int) -> str:
        if month == UNDATED:
            return "no date"
        first = month // length * length
        if length == 1:
            return month_name(first)
        return f"{month_name(first)} to {month_name(first + length - 1)}"

    return months.map({month: name(month) for month in months.unique()})


def vintages(cells: pd.DataFrame) -> pd.DataFrame:
    """Each sample's figures by period, earliest first."""
    cells = cells.sort_values(["month", "sample"])
    keys = [_period_names(cells["month"]).rename("vintage"), cells["sample"]]
    periods = cells.drop(columns=["sample", "month"]).groupby(keys, sort=False)
    sums = periods.sum()
    aucs = {
        key: auc_of_counts(*period.groupby("score")[["goods", "bads"]].sum().to_numpy()[::-1].T)
        for key, period in periods
    }
    figures = calibration_of(sums).drop(columns="z")
    figures = figures.assign(
        bads=sums["bad_rows"],
        mean_score=sums["points"] / sums["weight"],
        auc=[aucs[key] for key in sums.index],
    )
    figures[sums["rows"] < LEAST_ROWS] = np.nan
    return sums[["rows"]].astype(int).join(figures).reset_index()
