"""Exact, distributed metrics. Each is a function of a Spark or pandas DataFrame."""

from obligor.metrics.amounts import (
    capture_rate,
    classification_accuracy,
    classification_area,
    concordance,
    interval_coverage,
    lift,
    one_tail_accuracy,
    sampled_concordance,
    scorable_rate,
    threshold_table,
    vingtiles,
    wpe,
)
from obligor.metrics.evaluators import IncomeEvaluator, RiskEvaluator, SurvivalEvaluator
from obligor.metrics.risk import auc, compare_auc, cut_offs, delong, gini, ks, risk_bands
from obligor.metrics.survival import (
    brier_score,
    harrell_concordance,
    horizon_auc,
    horizon_calibration,
    horizon_confusion,
    integrated_brier_score,
    uno_concordance,
)

__all__ = [
    "IncomeEvaluator",
    "RiskEvaluator",
    "SurvivalEvaluator",
    "auc",
    "brier_score",
    "capture_rate",
    "classification_accuracy",
    "classification_area",
    "compare_auc",
    "concordance",
    "cut_offs",
    "delong",
    "gini",
    "harrell_concordance",
    "horizon_auc",
    "horizon_calibration",
    "horizon_confusion",
    "integrated_brier_score",
    "interval_coverage",
    "ks",
    "lift",
    "one_tail_accuracy",
    "risk_bands",
    "sampled_concordance",
    "scorable_rate",
    "threshold_table",
    "uno_concordance",
    "vingtiles",
    "wpe",
]
