"""Fits a scorecard again and again on rows in memory, and bins only the columns that changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from obligor.algorithms.ensemble.calibration import calibrate
from obligor.algorithms.ensemble.folds import fold_of
from obligor.algorithms.learners.final_points import FinalPoints
from obligor.algorithms.learners.points import PointsScale, PointsTable
from obligor.algorithms.learners.scorecard import Binned, check_edits, fit_points, optimal_bins
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import run
from obligor.errors import ObligorError
from obligor.settings.learners import BinningSettings, ScorecardSettings, ScoreSettings


@dataclass(frozen=True)
class Fitter:
    """Fits on one set of rows."""

    design: Design
    special: dict[str, tuple[float, ...]]
    rows: Block
    _binned: dict[str, list[Binned]] = field(default_factory=dict)
    """By the column and the settings that bear on its bins."""

    def _schema(self, design: Design) -> TrainingSchema:
        return TrainingSchema(design.names, len(self.rows), True, design.terms, self.special)

    def trends(self, name: str, settings: BinningSettings) -> list[Binned]:
        own = dict(settings.only([name])) | {"leave_out": ()}
        narrowed = BinningSettings(**{key: own[key] for key in BinningSettings.model_fields})
        key = f"{name!r} {narrowed!r}"
        if key not in self._binned:
            column = self.design.names.index(name)
            rows = self.rows.with_x(self.rows.x[:, column : column + 1])
            schema = self._schema(self.design.select([name]))
            (self._binned[key],) = run(optimal_bins(schema, narrowed), [rows])
        return self._binned[key]

    def fit(self, settings: ScorecardSettings) -> PointsTable:
        schema = self._schema(self.design)
        check_edits(schema, settings)
        trends = [self.trends(name, settings) for name in schema.names]
        return run(fit_points(schema, settings, trends), [self.rows])


def _joined(blocks: Sequence[Block]) -> Block:
    first, *others = (block.stacked() for block in blocks)
    return Block(*sum(others, first).arrays())


@dataclass(frozen=True)
class Refitter:
    """Gives what the bad-account job gives on the same rows."""

    final: Fitter
    checks: Sequence[tuple[Fitter, Block]]
    """Held-out rows, each with a fitter that does not see them."""
    training: Block
    """The development and in-time rows."""
    held_out: Block
    """Those of all the checks."""

    @staticmethod
    def of(development: Fitter, in_time: Block, folds: int, seed: int) -> "Refitter":
        """Without folds, the in-time rows are held out."""
        training = _joined([development.rows, in_time])
        if not folds:
            return Refitter(development, [(development, in_time)], training, in_time)

        def fitter(rows: Block) -> Fitter:
            return Fitter(development.design, development.special, rows)

        fold = fold_of(training.key, folds, seed)
        checks = [
            (fitter(training.take(fold != number)), training.take(fold == number))
            for number in range(folds)
        ]
        return Refitter(fitter(training), checks, training, _joined([rows for _, rows in checks]))

    def fit(
        self, settings: ScorecardSettings, in_folds: ScorecardSettings, points: ScoreSettings
    ) -> tuple[FinalPoints, np.ndarray]:
        """The calibrated table, and scores of the held-out rows."""
        fitted = self.final.fit(settings)
        if not fitted.characteristics:
            raise ObligorError("No column would be left in the scorecard, so nothing was changed.")
        log_odds = np.concatenate(
            [
                (fitted if fitter is self.final else fitter.fit(in_folds)).predict(rows.x)
                for fitter, rows in self.checks
            ]
        )
        held_out = self.held_out.with_x(log_odds[:, None])
        training = self.training.with_x(fitted.predict(self.training.x)[:, None])
        calibration = run(calibrate(lambda _: held_out, lambda rows: rows), [training])
        scale = PointsScale.of(points)
        design = self.final.design
        card = FinalPoints.of(design, fitted, calibration, scale, points.round, points.set)
        tables = zip(card.characteristics, card.points, strict=True)
        scores = sum(own[characteristic.cell(self.held_out.x)] for characteristic, own in tables)
        # The table's own points, rounded or set, less what it owes to having seen each row.
        seen = fitted.predict(self.held_out.x) - log_odds
        return card, scores + scale.factor * calibration.slope * seen
