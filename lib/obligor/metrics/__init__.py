"""Exact, distributed metrics. Each is a function of a DataFrame."""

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
from obligor.metrics.evaluators import IncomeEvaluator

__all__ = [
    "IncomeEvaluator",
    "capture_rate",
    "classification_accuracy",
    "classification_area",
    "concordance",
    "interval_coverage",
    "lift",
    "one_tail_accuracy",
    "sampled_concordance",
    "scorable_rate",
    "threshold_table",
    "vingtiles",
    "wpe",
]
