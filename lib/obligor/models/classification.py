"""The classifiers. The label is 0 or 1, and 1 is bad."""

import pandas as pd
from pyspark.sql import DataFrame

from obligor.engine.frames import col, refuse_clashes
from obligor.models.learner import Learner, LearnerModel, LineModel
from obligor.settings import learners
from obligor.settings.columns import ClassifierColumns, LogisticColumns, PointsColumns


class LogisticRegressionModel(LineModel):
    """`summary` has each term's coefficient, standard error, z and p-value."""

    Columns, Settings = LogisticColumns, learners.LogisticSettings

    @property
    def log_likelihood(self) -> float:
        return float(self._model.log_likelihood)

    @property
    def converged(self) -> bool:
        return self._model.converged

    @property
    def separating(self) -> list[str]:
        """The columns that may separate the classes, and so have no finite coefficient."""
        return list(self._model.separating)


class LogisticRegression(Learner):
    """Logistic regression, with an optional offset and penalty."""

    Columns, Settings, Fitted = LogisticColumns, learners.LogisticSettings, LogisticRegressionModel


class SVMModel(LearnerModel):
    Columns, Settings = ClassifierColumns, learners.SVMSettings


class SVM(Learner):
    """A Gaussian-kernel support vector machine, with probabilities."""

    Columns, Settings, Fitted = ClassifierColumns, learners.SVMSettings, SVMModel


class MLPClassifierModel(LearnerModel):
    """`summary` has each start's epochs and held-out deviance."""

    Columns, Settings = ClassifierColumns, learners.MLPSettings


class MLPClassifier(Learner):
    """A multilayer perceptron, from several starts, with early stopping."""

    Columns, Settings, Fitted = ClassifierColumns, learners.MLPSettings, MLPClassifierModel


class _PointsModel(LearnerModel):
    @property
    def points(self) -> pd.DataFrame:
        """Each bin's rows, bads, weight of evidence, information value and points."""
        return self.summary

    @property
    def information_value(self) -> pd.Series:
        return self.summary["iv"].dropna().groupby("term", sort=False).sum()

    def _with_classes(self, scored: DataFrame) -> DataFrame:
        names = self.column_settings
        refuse_clashes(scored, [names.score_col])
        points = self._model.scale.points(col(names.raw_prediction_col))
        return super()._with_classes(scored.withColumn(names.score_col, points))


class ScorecardModel(_PointsModel):
    Columns, Settings = PointsColumns, learners.ScorecardSettings

    @property
    def regression(self) -> pd.DataFrame:
        """The logistic regression on weights of evidence."""
        return self._model.regression.summary()


class Scorecard(Learner):
    """A points scorecard on optimal monotone bins."""

    Columns, Settings, Fitted = PointsColumns, learners.ScorecardSettings, ScorecardModel


class BoostedScorecardModel(_PointsModel):
    Columns, Settings = PointsColumns, learners.BoostedScorecardSettings


class BoostedScorecard(Learner):
    """Boosted logistic regression: one-column shapes and a few pairs, printed as points."""

    Columns, Settings, Fitted = (
        PointsColumns,
        learners.BoostedScorecardSettings,
        BoostedScorecardModel,
    )
