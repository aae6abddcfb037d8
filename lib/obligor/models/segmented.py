"""A learner for each segment, as one estimator."""

from functools import partial

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.algorithms.ensemble.competition import Ensemble, choose, enter_candidates, fit_members
from obligor.algorithms.ensemble.segments import fit_segments
from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile, profile_data
from obligor.algorithms.preprocessing.treatments import fit_treatments
from obligor.core.blocks import Draw, uniform
from obligor.core.columns import ColumnBatch as Rows
from obligor.core.passes import Fit, through
from obligor.engine.estimator import FittedStage, FittingStage
from obligor.errors import ObligorError
from obligor.export.models import ensemble_sql
from obligor.export.terms import RawColumns
from obligor.models.in_jvm import scored_in_jvm
from obligor.models.learner import with_classes
from obligor.settings.columns import ClassOutputs, TrainingColumns
from obligor.settings.segments import SegmentedClassifierSettings, SegmentedSettings, SparkLearner


class SegmentedColumns(TrainingColumns):
    prediction_col: str = "prediction"
    """The column that `transform` adds: an amount, or a classifier's likelier class."""
    segment_col: str = "segment"
    """The column of segment numbers that `transform` adds."""


class SegmentedClassifierColumns(SegmentedColumns, ClassOutputs):
    pass


class _SegmentedModel(FittedStage):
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
        output, segment = (
            names.raw_prediction_col if ensemble.binary else names.prediction_col,
            names.segment_col,
        )

        def score(rows: Rows) -> dict:
            segments, (scores,) = ensemble.predict(rows)
            return {output: scores, segment: segments + 1}

        def write(columns: RawColumns) -> dict[str, str]:
            segments, scores = ensemble_sql(columns, ensemble)
            return {output: scores, segment: segments}

        used = [ensemble.members[place].model for place in ensemble.in_use()]
        scored = scored_in_jvm(dataset, self._learned, used, write) or self._with_outputs(
            dataset, score, {output: T.DoubleType(), segment: T.IntegerType()}
        )
        return with_classes(scored, names) if ensemble.binary else scored


class _Segmented(FittingStage):
    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Ensemble]]:
        settings = self.settings
        if settings.binary:
            profile.require_classes(profile.roles.label)
        for candidate in (*settings.candidates, *(settings.learners or ())):
            if isinstance(candidate.settings, SparkLearner):
                raise ObligorError(
                    f"{candidate.name}: Spark ML's learners compete in obligor.run, not in "
                    "this stage."
                )

        def part(validation: bool, rows: Rows) -> Rows:
            rows = profile.roles.usable(rows)
            draw = uniform(profile.row_keys(rows), Draw.VALIDATION, settings.seed)
            return rows.take((draw < settings.validation_share) == validation)

        def develop() -> Fit[tuple[DataProfile, Ensemble]]:
            seen = yield from profile_data(profile.roles, settings.special_codes)
            treatments = yield from fit_treatments(seen, settings)
            segments = yield from fit_segments(seen, treatments.raw, treatments.treated, settings)
            return seen, (
                yield from fit_members(seen, *enter_candidates(treatments, segments, settings))
            )

        seen, ensemble = yield from through(partial(part, False), develop())
        ensemble = yield from through(partial(part, True), choose(seen, ensemble, settings))
        return ensemble.treatments.inputs, ensemble


class SegmentedRegressorModel(_SegmentedModel):
    """`summary` has each segment's rule and model."""

    Columns, Settings = SegmentedColumns, SegmentedSettings


class SegmentedRegressor(_Segmented):
    """Treats the columns, grows two layers of segments, and gives each its best regressor."""

    Columns, Settings, Fitted = SegmentedColumns, SegmentedSettings, SegmentedRegressorModel


class SegmentedClassifierModel(_SegmentedModel):
    """`summary` has each segment's rule and model."""

    Columns, Settings = SegmentedClassifierColumns, SegmentedClassifierSettings


class SegmentedClassifier(_Segmented):
    """Treats the columns, grows segments, and gives each its best classifier."""

    Columns, Settings, Fitted = (
        SegmentedClassifierColumns,
        SegmentedClassifierSettings,
        SegmentedClassifierModel,
    )
