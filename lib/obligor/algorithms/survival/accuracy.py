"""How good a forecast of cause 1 is under censoring. The spells' columns are the forecasts.

Censoring is taken to be unrelated to risk, and is estimated from the rows being judged. Time runs
from the forecast, so there is no late entry.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.concordance import Concordance, exact_concordance
from obligor.algorithms.metrics.ranking import Ranking, rank_scores
from obligor.algorithms.survival.grid import TimeGrid, risk_table, share
from obligor.algorithms.survival.spells import CENSORED, EVENT, Spells
from obligor.core.passes import Fit, through, total
from obligor.errors import ObligorError


def comparable_pairs(spells: Spells, factor: np.ndarray | float = 1.0) -> tuple[np.ndarray, ...]:
    """An event pairs with every row that outlasts it, or is censored at the same time."""
    event = spells.status == EVENT
    outcome = np.where(event, spells.stop, np.nextafter(spells.stop, np.inf))
    return outcome, -spells.x[:, 0], spells.weight * event * factor, spells.weight


@dataclass(frozen=True)
class Censoring:
    """One over the probability of being still observed, just before and just after each slot."""

    grid: TimeGrid
    before: np.ndarray
    after: np.ndarray
    outlasted: np.ndarray
    """Whether any row is followed past the slot."""

    @staticmethod
    def fit(horizons: Sequence[float]) -> Fit["Censoring"]:

        def up_to_horizons(spells: Spells) -> Spells:
            return replace(spells, status=spells.status * (spells.stop <= max(horizons)))

        table = yield from through(up_to_horizons, risk_table(also=horizons))
        everyone = table.at_risk[0]
        outlasting = (table.at_risk - table.events.sum(axis=1) - table.censored).round(9)
        # Where all that are left are censored at the horizon itself, they are known up to it.
        survivors = np.where(outlasting > 0, outlasting, table.censored)
        after = share(everyone * table.survival, survivors)
        slots = table.grid.slot(0, np.array(horizons, float))
        for horizon, slot in zip(horizons, slots, strict=True):
            if not survivors[slot] and table.survival[slot] > 1e-12:
                raise ObligorError(f"No row is followed to the horizon {horizon:g}. Shorten it.")
        return Censoring(table.grid, share(everyone, table.observed), after, outlasting > 0)

    def weights(self, horizon: float, spells: Spells) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row had the event by then, and its weight: 0 if that is unknown."""
        ended = (spells.status != CENSORED) & (spells.stop <= horizon)
        (slot,) = self.grid.slot(0, np.array([horizon]))
        known = spells.stop > horizon if self.outlasted[slot] else spells.stop >= horizon
        at_its_end = self.before[self.grid.slot(0, spells.stop)]
        factor = np.where(ended, at_its_end, known * self.after[slot])
        return ended & (spells.status == EVENT), spells.weight * factor


def uno_concordance(horizon: float | None) -> Fit[Concordance]:
    table = yield from risk_table()
    factors = share(table.at_risk[0], table.observed) ** 2
    factors[table.grid.times > (horizon or np.inf)] = 0
    grid = table.grid

    def pairs(spells: Spells) -> tuple[np.ndarray, ...]:
        return comparable_pairs(spells, factors[grid.slot(0, spells.stop)])

    return (yield from exact_concordance(pairs))


def brier_scores(horizons: Sequence[float]) -> Fit[np.ndarray]:
    """Column k is the forecast for horizon k."""
    censoring = yield from Censoring.fit(horizons)

    def sums(spells: Spells) -> np.ndarray:
        outcomes = (censoring.weights(horizon, spells) for horizon in horizons)
        squares = [
            weight @ (happened - probability) ** 2
            for (happened, weight), probability in zip(outcomes, spells.x.T, strict=True)
        ]
        return np.array([*squares, spells.weight.sum()])

    summed = yield from total(sums)
    return np.full(len(horizons), np.nan) if summed is None else summed[:-1] / summed[-1]


def integrated(horizons: Sequence[float], scores: np.ndarray) -> float:
    """The mean over the span of the horizons, by the trapezium rule."""
    if len(horizons) == 1:
        return float(scores[0])
    return float(np.diff(horizons) @ (scores[1:] + scores[:-1]) / 2 / (horizons[-1] - horizons[0]))


def _as_flags(censoring: Censoring, horizon: float, spells: Spells) -> tuple[np.ndarray, ...]:
    happened, weight = censoring.weights(horizon, spells)
    known = weight > 0
    return happened[known].astype(float), weight[known], spells.x[known, 0]


def horizon_ranking(horizon: float) -> Fit[Ranking]:
    """Rows with the competing event count among those without the event."""
    censoring = yield from Censoring.fit([horizon])
    return (yield from rank_scores(partial(_as_flags, censoring, horizon), errors=False)).each[0]


def confusion_matrix(horizon: float, threshold: float) -> Fit[pd.DataFrame]:
    censoring = yield from Censoring.fit([horizon])

    def count(spells: Spells) -> np.ndarray:
        happened, weight, score = _as_flags(censoring, horizon, spells)
        return np.bincount((2 * happened + (score >= threshold)).astype(int), weight, 4)

    counts = yield from total(count)
    return pd.DataFrame(
        (np.zeros(4) if counts is None else counts).reshape(2, 2),
        pd.Index(["no event", "event"], name="actual"),
        pd.Index(["no event", "event"], name="predicted"),
    )


def calibration(horizon: float, bands: int = 10) -> Fit[pd.DataFrame]:
    """The columns are the PD by the horizon, then if known the forecast and actual amounts."""

    def unlabelled(spells: Spells) -> tuple[np.ndarray, ...]:
        return spells.status * 0.0, spells.weight, spells.x[:, 0]

    ranking = (yield from rank_scores(unlabelled, errors=False)).each[0]
    cuts = np.unique([ranking.cut_off(step / bands) for step in range(1, bands)])
    censoring = yield from Censoring.fit([horizon])

    def sums(spells: Spells) -> np.ndarray:
        happened, weight = censoring.weights(horizon, spells)
        series = [spells.weight, spells.weight * spells.x[:, 0], weight * happened]
        if spells.x.shape[1] > 1:
            lost = np.where(happened, spells.x[:, 2], 0)
            series += [spells.weight * spells.x[:, 1], weight * lost]
        band = np.searchsorted(cuts, spells.x[:, 0])
        return np.array([np.bincount(band, values, len(cuts) + 1) for values in series]).T

    summed = yield from total(sums)
    names = ["loans", "forecast_events", "actual_events", "forecast_amount", "actual_amount"]
    table = pd.DataFrame(summed[summed[:, 0] > 0], columns=names[: summed.shape[1]])
    return table.rename_axis("band").rename(lambda band: band + 1).reset_index()
