"""Every learner that a config can name. A new learner is one more record here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from obligor.settings import learners
from obligor.settings.base import Settings

Reads: TypeAlias = Literal["treated", "raw", "coded", "marked"]
"""What a learner takes: complete numbers; numbers with gaps; one column for each raw one; or, for
Spark ML's trees, the complete numbers with a mark on values that training never saw."""
Target: TypeAlias = Literal["amount", "flag", "either"]
OPAQUE = 5
"""The complexity of a network, and of any estimator that obligor does not know."""


@dataclass(frozen=True)
class Learner:
    """One learning algorithm.

    Attributes
    ----------
    name
        What a config calls it.
    settings
        The class that checks its options.
    fit
        Its generator, as `module:function` under `obligor.algorithms.learners`. It is named and
        not imported, so that checking a config loads no numerical library. It returns a `Fitted`,
        which scores rows, and gives its own SQL and description.
    target
        What it can predict.
    complexity
        How hard it is to review, from 1 for a line or a table of points to `OPAQUE`.
    reads
        The form in which it takes the columns.
    """

    name: str
    settings: type[Settings]
    fit: str
    target: Target
    complexity: int
    reads: Reads = "treated"


@dataclass(frozen=True)
class SparkPreset:
    """A name for a class under `pyspark.ml`, with the Params that it starts from."""

    name: str
    class_path: str
    target: Target
    params: Mapping[str, object] = field(default_factory=dict)


LEARNERS = (
    Learner("linear", learners.LinearSettings, "linear:fit_linear", "amount", 1),
    Learner("lasso", learners.LassoSettings, "lasso:fit_lasso", "amount", 1),
    Learner("mlp", learners.MLPSettings, "mlp:fit_mlp", "either", OPAQUE),
    Learner("mars", learners.MARSSettings, "mars:fit_mars", "amount", 2),
    Learner("boosted_trees", learners.BoostedTreesSettings, "trees:fit_trees", "either", 3, "raw"),
    Learner("random_forest", learners.RandomForestSettings, "trees:fit_trees", "either", 4, "raw"),
    Learner("logistic", learners.LogisticSettings, "logistic:fit_logistic", "flag", 1),
    Learner("scorecard", learners.ScorecardSettings, "scorecard:fit_scorecard", "flag", 1, "coded"),
    Learner(
        "boosted_scorecard",
        learners.BoostedScorecardSettings,
        "boosted_scorecard:fit_boosted_scorecard",
        "flag",
        2,
        "coded",
    ),
    Learner("svm", learners.SVMSettings, "svm:fit_svm", "flag", OPAQUE),
)

SPARK_PRESETS = (
    SparkPreset("spark_linear", "regression.LinearRegression", "amount"),
    SparkPreset(
        "spark_lasso",
        "regression.LinearRegression",
        "amount",
        {"elasticNetParam": 1.0, "regParam": 0.001},
    ),
    SparkPreset("spark_gbt", "regression.GBTRegressor", "amount", {"seed": 0}),
    SparkPreset("spark_random_forest", "regression.RandomForestRegressor", "amount", {"seed": 0}),
    SparkPreset("spark_logistic", "classification.LogisticRegression", "flag"),
    SparkPreset(
        "spark_mlp",
        "classification.MultilayerPerceptronClassifier",
        "flag",
        {"layers": [10, 5], "seed": 0},
    ),
    SparkPreset("spark_gbt", "classification.GBTClassifier", "flag", {"seed": 0}),
    SparkPreset(
        "spark_random_forest", "classification.RandomForestClassifier", "flag", {"seed": 0}
    ),
)


_SPARK_COMPLEXITY = {"LinearRegression": 1, "LogisticRegression": 1, "GBT": 3, "RandomForest": 4}
"""By the start of the class's name."""


def complexity_of(settings: Settings, spark_class: str = "") -> int:
    own = (each.complexity for each in LEARNERS if each.settings is type(settings))
    spark = (rank for name, rank in _SPARK_COMPLEXITY.items() if spark_class.startswith(name))
    return next(own, next(spark, OPAQUE))


def learners_for(target: Target) -> dict[str, type[Settings]]:
    """The settings of those that can predict this kind of target, by name."""
    return {each.name: each.settings for each in LEARNERS if each.target in (target, "either")}


def presets_for(target: Target) -> dict[str, SparkPreset]:
    return {preset.name: preset for preset in SPARK_PRESETS if preset.target == target}


def columns_read(settings: Settings) -> Reads:
    """Spark ML's estimators, which have no record, take the treated columns."""
    return next((each.reads for each in LEARNERS if each.settings is type(settings)), "treated")
