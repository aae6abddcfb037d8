"""Features that move with a loan's schedule and with the scenario, such as loan to value.

    value at age t = column x balance(t - 1) / balance(measured) x index(measured) / index(t)

A monthly model learns from them because each spell is cut into episodes, in which they stand still.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.preprocessing.design import Design, Number
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import CENSORED, Spells
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.cash_flows import scheduled_share
from obligor.lending.series import log_level
from obligor.settings.losses import MovingFeatureSettings

_EPISODE_MONTHS = 3  # Balances and prices are nearly straight lines over a quarter.


@stored("moving_feature")
@dataclass(frozen=True)
class MovingFeature:
    name: str
    measured: Number
    """The column, filled and capped. What it then moves to has no cap, so that stress shows."""
    amortises: bool
    index: str | None
    at_snapshot: bool

    def values(
        self, rows: ColumnBatch, seen: np.ndarray, age: np.ndarray, economy: MacroSeries
    ) -> np.ndarray:
        """`age` is rows by months, and `seen` is each row's age at its snapshot."""
        since = seen[:, None] * self.at_snapshot
        values = self.measured.values(rows)[:, None] * np.ones(age.shape)
        if self.amortises:
            terms = rows.number(columns.RATE)[:, None], columns.term_of(rows)[:, None]
            then = scheduled_share(*terms, since)
            values *= scheduled_share(*terms, age - 1) / np.where(then > 0, then, np.inf)
        if self.index:
            origin = rows.number(columns.ORIGIN)[:, None]
            then = log_level(economy, self.index, origin + since)
            values *= np.exp(then - log_level(economy, self.index, origin + age))
        return values


def moving_features(
    settings: Mapping[str, MovingFeatureSettings], treated: Design
) -> tuple[MovingFeature, ...]:
    """`treated` says how each column is filled and capped."""
    numbers = {term.column.lower(): term for term in treated.terms if isinstance(term, Number)}
    features = []
    for name, own in settings.items():
        if own.column.lower() not in numbers:
            raise ObligorError(f"moving_features.{name}: {own.column!r} must hold numbers.")
        measured = replace(numbers[own.column.lower()], transform=None, shift=0.0)
        at_snapshot = own.measured == "snapshot"
        features.append(MovingFeature(name, measured, own.amortises, own.index, at_snapshot))
    return tuple(features)


def _with_columns(spells: Spells, further: Sequence[np.ndarray]) -> Spells:
    return replace(spells, x=np.vstack([spells.x.T, *further]).T)


def episodes(
    features: Sequence[MovingFeature], economy: MacroSeries, rows: ColumnBatch, spells: Spells
) -> Spells:
    """The rows' spells, cut up, with the features as their last columns."""
    counts = np.ceil((spells.stop - spells.start) / _EPISODE_MONTHS).astype(int)
    row = np.repeat(np.arange(len(spells)), counts)
    elapsed = _EPISODE_MONTHS * (np.arange(len(row)) - (np.cumsum(counts) - counts)[row])
    whole = spells.take(row)
    start = whole.start + elapsed
    stop = np.minimum(start + _EPISODE_MONTHS, whole.stop)
    status = np.where(stop == whole.stop, whole.status, CENSORED)
    # The middle of the full episode: that of one cut short would give away its event.
    middle = start[:, None] + (_EPISODE_MONTHS + 1) // 2
    of_episodes = rows.at(row)
    values = [feature.values(of_episodes, whole.start, middle, economy).T for feature in features]
    cut = replace(whole, start=start, stop=stop, status=status, elapsed=elapsed)
    return _with_columns(cut, values)


def months_ahead(
    features: Sequence[MovingFeature],
    economy: MacroSeries,
    rows: ColumnBatch,
    spells: Spells,
    months: int,
) -> Spells:
    """An episode for each coming month of the first row, then of the second, and so on."""
    age = spells.start[:, None] + np.arange(1, months + 1)
    values = [feature.values(rows, spells.start, age, economy).ravel() for feature in features]
    row, elapsed = np.divmod(np.arange(age.size), months)
    ahead = replace(spells.take(row), start=age.ravel() - 1, elapsed=elapsed)
    return _with_columns(ahead, values)
