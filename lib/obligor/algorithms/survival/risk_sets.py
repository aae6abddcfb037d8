"""Cox's partial likelihood and its derivatives from one pass, however the rows are partitioned.

The Hessian needs each row's cumulative hazard, which itself needs a pass. So a pass is given a
guess of it, and the driver corrects the sums for the guess's error: the gradient exactly, and the
Hessian to the order of that error, which vanishes as the fit converges.

Sums of columns are kept for at most `_BAND_CELLS` times by columns. Past that, neighbouring times
share their column means. That only enters those corrections and the Hessian.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obligor.algorithms.solvers.compiled import add_rows, compiled
from obligor.algorithms.survival.grid import TimeGrid, share
from obligor.algorithms.survival.spells import CENSORED, Spells
from obligor.core.blocks import cached_rows
from obligor.core.passes import Fit, total

LARGEST_SCORE = 200.0  # Of a log hazard ratio, so that its square does not overflow.
_BAND_CELLS = 500_000  # 4 MB for each sum that a task sends back.


class _TiedTerms(NamedTuple):
    """The rows of `_tied_terms`."""

    log_risk: np.ndarray
    hazard: np.ndarray
    spared: np.ndarray
    square: np.ndarray
    square_gone: np.ndarray
    square_gone_twice: np.ndarray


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
            gone = event / ties[slot]
            part = weight[slot] / ties[slot]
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
class SpellSlots:
    """Spells on a grid. One that `lingers` has had the competing event, under Fine-Gray."""

    low: np.ndarray
    high: np.ndarray
    late: np.ndarray
    dies: np.ndarray
    lingers: np.ndarray
    """One over the observed weight at its event, or 0."""


@dataclass(frozen=True)
class HazardSums:
    """Running totals from which each spell's sum of a hazard, or of vectors, is read."""

    so_far: np.ndarray
    spared: np.ndarray
    """What Efron's rule takes off for a spell that ends in the slot."""
    afterwards: np.ndarray | None

    @staticmethod
    def of(
        grid: TimeGrid, hazard: np.ndarray, spared: np.ndarray, observed: np.ndarray | None
    ) -> "HazardSums":
        if observed is None:
            return HazardSums(grid.so_far(hazard), spared, None)
        weighted = (hazard.T * observed).T
        return HazardSums(grid.so_far(hazard), spared, grid.still_to_come(weighted) - weighted)

    def over(self, slots: SpellSlots, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        summed = (self.so_far[high] - self.so_far[low]).T - self.spared[high].T * slots.dies
        if self.afterwards is None:
            return summed
        return summed + self.afterwards[high].T * slots.lingers


@dataclass(frozen=True)
class PartialLikelihood:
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
        crossed = np.diff(step, prepend=0) > 0
        first = self.grid.times == -np.inf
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

    def slots_of(self, spells: Spells) -> SpellSlots:
        high = self.grid.slot(spells.stratum, spells.stop)
        low = self.grid.firsts[spells.stratum]
        if (spells.start > -np.inf).any():
            low = self.grid.slot(spells.stratum, spells.start)
        dies = spells.status == self.cause
        lingers = np.zeros(len(spells))
        if self.observed is not None:
            lingers = share((spells.status != CENSORED) & ~dies, self.observed[high])
        return SpellSlots(low, high, self.grid.times[low] > -np.inf, dies, lingers)

    def scored(
        self, slopes: np.ndarray, x: np.ndarray, offset: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The centred columns, and the log of the relative hazard."""
        x = np.subtract(x, self.centre, order="F")
        return x, np.clip(x @ slopes + offset, -LARGEST_SCORE, LARGEST_SCORE)

    def _by_slot(self, slots: SpellSlots, risk: np.ndarray) -> np.ndarray:
        size = len(self.grid)
        net = np.bincount(slots.high, risk, size)
        net -= np.bincount(slots.low, risk * slots.late, size)
        parts = [slots.dies] if self.observed is None else [slots.dies, slots.lingers]
        return np.array([net, *(np.bincount(slots.high, risk * part, size) for part in parts)])

    def _sums(
        self, slopes: np.ndarray, guess: HazardSums, tilt: np.ndarray | None, spells: Spells
    ) -> tuple:
        slots = self.slots_of(spells)
        low = self.band[slots.low]
        high = self.band[slots.high]
        exposed = guess.over(slots, slots.low, slots.high)
        dying = spells.weight * slots.dies
        seen = dying * (1 if tilt is None else tilt[slots.high])

        width = len(slopes)
        by_band = np.zeros((2 if self.observed is None else 3, width, len(self.bands)))
        score, risk = np.empty((2, len(spells)))
        gradient = np.zeros(width)
        products = np.zeros((width, width))
        # Long enough that a column's sums by band are used many times while they are in the cache.
        size = max(cached_rows(width), 2 * len(self.bands))
        for rows in (slice(first, first + size) for first in range(0, len(spells), size)):
            x, score[rows] = self.scored(slopes, spells.x[rows], spells.offset[rows])
            risk[rows] = spells.weight[rows] * np.exp(score[rows])
            expected = np.maximum(risk[rows] * exposed[rows], 0)
            gradient += (seen[rows] - expected) @ x
            add_rows(high[rows], risk[rows], x.T, by_band[0])
            add_rows(low[rows], -risk[rows] * slots.late[rows], x.T, by_band[0])
            add_rows(high[rows], risk[rows] * slots.dies[rows], x.T, by_band[1])
            if self.observed is not None:
                add_rows(high[rows], risk[rows] * slots.lingers[rows], x.T, by_band[2])
            x *= np.sqrt(expected)[:, None]
            products += x.T @ x
        return dying @ score, gradient, products, self._by_slot(slots, risk), by_band

    def _terms(self, by_slot: np.ndarray) -> tuple[np.ndarray, _TiedTerms]:
        at_risk = np.maximum(_at_risk(self.grid, by_slot, self.observed), by_slot[1])
        return at_risk, _TiedTerms(*_tied_terms(at_risk, by_slot[1], self.events, self.ties))

    def null_likelihood(self) -> Fit[float]:
        def sums(spells: Spells) -> tuple[float, np.ndarray]:
            slots = self.slots_of(spells)
            score = spells.offset.clip(-LARGEST_SCORE, LARGEST_SCORE)
            risk = spells.weight * np.exp(score)
            return spells.weight * slots.dies @ score, self._by_slot(slots, risk)

        scores, by_slot = yield from total(sums)
        _, terms = self._terms(by_slot)
        return float(scores - terms.log_risk.sum())

    def evaluate(
        self, slopes: np.ndarray, guess: np.ndarray, tilt: np.ndarray | None = None
    ) -> Fit[PartialLikelihood]:
        """With `tilt`, each slot's part in the gradient and information is multiplied by it."""
        factor = 1 if tilt is None else tilt
        exposure = HazardSums.of(self.grid, guess[0] * factor, guess[1] * factor, self.observed)
        summing = total(self._sums, slopes, exposure, tilt)
        scores, gradient, products, by_slot, by_band = yield from summing
        at_risk, terms = self._terms(by_slot)
        dying = by_slot[1]
        hazard = np.array([terms.hazard, terms.spared])
        dying_share = share(dying, at_risk)

        def banded(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.band, values * factor, len(self.bands))[:, None]

        by_band = by_band.transpose(0, 2, 1)
        in_band = _at_risk(self.bands, by_band, self.observed_by_band)
        mean = share(in_band, at_risk[self._starts_band, None])
        dying_mean = share(by_band[1], np.bincount(self.band, dying)[:, None])

        missed, missed_spared = map(banded, (hazard - guess) * np.array([at_risk, dying]))
        gradient = gradient - (missed * mean - missed_spared * dying_mean).sum(axis=0)
        cross = (mean * banded(terms.square_gone * dying_share)).T @ dying_mean
        information = (
            products
            + (mean * (missed - banded(terms.square))).T @ mean
            - (dying_mean * (missed_spared + banded(terms.square_gone_twice * dying_share**2))).T
            @ dying_mean
            + cross
            + cross.T
        )
        events = banded(self.events).sum() or 1.0
        information *= events / max(events - missed.sum() + missed_spared.sum(), 1e-300)

        of_dying = terms.square_gone * dying_share, terms.square_gone_twice * dying_share
        moments = terms.square, terms.square_gone, *of_dying
        square, gone, dying_gone, dying_gone_twice = (banded(share(x, at_risk)) for x in moments)
        return PartialLikelihood(
            log_likelihood=float(scores - terms.log_risk.sum()),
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
            drift=square * mean - dying_gone * dying_mean,
            spared_drift=gone * mean - dying_gone_twice * dying_mean,
        )

    def hazard_after(self, evaluation: PartialLikelihood, step: np.ndarray) -> np.ndarray:
        """The hazard once the slopes have moved by `step`, to first order."""
        change = np.clip(evaluation.event_mean @ step, -3, 3)
        return evaluation.hazard * np.exp(-change)[self.band]

    def score_residuals(
        self, slopes: np.ndarray, steps: np.ndarray, evaluation: PartialLikelihood
    ) -> Callable[[Spells], np.ndarray]:
        """A function that gives a block's residuals, rows by columns. `steps` is the hazard."""
        hazard = HazardSums.of(self.grid, steps[0], steps[1], self.observed)
        drift = HazardSums.of(
            self.bands, evaluation.drift, evaluation.spared_drift, self.observed_by_band
        )
        means = evaluation.event_mean

        def residuals(spells: Spells) -> np.ndarray:
            slots = self.slots_of(spells)
            x, score = self.scored(slopes, spells.x, spells.offset)
            low = self.band[slots.low]
            high = self.band[slots.high]
            risk = np.exp(score)
            expected = risk * hazard.over(slots, slots.low, slots.high)
            plain = x.T * (slots.dies - expected) - means[high].T * slots.dies
            return ((plain + risk * drift.over(slots, low, high)) * spells.weight).T

        return residuals


def _at_risk(grid: TimeGrid, sums: np.ndarray, observed: np.ndarray | None) -> np.ndarray:
    present = grid.still_to_come(sums[0])
    if observed is None:
        return present
    return present + (grid.previous(grid.so_far(sums[2])).T * observed).T
