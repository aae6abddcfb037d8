"""The funnel as a stage."""

from pyspark.sql import Column, DataFrame

from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.selection.funnel import run_funnel
from obligor.core.passes import Fit
from obligor.data.funnel_columns import funnel_columns
from obligor.engine.estimator import FittingStage
from obligor.selection.base import Selected, SelectorModel
from obligor.settings.columns import SelectorColumns
from obligor.settings.selection import FunnelSettings, PlaceboSettings


class FunnelModel(SelectorModel):
    Settings = FunnelSettings


class Funnel(FittingStage):
    """Gates, filters checked by placebos, proposed terms and searches."""

    Columns, Settings, Fitted = SelectorColumns, FunnelSettings, FunnelModel

    def _made_columns(self, dataset: DataFrame) -> dict[str, Column]:
        return funnel_columns(dataset, self.settings)

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Selected]]:
        inputs = Inputs(profile.roles.numbers, common_levels(profile))
        return Selected.of(
            profile, inputs, (yield from run_funnel(profile, inputs.levels, self.settings))
        )


class PlaceboSelectorModel(FunnelModel):
    Settings = PlaceboSettings


class PlaceboSelector(Funnel):
    """Keeps each source's columns whose boosted importance beats every placebo."""

    Settings, Fitted = PlaceboSettings, PlaceboSelectorModel
