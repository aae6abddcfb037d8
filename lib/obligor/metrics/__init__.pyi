# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack
from pyspark.ml.param import Params
from obligor.metrics.evaluators import (IncomeEvaluator as _IncomeEvaluator,
        RiskEvaluator as _RiskEvaluator, SurvivalEvaluator as _SurvivalEvaluator)
from obligor.metrics.risk import (auc as auc, compare_auc as compare_auc, cut_offs as cut_offs,
        delong as delong, gini as gini, ks as ks, risk_bands as risk_bands)
from obligor.metrics.survival import (brier_score as brier_score,
        harrell_concordance as harrell_concordance, horizon_auc as horizon_auc,
        horizon_calibration as horizon_calibration, horizon_confusion as horizon_confusion,
        integrated_brier_score as integrated_brier_score, uno_concordance as uno_concordance)
from obligor.metrics.amounts import (capture_rate as capture_rate,
        classification_accuracy as classification_accuracy,
        classification_area as classification_area, concordance as concordance,
        interval_coverage as interval_coverage, lift as lift,
        one_tail_accuracy as one_tail_accuracy, sampled_concordance as sampled_concordance,
        scorable_rate as scorable_rate, threshold_table as threshold_table, vingtiles as vingtiles,
        wpe as wpe)


class IncomeEvaluator(_IncomeEvaluator):
    def __init__(self, *, label_col: str = ..., prediction_col: str = ...,
        metric: Literal['wpe', 'one_tail_accuracy', 'capture_rate', 'classification_accuracy', 'classification_area', 'concordance'] = ...,
        window: float = ..., threshold: float = ..., labelCol: str = ..., predictionCol: str = ...,
        metricName: Literal['wpe', 'one_tail_accuracy', 'capture_rate', 'classification_accuracy', 'classification_area', 'concordance'] = ...) -> None: ...

class RiskEvaluator(_RiskEvaluator):
    def __init__(self, *, label_col: str = ..., score_col: str = ..., weight_col: str | None = ...,
        metric: Literal['auc', 'gini', 'ks'] = ..., labelCol: str = ...,
        weightCol: str | None = ..., predictionCol: str = ..., probabilityCol: str = ...,
        rawPredictionCol: str = ..., metricName: Literal['auc', 'gini', 'ks'] = ...) -> None: ...

class SurvivalEvaluator(_SurvivalEvaluator):
    def __init__(self, *, duration_col: str = ..., event_col: str = ..., score_col: str = ...,
        weight_col: str | None = ..., metric: Literal['harrell', 'uno', 'auc', 'brier'] = ...,
        horizon: float | None = ..., labelCol: str = ..., censorCol: str = ...,
        weightCol: str | None = ..., predictionCol: str = ..., probabilityCol: str = ...,
        rawPredictionCol: str = ...,
        metricName: Literal['harrell', 'uno', 'auc', 'brier'] = ...) -> None: ...
