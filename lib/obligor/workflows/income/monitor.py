"""What `obligor monitor` measures of an income run."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor import metrics
from obligor.data.loan_terms import number
from obligor.runs.folder import Run

SCORE = "income_estimate"
_ACTUAL = "_obligor_actual"


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    income = number(rows, run.config["target"])
    return {_ACTUAL: F.when(income > 0, income)}


def watched(scored: DataFrame) -> DataFrame:
    return scored


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run) -> dict[str, float]:
    rows = scored.where(F.col(_ACTUAL).isNotNull() & F.col(SCORE).isNotNull()).count()
    if not rows:
        return {}
    return {
        "rows": rows,
        "wpe_20": metrics.wpe(scored, _ACTUAL, SCORE, 20),
        "interval_coverage": metrics.interval_coverage(
            scored, _ACTUAL, "income_low", "income_high"
        ),
        "concordance": metrics.concordance(scored, _ACTUAL, SCORE).value,
    }


def as_tested(run: Run) -> dict[str, Any]:
    return run.results["metrics"][run.results["test_sample"]]
