"""Tree ensembles, for an amount or a 0/1 label."""

from obligor.models.learner import Learner, LearnerModel
from obligor.settings.columns import TreeColumns
from obligor.settings.learners import BoostedTreesSettings, RandomForestSettings


class BoostedTreesModel(LearnerModel):
    """`summary` has each column's share of the gain."""

    Columns, Settings = TreeColumns, BoostedTreesSettings


class BoostedTrees(Learner):
    """Stochastic gradient boosting, through XGBoost."""

    Columns, Settings, Fitted = TreeColumns, BoostedTreesSettings, BoostedTreesModel


class RandomForestModel(LearnerModel):
    """`summary` has each column's share of the gain."""

    Columns, Settings = TreeColumns, RandomForestSettings


class RandomForest(Learner):
    """A random forest, through XGBoost."""

    Columns, Settings, Fitted = TreeColumns, RandomForestSettings, RandomForestModel
