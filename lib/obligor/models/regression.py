"""The regressors."""

import numpy as np
import pandas as pd

from obligor import plots
from obligor.models.learner import Learner, LearnerModel, LinearModel, SmoothModel, draw_effects
from obligor.settings import learners


class LinearRegressionModel(LinearModel):
    """A least-squares line.

    `summary` has each term's coefficient, standard error, t and p-value. `plot` shows each t.
    """

    Settings = learners.LinearSettings

    @property
    def r2(self) -> float:
        """The share of the label's variance that is explained in the training rows."""
        return float(self._model.r2)

    @property
    def adjusted_r2(self) -> float:
        """1 - (1 - r2) (n - 1) / (n - p - 1), for n rows and p terms."""
        return float(self._model.adjusted_r2)

    @property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return float(self._model.rss)


class LinearRegression(Learner[LinearRegressionModel]):
    """Ordinary least squares, exact under any partitioning.

    With weights w, it minimises::

        sum_i w_i (y_i - b_0 - x_i . b)^2

    Examples
    --------
    >>> from obligor import datasets, models
    >>> linear = models.LinearRegression(features_col=["bureau", "home"], label_col="income")
    >>> linear.fit(datasets.make_loans()).summary[["coefficient", "std_error"]].round()
                   coefficient  std_error
    term
    (intercept)       -84538.0     4067.0
    bureau               200.0        6.0
    home=mortgage       7483.0      646.0
    home=own             -89.0      841.0
    """


class LassoModel(LinearModel):
    """A LASSO or elastic-net path, and the line at its chosen penalty.

    `summary` has each term's coefficient and order of entry. `plot` shows the path, and the
    cross-validated error along it.
    """

    Settings = learners.LassoSettings

    @property
    def chosen_penalty(self) -> float:
        """The penalty of `coefficients`."""
        return float(self._model.penalty)

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients at each penalty."""
        penalties = pd.Index(self._model.penalties, name="penalty")
        return pd.DataFrame(self._model.path, penalties, self._model.names)

    @property
    def cross_validation(self) -> pd.DataFrame:
        """At each penalty, the held-out error, its standard error and the columns in use."""
        return pd.DataFrame(
            {
                "mse": self._model.cv_error,
                "standard_error": self._model.cv_standard_error,
                "columns": np.count_nonzero(self._model.path, axis=1),
            },
            pd.Index(self._model.penalties, name="penalty"),
        )

    @property
    def moves(self) -> pd.DataFrame:
        """The exact penalty at which each column enters or leaves."""
        return pd.DataFrame(self._model.moves, columns=["term", "move", "penalty"])

    @property
    def entry_order(self) -> list[str]:
        """The columns, in the order in which they enter as the penalty falls."""
        return self._model.entry_order()

    def _draw(self, figure: "plots.Figure") -> None:
        path, error = plots.panels(figure, ["Path", "Cross-validation"]).values()
        standardised = self.path * self._model.spread
        plots.lines(path, standardised[self.entry_order], "Effect of one standard deviation")
        error.plot(self.cross_validation["mse"])
        error.set(ylabel="Mean squared error")
        for axes in (path, error):
            axes.axvline(self.chosen_penalty, color="grey", linestyle="--")
            axes.set(xscale="log", xlabel="Penalty (dashed: chosen)")


class Lasso(Learner[LassoModel]):
    """The LASSO or elastic-net path, cross-validated in one pass over the rows.

    As glmnet does, on standardised columns it minimises::

        mean (y - b_0 - x . b)^2 / 2 + penalty (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2)

    Examples
    --------
    >>> from obligor import datasets, models
    >>> lasso = models.Lasso(
    ...     features_col=["noise", "home", "bureau"], label_col="income", rule="one_se"
    ... )
    >>> model = lasso.fit(datasets.make_loans())
    >>> model.entry_order[:2], model.coefficients["noise"] == 0
    (['bureau', 'home=mortgage'], True)
    """


class MLPRegressorModel(SmoothModel):
    """A network that predicts an amount.

    `summary` has each start's epochs and held-out error. `plot` shows the prediction as each
    column moves from the average row.
    """

    Settings = learners.MLPSettings


class MLPRegressor(Learner[MLPRegressorModel]):
    """A multilayer perceptron, from several starts, with early stopping.

    Each hidden layer is h = activation(W h_before + b), and the output is linear in the last. Adam
    minimises the squared error, on standardised columns and label.

    Examples
    --------
    >>> from obligor import datasets, metrics, models
    >>> loans = datasets.make_loans()
    >>> network = models.MLPRegressor(features_col=["bureau"], label_col="income", starts=2)
    >>> round(metrics.wpe(network.fit(loans).transform(loans), "income"), 1)
    0.8
    """


class MARSModel(LearnerModel):
    """A sum of hinges and their products.

    `summary` has each term's coefficient. `plot` shows the prediction as each column moves across
    its knots, with the others at their middle knot.
    """

    Settings = learners.MARSSettings

    @property
    def formula(self) -> str:
        """The model as text, with h(z) = max(0, z)."""
        return self._model.formula()

    @property
    def gcv(self) -> float:
        """The generalised cross-validation error, by which the terms were pruned."""
        return float(self._model.gcv)

    @property
    def r2(self) -> float:
        """The share of the label's variance that is explained in the training rows."""
        return float(self._model.r2)

    def _draw(self, figure: "plots.Figure") -> None:
        hinges = [hinge for term in self._model.terms for hinge in term]
        table = pd.DataFrame(hinges, columns=["column", "knot", "sign"])
        typical = np.zeros(len(self._model.names))
        ranges = {}
        for column, knots in table.groupby("column")["knot"]:
            typical[column] = knots.median()
            margin = (knots.max() - knots.min()) / 4 or abs(knots.max()) / 10 or 1
            ranges[column] = (knots.min() - margin, knots.max() + margin)
        draw_effects(figure, self._learned.fitted, typical, ranges)


class MARS(Learner[MARSModel]):
    """Multivariate adaptive regression splines.

    With hinges h = max(0, x - knot) or max(0, knot - x), the model is::

        y = b_0 + sum_m b_m (a product of up to `degree` hinges)

    Terms are added in pairs, and then pruned by generalised cross-validation.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import models
    >>> rows = pd.DataFrame({"age": list(range(20, 60)) * 5})
    >>> rows["label"] = 100 + 3 * (rows["age"] - 40).clip(lower=0)
    >>> print(models.MARS(features_col=["age"]).fit(rows).formula)
    100
      + 3 * h(age - 40)
    """
