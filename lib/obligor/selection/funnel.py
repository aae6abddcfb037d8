"""The funnel as a stage."""

from typing import ClassVar

import pandas as pd
from pyspark.sql import Column

from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.selection.funnel import run_funnel
from obligor.core.passes import Fit
from obligor.data.funnel_columns import funnel_columns
from obligor.engine.any_frame import Frame
from obligor.engine.estimator import FittingStage, M
from obligor.errors import ObligorError
from obligor.selection.base import Selected, SelectorModel
from obligor.settings.selection import FunnelSettings, PlaceboSettings


class _Funnel(FittingStage[M]):
    def _made_columns(self, dataset: Frame) -> dict[str, Column]:
        if not isinstance(dataset, pd.DataFrame):
            return funnel_columns(dataset, self.settings)
        if self.settings.columns_read():
            raise ObligorError("`date`, and a filter's `rows`, need a Spark DataFrame.")
        return {}

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Selected]]:
        inputs = profile.inputs(common_levels(profile))
        selection = yield from run_funnel(profile, inputs.levels, self.settings)
        return Selected.of(profile, inputs, selection)


class FunnelModel(SelectorModel):
    """Gives the selected columns as one vector.

    `summary` has each column's fate. `plot` counts the columns that each step dropped.
    """

    Settings: ClassVar = FunnelSettings


class Funnel(_Funnel[FunnelModel]):
    """Gates, then filters checked by placebos, then proposed terms and searches among subsets.

    A placebo is a column that is known to predict nothing. A real column goes on to the searches
    only if some filter ranks it above the placebos.

    Examples
    --------
    >>> from obligor import datasets, selection
    >>> funnel = selection.Funnel(
    ...     features_col=["bureau", "noise", "home"],
    ...     label_col="income",
    ...     filters=["profile"],
    ...     searches=["stepwise"],
    ...     resamples=0,
    ... )
    >>> sorted(funnel.fit(datasets.make_loans()).selected)
    ['bureau', 'home']
    """


class PlaceboSelectorModel(FunnelModel):
    """Gives the selected columns as one vector, with a funnel's `summary` and `plot`."""

    Settings = PlaceboSettings


class PlaceboSelector(_Funnel[PlaceboSelectorModel]):
    """Keeps each source's columns whose boosted importance beats every placebo.

    Examples
    --------
    >>> from obligor import datasets, selection
    >>> selector = selection.PlaceboSelector(
    ...     features_col=["bureau", "noise"], label_col="bad", trees=20
    ... )
    >>> selector.fit(datasets.make_loans()).selected
    ['bureau']
    """
