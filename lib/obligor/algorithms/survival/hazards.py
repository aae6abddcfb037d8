"""Fits monthly logistic hazards of charge-off and payoff. `hazard_model` has their equation."""

from functools import partial
from typing import NamedTuple

import numpy as np

from obligor.algorithms.solvers.moments import Moments, distinct_columns, reciprocal, why_dropped
from obligor.algorithms.survival.hazard_fitting import SANDWICH_ROWS, CauseFitter, FittedCause
from obligor.algorithms.survival.hazard_model import (
    CAUSES,
    TREND_MONTHS,
    HazardLayout,
    LogisticHazards,
    horizon_shares,
)
from obligor.algorithms.survival.hazard_priors import HazardPrior, column_spreads, repeats_of_events
from obligor.algorithms.survival.months import MAX_MONTHS, NO_TERM, MacroSeries, in_months
from obligor.algorithms.survival.spells import COMPETING, EVENT, Spells
from obligor.algorithms.survival.time_effects import CALENDAR, VINTAGE, TimePath
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.passes import Fit, through, together, total
from obligor.errors import ObligorError
from obligor.settings.survival import BookHazardSettings, LogisticHazardSettings

HORIZONS = {EVENT: (1, 2, 3, 4, 5, 6, 12, 24), COMPETING: (1, 2, 4, 12)}
"""A snapshot's columns have slopes at these months ahead. Arrears mature within the first six."""
_START_ROWS = 30_000  # A fit on this many starts close enough to save most passes.
_MOST_CURVES = 4  # Each term's curve adds about 80 parameters to the Hessian.


class _Counts(NamedTuple):
    by_term: np.ndarray
    """Weighted months at risk."""
    by_stop: np.ndarray
    events: dict[int, np.ndarray]
    """For each cause, horizons by columns: its events where the column is not 0, and then all."""
    origins: dict[float, int]
    dates: dict[float, int]
    """Its keys include the first and the last month at risk."""


def _count(horizons: dict[int, np.ndarray], spells: Spells) -> tuple:
    start = np.floor(np.maximum(spells.start, 0))
    stop = np.ceil(spells.stop).clip(1, MAX_MONTHS)
    term = np.minimum(spells.term, NO_TERM).round().astype(int)
    origin = np.nan_to_num(spells.origin)
    events = {}
    for cause, knots in horizons.items():
        ended = spells.status == cause
        present = np.column_stack([spells.x[ended] != 0, np.ones(ended.sum())])
        events[cause] = horizon_shares(knots, (stop - start + spells.elapsed)[ended]).T @ present
    counts = _Counts(
        by_term=np.bincount(term, spells.weight * (stop - start), NO_TERM + 1),
        by_stop=np.bincount(stop.astype(int), None, MAX_MONTHS + 1),
        events=events,
        origins=dict.fromkeys((origin.min(), origin.max()), 1),
        dates=dict.fromkeys(((origin + start).min() + 1, (origin + stop).max()), 1),
    )
    return tuple(counts)


def _layout(counts: _Counts, centre: np.ndarray) -> HazardLayout:
    by_term = counts.by_term
    common = np.argsort(-by_term, kind="stable")[:_MOST_CURVES]
    terms = np.sort(common[by_term[common] >= min(0.02 * by_term.sum(), by_term.max())])
    oldest = np.flatnonzero(counts.by_stop)[-1]
    ages = max(oldest, min(oldest + TREND_MONTHS, terms[-1]))
    return HazardLayout(centre, terms, int(ages))


def _prior(
    settings: LogisticHazardSettings,
    economy: MacroSeries,
    counts: _Counts,
    layout: HazardLayout,
    spreads: np.ndarray,
    repeats: float,
    dated: bool,
) -> HazardPrior:
    first = min(counts.origins)
    last = max(counts.dates)
    calendar = vintage = None
    if dated and isinstance(settings, BookHazardSettings):
        if settings.calendar_effects:
            calendar = CALENDAR, TimePath.over(min(counts.dates), last)
        if settings.vintage_effects:
            vintage = VINTAGE, TimePath.over(first, max(counts.origins))
    if not (calendar or vintage or economy.names):
        last = first
    macro_spreads = reciprocal(economy.values.std(axis=0)) / np.sqrt(settings.shrinkage)
    centred = economy.between(first, last, economy.values.mean(axis=0))
    return HazardPrior(
        layout, centred, settings, spreads, macro_spreads, calendar, vintage, repeats
    )


def fit_logistic_hazards(
    schema: TrainingSchema,
    settings: LogisticHazardSettings,
    economy: MacroSeries | None = None,
    from_snapshots: bool = False,
    keyed: bool = False,
    causes: tuple[int, ...] = (1, 2),
) -> Fit[LogisticHazards]:
    economy = economy or MacroSeries()
    horizons = {cause: np.array(HORIZONS[cause] if from_snapshots else [1]) for cause in CAUSES}
    first = {
        "moments": total(lambda spells: Moments.of(spells.as_block())),
        "rows": sample(schema, _START_ROWS, 0, Spells),
        "counts": total(_count, horizons),
    }
    moments, rows, counted = (yield from together(first)).values()
    counts = _Counts(*counted)
    if not counts.events[EVENT].any():
        raise ObligorError("No row has the event 1, so there is nothing to fit.")
    used = distinct_columns(moments.correlation[:-1, :-1])
    layout = _layout(counts, moments.mean[:-1])
    dated = not np.isnan(rows.origin).any()

    fits = {}
    for cause in (cause for cause in causes if counts.events[cause].any()):
        own = in_months(cause, rows)
        repeats = repeats_of_events(own) if from_snapshots else 1.0
        spreads = column_spreads(rows, moments.spread[:-1] * used, repeats)
        prior = _prior(settings, economy, counts, layout, spreads, repeats, dated)
        objective = prior.objective(cause, horizons[cause], float(counts.by_term.sum()))
        fitter = CauseFitter(cause, prior, objective, counts.events[cause], schema, keyed)
        fits[cause] = through(partial(in_months, cause), fitter.fit(own, len(rows) == schema.rows))
    fitted: dict[int, FittedCause] = yield from together(fits)
    notes = [note for fit in fitted.values() for note in fit.notes]
    if settings.robust:
        notes += schema.sample_note("Standard errors are clustered on", SANDWICH_ROWS)
    return LogisticHazards(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, np.flatnonzero(used)),
        notes=tuple(notes),
        layout=layout,
        macro_names=economy.names,
        macro_centre=economy.values.mean(axis=0),
        parts=tuple(part for fit in fitted.values() for part in fit.parts),
        fading=True,
        calendar={cause: fit.calendar for cause, fit in fitted.items() if fit.calendar},
        vintage={cause: fit.vintage for cause, fit in fitted.items() if fit.vintage},
        uncertainty={cause: fit.uncertainty for cause, fit in fitted.items()},
    )
