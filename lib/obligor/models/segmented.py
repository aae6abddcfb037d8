"""A learner for each segment, as one estimator."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from pyspark.sql import types as T

from obligor import plots
from obligor.algorithms.ensemble.choice import choose
from obligor.algorithms.ensemble.competition import (
    Ensemble,
    enter_candidates,
    find_ratios,
    fit_members,
)
from obligor.algorithms.ensemble.folds import compete_on_folds
from obligor.algorithms.ensemble.segments import fit_segments
from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile, profile_data
from obligor.algorithms.preprocessing.treatments import fit_treatments
from obligor.core.blocks import Draw, uniform
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.engine.any_frame import Frame
from obligor.engine.estimator import FittingStage, M
from obligor.errors import ObligorError
from obligor.export.models import ensemble_sql
from obligor.export.terms import RawColumns
from obligor.models.in_jvm import scored_in_jvm
from obligor.models.predictor import ExplainedModel
from obligor.settings.columns import ClassOutputs, TrainingColumns
from obligor.settings.segments import (
    Candidate,
    SegmentedClassifierSettings,
    SegmentedSettings,
    SparkLearner,
)


class SegmentedColumns(TrainingColumns):
    prediction_col: str = "prediction"
    """The column that `transform` adds: an amount, or a classifier's likelier class."""
    segment_col: str = "segment"
    """The column of segment numbers that `transform` adds."""


class SegmentedClassifierColumns(SegmentedColumns, ClassOutputs):
    pass


class _SegmentedModel(ExplainedModel):
    Columns: ClassVar = SegmentedColumns

    @property
    def competition(self) -> pd.DataFrame:
        """Each candidate's mean squared error on the held-out rows, in each segment."""
        return self._learned.fitted.competition()

    @property
    def dropped(self) -> dict[str, str]:
        """The terms that the treatments left out, each with the reason."""
        return self._learned.fitted.treatments.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        """What a validator must know of the treatments and the chosen learners."""
        return tuple(self._learned.fitted.notes())

    def _scores(self, rows: ColumnBatch) -> np.ndarray:
        _, (scores,) = self._learned.fitted.predict(rows)
        return scores

    def _explainer(self) -> Callable[[ColumnBatch], np.ndarray]:
        return self._learned.fitted.contributions

    def _with_scores(self, dataset: Frame) -> Frame:
        ensemble = self._learned.fitted
        output = self._score_column
        segment = self.column_settings.segment_col

        def score(rows: ColumnBatch) -> dict[str, np.ndarray]:
            segments, (scores,) = ensemble.predict(rows)
            return {output: scores, segment: segments + 1}

        def write(columns: RawColumns) -> dict[str, str]:
            segments, scores = ensemble_sql(columns, ensemble)
            return {output: scores, segment: segments}

        used = [ensemble.members[number].model for number in ensemble.in_use()]
        return scored_in_jvm(dataset, self._learned, used, write) or self._with_outputs(
            dataset, score, {output: T.DoubleType(), segment: T.IntegerType()}
        )

    def _draw(self, figure: "plots.Figure") -> None:
        contests = {
            f"Segment: {segment}": errors.set_index("candidate")["error"] ** 0.5
            for segment, errors in self.competition.groupby("segment", sort=False)
        }
        for title, axes in plots.panels(figure, list(contests)).items():
            plots.bars(axes, contests[title], "Held-out RMSE")


class _Segmented(FittingStage[M]):
    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Ensemble]]:
        settings = self.settings
        if settings.binary:
            profile.require_classes(profile.roles.label)
        for candidate in settings.entered:
            if isinstance(candidate.settings, SparkLearner):
                raise ObligorError(
                    f"{candidate.name}: Spark ML's learners compete in obligor.run, not in "
                    "this stage."
                )

        def part(validation: bool, rows: ColumnBatch) -> ColumnBatch:
            rows = profile.roles.usable(rows)
            draw = uniform(profile.row_keys(rows), Draw.VALIDATION, settings.seed)
            return rows.take((draw < settings.validation_share) == validation)

        def enter(own: DataProfile) -> Fit[tuple[Ensemble, dict[int, Candidate]]]:
            ratios = yield from find_ratios(own, settings)
            treatments = yield from fit_treatments(own, settings, ratios)
            segments = yield from fit_segments(own, treatments.raw, treatments.treated, settings)
            return enter_candidates(treatments, segments, settings)

        folds = settings.folds_for(profile.rows, settings.is_changed("validation_share"))
        developing = profile_data(profile.roles, settings.special_codes)
        if folds:
            developed = yield from developing
            entered = yield from enter(developed)
            ensemble, _ = yield from compete_on_folds(developed, *entered, settings, folds)
            return ensemble.treatments.inputs, ensemble
        development = partial(part, False)
        developed = yield from through(development, developing)
        ensemble, candidates = yield from through(development, enter(developed))
        ensemble = yield from through(development, fit_members(developed, ensemble, candidates))
        choosing = choose(developed, ensemble, candidates, settings)
        ensemble = yield from through(partial(part, True), choosing)
        return ensemble.treatments.inputs, ensemble


class SegmentedRegressorModel(_SegmentedModel):
    """A regressor for each segment.

    `summary` has each segment's rule and model. `plot` shows the candidates' errors in each.
    """

    Settings = SegmentedSettings


class SegmentedRegressor(_Segmented[SegmentedRegressorModel]):
    """Treats the columns, grows two layers of segments, and gives each its best regressor.

    The first layer is a tree on the label, and the second a tree on a linear model's error. The
    candidates are fitted on all rows and in each segment, and compete on held-out rows.

    Examples
    --------
    >>> from obligor import datasets, models
    >>> segmented = models.SegmentedRegressor(
    ...     features_col=["bureau", "home"],
    ...     label_col="income",
    ...     candidates=["linear", {"learner": "lasso", "folds": 3}],
    ...     second_layer=1,
    ...     min_rows=100,
    ... )
    >>> segmented.fit(datasets.make_loans()).summary["rule"].tolist()
    ['(bureau < 721 or missing)', 'bureau >= 721']
    """


class SegmentedClassifierModel(_SegmentedModel):
    """A classifier for each segment.

    `summary` has each segment's rule and model. `plot` shows the candidates' errors in each.
    """

    Columns: ClassVar = SegmentedClassifierColumns
    Settings = SegmentedClassifierSettings


class SegmentedClassifier(_Segmented[SegmentedClassifierModel]):
    """Treats the columns, grows segments, and gives each its best classifier.

    The candidates are fitted on all rows and in each segment, and compete on held-out rows by
    their Brier score, the mean of (pd - bad)^2.

    Examples
    --------
    >>> from obligor import datasets, models
    >>> segmented = models.SegmentedClassifier(
    ...     features_col=["bureau", "home"], label_col="bad", candidates=["logistic"], min_rows=100
    ... )
    >>> segmented.fit(datasets.make_loans()).summary["rule"].tolist()
    ['(bureau >= 651 or missing)', 'bureau < 651']
    """
