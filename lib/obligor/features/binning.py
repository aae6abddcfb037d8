"""Optimal monotone binning, as a stage that gives weights of evidence."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from obligor import plots
from obligor.algorithms.learners.scorecard import LEFT_OUT, optimal_bins
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.preprocessing.woe import bin_table
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.core.stored import stored
from obligor.engine.estimator import FittingStage
from obligor.features.treatments import VectorModel
from obligor.settings.columns import CodedVectorColumns
from obligor.settings.learners import BinningSettings


@stored("evidence")
@dataclass(frozen=True)
class WoeEncoding:
    design: Design
    binned: tuple[tuple[Bins, np.ndarray], ...]
    dropped: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names

    def matrix(self, rows: ColumnBatch) -> np.ndarray:
        x = self.design.matrix(rows)
        for index, (bins, counts) in enumerate(self.binned):
            x[:, index] = bins.woe(counts)[bins.index(x[:, index])]
        return x

    def summary(self) -> pd.DataFrame:
        tables = [
            bin_table(bins.column, bins.labels(), counts).assign(woe=bins.woe(counts))
            for bins, counts in self.binned
        ]
        return pd.concat(tables).set_index("term") if tables else pd.DataFrame()


class BinningModel(VectorModel):
    """Turns raw columns into one vector of weights of evidence.

    `summary` has each bin's rows, bads, weight of evidence and information value. `plot` shows
    the weights of evidence of the strongest columns.
    """

    Columns = CodedVectorColumns
    Settings = BinningSettings

    @property
    def _design(self) -> WoeEncoding:
        return self._learned.fitted

    def _draw(self, figure: "plots.Figure") -> None:
        plots.bins(figure, self.summary, "woe", "Weight of evidence")


class Binning(FittingStage[BinningModel]):
    """Bins every column against a 0/1 label, with special codes and missing values apart.

    Among monotone bins it takes those of the most information value::

        WoE = log(the bin's share of goods / its share of bads)
        IV = sum over bins of (share of goods - share of bads) WoE

    Examples
    --------
    >>> from obligor import datasets, features
    >>> binning = features.Binning(features_col=["bureau"], label_col="bad", max_bins=3)
    >>> binning.fit(datasets.make_loans()).summary[["bin", "rows", "woe"]].round(2)
                    bin   rows   woe
    term
    bureau  [-inf, 651)  227.0 -1.06
    bureau   [651, 739)  627.0  0.23
    bureau   [739, inf)  146.0  2.36
    bureau      Missing    0.0  0.00
    """

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, WoeEncoding]]:
        profile.require_classes(profile.roles.label)
        inputs = profile.inputs(common_levels(profile))
        design = profile.coded(inputs.levels)
        binning = optimal_bins(profile.shape(design, True), self.settings)
        trends = yield from through(partial(profile.block, design), binning)
        kept = {
            name: (bins, counts)
            for name, ((bins, counts), *_) in zip(design.names, trends, strict=True)
            if np.count_nonzero(counts.any(axis=1)) > 1 and name not in self.settings.leave_out
        }
        dropped = {name: "one bin" for name in design.names if name not in kept}
        dropped |= dict.fromkeys(self.settings.leave_out, LEFT_OUT)
        return inputs, WoeEncoding(design.select(list(kept)), tuple(kept.values()), dropped)
