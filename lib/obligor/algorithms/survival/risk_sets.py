"""Cox's partial likelihood and its derivatives from one pass, however the rows are partitioned.

The Hessian needs each row's cumulative hazard, which itself needs a pass. So a pass is given a
guess of it, and the driver corrects the sums for the guess's error: the gradient exactly, and the
Hessian to the order of that error, which vanishes as the fit converges.

Sums of columns are kept for at most `_BAND_CELLS` times by columns. Past that, neighbouring times
share their column means. That only enters those corrections and the Hessian.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obligor.algorithms.solvers.compiled import add_rows, compiled
from obligor.algorithms.survival.grid import TimeGrid, share
from obligor.algorithms.survival.spells import CENSORED, Spells
from obligor.core.blocks import cached_rows
from obligor.core.passes import Fit, total

LARGEST_SCORE = 200.0
_BAND_CELLS = 500_000


@compiled
def _tied_terms(
    at_risk: np.ndarray, dying: np.ndarray, weight: np.ndarray, ties: np.ndarray
) -> np.ndarray:
    """With f the share of the tied risk already gone and D = at_risk - f * dying, each slot's
    weighted sums of log D, 1/D, f/D, and at_risk^2/D^2 times 1, f and f^2.
    """
    terms = np.zeros((6, len(at_risk)))
    for slot in range(len(at_risk)):
        for event in range(ties[slot]):
            gone, part = event / ties[slot], weight[slot] / ties[slot]
            left = at_risk[slot] - gone * dying[slot]
            square = part * (at_risk[slot] / left) ** 2
            terms[0, slot] += part * np.log(left)
            terms[1, slot] += part / left
            terms[2, slot] += part * gone / left
            terms[3, slot] += square
            terms[4, slot] += square * gone
            terms[5, slot] += square * gone * gone
    return terms


@dataclass(frozen=True)
class Placed:
    """Spells on a grid. One that `lingers` has had the competing event, under Fine-Gray."""

    low: np.ndarray
    high: np.ndarray
    late: np.ndarray
    dies: np.ndarray
    lingers: np.ndarray
    """One over the observed weight at its event, or 0."""


@dataclass(frozen=True)
class Exposure:
    """Running totals from which each spell's sum of a hazard, or of vectors, is read."""

    so_far: np.ndarray
    spared: np.ndarray
    """What Efron's rule takes off for a spell that ends in the slot."""
    afterwards: np.ndarray | None

    @staticmethod
    def of(
        grid: TimeGrid, hazard: np.ndarray, spared: np.ndarray, observed: np.ndarray | None
    ) -> "Exposure":
        if observed is None:
            return Exposure(grid.so_far(hazard), spared, None)
        weighted = (hazard.T * observed).T
        return Exposure(grid.so_far(hazard), spared, grid.still_to_come(weighted) - weighted)

    def over(self, placed: Placed, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        summed = (self.so_far[high] - self.so_far[low]).T - self.spared[high].T * placed.dies
        return (
            summed if self.afterwards is None else summed + self.afterwards[high].T * placed.lingers
        )


@dataclass(frozen=True)
class Evaluation:
    """The likelihood at one point. Vectors are in the columns' own units."""

    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray
    second_moment: np.ndarray
    hazard: np.ndarray
    """By slot: the baseline's steps, then what the dying are spared."""
    guess_error: float
    risk_mean: np.ndarray
    """Bands by columns; likewise the rest, which make the score residuals."""
    event_mean: np.ndarray
    drift: np.ndarray
    spared_drift: np.ndarray


@dataclass(frozen=True)
class RiskSets:
    grid: TimeGrid
    events: np.ndarray
    ties: np.ndarray
    """The events of each slot that Efron's rule tells apart: one, under Breslow's."""
    cause: int
    centre: np.ndarray
    observed: np.ndarray | None = None
    """For Fine-Gray, `RiskTable.observed`."""

    @cached_property
    def _starts_band(self) -> np.ndarray:
        bands = _BAND_CELLS // (len(self.centre) + 1)
        if len(self.grid) <= bands:
            return np.ones(len(self.grid), bool)
        step = np.cumsum(self.events) * (bands / self.events.sum()) // 1
        crossed, first = np.diff(step, prepend=0) > 0, self.grid.times == -np.inf
        return first | crossed | np.roll(first | (np.diff(step, prepend=0) > 1), 1)

    @cached_property
    def bands(self) -> TimeGrid:
        return self.grid.subset(self._starts_band)

    @cached_property
    def band(self) -> np.ndarray:
        return np.cumsum(self._starts_band) - 1

    @property
    def observed_by_band(self) -> np.ndarray | None:
        return None if self.observed is None else self.observed[self._starts_band]

    def first_guess(self) -> np.ndarray:
        return share(self.events, self.grid.still_to_come(self.events)) * np.array([[1], [0]])

    def place(self, spells: Spells) -> Placed:
        high = self.grid.slot(spells.stratum, spells.stop)
        low = self.grid.firsts[spells.stratum]
        if (spells.start > -np.inf).any():
            low = self.grid.slot(spells.stratum, spells.start)
        dies, lingers = spells.status == self.cause, np.zeros(len(spells))
        if self.observed is not None:
            lingers = share((spells.status != CENSORED) & ~dies, self.observed[high])
        return Placed(low, high, self.grid.times[low] > -np.inf, dies, lingers)

    def scored(
        self, slopes: np.ndarray, x: np.ndarray, offset: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The centred columns, and the log of the relative hazard."""
        x = np.subtract(x, self.centre, order="F")
        return x, np.clip(x @ slopes + offset, -LARGEST_SCORE, LARGEST_SCORE)

    def _by_slot(self, placed: Placed, risk: np.ndarray) -> np.ndarray:
        size = len(self.grid)
        net = np.bincount(placed.high, risk, size) - np.bincount(
            placed.low, risk * placed.late, size
        )
        parts = [placed.dies] if self.observed is None else [placed.dies, placed.lingers]
        return np.array([net, *(np.bincount(placed.high, risk * each, size) for each in parts)])

    def _sums(
        self, slopes: np.ndarray, guess: Exposure, tilt: np.ndarray | None, spells: Spells
    ) -> tuple:
        placed = self.place(spells)
        low, high = self.band[placed.low], self.band[placed.high]
        exposed, dying = guess.over(placed, placed.low, placed.high), spells.weight * placed.dies
        seen = dying * (1 if tilt is None else tilt[placed.high])

        width = len(slopes)
        by_band = np.zeros((2 if self.observed is None else 3, width, len(self.bands)))
        score, risk = np.empty((2, len(spells)))
        gradient, products = np.zeros(width), np.zeros((width, width))
        # Long enough that a column's sums by band are used many times while they are in the cache.
        size = max(cached_rows(width), 2 * len(self.bands))
        for at in (slice(first, first + size) for first in range(0, len(spells), size)):
            x, score[at] = self.scored(slopes, spells.x[at], spells.offset[at])
            risk[at] = spells.weight[at] * np.exp(score[at])
            expected = np.maximum(risk[at] * exposed[at], 0)
            gradient += (seen[at] - expected) @ x
            add_rows(high[at], risk[at], x.T, by_band[0])
            add_rows(low[at], -risk[at] * placed.late[at], x.T, by_band[0])
            add_rows(high[at], risk[at] * placed.dies[at], x.T, by_band[1])
            if self.observed is not None:
                add_rows(high[at], risk[at] * placed.lingers[at], x.T, by_band[2])
            x *= np.sqrt(expected)[:, None]
            products += x.T @ x
        return dying @ score, gradient, products, self._by_slot(placed, risk), by_band

    def _terms(self, by_slot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at_risk = np.maximum(_at_risk(self.grid, by_slot, self.observed), by_slot[1])
        return at_risk, _tied_terms(at_risk, by_slot[1], self.events, self.ties)

    def null_likelihood(self) -> Fit[float]:
        def sums(spells: Spells) -> tuple[float, np.ndarray]:
            placed, score = self.place(spells), spells.offset.clip(-LARGEST_SCORE, LARGEST_SCORE)
            risk = spells.weight * np.exp(score)
            return spells.weight * placed.dies @ score, self._by_slot(placed, risk)

        scores, by_slot = yield from total(sums)
        return float(scores - self._terms(by_slot)[1][0].sum())

    def evaluate(
        self, slopes: np.ndarray, guess: np.ndarray, tilt: np.ndarray | None = None
    ) -> Fit[Evaluation]:
        """With `tilt`, each slot's part in the gradient and information is multiplied by it."""
        factor = 1 if tilt is None else tilt
        exposure = Exposure.of(self.grid, guess[0] * factor, guess[1] * factor, self.observed)
        scores, gradient, products, by_slot, by_band = yield from total(
            self._sums, slopes, exposure, tilt
        )
        (at_risk, terms), dying = self._terms(by_slot), by_slot[1]
        hazard, dying_share = terms[1:3], share(dying, at_risk)

        def banded(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.band, values * factor, len(self.bands))[:, None]

        by_band = by_band.transpose(0, 2, 1)
        in_band = _at_risk(self.bands, by_band, self.observed_by_band)
        mean = share(in_band, at_risk[self._starts_band, None])
        dying_mean = share(by_band[1], np.bincount(self.band, dying)[:, None])

        missed, missed_spared = map(banded, (hazard - guess) * np.array([at_risk, dying]))
        gradient = gradient - (missed * mean - missed_spared * dying_mean).sum(axis=0)
        cross = (mean * banded(terms[4] * dying_share)).T @ dying_mean
        information = (
            products
            + (mean * (missed - banded(terms[3]))).T @ mean
            - (dying_mean * (missed_spared + banded(terms[5] * dying_share**2))).T @ dying_mean
            + cross
            + cross.T
        )
        events = banded(self.events).sum() or 1.0
        information *= events / max(events - missed.sum() + missed_spared.sum(), 1e-300)

        per_risk = [
            banded(share(each, at_risk)) for each in (*terms[3:5], *terms[4:] * dying_share)
        ]
        return Evaluation(
            log_likelihood=float(scores - terms[0].sum()),
            gradient=gradient,
            information=information,
            second_moment=np.diag(products) + (np.abs(missed) * mean**2).sum(axis=0),
            hazard=hazard,
            guess_error=float(np.abs(missed).sum() / events),
            risk_mean=mean,
            event_mean=share(
                banded(hazard[0] * at_risk) * mean - banded(hazard[1] * dying) * dying_mean,
                banded(self.events),
            ),
            drift=per_risk[0] * mean - per_risk[2] * dying_mean,
            spared_drift=per_risk[1] * mean - per_risk[3] * dying_mean,
        )

    def hazard_after(self, found: Evaluation, step: np.ndarray) -> np.ndarray:
        """The hazard once the slopes have moved by `step`, to first order."""
        change = np.clip(found.event_mean @ step, -3, 3)
        return found.hazard * np.exp(-change)[self.band]

    def score_residuals(
        self,
        slopes: np.ndarray,
        hazard: Exposure,
        drift: Exposure,
        means: np.ndarray,
        spells: Spells,
    ) -> np.ndarray:
        placed, (x, score) = self.place(spells), self.scored(slopes, spells.x, spells.offset)
        low, high, risk = self.band[placed.low], self.band[placed.high], np.exp(score)
        expected = risk * hazard.over(placed, placed.low, placed.high)
        residuals = x.T * (placed.dies - expected) - means[high].T * placed.dies
        return ((residuals + risk * drift.over(placed, low, high)) * spells.weight).T


def _at_risk(grid: TimeGrid, sums: np.ndarray, observed: np.ndarray | None) -> np.ndarray:
    present = grid.still_to_come(sums[0])
    if observed is None:
        return present
    return present + (grid.previous(grid.so_far(sums[2])).T * observed).T
