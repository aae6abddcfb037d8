"""The staged model of offers, as an estimator."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from pyspark.sql import types as T

from obligor import plots
from obligor.algorithms.learners import stages
from obligor.algorithms.learners.registry import design_for
from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.engine.any_frame import Frame
from obligor.engine.estimator import FittingStage
from obligor.errors import ObligorError, suggest
from obligor.models.predictor import PredictorModel
from obligor.settings.columns import ClassifierColumns
from obligor.settings.lending import StageSettings


class StagedColumns(ClassifierColumns):
    stage_cols: tuple[str, ...] = Field(("amount", "term", "rate"), min_length=1)
    """The columns of the later stages, in order."""

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), *self.stage_cols]


class StagedClassifierModel(PredictorModel):
    """A classifier of the applicant, and an effect of each of an offer's terms.

    `summary` has each later stage's coefficients, and `plot` its effect. `transform` also adds the
    log odds after every stage, as `log_odds_1` and so on.
    """

    Columns: ClassVar = StagedColumns
    Settings = StageSettings
    _binary = True

    @property
    def first_stage(self) -> pd.DataFrame:
        """The summary of the classifier on the features."""
        return self._learned.fitted.first.summary()

    def _further_numbers(self) -> list[str]:
        return list(self.column_settings.stage_cols)

    def _scores(self, rows: ColumnBatch) -> np.ndarray:
        return self._learned.fitted.log_odds(rows)[-1]

    def _with_scores(self, dataset: Frame) -> Frame:
        model = self._learned.fitted
        outputs = [f"log_odds_{number}" for number in range(1, len(model.stages) + 2)]
        outputs.append(self._score_column)

        def score(rows: ColumnBatch) -> dict[str, np.ndarray]:
            log_odds = model.log_odds(rows)
            return dict(zip(outputs, [*log_odds, log_odds[-1]], strict=True))

        return self._with_outputs(dataset, score, dict.fromkeys(outputs, T.DoubleType()))

    def _draw(self, figure: "plots.Figure") -> None:
        effects = {}
        for stage in self._learned.fitted.stages:
            values = np.linspace(stage.low, stage.high)
            effects[stage.column] = pd.Series(stage.effect(values), values)
        plots.curves(figure, effects, "Added to the log odds")


class StagedClassifier(FittingStage[StagedClassifierModel]):
    """A classifier of the features, and then a curve for each of `stage_cols` in turn.

    With f the first classifier and s_k the k-th stage's column::

        log odds = f(x) + sum_k (a_k + b_k s_k + c_k s_k^2)

    Beyond the range of the training rows each curve goes on in a straight line.

    Examples
    --------
    >>> from obligor import datasets, models
    >>> staged = models.StagedClassifier(
    ...     features_col=["bureau"], label_col="bad", stage_cols=["rate"], signs={"rate": 1}
    ... )
    >>> stages = staged.fit(datasets.make_loans()).summary
    >>> stages.loc["rate", ["linear", "quadratic"]].round(1).tolist()
    [-0.8, 6.9]
    """

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, stages.Staged]]:
        settings = self.settings
        columns = self.column_settings.stage_cols
        profile.require_classes(profile.roles.label)
        for name in settings.signs.keys() - set(columns):
            raise ObligorError(
                f"signs: {name!r} is not among the stage_cols.{suggest(name, columns)}"
            )
        gaps = total(lambda rows: {name: pd.isna(rows.number(name)).sum() for name in columns})
        for name, count in (yield from through(profile.roles.usable, gaps)).items():
            if count:
                raise ObligorError(f"Column {name!r}: {count:,} rows have no value.")
        spans = yield from through(profile.roles.usable, stages.find_spans(columns, settings.signs))
        if settings.chosen == "joint":
            inputs = profile.inputs()
            joint = yield from stages.fit_joint(profile, profile.design(inputs.levels, True), spans)
            return inputs, joint.model
        inputs, design = design_for(profile, settings.first.settings)
        first = yield from stages.fit_first(profile, design, settings.first.settings)
        later = stages.fit_literal if settings.chosen == "literal" else stages.fit_stages
        return inputs, (yield from later(profile, first, spans))
