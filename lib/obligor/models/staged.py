"""The staged model of offers, as an estimator."""

from typing import ClassVar

import pandas as pd
from pydantic import Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.algorithms.learners import stages
from obligor.algorithms.learners.registry import design_for
from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.passes import Fit, through, total
from obligor.engine.estimator import FittedStage, FittingStage
from obligor.errors import ObligorError
from obligor.models.learner import with_classes
from obligor.settings.columns import ClassifierColumns
from obligor.settings.lending import StageSettings


class StagedColumns(ClassifierColumns):
    stage_cols: tuple[str, ...] = Field(("amount", "term", "rate"), min_length=1)
    """The columns of the later stages, in order."""

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), *self.stage_cols]


class StagedClassifierModel(FittedStage):
    """`summary` has each later stage's terms. `transform` also adds every stage's log odds."""

    Columns: ClassVar = StagedColumns
    Settings = StageSettings

    @property
    def first_stage(self) -> pd.DataFrame:
        return self._learned.fitted.first.summary()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        model, names = self._learned.fitted, self.column_settings
        outputs = [f"log_odds_{place}" for place in range(1, len(model.stages) + 2)]
        scored = self._with_outputs(
            dataset,
            lambda rows: dict(zip(outputs, model.log_odds(rows), strict=True)),
            dict.fromkeys(outputs, T.DoubleType()),
            also=names.stage_cols,
        )
        return with_classes(scored.withColumn(names.raw_prediction_col, F.col(outputs[-1])), names)


class StagedClassifier(FittingStage):
    """A classifier of the features, then each of `stage_cols`, linear and quadratic, in turn."""

    Columns: ClassVar = StagedColumns
    Settings, Fitted = StageSettings, StagedClassifierModel

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, stages.Staged]]:
        settings, columns = self.settings, self.column_settings.stage_cols
        profile.require_classes(profile.roles.label)
        for name in settings.signs.keys() - set(columns):
            raise ObligorError(f"signs: {name!r} is not among the stage_cols.")
        gaps = total(lambda rows: {name: pd.isna(rows.number(name)).sum() for name in columns})
        for name, count in (yield from through(profile.roles.usable, gaps)).items():
            if count:
                raise ObligorError(f"Column {name!r}: {count:,} rows have no value.")
        spans = yield from through(profile.roles.usable, stages.find_spans(columns, settings.signs))
        if settings.chosen == "joint":
            inputs = profile.inputs()
            return inputs, (
                yield from stages.fit_joint(profile, profile.design(inputs.levels, True), spans)
            ).model
        inputs, design = design_for(profile, settings.first.settings)
        first = yield from stages.fit_first(profile, design, settings.first.settings)
        later = stages.fit_literal if settings.chosen == "literal" else stages.fit_stages
        return inputs, (yield from later(profile, first, spans))
