"""The survival estimators. An event is 0 for censored, 1 for the event, 2 for a competing one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.survival.boosted_hazards import fit_boosted_hazards
from obligor.algorithms.survival.cox import check_proportional_hazards, fit_cox
from obligor.algorithms.survival.curves import LogRank, fit_curves
from obligor.algorithms.survival.forest import fit_survival_forest
from obligor.algorithms.survival.hazards import fit_logistic_hazards
from obligor.algorithms.survival.reading import SpellColumns
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.passes import Fit, through
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.models.survival_base import SurvivalLearner, SurvivalModel
from obligor.settings import survival


class KaplanMeierModel(SurvivalModel):
    """`summary` has every curve, with its errors and bands, at each event time."""

    Columns, Settings = survival.CurveColumns, survival.CurveSettings

    @property
    def log_rank(self) -> LogRank:
        """`statistic`, `p_value`, and each group's `observed` and `expected` events."""
        if self._model.log_rank is None:
            raise ObligorError("The log-rank test needs a `group_col` with 2 to 500 values.")
        return self._model.log_rank


class KaplanMeier(SurvivalLearner):
    """Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves, by group, and the log-rank test."""

    Columns, Settings, Fitted = survival.CurveColumns, survival.CurveSettings, KaplanMeierModel

    @staticmethod
    def _algorithm(
        shape: TrainingSchema, settings: Any, strata: tuple[str, ...], keyed: bool
    ) -> Fit[Any]:
        return fit_curves(strata, settings)

    def _spell_columns(self) -> SpellColumns:
        """Every group's counts come from the same passes, so groups are strata here."""
        return replace(super()._spell_columns(), stratum=self.column_settings.group_col)

    def _group_column(self) -> None:
        return None

    @staticmethod
    def _with_strata(columns: SpellColumns, strata: tuple[str, ...]) -> SpellColumns:
        return replace(columns, strata=strata, other_stratum=len(strata))


class _SlopesModel(SurvivalModel):
    @property
    def coefficients(self) -> dict[str, float]:
        """By column, in the user's units. A dropped column has 0."""
        return dict(zip(self._model.names, self._model.slopes.tolist(), strict=True))


class CoxPHModel(_SlopesModel):
    """`summary` has each term's coefficient, hazard ratio, errors, z and p-value."""

    Columns, Settings = survival.CoxColumns, survival.CoxSettings

    @property
    def log_likelihood(self) -> float:
        return self._model.log_likelihood

    @property
    def null_log_likelihood(self) -> float:
        return self._model.null_log_likelihood

    @property
    def converged(self) -> bool:
        return self._model.converged

    @property
    def separating(self) -> list[str]:
        """The columns whose coefficient may be infinite."""
        return list(self._model.separating)

    @property
    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative hazard at each event time, with every column at 0 and at its median."""
        model, strata = self._model, self._learned.fitted.columns.strata
        with np.errstate(all="ignore"):
            at_zero = np.exp(np.log(model.baseline) - model.centre @ model.slopes)
        table = pd.DataFrame(
            {"time": model.grid.times, "cumulative_hazard": at_zero, "at_medians": model.baseline}
        )
        if strata:
            table.insert(0, "stratum", np.array(strata, object)[model.grid.strata])
        return table[model.grid.times > -np.inf].reset_index(drop=True)

    def proportional_hazards_test(self, frame: DataFrame) -> pd.DataFrame:
        """Tests on the training rows whether each coefficient changes over time, as R's cox.zph."""
        chain, names, settings = self._learned.fitted, self.column_settings, self.settings
        read = [
            *self._columns_read(frame),
            *filter(None, [*names.numbers_read(), *names.texts_read()]),
        ]
        roles = Roles((), (), names.event_col, names.weight_col)
        with open_table(frame, read, names.execution, self._learned.vectors) as table:
            found = table.run(through(chain.columns.timed, profile_data(roles)))
            spells = partial(chain.columns.to_fit, found, chain.design)
            testing = through(spells, check_proportional_hazards(self._model, settings))
            return table.run(through(chain.columns.timed, testing))


class CoxPH(SurvivalLearner):
    """Cox regression, exact under any partitioning. A competing event counts as censored."""

    Columns, Settings, Fitted = survival.CoxColumns, survival.CoxSettings, CoxPHModel

    @staticmethod
    def _algorithm(
        shape: TrainingSchema, settings: Any, strata: tuple[str, ...], keyed: bool
    ) -> Fit[Any]:
        return fit_cox(shape, settings, len(strata) or 1, keyed)


class FineGrayModel(CoxPHModel):
    """As a Cox model, of the subdistribution hazard."""

    Settings = survival.FineGraySettings


class FineGray(CoxPH):
    """Regression of one cause's cumulative incidence, where another cause competes."""

    Settings, Fitted = survival.FineGraySettings, FineGrayModel


class MonthlyHazardsModel(_SlopesModel):
    """`summary` has both causes' terms; `coefficients` are those of cause 1."""

    Columns, Settings = survival.HazardColumns, survival.LogisticHazardSettings


class MonthlyHazards(SurvivalLearner):
    """Logistic hazards of both causes in each month of age."""

    Columns, Settings = survival.HazardColumns, survival.LogisticHazardSettings
    Fitted = MonthlyHazardsModel

    @staticmethod
    def _algorithm(
        shape: TrainingSchema, settings: Any, strata: tuple[str, ...], keyed: bool
    ) -> Fit[Any]:
        return fit_logistic_hazards(shape, settings, keyed=keyed)


class BoostedHazardsModel(SurvivalModel):
    """`summary` has each column's share of the gain, for each cause."""

    Columns, Settings = survival.HazardColumns, survival.BoostedHazardSettings


class BoostedHazards(SurvivalLearner):
    """Boosted hazards of both causes in each month of age."""

    Columns, Settings = survival.HazardColumns, survival.BoostedHazardSettings
    Fitted, _imputes = BoostedHazardsModel, False

    @staticmethod
    def _algorithm(
        shape: TrainingSchema, settings: Any, strata: tuple[str, ...], keyed: bool
    ) -> Fit[Any]:
        return fit_boosted_hazards(shape, settings)


class SurvivalForestModel(SurvivalModel):
    """`summary` has each column's splits and permutation importance."""

    Settings = survival.SurvivalForestSettings

    @property
    def oob_error(self) -> float:
        """One minus Harrell's concordance, out of bag."""
        return self._model.oob_error


class SurvivalForest(SurvivalLearner):
    """A random survival forest with competing risks."""

    Settings, Fitted, _imputes = survival.SurvivalForestSettings, SurvivalForestModel, False

    @staticmethod
    def _algorithm(
        shape: TrainingSchema, settings: Any, strata: tuple[str, ...], keyed: bool
    ) -> Fit[Any]:
        return fit_survival_forest(shape, settings)
