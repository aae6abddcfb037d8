"""What the selectors' models share."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from obligor import plots
from obligor.algorithms.preprocessing.design import Design, Inputs, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection.funnel import Selection
from obligor.core.stored import stored
from obligor.features.treatments import VectorModel
from obligor.settings.columns import SelectorColumns


@stored("selected")
@dataclass(frozen=True)
class Selected:
    design: Design
    selection: Selection

    @staticmethod
    def of(profile: DataProfile, inputs: Inputs, selection: Selection) -> tuple[Inputs, "Selected"]:
        design = profile.design(inputs.levels, impute=True)
        kept = [term.name for term in design.terms if sources(term)[0] in selection.selected]
        return inputs, Selected(design.select(kept), selection)

    @property
    def dropped(self) -> dict[str, str]:
        return self.selection.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self.selection.notes

    def summary(self) -> pd.DataFrame:
        return self.selection.summary()


class SelectorModel(VectorModel):
    Columns: ClassVar = SelectorColumns

    @property
    def selected(self) -> list[str]:
        """The columns that were kept."""
        return list(self._learned.fitted.selection.selected)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The ranks, terms, traces, paths and the like."""
        return self._learned.fitted.selection.tables()

    def _draw(self, figure: "plots.Figure") -> None:
        fates = self.summary["step"].value_counts()
        fates = fates.rename(lambda step: step if step == "kept" else f"dropped by {step}")
        plots.bars(figure.add_subplot(), fates, "Columns")
