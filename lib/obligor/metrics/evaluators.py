"""Metrics for `CrossValidator`."""

from typing import Literal

from pydantic import PositiveFloat
from pyspark.ml.evaluation import Evaluator
from pyspark.sql import DataFrame

from obligor.engine.stage import Stage
from obligor.errors import ObligorError
from obligor.metrics import amounts, risk, survival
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


class SurvivalMetricSettings(base.Settings):
    duration_col: str = "duration"
    """When the row ended or was last seen."""
    event_col: str = "event"
    """0 for censored, 1 for the event, 2 for a competing one."""
    score_col: str = "prediction"
    """A higher score means more risk. For the Brier score, the chance by the horizon."""
    weight_col: str | None = None
    """The rows' weights."""
    metric: Literal["harrell", "uno", "auc", "brier"] = "harrell"
    """Larger is better for all but the Brier score."""
    horizon: PositiveFloat | None = None
    """Needed by `auc` and `brier`."""


class SurvivalEvaluator(Stage, Evaluator):
    Settings = SurvivalMetricSettings

    def isLargerBetter(self) -> bool:
        return self.settings.metric != "brier"

    def _evaluate(self, dataset: DataFrame) -> float:
        settings = self.settings
        times, score = (settings.duration_col, settings.event_col), settings.score_col
        weight, horizon = settings.weight_col, settings.horizon
        if settings.metric == "harrell":
            return survival.harrell_concordance(dataset, *times, score, weight).value
        if settings.metric == "uno":
            return survival.uno_concordance(dataset, *times, score, weight, horizon).value
        if horizon is None:
            raise ObligorError(f"SurvivalEvaluator: {settings.metric} needs a `horizon`.")
        metric = survival.horizon_auc if settings.metric == "auc" else survival.brier_score
        return metric(dataset, horizon, score, *times, weight)
