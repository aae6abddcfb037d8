"""The algorithm that each settings class stands for."""

from collections.abc import Callable
from typing import Any

from obligor.maths.blocks import Shape
from obligor.maths.boosted_scorecard import fit_boosted_scorecard
from obligor.maths.design import Design, Inputs, Reads
from obligor.maths.fitted import Fitted
from obligor.maths.lasso import fit_lasso
from obligor.maths.linear import fit_linear
from obligor.maths.logistic import fit_logistic
from obligor.maths.mars import fit_mars
from obligor.maths.mlp import fit_mlp
from obligor.maths.passes import Fit
from obligor.maths.scorecard import fit_scorecard
from obligor.maths.survey import Survey
from obligor.maths.svm import fit_svm
from obligor.maths.treatments import common_levels
from obligor.maths.trees import fit_trees
from obligor.settings import learners
from obligor.settings.base import Settings

_ALGORITHMS: dict[type, Callable[[Shape, Any], Fit[Any]]] = {
    learners.LinearSettings: fit_linear,
    learners.LassoSettings: fit_lasso,
    learners.MLPSettings: fit_mlp,
    learners.MARSSettings: fit_mars,
    learners.BoostedTreesSettings: fit_trees,
    learners.RandomForestSettings: fit_trees,
    learners.LogisticSettings: fit_logistic,
    learners.SVMSettings: fit_svm,
    learners.ScorecardSettings: fit_scorecard,
    learners.BoostedScorecardSettings: fit_boosted_scorecard,
}


def fit_learner(shape: Shape, settings: Settings) -> Fit[Fitted]:
    return _ALGORITHMS[type(settings)](shape, settings)


def columns_read(settings: Settings) -> Reads:
    if isinstance(settings, learners.PointsSettings):
        return "coded"
    return "raw" if isinstance(settings, learners.TreeSettings) else "treated"


def design_for(found: Survey, settings: Settings) -> tuple[Inputs, Design]:
    """The raw columns as a learner by itself takes them."""
    inputs, reads = found.inputs(), columns_read(settings)
    if reads == "coded":
        inputs = Inputs(inputs.numbers, common_levels(found))
        return inputs, found.coded(inputs.levels)
    return inputs, found.design(inputs.levels, impute=reads == "treated")
