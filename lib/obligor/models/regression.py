"""The regressors."""

import numpy as np
import pandas as pd

from obligor.models.learner import Learner, LearnerModel, LineModel
from obligor.settings import learners


class LinearRegressionModel(LineModel):
    """`summary` has each term's coefficient, standard error, t and p-value."""

    Settings = learners.LinearSettings

    @property
    def r2(self) -> float:
        return float(self._model.r2)

    @property
    def adjusted_r2(self) -> float:
        return float(self._model.adjusted_r2)

    @property
    def rss(self) -> float:
        return float(self._model.rss)


class LinearRegression(Learner):
    """Ordinary least squares."""

    Settings, Fitted = learners.LinearSettings, LinearRegressionModel


class LassoModel(LineModel):
    Settings = learners.LassoSettings

    @property
    def chosen_penalty(self) -> float:
        return float(self._model.penalty)

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients at each penalty."""
        penalties = pd.Index(self._model.penalties, name="penalty")
        return pd.DataFrame(self._model.path, penalties, self._model.names)

    @property
    def cross_validation(self) -> pd.DataFrame:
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
        return self._model.entry_order()


class Lasso(Learner):
    """The LASSO or elastic-net path, cross-validated."""

    Settings, Fitted = learners.LassoSettings, LassoModel


class MLPRegressorModel(LearnerModel):
    """`summary` has each start's epochs and held-out error."""

    Settings = learners.MLPSettings


class MLPRegressor(Learner):
    """A multilayer perceptron, from several starts, with early stopping."""

    Settings, Fitted = learners.MLPSettings, MLPRegressorModel


class MARSModel(LearnerModel):
    Settings = learners.MARSSettings

    @property
    def formula(self) -> str:
        return self._model.formula()

    @property
    def gcv(self) -> float:
        return float(self._model.gcv)

    @property
    def r2(self) -> float:
        return float(self._model.r2)


class MARS(Learner):
    """Multivariate adaptive regression splines."""

    Settings, Fitted = learners.MARSSettings, MARSModel
