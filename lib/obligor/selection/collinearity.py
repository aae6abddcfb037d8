"""Pruning by correlation and variance inflation, as a stage of its own."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pandas as pd

from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.pruning import prune_collinear
from obligor.algorithms.solvers.moments import Moments
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.engine.estimator import FittingStage
from obligor.features.treatments import VectorModel
from obligor.settings.columns import VectorColumns
from obligor.settings.features import PruningSettings


@stored("pruned")
@dataclass(frozen=True)
class Pruned:
    design: Design
    inflation: dict[str, float]
    dropped: dict[str, str]
    notes: tuple[str, ...] = ()

    def summary(self) -> pd.DataFrame:
        fates = dict.fromkeys(self.inflation, "kept") | self.dropped
        return pd.DataFrame({"vif": pd.Series(self.inflation, dtype=float), "fate": fates})


class CollinearityFilterModel(VectorModel):
    """`names` lists the columns kept; `summary` has their variance inflation factors."""

    Settings = PruningSettings

    @property
    def _design(self) -> Design:
        return self._learned.fitted.design


class CollinearityFilter(FittingStage):
    """Drops the columns that repeat stronger ones."""

    Columns: ClassVar = VectorColumns
    Settings, Fitted = PruningSettings, CollinearityFilterModel

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Pruned]]:
        inputs = profile.inputs()
        design = profile.design(inputs.levels, impute=True)
        moments = yield from through(partial(profile.block, design), total(Moments.of))
        inflation, dropped = prune_collinear(design.names, moments, self.settings)
        kept = Design(tuple(term for term in design.terms if term.name in inflation))
        return inputs, Pruned(kept, inflation, dropped)
