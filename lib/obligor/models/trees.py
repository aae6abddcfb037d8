"""Tree ensembles, for an amount or a 0/1 label."""

from obligor import plots
from obligor.models.learner import Learner, LearnerModel
from obligor.settings.columns import TreeColumns
from obligor.settings.learners import BoostedTreesSettings, RandomForestSettings


class _TreesModel(LearnerModel):
    Columns = TreeColumns

    def _draw(self, figure: "plots.Figure") -> None:
        plots.bars(figure.add_subplot(), self.summary["gain_share"], "Share of the gain")


class BoostedTreesModel(_TreesModel):
    """A sum of trees. `summary` has each column's share of the gain, and `plot` shows it."""

    Settings = BoostedTreesSettings


class BoostedTrees(Learner[BoostedTreesModel]):
    """Stochastic gradient boosting, through XGBoost.

    Each round fits a tree to the gradient of the squared error or the deviance::

        f_m(x) = f_(m-1)(x) + learning_rate tree_m(x)

    Examples
    --------
    >>> from obligor import datasets, models
    >>> boosted = models.BoostedTrees(
    ...     features_col=["bureau", "noise"], label_col="bad", trees=20, monotone={"bureau": -1}
    ... )
    >>> boosted.fit(datasets.make_loans()).summary["gain_share"].idxmax()
    'bureau'
    """


class RandomForestModel(_TreesModel):
    """An average of trees. `summary` has each column's share of the gain, and `plot` shows it."""

    Settings = RandomForestSettings


class RandomForest(Learner[RandomForestModel]):
    """A random forest, through XGBoost: the mean of trees grown on random rows and columns.

    Examples
    --------
    >>> from obligor import datasets, models
    >>> forest = models.RandomForest(features_col=["bureau", "noise"], label_col="income", trees=20)
    >>> forest.fit(datasets.make_loans()).summary["gain_share"].idxmax()
    'bureau'
    """
