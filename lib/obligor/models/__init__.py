"""Learners, as ordinary `pyspark.ml` estimators."""

from obligor.models.classification import (
    SVM,
    BoostedScorecard,
    BoostedScorecardModel,
    LogisticRegression,
    LogisticRegressionModel,
    MLPClassifier,
    MLPClassifierModel,
    Scorecard,
    ScorecardModel,
    SVMModel,
)
from obligor.models.regression import (
    MARS,
    Lasso,
    LassoModel,
    LinearRegression,
    LinearRegressionModel,
    MARSModel,
    MLPRegressor,
    MLPRegressorModel,
)
from obligor.models.segmented import (
    SegmentedClassifier,
    SegmentedClassifierModel,
    SegmentedRegressor,
    SegmentedRegressorModel,
)
from obligor.models.trees import BoostedTrees, BoostedTreesModel, RandomForest, RandomForestModel

__all__ = [
    "MARS",
    "SVM",
    "BoostedScorecard",
    "BoostedScorecardModel",
    "BoostedTrees",
    "BoostedTreesModel",
    "Lasso",
    "LassoModel",
    "LinearRegression",
    "LinearRegressionModel",
    "LogisticRegression",
    "LogisticRegressionModel",
    "MARSModel",
    "MLPClassifier",
    "MLPClassifierModel",
    "MLPRegressor",
    "MLPRegressorModel",
    "RandomForest",
    "RandomForestModel",
    "SVMModel",
    "Scorecard",
    "ScorecardModel",
    "SegmentedClassifier",
    "SegmentedClassifierModel",
    "SegmentedRegressor",
    "SegmentedRegressorModel",
]
