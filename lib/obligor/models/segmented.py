"""A learner for each segment, as one estimator."""

from typing import ClassVar

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.engine.estimator import FittedStage, FittingStage
from obligor.errors import ObligorError
from obligor.maths.blocks import Draw, uniform
from obligor.maths.columns import Columns as Rows
from obligor.maths.design import Inputs
from obligor.maths.ensemble import Ensemble, choose, enter_candidates, fit_members
from obligor.maths.passes import Fit, through
from obligor.maths.segments import fit_segments
from obligor.maths.survey import Survey, survey
from obligor.maths.treatments import fit_treatments
from obligor.settings.columns import PredictorColumns
from obligor.settings.segments import SegmentedSettings, SparkLearner


class SegmentedColumns(PredictorColumns):
    segment_col: str = "segment"
    """The column of segment numbers that `transform` adds."""


class SegmentedRegressorModel(FittedStage):
    """`summary` has each segment's rule and model."""

    Columns: ClassVar = SegmentedColumns
    Settings = SegmentedSettings

    @property
    def competition(self) -> pd.DataFrame:
        return self._learned.fitted.competition()

    @property
    def dropped(self) -> dict[str, str]:
        return self._learned.fitted.treatments.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._learned.fitted.notes())

    def _transform(self, dataset: DataFrame) -> DataFrame:
        ensemble, names = self._learned.fitted, self.column_settings
        prediction, segment = names.prediction_col, names.segment_col

        def score(rows: Rows) -> dict:
            segments, (scores,) = ensemble.predict(rows)
            return {prediction: scores, segment: segments + 1}

        return self._with_outputs(
            dataset, score, {prediction: T.DoubleType(), segment: T.IntegerType()}
        )


class SegmentedRegressor(FittingStage):
    """Treats the columns, grows two layers of segments, and gives each its best model."""

    Columns: ClassVar = SegmentedColumns
    Settings, Fitted = SegmentedSettings, SegmentedRegressorModel

    def _learn(self, found: Survey) -> Fit[tuple[Inputs, Ensemble]]:
        settings = self.settings
        for candidate in (*settings.candidates, *(settings.learners or ())):
            if isinstance(candidate.settings, SparkLearner):
                raise ObligorError(
                    f"{candidate.name}: Spark ML's learners compete in obligor.run, not in this stage."
                )

        def part(validation: bool, rows: Rows) -> Rows:
            draw = uniform(found.row_keys(rows), Draw.VALIDATION, settings.seed)
            return rows.take((draw < settings.validation_share) == validation)

        def develop() -> Fit[tuple[Survey, Ensemble]]:
            seen = yield from survey(found.roles, settings.special_codes)
            treatments = yield from fit_treatments(seen, settings)
            segments = yield from fit_segments(seen, treatments.raw, treatments.treated, settings)
            return seen, (
                yield from fit_members(seen, *enter_candidates(treatments, segments, settings))
            )

        seen, ensemble = yield from through(
            lambda rows: part(False, found.roles.usable(rows)), develop()
        )
        choice = choose(seen, ensemble, settings)
        ensemble = yield from through(lambda rows: part(True, found.roles.usable(rows)), choice)
        return ensemble.treatments.inputs, ensemble
