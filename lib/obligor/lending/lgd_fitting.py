"""Learns a model of loss given default from a book as it stood in one month."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.algorithms.solvers.moments import reciprocal
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.blocks import Block, thin
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, through, total
from obligor.core.reserved import HASH
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.lgd import LgdColumns, LgdModel, Workouts, final_lgd
from obligor.lending.moving import moving_features
from obligor.lending.series import LaggedSeries, lagged, signs_of
from obligor.lending.workouts import (
    LEAST_FINISHED,
    WORKOUT_MONTHS,
    as_defaults,
    bands_of_fit,
    best_fit,
    error_of_mean,
)
from obligor.settings.features import TreatmentSettings
from obligor.settings.losses import LgdSettings, MovingFeatureSettings

REALISED = "_obligor_realised"

_PLAUSIBLE = (-1, 3)  # A gain on a sale, or costs on a small balance. Past these it is no share.
_MOST_ROWS = 100_000  # These place the mean within a tenth of a point.
_MANY_BLANKS = 0.02  # Fewer cannot make the workouts that have ended unlike the rest.


class _Counts(NamedTuple):
    """Of loans, except for `rows`."""

    rows: int
    loans: int
    old_enough: int
    blank: int
    too_recent: int
    implausible: int


@dataclass(frozen=True)
class LgdFitter:
    settings: LgdSettings
    moving: Mapping[str, MovingFeatureSettings]
    treatments: TreatmentSettings
    series: tuple[LaggedSeries, ...]
    recovery_months: int
    book: BookAsOf
    economy: MacroSeries

    def fit(self) -> Fit[LgdModel]:
        return through(self._charged_off, self._fit())

    def _charged_off(self, rows: ColumnBatch) -> ColumnBatch:
        """With their features as they were while they were open, as a forecast will see them."""
        seen = np.maximum(rows.number(columns.LANDMARK), rows.number(columns.FIRST))
        rows = self.book.seen(rows.with_numbers(**{columns.LANDMARK: seen}))
        return rows.take(rows.number(columns.STATUS) == columns.CHARGED_OFF)

    def _months_since(self, rows: ColumnBatch) -> np.ndarray:
        """Without dates, every workout counts as long over."""
        now = min(self.book.month, self.book.last_month)
        months = now - rows.number(columns.ORIGIN) - rows.number(columns.STOP)
        return np.fmin(months, max(*WORKOUT_MONTHS, self.recovery_months))

    def _is_too_recent(self, rows: ColumnBatch) -> np.ndarray:
        """Data that runs past the month shows such a loan's later recoveries."""
        cut_back = self.book.month < self.book.last_month
        return cut_back & (self._months_since(rows) < self.recovery_months)

    def _is_known(self, rows: ColumnBatch) -> np.ndarray:
        return ~self._is_too_recent(rows) & ~np.isnan(rows.number(REALISED))

    def _known(self, rows: ColumnBatch) -> ColumnBatch:
        return rows.take(self._is_known(rows))

    def _count(self, rows: ColumnBatch) -> np.ndarray:
        known = self._is_known(rows)
        realised = rows.number(REALISED)
        first = rows.number(columns.FIRST) > 0
        counts = _Counts(
            rows=known.sum(),
            loans=(first & known).sum(),
            old_enough=(first & known & (self._months_since(rows) >= self.recovery_months)).sum(),
            blank=(first & ~known & ~self._is_too_recent(rows)).sum(),
            too_recent=(first & self._is_too_recent(rows)).sum(),
            implausible=(first & known & (realised != realised.clip(*_PLAUSIBLE))).sum(),
        )
        return np.array(counts)

    def _checked_counts(self) -> Fit[_Counts]:
        sums = yield from total(self._count)
        counts = _Counts(*([0] * len(_Counts._fields) if sums is None else sums.tolist()))
        column = self.settings.realised
        if counts.implausible:
            low, high = _PLAUSIBLE
            raise ObligorError(
                f"lgd: {counts.implausible:,} charged-off loans have a {column!r} outside {low} to "
                f"{high}. It must be a share, such as 0.45, and blank where it is unknown."
            )
        if counts.old_enough < LEAST_FINISHED:
            raise ObligorError(
                f"lgd: {counts.old_enough:,} charge-offs have a {column!r} and are "
                f"{self.recovery_months} months old, and a model needs {LEAST_FINISHED}. Lower "
                "`recovery_months`, or give a number."
            )
        return counts

    def _treat(self, names: Sequence[str]) -> Fit[FittedTreatments]:
        def texts_among(rows: ColumnBatch) -> dict[str, int]:
            return {name: 1 for name in names if _is_text(rows.arrow(name).type)}

        categorical = {*(yield from total(texts_among)), *self.treatments.categorical}
        numbers = tuple(name for name in names if name not in categorical)
        texts = tuple(name for name in names if name in categorical)
        roles = Roles(numbers, texts, REALISED, key=HASH)
        profile = yield from profile_data(roles, self.treatments.special_codes)
        return (yield from fit_treatments(profile, self.treatments))

    def _columns(self) -> Fit[LgdColumns]:
        features = self.settings.features
        moving = {name: self.moving[name] for name in features if name in self.moving}
        still = [name for name in features if name not in moving]
        names = list(dict.fromkeys([*still, *(own.column for own in moving.values())]))
        # Pruning could keep a column that only a moving feature reads, in place of a listed one.
        design = (yield from self._treat(still)).treated if still else Design(())
        measured = (yield from self._treat(names)).candidates if moving else design
        return LgdColumns(design, moving_features(moving, measured), self.series)

    def _sample(self, layout: LgdColumns, share: float, rows: ColumnBatch) -> Stack:
        seen = rows.number(columns.START)
        by_month = layout.by_month(rows, seen, rows.number(columns.STOP)[:, None], self.economy)
        x = np.column_stack([self._months_since(rows), layout.design.matrix(rows), *by_month])
        # At least a cent, so that a loan with nothing left to lose still counts as one.
        lost = np.fmax(self.book.principal_lost(rows), 0.01)
        key = rows.integer(HASH).view(np.uint64)
        return thin(share, 0, Block(x, rows.number(REALISED), lost, key)).stacked()

    def _fit(self) -> Fit[LgdModel]:
        counts = yield from self._checked_counts()
        layout = yield from through(self._known, self._columns())
        share = min(_MOST_ROWS / counts.rows, 1)
        sample = Block.unstack(
            (yield from through(self._known, total(self._sample, layout, share)))
        )

        x = sample.x[:, 1:]
        centre = x.mean(axis=0)
        scale = reciprocal(x.std(axis=0).round(9))
        defaults = as_defaults(sample, (x - centre) * scale, self.book.panel)
        # Where unfinished workouts are blank, the quick ones that show may be the best or worst.
        rising = counts.blank < _MANY_BLANKS * counts.loans
        signs = signs_of(lagged(self.economy, self.series))
        best = best_fit(defaults, self.recovery_months, signs, rising)

        values, to_come = np.split(best.slopes.values, [defaults.x.shape[1]])
        slopes = values[1:] * scale
        final = final_lgd(defaults.x @ values, best.logistic)
        finished = defaults.months_since >= max(best.steps, default=0)
        unfinished = round(counts.loans * np.average(~finished, weights=defaults.of_loan))
        workouts = Workouts(
            finished=counts.loans - unfinished,
            unfinished=unfinished,
            blank=counts.blank,
            too_recent=counts.too_recent,
            sampled_share=share,
            months=best.steps,
            completion=1 - np.cumsum(to_come[::-1])[::-1],
            bands=bands_of_fit(defaults, final, finished),
        )
        return LgdModel(
            columns=layout,
            logistic=best.logistic,
            intercept=float(values[0] - slopes @ centre),
            slopes=slopes,
            standard_errors=best.slopes.errors(defaults.loan)[1 : len(values)] * scale,
            mean=float(np.average(final, weights=defaults.weight)),
            workouts=workouts,
            mean_error=error_of_mean(defaults, final, finished),
        )


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string()) or pa.types.is_dictionary(kind)
