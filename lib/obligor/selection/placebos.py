"""Selection against placebos, as a stage of its own."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from obligor.engine.estimator import FittingStage
from obligor.features.treatments import VectorModel
from obligor.maths.binning import fine_bins
from obligor.maths.design import Design, Inputs, sources
from obligor.maths.importance import FINE_BINS, PlaceboSelection, select_by_placebos
from obligor.maths.passes import Fit, through
from obligor.maths.stored import stored
from obligor.maths.survey import Survey
from obligor.maths.treatments import common_levels
from obligor.settings.columns import CodedVectorColumns
from obligor.settings.features import PlaceboSettings


@stored("selected")
@dataclass(frozen=True)
class Selected:
    design: Design
    selection: PlaceboSelection

    @property
    def dropped(self) -> dict[str, str]:
        return self.selection.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self.selection.notes

    def summary(self) -> pd.DataFrame:
        return self.selection.summary()


class PlaceboSelectorModel(VectorModel):
    """`summary` has each column's importance, how often it beat the placebos, and its fate."""

    Columns, Settings = CodedVectorColumns, PlaceboSettings

    @property
    def selected(self) -> list[str]:
        return self._learned.fitted.selection.selected

    @property
    def _design(self) -> Design:
        return self._learned.fitted.design


class PlaceboSelector(FittingStage):
    """Keeps each source's columns whose boosted importance for a 0/1 label beats placebos."""

    Columns, Settings, Fitted = CodedVectorColumns, PlaceboSettings, PlaceboSelectorModel

    def _learn(self, found: Survey) -> Fit[tuple[Inputs, Selected]]:
        found.require_classes(found.roles.label)
        inputs, settings = Inputs(found.roles.numbers, common_levels(found)), self.settings
        coded = found.coded(inputs.levels)
        shape, view = found.shape(coded, True), partial(found.block, coded)
        source_of = {name: settings.group_of(name) or "other" for name in coded.names}
        bins, counts = yield from through(view, fine_bins(shape, FINE_BINS))
        selection = yield from through(
            view, select_by_placebos(shape, bins, counts, source_of, settings)
        )
        terms = found.design(inputs.levels, impute=True).terms
        kept = tuple(term for term in terms if sources(term)[0] not in selection.dropped)
        return inputs, Selected(Design(kept), selection)
