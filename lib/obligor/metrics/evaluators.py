"""Metrics for `CrossValidator`."""

from typing import Literal

from pydantic import PositiveFloat
from pyspark.ml.evaluation import Evaluator
from pyspark.sql import DataFrame

from obligor.engine.stage import Stage
from obligor.metrics import amounts, risk
from obligor.settings import base


class IncomeMetricSettings(base.Settings):
    label_col: str = "label"
    """The actual amounts."""
    prediction_col: str = "prediction"
    """The estimated amounts."""
    metric: Literal[
        "wpe",
        "one_tail_accuracy",
        "capture_rate",
        "classification_accuracy",
        "classification_area",
        "concordance",
    ] = "wpe"
    """Larger is better for all."""
    window: PositiveFloat = 20
    """WPE's window, in percent."""
    threshold: float = 60_000
    """For one-tail accuracy, capture rate and classification accuracy."""


class IncomeEvaluator(Stage, Evaluator):
    Settings = IncomeMetricSettings

    def _evaluate(self, dataset: DataFrame) -> float:
        settings = self.settings
        metric = getattr(amounts, settings.metric)
        columns = (dataset, settings.label_col, settings.prediction_col)
        if settings.metric in ("concordance", "classification_area"):
            return float(metric(*columns).value)
        return metric(*columns, settings.window if settings.metric == "wpe" else settings.threshold)


class RiskMetricSettings(base.Settings):
    label_col: str = "label"
    """1 is bad."""
    score_col: str = "pd"
    """A higher score means more risk."""
    weight_col: str | None = None
    """The rows' weights."""
    metric: Literal["auc", "gini", "ks"] = "auc"
    """Larger is better for all."""


class RiskEvaluator(Stage, Evaluator):
    Settings = RiskMetricSettings

    def _evaluate(self, dataset: DataFrame) -> float:
        settings = self.settings
        return getattr(risk, settings.metric)(
            dataset, settings.label_col, settings.score_col, settings.weight_col
        )
