"""Pruning by correlation and variance inflation, as a stage of its own."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from obligor import plots
from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.pruning import prune_collinear
from obligor.algorithms.solvers.moments import Moments
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.engine.estimator import FittingStage
from obligor.features.treatments import VectorModel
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
    """Gives the columns that were kept as one vector.

    `summary` has each column's fate and variance inflation factor, and `plot` shows the latter.
    """

    Settings = PruningSettings

    def _draw(self, figure: "plots.Figure") -> None:
        plots.bars(figure.add_subplot(), self.summary["vif"], "Variance inflation factor")


class CollinearityFilter(FittingStage[CollinearityFilterModel]):
    """Drops the columns that repeat stronger ones, by correlation and then by inflation.

    With R2 from the regression of a column on the others::

        VIF = 1 / (1 - R2)

    Examples
    --------
    >>> from obligor import datasets, selection
    >>> loans = datasets.make_loans().eval("rounded = bureau // 20")
    >>> pruning = selection.CollinearityFilter(
    ...     features_col=["bureau", "rounded", "rate"], label_col="income"
    ... )
    >>> pruning.fit(loans).names
    ['bureau', 'rate']
    """

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Pruned]]:
        inputs = profile.inputs()
        design = profile.design(inputs.levels, impute=True)
        moments = yield from through(partial(profile.block, design), total(Moments.of))
        inflation, dropped = prune_collinear(design.names, moments, self.settings)
        kept = design.select([name for name in design.names if name in inflation])
        return inputs, Pruned(kept, inflation, dropped)
