"""Puts a model whose columns stand still, such as Cox's or a forest, under scenarios.

    log odds in a month = the model's + by_time[t] + (series, moving features) . slopes

The model has already credited age and each moving feature's first value with part of what the
economy did. So those get a correction, fitted together with the slopes, which it would else bias.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.algorithms.solvers.losses import log_odds, logistic
from obligor.algorithms.solvers.moments import reciprocal
from obligor.algorithms.survival.hazards import CAUSES
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import EVENT, Spells
from obligor.core.blocks import Block, Draw, in_sample, scramble, uniform
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, total
from obligor.core.reserved import HASH
from obligor.core.stored import stored
from obligor.lending import book as columns
from obligor.lending.moving import MovingFeature
from obligor.lending.series import LaggedSeries, lagged, rows_at, signs_of
from obligor.lending.slopes import RowTerms, fit_slopes

_KNOTS = np.array([1, 3, 6, 12, 18, 24, 36, 48, 72, 120, 240])  # Hazards bend most early on.
_MOST_ENDINGS = 100_000  # Enough to place a slope within a few thousandths of a spread.
_OTHER_MONTHS = 300_000  # Three for each ending lose little against all of them.

BaseForecast = Callable[[ColumnBatch, np.ndarray], Iterator[tuple[np.ndarray, Spells, np.ndarray]]]
"""From rows and the months wanted of each: chunks of row numbers, spells and probabilities."""


@stored("effect_columns")
@dataclass(frozen=True)
class EffectColumns:
    series: tuple[LaggedSeries, ...]
    moving: tuple[MovingFeature, ...]
    from_snapshots: bool
    knots: np.ndarray

    @property
    def names(self) -> list[str]:
        """Those of the first columns. The others are corrections."""
        return [term.name for term in self.series] + [feature.name for feature in self.moving]

    def each(
        self, rows: ColumnBatch, spells: Spells, months: int, economy: MacroSeries
    ) -> Iterator[np.ndarray]:
        """Each column, as rows by months ahead."""
        age = spells.start[:, None] + np.arange(1, months + 1)
        series = lagged(economy, self.series)
        date = rows_at(series, spells.origin[:, None] + age)
        for path in series.values.T:
            yield path[date]
        for feature in self.moving:
            yield feature.values(rows, spells.start, age, economy)
        for feature in self.moving:
            yield np.broadcast_to(feature.measured.values(rows)[:, None], age.shape)
        time = age - spells.start[:, None] * self.from_snapshots
        # A stretch that no loan has reached has no slope, so the last correction holds past it.
        for first, last in pairwise(self.knots):
            yield time.clip(first, last)
        yield np.ones(age.shape)


def _log_odds_by_cause(probabilities: np.ndarray) -> np.ndarray:
    """That of payoff is given no charge-off."""
    charge_off, payoff = probabilities
    return log_odds(np.array([charge_off, payoff / np.maximum(1 - charge_off, 1e-12)]))


@stored("scenario_effects")
@dataclass(frozen=True)
class ScenarioEffects:
    columns: EffectColumns
    slopes: np.ndarray
    """Causes by columns; likewise the errors."""
    standard_errors: np.ndarray

    def applied(
        self, probabilities: np.ndarray, rows: ColumnBatch, spells: Spells, economy: MacroSeries
    ) -> np.ndarray:
        scores = _log_odds_by_cause(probabilities)
        values = self.columns.each(rows, spells, probabilities.shape[2], economy)
        for slopes, column in zip(self.slopes.T, values, strict=True):
            scores += slopes[:, None, None] * column
        charge_off, payoff = expit(scores) * (probabilities > 0)
        return np.array([charge_off, (1 - charge_off) * payoff])

    def summary(self) -> pd.DataFrame:
        terms = self.columns.names
        shown = slice(len(terms))
        return pd.concat(
            pd.DataFrame(
                {
                    "cause": cause,
                    "term": terms,
                    "coefficient": slopes[shown],
                    "std_error": errors[shown],
                }
            )
            for cause, slopes, errors in zip(
                CAUSES.values(), self.slopes, self.standard_errors, strict=True
            )
        )


def _months_at_risk(rows: ColumnBatch) -> np.ndarray:
    """Before maturity, as these models were fitted."""
    stop = np.minimum(rows.number(columns.STOP), columns.term_of(rows) - 1)
    return np.maximum(stop - rows.number(columns.START), 0).astype(int)


def _count(rows: ColumnBatch) -> np.ndarray:
    """The endings, and the months at risk."""
    return np.array([(rows.number(columns.STATUS) > 0).sum(), _months_at_risk(rows).sum()])


def _sample_months(
    base: BaseForecast,
    layout: EffectColumns,
    economy: MacroSeries,
    loan_share: float,
    month_share: float,
    rows: ColumnBatch,
) -> Stack | None:
    """Every ending of some loans, and some other months. The first columns are the log odds."""
    drawn = in_sample(rows.integer(HASH).view(np.uint64), loan_share)
    rows = rows.take(drawn & (_months_at_risk(rows) > 0))
    at_risk = _months_at_risk(rows)
    stacks = []
    for chunk, spells, probabilities in base(rows, at_risk) if len(rows) else ():
        ahead = np.arange(1, probabilities.shape[2] + 1)
        ending = spells.status[:, None] * (spells.start[:, None] + ahead == spells.stop[:, None])
        keys = scramble(spells.key + spells.start.astype(np.uint64))[:, None]
        kept = uniform(keys + ahead.astype(np.uint64), Draw.FOLD, 0) < month_share
        kept = (kept | (ending > 0)) & (ahead <= at_risk[chunk, None])
        values = layout.each(rows.at(chunk), spells, len(ahead), economy)
        x = np.array([column[kept] for column in (*_log_odds_by_cause(probabilities), *values)])
        weight = np.where(ending[kept] > 0, 1, 1 / month_share)
        key = spells.key[np.nonzero(kept)[0]]
        stacks.append(Block(x.T, ending[kept].astype(float), weight, key).stacked())
    return sum(stacks[1:], stacks[0]) if stacks else None


def _fit_cause(months: Block, cause: int, signs: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and their errors. The last column is the constant."""
    months = months.take((months.y != EVENT) | (cause == EVENT))
    offset = months.x[:, cause - 1]
    x = months.x[:, len(CAUSES) :]
    happened = (months.y == cause).astype(float)
    centre = np.append(x[:, :-1].mean(axis=0), 0)
    scale = np.append(reciprocal(x[:, :-1].std(axis=0).round(9)), 1)
    x = (x - centre) * scale

    def terms_at(slopes: np.ndarray) -> RowTerms:
        loss, slope, curvature = months.weight * np.array(logistic(offset + x @ slopes, happened))
        return RowTerms(loss, slope, curvature, x)

    all_signs = np.pad(np.array(signs, int), (0, len(scale) - len(signs)))
    fitted = fit_slopes(terms_at, np.zeros(len(scale)), all_signs)
    slopes = fitted.values * scale
    slopes[-1] -= slopes @ centre
    return slopes, fitted.errors(np.unique(months.key, return_inverse=True)[1]) * scale


def fit_scenario_effects(
    base: BaseForecast,
    series: tuple[LaggedSeries, ...],
    moving: tuple[MovingFeature, ...],
    economy: MacroSeries,
    from_snapshots: bool,
) -> Fit[ScenarioEffects]:
    """Runs on the rows of `BookAsOf.seen`."""
    endings, months = yield from total(_count)
    loan_share = min(_MOST_ENDINGS / endings, 1)
    month_share = min(_OTHER_MONTHS / (loan_share * months), 1)
    layout = EffectColumns(series, moving, from_snapshots, _KNOTS)
    sampling = partial(_sample_months, base, layout, economy, loan_share, month_share)
    sample = Block.unstack((yield from total(sampling)))
    read = lagged(economy, series)
    fits = [_fit_cause(sample, cause, signs_of(read, cause)) for cause in CAUSES]
    slopes, errors = map(np.array, zip(*fits, strict=True))
    return ScenarioEffects(layout, slopes, errors)
