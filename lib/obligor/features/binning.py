"""Optimal monotone binning, as a stage that gives weights of evidence."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.learners.scorecard import optimal_bins
from obligor.algorithms.preprocessing.binning import Bins, bin_table
from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.core.columns import ColumnBatch as Rows
from obligor.core.passes import Fit, through
from obligor.core.stored import stored
from obligor.engine.estimator import FittingStage
from obligor.features.treatments import VectorModel
from obligor.settings.columns import CodedVectorColumns
from obligor.settings.learners import BinningSettings


@stored("evidence")
@dataclass(frozen=True)
class Evidence:
    design: Design
    binned: tuple[tuple[Bins, np.ndarray], ...]
    dropped: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names

    def matrix(self, rows: Rows) -> np.ndarray:
        x = self.design.matrix(rows)
        for place, (bins, counts) in enumerate(self.binned):
            x[:, place] = bins.woe(counts)[bins.index(x[:, place])]
        return x

    def summary(self) -> pd.DataFrame:
        tables = [bin_table(bins.column, bins.labels(), counts) for bins, counts in self.binned]
        return pd.concat(tables).set_index("term") if tables else pd.DataFrame()


class BinningModel(VectorModel):
    """`summary` has each bin's rows, bads, weight of evidence and information value."""

    Columns, Settings = CodedVectorColumns, BinningSettings

    @property
    def _design(self) -> Evidence:
        return self._learned.fitted


class Binning(FittingStage):
    """Bins every column against a 0/1 label, with special codes and missing values apart."""

    Columns, Settings, Fitted = CodedVectorColumns, BinningSettings, BinningModel

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Evidence]]:
        profile.require_classes(profile.roles.label)
        inputs = profile.inputs(common_levels(profile))
        design = profile.coded(inputs.levels)
        trends = yield from through(
            partial(profile.block, design), optimal_bins(profile.shape(design, True), self.settings)
        )
        binned = [options[0] for options in trends]
        kept = [
            at for at, (_, counts) in enumerate(binned) if np.count_nonzero(counts.any(axis=1)) > 1
        ]
        dropped = {name: "one bin" for at, name in enumerate(design.names) if at not in kept}
        return inputs, Evidence(
            Design(tuple(design.terms[at] for at in kept)),
            tuple(binned[at] for at in kept),
            dropped,
        )
