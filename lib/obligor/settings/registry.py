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
    reads
        The form in which it takes the columns.
    """

    name: str
    settings: type[Settings]
    fit: str
    target: Target
    reads: Reads = "treated"


@dataclass(frozen=True)
class SparkPreset:
    """A name for a class under `pyspark.ml`, with the Params that it starts from."""

    name: str
    class_path: str
    target: Target
    params: Mapping[str, object] = field(default_factory=dict)


LEARNERS = (
    Learner("linear", learners.LinearSettings, "linear:fit_linear", "amount"),
    Learner("lasso", learners.LassoSettings, "lasso:fit_lasso", "amount"),
    Learner("mlp", learners.MLPSettings, "mlp:fit_mlp", "either"),
    Learner("mars", learners.MARSSettings, "mars:fit_mars", "amount"),
    Learner("boosted_trees", learners.BoostedTreesSettings, "trees:fit_trees", "either", "raw"),
    Learner("random_forest", learners.RandomForestSettings, "trees:fit_trees", "either", "raw"),
    Learner("logistic", learners.LogisticSettings, "logistic:fit_logistic", "flag"),
    Learner("scorecard", learners.ScorecardSettings, "scorecard:fit_scorecard", "flag", "coded"),
    Learner(
        "boosted_scorecard",
        learners.BoostedScorecardSettings,
        "boosted_scorecard:fit_boosted_scorecard",
        "flag",
        "coded",
    ),
    Learner("svm", learners.SVMSettings, "svm:fit_svm", "flag"),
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


def learners_for(target: Target) -> dict[str, type[Settings]]:
    """The settings of those that can predict this kind of target, by name."""
    return {each.name: each.settings for each in LEARNERS if each.target in (target, "either")}


def presets_for(target: Target) -> dict[str, SparkPreset]:
    return {preset.name: preset for preset in SPARK_PRESETS if preset.target == target}


def columns_read(settings: Settings) -> Reads:
    """Spark ML's estimators, which have no record, take the treated columns."""
    return next((each.reads for each in LEARNERS if each.settings is type(settings)), "treated")
