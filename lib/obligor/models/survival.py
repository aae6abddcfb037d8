"""Curves and Cox models. An event is 0 for censored, 1 for the event, 2 for a competing one."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from obligor import plots
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.survival.cox import check_proportional_hazards, fit_cox
from obligor.algorithms.survival.curves import LogRank, fit_curves
from obligor.algorithms.survival.reading import SpellColumns
from obligor.core.passes import Fit, through
from obligor.core.words import EVENTS
from obligor.engine.any_frame import Frame, open_frame, schema_of, with_label
from obligor.engine.estimator import M
from obligor.errors import ObligorError
from obligor.models.survival_base import (
    SlopesModel,
    SurvivalLearner,
    SurvivalModel,
    SurvivalProblem,
)
from obligor.settings import survival


class KaplanMeierModel(SurvivalModel):
    """Curves of survival, hazard and incidence, for each group and for all rows.

    `summary` has every curve, with its errors and bands, at each event time. `plot` shows
    survival from both causes, and the incidence of the event.
    """

    Columns = survival.CurveColumns
    Settings = survival.CurveSettings

    @property
    def log_rank(self) -> LogRank:
        """`statistic`, `p_value`, and each group's `observed` and `expected` events."""
        if self._model.log_rank is None:
            raise ObligorError("The log-rank test needs a `group_col` with 2 to 500 values.")
        return self._model.log_rank

    def _draw(self, figure: "plots.Figure") -> None:
        surviving, incidence = plots.panels(figure, ["Survival", "Incidence of the event"]).values()
        for group, curve in list(self.summary.groupby("group", sort=False))[: plots.MOST_LINES]:
            times = [0, *curve["time"]]
            surviving.step(times, [1, *curve["survival"]], where="post", label=group)
            surviving.fill_between(
                curve["time"], curve["low"], curve["high"], step="post", alpha=0.15
            )
            incidence.step(times, [0, *curve["incidence"]], where="post")
        surviving.legend()
        figure.supxlabel(self.column_settings.duration_col, fontsize="medium")


class KaplanMeier(SurvivalLearner[KaplanMeierModel]):
    """Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves, by group, and the log-rank test.

    With n rows at risk at an event time, d of which end by either cause and d_1 by the event::

        survival(t) = product up to t of (1 - d / n)
        incidence(t) = sum up to t of survival(just before) d_1 / n

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import models
    >>> loans = pd.DataFrame({"duration": [1, 2, 3, 4], "event": [1, 0, 1, 0]})
    >>> models.KaplanMeier().fit(loans).summary[["time", "at_risk", "survival"]]
       time  at_risk  survival
    0   1.0      4.0     0.750
    1   3.0      2.0     0.375
    """

    @staticmethod
    def _algorithm(problem: SurvivalProblem) -> Fit[Any]:
        return fit_curves(problem.strata, problem.settings)

    def _spell_columns(self) -> SpellColumns:
        """Every group's counts come from the same passes, so groups are strata here."""
        if self.isSet("min_group_events"):
            raise ObligorError("KaplanMeier gives every group a curve: it has no min_group_events.")
        return replace(super()._spell_columns(), stratum=self.column_settings.group_col)

    def _group_column(self) -> None:
        return None

    @staticmethod
    def _with_strata(columns: SpellColumns, strata: tuple[str, ...]) -> SpellColumns:
        return replace(columns, strata=strata, other_stratum=len(strata))


