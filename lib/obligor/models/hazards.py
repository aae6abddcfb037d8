"""Survival models of both causes at once: monthly hazards, and the forest."""

from typing import Any

from obligor import plots
from obligor.algorithms.survival.boosted_hazards import fit_boosted_hazards
from obligor.algorithms.survival.forest import fit_survival_forest
from obligor.algorithms.survival.hazards import fit_logistic_hazards
from obligor.core.passes import Fit
from obligor.models.survival_base import (
    SlopesModel,
    SurvivalLearner,
    SurvivalModel,
    SurvivalProblem,
)
from obligor.settings import survival


class MonthlyHazardsModel(SlopesModel):
    """A logistic hazard of each cause, by month of age.

    `summary` has both causes' terms, and `plot` their z. `coefficients` are those of cause 1.
    """

    Columns = survival.HazardColumns
    Settings = survival.LogisticHazardSettings

    def _draw(self, figure: "plots.Figure") -> None:
        parts = self.summary.groupby(["cause", "from_month"], sort=False)
        tables = {f"{cause}, from month {month}": terms for (cause, month), terms in parts}
        for title, axes in plots.panels(figure, list(tables)).items():
            plots.coefficients(axes, tables[title])


class MonthlyHazards(SurvivalLearner[MonthlyHazardsModel]):
    """Logistic hazards of both causes in each month of age. Durations are months.

    Each cause has its own coefficients and its own smoothed curve by age::

        logit hazard(age | x) = curve(age) + x . b

    Examples
    --------
    >>> from obligor import datasets, models
    >>> hazards = models.MonthlyHazards(
    ...     features_col=["bureau", "utilisation"], duration_col="months", event_col="status"
    ... )
    >>> round(hazards.fit(datasets.make_loans()).coefficients["bureau"], 2)
    -0.02
    """

    @staticmethod
    def _algorithm(problem: SurvivalProblem) -> Fit[Any]:
        return fit_logistic_hazards(problem.shape, problem.settings, keyed=problem.keyed)


class BoostedHazardsModel(SurvivalModel):
    """Boosted trees for the monthly hazard of each cause.

    `summary` has each column's share of the gain, for each cause, and `plot` shows it.
    """

    Columns = survival.HazardColumns
    Settings = survival.BoostedHazardSettings

    def _draw(self, figure: "plots.Figure") -> None:
        gains = dict(list(self.summary.groupby("cause", sort=False)["gain_share"]))
        for cause, axes in plots.panels(figure, list(gains)).items():
            plots.bars(axes, gains[cause], "Share of the gain")


class BoostedHazards(SurvivalLearner[BoostedHazardsModel]):
    """Boosted hazards of both causes in each month of age. Durations are months.

    Each month at risk is a row for XGBoost, and for each cause::

        logit hazard(age | x) = sum of trees(age, x)

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import datasets, models
    >>> boosted = models.BoostedHazards(
    ...     features_col=["bureau"], duration_col="months", event_col="status", trees=20
    ... )
    >>> model = boosted.fit(datasets.make_loans())
    >>> model.predict_incidence(pd.DataFrame({"bureau": [600, 750]}), [12])[12].argmax().item()
    0
    """

    _imputes = False

    @staticmethod
    def _algorithm(problem: SurvivalProblem) -> Fit[Any]:
        return fit_boosted_hazards(problem.shape, problem.settings)


class SurvivalForestModel(SurvivalModel):
    """Trees whose leaves hold both causes' hazards.

    `summary` has each column's splits and permutation importance. `plot` shows the importance,
    or the splits if `oob_rows` is 0.
    """

    Settings = survival.SurvivalForestSettings

    @property
    def oob_error(self) -> float:
        """One minus Harrell's concordance, out of bag."""
        return self._model.oob_error

    def _draw(self, figure: "plots.Figure") -> None:
        measure = "importance" if "importance" in self.summary else "splits"
        plots.bars(figure.add_subplot(), self.summary[measure], measure.capitalize())


class SurvivalForest(SurvivalLearner[SurvivalForestModel]):
    """A random survival forest with competing risks.

    Each split has the greatest log-rank statistic, summed over the causes by `cause_weights`.

    Examples
    --------
    >>> from obligor import datasets, models
    >>> forest = models.SurvivalForest(
    ...     features_col=["bureau", "noise"], duration_col="months", event_col="status", trees=10
    ... )
    >>> forest.fit(datasets.make_loans()).summary["importance"].idxmax()
    'bureau'
    """

    _imputes = False

    @staticmethod
    def _algorithm(problem: SurvivalProblem) -> Fit[Any]:
        return fit_survival_forest(problem.shape, problem.settings)
