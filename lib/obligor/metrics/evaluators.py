"""Metrics for `CrossValidator`."""

from pyspark.ml.evaluation import Evaluator

from obligor.engine.any_frame import Frame
from obligor.engine.stage import Stage
from obligor.errors import ObligorError
from obligor.metrics import amounts, risk, survival
from obligor.settings.metrics import (
    IncomeMetricSettings,
    RiskMetricSettings,
    SurvivalMetricSettings,
)


class IncomeEvaluator(Stage, Evaluator):
    """Judges estimated amounts by the function of `obligor.metrics` that `metric` names.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"income": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.IncomeEvaluator(labelCol="income", window=25).evaluate(rows)
    0.75
    """

    Settings = IncomeMetricSettings

    def _evaluate(self, dataset: Frame) -> float:
        settings = self.settings
        metric = getattr(amounts, settings.metric)
        columns = (dataset, settings.label_col, settings.prediction_col)
        if settings.metric in ("concordance", "classification_area"):
            return float(metric(*columns).value)
        return metric(*columns, settings.window if settings.metric == "wpe" else settings.threshold)


class RiskEvaluator(Stage, Evaluator):
    """Judges a risk score by its exact AUC, Gini or KS.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": ["N", "Y", "N", "Y"], "pd": [0.1, 0.2, 0.3, 0.4]})
    >>> metrics.RiskEvaluator(metricName="gini").evaluate(rows)
    0.5
    """

    Settings = RiskMetricSettings

    def _evaluate(self, dataset: Frame) -> float:
        settings = self.settings
        metric = getattr(risk, settings.metric)
        return metric(dataset, settings.label_col, settings.score_col, settings.weight_col)


class SurvivalEvaluator(Stage, Evaluator):
    """Judges a forecast under censoring, by concordance, or by AUC or Brier score at a horizon.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 9], "event": [1, 1, 0], "prediction": [3, 2, 1]})
    >>> metrics.SurvivalEvaluator().evaluate(rows)
    1.0
    """

    Settings = SurvivalMetricSettings

    def isLargerBetter(self) -> bool:
        """True for all but the Brier score."""
        return self.settings.metric != "brier"

    def _evaluate(self, dataset: Frame) -> float:
        self._refuse_unobeyed()
        settings = self.settings
        times = (settings.duration_col, settings.event_col)
        score = settings.score_col
        weight = settings.weight_col
        if settings.metric == "harrell":
            return survival.harrell_concordance(dataset, *times, score, weight).value
        if settings.metric == "uno":
            return survival.uno_concordance(dataset, *times, score, weight, settings.horizon).value
        if settings.horizon is None:
            raise ObligorError(f"SurvivalEvaluator: {settings.metric} needs a `horizon`.")
        metric = survival.horizon_auc if settings.metric == "auc" else survival.brier_score
        return metric(dataset, settings.horizon, score, *times, weight)
