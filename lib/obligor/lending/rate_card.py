"""Sets each amount and term's rate as a rising staircase over personal risk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, total
from obligor.lending.pricing import Pricer, RateCard

_MOST_STEPS = 1000  # Of risk. About one applicant in this many then pays a notch more than needed.
_LEAST_STEPS = 100  # The same for the largest grids.
_MOST_CELLS = 1_000_000  # Steps by offers, which each task sums for each hurdle.
_ROUNDING = 1e-9  # Keeps a step's edge off the applicant who set it, whose last digits may vary.
_RATE_AVERSION = 5.0
"""Where applicants of one step need different rates, the card charges a point more only if 5%
more of them then clear the hurdle. Where they need the same, it has no effect."""


@dataclass(frozen=True)
class FittedCard:
    card: RateCard
    table: pd.DataFrame
    """Each run of personal PD over which an amount and term has one rate, and is offered."""


def rising_path(gains: np.ndarray) -> np.ndarray:
    """From steps by products by rates: each step's rate, never falling, of the most total gain.

    Ties go to the lower rate.
    """
    best = gains.copy()
    for step in range(1, len(best)):
        best[step] += np.maximum.accumulate(best[step - 1], axis=1)
    steps, products, rates = gains.shape
    path = np.full((steps + 1, products), rates - 1)
    for step in reversed(range(steps)):
        reachable = np.arange(rates) <= path[step + 1, :, None]
        path[step] = np.where(reachable, best[step], -np.inf).argmax(axis=1)
    return path[:-1]


def _step_edges(pricer: Pricer) -> Fit[np.ndarray]:
    """Each step's upper edge. No step lies across two bands of support."""
    (risks,) = (yield from total(lambda rows: Stack(pricer.personal.personal(rows)))).arrays()
    steps = np.clip(_MOST_CELLS // len(pricer.grid), _LEAST_STEPS, _MOST_STEPS)
    edges = np.quantile(risks, np.arange(1, steps + 1) / steps, method="higher") + _ROUNDING
    return np.unique([*edges, *pricer.support.edges[0][1:], np.inf])


def fit_cards(
    pricer: Pricer, hurdles: Sequence[float], maximises_profit: bool
) -> Fit[dict[float, FittedCard]]:
    """A card for each hurdle. Runs on a sample of applicants, whose risks the driver holds.

    The grid must be every combination of amount, term and rate, in rising order.
    """
    # One applicant's income and request choose among amounts and terms, and never move a rate.
    impersonal = replace(pricer.limits, income=None, max_amount=None, up_to_asked=False)
    pricer = replace(pricer, limits=impersonal, card=None)
    edges = yield from _step_edges(pricer)

    def sums(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray]:
        step = np.searchsorted(edges, pricer.personal.personal(rows), side="right")
        gains = np.zeros((len(hurdles), len(pricer.grid), len(edges)))
        for priced in pricer.price(rows, "supported"):
            gain = np.exp(-_RATE_AVERSION * priced["rate"])
            gain = priced["expected_profit"] if maximises_profit else gain
            own_step = step[priced["rows"]]
            for by_offer, hurdle in zip(gains, hurdles, strict=True):
                clears = priced["within_limits"] & (priced["return"] > hurdle)
                by_offer[priced["number"]] = np.bincount(own_step, gain * clears, len(edges))
        return gains, np.bincount(step, minlength=len(edges))

    gains, applicants = yield from total(sums)
    rates = np.unique(pricer.grid[:, 2])
    seen = applicants > 0
    edges = np.append(edges[seen][:-1], np.inf)
    cards = {}
    for hurdle, by_offer in zip(hurdles, gains, strict=True):
        by_step = by_offer.T[seen].reshape(len(edges), -1, len(rates))
        path = rising_path(by_step)
        bounds = np.append(-np.inf, edges)
        steps_below = (path[:, :, None] < np.arange(len(rates) + 1)).sum(axis=0)
        risk_from = bounds[steps_below[:, :-1]].ravel()
        risk_below = bounds[steps_below[:, 1:]].ravel()
        is_offered = np.take_along_axis(by_step, path[:, :, None], axis=2)[:, :, 0] > 0
        offered_rates = np.where(is_offered, rates[path], -1.0)
        products = pricer.grid[:: len(rates), :2]
        card = RateCard(risk_from, risk_below, hurdle, maximises_profit)
        cards[hurdle] = FittedCard(card, _runs(products, offered_rates, bounds, pricer))
    return cards


def _runs(
    products: np.ndarray, rates: np.ndarray, bounds: np.ndarray, pricer: Pricer
) -> pd.DataFrame:
    """`rates` is steps by products, and negative where nothing is offered."""
    pds = expit(np.minimum(bounds, pricer.support.edges[0][-1]))
    runs = []
    for (amount, term), by_step in zip(products, rates.T, strict=True):
        starts = np.flatnonzero(np.diff(by_step, prepend=-np.inf))
        for start, end in zip(starts, [*starts[1:], len(by_step)], strict=True):
            if by_step[start] >= 0:
                runs.append((amount, term, by_step[start], pds[start], pds[end]))
    return pd.DataFrame(runs, columns=["amount", "term", "rate", "pd_from", "pd_to"])
