"""The funnel as a stage."""

from pyspark.sql import Column, DataFrame

from obligor.data.funnel_columns import funnel_columns
from obligor.engine.estimator import FittingStage
from obligor.maths.design import Inputs
from obligor.maths.passes import Fit
from obligor.maths.selection.funnel import run_funnel
from obligor.maths.survey import Survey
from obligor.maths.treatments import common_levels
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

    def _learn(self, found: Survey) -> Fit[tuple[Inputs, Selected]]:
        inputs = Inputs(found.roles.numbers, common_levels(found))
        return Selected.of(
            found, inputs, (yield from run_funnel(found, inputs.levels, self.settings))
        )


class PlaceboSelectorModel(FunnelModel):
    Settings = PlaceboSettings


class PlaceboSelector(Funnel):
    """Keeps each source's columns whose boosted importance beats every placebo."""

    Settings, Fitted = PlaceboSettings, PlaceboSelectorModel
