"""Fits a scorecard again and again on rows in memory, and bins only the columns that changed."""

from dataclasses import dataclass, field

import numpy as np

from obligor.algorithms.ensemble.calibration import calibrate
from obligor.algorithms.learners.final_points import FinalPoints
from obligor.algorithms.learners.points import PointsScale
from obligor.algorithms.learners.scorecard import Binned, check_edits, fit_points, optimal_bins
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import run
from obligor.errors import ObligorError
from obligor.settings.learners import BinningSettings, ScorecardSettings, ScoreSettings


@dataclass(frozen=True)
class Refitter:
    """Gives what the bad-account job gives on the same rows."""

    design: Design
    special: dict[str, tuple[float, ...]]
    development: Block
    in_time: Block
    is_sample: bool = False
    _binned: dict[str, list[Binned]] = field(default_factory=dict)
    """By the column and the settings that bear on its bins."""

    def _schema(self, design: Design) -> TrainingSchema:
        return TrainingSchema(design.names, len(self.development), True, design.terms, self.special)

    def trends(self, name: str, settings: BinningSettings) -> list[Binned]:
        own = dict(settings.only([name])) | {"leave_out": ()}
        narrowed = BinningSettings(**{key: own[key] for key in BinningSettings.model_fields})
        key = f"{name!r} {narrowed!r}"
        if key not in self._binned:
            column = self.design.names.index(name)
            rows = self.development.with_x(self.development.x[:, column : column + 1])
            schema = self._schema(self.design.select([name]))
            (self._binned[key],) = run(optimal_bins(schema, narrowed), [rows])
        return self._binned[key]

    def fit(
        self, settings: ScorecardSettings, points: ScoreSettings
    ) -> tuple[FinalPoints, np.ndarray]:
        """The calibrated table, and its scores of the in-time rows."""
        schema = self._schema(self.design)
        check_edits(schema, settings)
        trends = [self.trends(name, settings) for name in schema.names]
        fitted = run(fit_points(schema, settings, trends), [self.development])
        if not fitted.characteristics:
            raise ObligorError("No column would be left in the scorecard, so nothing was changed.")
        development, held_out = (
            rows.with_x(fitted.predict(rows.x)[:, None])
            for rows in (self.development, self.in_time)
        )
        training = Block(*(development.stacked() + held_out.stacked()).arrays())
        calibration = run(calibrate(lambda _: held_out, lambda rows: rows), [training])
        scale = PointsScale.of(points)
        card = FinalPoints.of(self.design, fitted, calibration, scale, points.round, points.set)
        tables = zip(card.characteristics, card.points, strict=True)
        scores = (own[characteristic.cell(self.in_time.x)] for characteristic, own in tables)
        return card, sum(scores, np.zeros(len(self.in_time)))