class CoxPHModel(SlopesModel):
    """Coefficients of the log hazard, and a baseline hazard.

    `summary` has each term's coefficient, hazard ratio, errors, z and p-value. `plot` shows each
    z, or each coefficient if the fit was penalised.
    """

    Columns = survival.CoxColumns
    Settings: ClassVar = survival.CoxSettings

    @property
    def log_likelihood(self) -> float:
        """The log partial likelihood, at the fitted coefficients."""
        return self._model.log_likelihood

    @property
    def null_log_likelihood(self) -> float:
        """The log partial likelihood with every coefficient at 0."""
        return self._model.null_log_likelihood

    @property
    def converged(self) -> bool:
        """Whether Newton's method settled within `max_passes`."""
        return self._model.converged

    @property
    def separating(self) -> list[str]:
        """The columns whose coefficient may be infinite."""
        return list(self._model.separating)

    @property
    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative hazard at each event time, with every column at 0 and at its median."""
        model = self._model
        with np.errstate(all="ignore"):
            at_zero = np.exp(np.log(model.baseline) - model.centre @ model.slopes)
        table = pd.DataFrame(
            {"time": model.grid.times, "cumulative_hazard": at_zero, "at_medians": model.baseline}
        )
        if strata := self._learned.fitted.columns.strata:
            table.insert(0, "stratum", np.array(strata, object)[model.grid.strata])
        return table[model.grid.times > -np.inf].reset_index(drop=True)

    def proportional_hazards_test(self, frame: Frame) -> pd.DataFrame:
        """Tests whether each coefficient changes over time, as R's `cox.zph` does.

        Parameters
        ----------
        frame : Spark or pandas DataFrame
            The training rows.

        Returns
        -------
        pandas.DataFrame
            A test for each term, and one for all. A small p-value speaks against the model.

        Examples
        --------
        >>> from obligor import datasets, models
        >>> loans = datasets.make_loans()
        >>> cox = models.CoxPH(features_col=["bureau"], duration_col="months", event_col="status")
        >>> cox.fit(loans).proportional_hazards_test(loans).round(2)
                chi_square  df  p_value
        term
        bureau         0.0   1     0.98
        (all)          0.0   1     0.98
        """
        chain = self._learned.fitted
        names = self.column_settings

        def test() -> Fit[pd.DataFrame]:
            profile = yield from profile_data(Roles((), (), names.event_col, names.weight_col))
            spells = partial(chain.columns.to_fit, profile, chain.design)
            return (
                yield from through(spells, check_proportional_hazards(self._model, self.settings))
            )

        others = filter(None, [*names.numbers_read(), *names.texts_read()])
        read = [*self._columns_read(frame), *others]
        timed = through(chain.columns.timed, test())
        with open_frame(frame, read, names.execution, self._learned.vectors) as table:
            return table.run(with_label(schema_of(frame), names.event_col, EVENTS, timed))

    def _draw(self, figure: "plots.Figure") -> None:
        plots.coefficients(figure.add_subplot(), self.summary)


class _Cox(SurvivalLearner[M]):
    @staticmethod
    def _algorithm(problem: SurvivalProblem) -> Fit[Any]:
        return fit_cox(problem.shape, problem.settings, len(problem.strata) or 1, problem.keyed)


class CoxPH(_Cox[CoxPHModel]):
    """Cox regression, exact under any partitioning. A competing event counts as censored.

    It maximises the partial likelihood of::

        hazard(t | x) = baseline(t) exp(offset + x . b)

    Examples
    --------
    >>> from obligor import datasets, models
    >>> cox = models.CoxPH(
    ...     features_col=["bureau", "utilisation"], duration_col="months", event_col="status"
    ... )
    >>> cox.fit(datasets.make_loans()).summary[["hazard_ratio", "z"]].round(2)
                 hazard_ratio      z
    term
    bureau               0.98 -16.37
    utilisation          8.52  10.52
    """


class FineGrayModel(CoxPHModel):
    """A Cox model of the subdistribution hazard, with the same `summary` and `plot`."""

    Settings = survival.FineGraySettings


class FineGray(_Cox[FineGrayModel]):
    """Regression of one cause's cumulative incidence, where another cause competes.

    Rows that end by the other cause stay at risk, weighted by their probability of still being
    under observation::

        incidence(t | x) = 1 - exp(-baseline(t) exp(offset + x . b))

    Examples
    --------
    >>> from obligor import datasets, models
    >>> fine_gray = models.FineGray(
    ...     features_col=["bureau", "utilisation"], duration_col="months", event_col="status"
    ... )
    >>> fine_gray.fit(datasets.make_loans()).summary[["hazard_ratio", "z"]].round(2)
                 hazard_ratio      z
    term
    bureau               0.98 -15.60
    utilisation          8.83  10.71
    """
