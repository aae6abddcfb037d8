"""The algorithm that each settings class stands for."""

from collections.abc import Callable
from typing import Any

from obligor.algorithms.learners.boosted_scorecard import fit_boosted_scorecard
from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.lasso import fit_lasso
from obligor.algorithms.learners.linear import fit_linear
from obligor.algorithms.learners.logistic import fit_logistic
from obligor.algorithms.learners.mars import fit_mars
from obligor.algorithms.learners.mlp import fit_mlp
from obligor.algorithms.learners.scorecard import fit_scorecard
from obligor.algorithms.learners.svm import fit_svm
from obligor.algorithms.learners.trees import fit_trees
from obligor.algorithms.preprocessing.design import Design, Inputs, Reads
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.passes import Fit
from obligor.settings import learners
from obligor.settings.base import Settings

_ALGORITHMS: dict[type, Callable[[TrainingSchema, Any], Fit[Any]]] = {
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


def fit_learner(shape: TrainingSchema, settings: Settings) -> Fit[Fitted]:
    return _ALGORITHMS[type(settings)](shape, settings)


def columns_read(settings: Settings) -> Reads:
    if isinstance(settings, learners.PointsSettings):
        return "coded"
    return "raw" if isinstance(settings, learners.TreeSettings) else "treated"


def design_for(profile: DataProfile, settings: Settings) -> tuple[Inputs, Design]:
    """The raw columns as a learner by itself takes them."""
    inputs, reads = profile.inputs(), columns_read(settings)
    if reads == "coded":
        inputs = Inputs(inputs.numbers, common_levels(profile))
        return inputs, profile.coded(inputs.levels)
    return inputs, profile.design(inputs.levels, impute=reads == "treated")
