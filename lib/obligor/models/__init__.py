"""Learners, as ordinary `pyspark.ml` estimators."""

from obligor.models.regression import (
    MARS,
    BoostedTrees,
    BoostedTreesModel,
    Lasso,
    LassoModel,
    LinearRegression,
    LinearRegressionModel,
    MARSModel,
    MLPRegressor,
    MLPRegressorModel,
    RandomForest,
    RandomForestModel,
)
from obligor.models.segmented import SegmentedRegressor, SegmentedRegressorModel

__all__ = [
    "MARS",
    "BoostedTrees",
    "BoostedTreesModel",
    "Lasso",
    "LassoModel",
    "LinearRegression",
    "LinearRegressionModel",
    "MARSModel",
    "MLPRegressor",
    "MLPRegressorModel",
    "RandomForest",
    "RandomForestModel",
    "SegmentedRegressor",
    "SegmentedRegressorModel",
]
