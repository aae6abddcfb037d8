"""The classifiers. The label is 0 or 1, and 1 is bad."""

from typing import ClassVar

import pandas as pd

from obligor import plots
from obligor.engine.any_frame import Frame, schema_of
from obligor.engine.frames import col, refuse_clashes
from obligor.models.learner import Learner, LearnerModel, LinearModel, SmoothModel
from obligor.settings import learners
from obligor.settings.columns import ClassifierColumns, LogisticColumns, PointsColumns


class LogisticRegressionModel(LinearModel):
    """Log odds that are linear in the columns.

    `summary` has each term's coefficient, standard error, z and p-value. `plot` shows each z, or
    each coefficient if the fit was penalised.
    """

    Columns = LogisticColumns
    Settings = learners.LogisticSettings

    @property
    def log_likelihood(self) -> float:
        """Of the training rows, at the fitted coefficients."""
        return float(self._model.log_likelihood)

    @property
    def converged(self) -> bool:
        """Whether Newton's method settled within `max_passes`."""
        return self._model.converged

    @property
    def separating(self) -> list[str]:
        """The columns that may separate the classes, and so have no finite coefficient."""
        return list(self._model.separating)


class LogisticRegression(Learner[LogisticRegressionModel]):
    """Logistic regression by Newton's method, with an optional offset and penalty.

    It maximises the likelihood of::

        log(pd / (1 - pd)) = offset + b_0 + x . b

    Examples
    --------
    >>> from obligor import datasets, models
    >>> logistic = models.LogisticRegression(features_col=["bureau", "home"], label_col="bad")
    >>> logistic.fit(datasets.make_loans()).summary[["coefficient", "z"]].round(2)
                   coefficient      z
    term
    (intercept)          12.40   9.59
    bureau               -0.02 -10.27
    home=mortgage        -0.59  -3.16
    home=own             -0.54  -2.20
    """


class SVMModel(SmoothModel):
    """A kernel machine that gives probabilities.

    `summary` has its size. `plot` shows the log odds as each column moves from the average row.
    """

    Columns = ClassifierColumns
    Settings = learners.SVMSettings


class SVM(Learner[SVMModel]):
    """A Gaussian-kernel support vector machine, with probabilities by Platt's scaling.

    With cluster centres c_j as landmarks, it minimises the squared hinge loss of::

        f(x) = b + sum_j a_j exp(-gamma |x - c_j|^2)

    Examples
    --------
    >>> from obligor import datasets, metrics, models
    >>> loans = datasets.make_loans()
    >>> svm = models.SVM(features_col=["bureau", "utilisation"], label_col="bad", landmarks=20)
    >>> round(metrics.auc(svm.fit(loans).transform(loans), "bad"), 1)
    0.8
    """


class MLPClassifierModel(SmoothModel):
    """A network that gives probabilities.

    `summary` has each start's epochs and held-out deviance. `plot` shows the log odds as each
    column moves from the average row.
    """

    Columns = ClassifierColumns
    Settings = learners.MLPSettings


class MLPClassifier(Learner[MLPClassifierModel]):
    """A multilayer perceptron, from several starts, with early stopping.

    Each hidden layer is h = activation(W h_before + b), and the log odds are linear in the last.
    Adam minimises the deviance, on standardised columns.

    Examples
    --------
    >>> from obligor import datasets, metrics, models
    >>> loans = datasets.make_loans()
    >>> network = models.MLPClassifier(features_col=["bureau", "utilisation"], label_col="bad")
    >>> round(metrics.auc(network.fit(loans).transform(loans), "bad"), 1)
    0.8
    """


class _PointsModel(LearnerModel):
    Columns: ClassVar = PointsColumns

    @property
    def points(self) -> pd.DataFrame:
        """Each bin's rows, bads, weight of evidence, information value and points."""
        return self.summary

    @property
    def information_value(self) -> pd.Series:
        """By column, the sum over its bins of (share of goods - share of bads) x WoE."""
        return self.summary["iv"].dropna().groupby("term", sort=False).sum()

    def _with_classes(self, scored: Frame) -> Frame:
        score = self.column_settings.score_col
        refuse_clashes(schema_of(scored), [score])
        points = self._model.scale.points
        if isinstance(scored, pd.DataFrame):
            return super()._with_classes(
                scored.assign(**{score: points(scored[self._score_column])})
            )
        return super()._with_classes(scored.withColumn(score, points(col(self._score_column))))

    def _draw(self, figure: "plots.Figure") -> None:
        plots.bins(figure, self.points, "points", "Points")


class ScorecardModel(_PointsModel):
    """A table of points. More points mean less risk.

    `summary` is that table, and `plot` shows it. `transform` also adds each row's `score`.
    """

    Settings = learners.ScorecardSettings

    @property
    def regression(self) -> pd.DataFrame:
        """The logistic regression on weights of evidence."""
        return self._model.regression.summary()


class Scorecard(Learner[ScorecardModel]):
    """A points scorecard: logistic regression on the weights of evidence of monotone bins.

    The odds are goods for each bad, and::

        WoE = log(the bin's share of goods / its share of bads)
        score = base_score + pdo log2(odds / base_odds)

    Examples
    --------
    >>> from obligor import datasets, models
    >>> scorecard = models.Scorecard(
    ...     features_col=["bureau"], label_col="bad", cuts={"bureau": [650, 700]}
    ... )
    >>> scorecard.fit(datasets.make_loans()).points[["bin", "rows", "points"]].round()
                           bin   rows  points
    term
    (base points)          NaN    NaN   522.0
    bureau         [-inf, 650)  217.0   -30.0
    bureau          [650, 700)  378.0    -2.0
    bureau          [700, inf)  405.0    31.0
    bureau             Missing    0.0     0.0
    """


class BoostedScorecardModel(_PointsModel):
    """Tables of points for single columns and a few pairs. More points mean less risk.

    `summary` has those tables, and `plot` shows them. `transform` also adds each row's `score`.
    """

    Settings = learners.BoostedScorecardSettings


class BoostedScorecard(Learner[BoostedScorecardModel]):
    """Boosted logistic regression: one-column shapes and a few pairs, printed as points.

    Each f is a step function on bins::

        log odds = b_0 + sum_j f_j(x_j) + sum_jk f_jk(x_j, x_k)

    Examples
    --------
    >>> from obligor import datasets, models
    >>> boosted = models.BoostedScorecard(
    ...     features_col=["bureau", "utilisation"], label_col="bad", trees=30, pairs=0
    ... )
    >>> boosted.fit(datasets.make_loans()).information_value.idxmax()
    'bureau'
    """
