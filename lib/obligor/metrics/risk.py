"""Metrics of a risk score. The label is 0 or 1, and a higher score means more risk.

A score may be a probability vector. Rows without a label or a score are left out.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import pandas as pd
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame

from obligor.algorithms.metrics import decisions
from obligor.algorithms.metrics.ranking import (
    AucDifference,
    Flagged,
    Ranking,
    Rankings,
    rank_scores,
)
from obligor.core.passes import Fit
from obligor.engine.frames import col, kinds
from obligor.errors import ObligorError
from obligor.metrics.amounts import measure

T = TypeVar("T")


def _of_scores(
    frame: DataFrame,
    label: str,
    scores: Sequence[str],
    weight: str | None,
    metric: Callable[[Flagged], Fit[T]],
) -> T:
    vectors = {
        name: vector_to_array(col(name))[1]
        for name, kind in kinds(frame, scores).items()
        if kind == "vector"
    }
    frame = frame.withColumns(vectors) if vectors else frame
    return measure(
        frame,
        [label, *scores, *filter(None, [weight])],
        metric(Flagged(label, tuple(scores), weight)),
    )


def _ranking(frame: DataFrame, label: str, score: str, weight: str | None, errors: bool) -> Ranking:
    return _of_scores(
        frame, label, [score], weight, lambda read: rank_scores(read, 1, errors)
    ).each[0]


def auc(
    frame: DataFrame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> float:
    """Exact, with half credit for ties. NaN without both classes."""
    return _ranking(frame, label_col, score_col, weight_col, errors=False).auc


def gini(
    frame: DataFrame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> float:
    return _ranking(frame, label_col, score_col, weight_col, errors=False).gini


def ks(
    frame: DataFrame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> float:
    """The widest gap between the distributions of goods and of bads."""
    return _ranking(frame, label_col, score_col, weight_col, errors=False).ks


def delong(
    frame: DataFrame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> Ranking:
    """`auc`, `gini` and `ks` at once, with `standard_error`, `interval()` and `roc()`."""
    return _ranking(frame, label_col, score_col, weight_col, errors=True)


def compare_auc(
    frame: DataFrame,
    label_col: str,
    score_col: str,
    benchmark_col: str,
    weight_col: str | None = None,
) -> AucDifference:
    """DeLong's paired test, on the rows that have both scores."""
    scores = [score_col, benchmark_col]
    return _of_scores(
        frame, label_col, scores, weight_col, lambda read: rank_scores(read, 2)
    ).difference(0, 1)


def _ranked(read: Flagged) -> Fit[Rankings]:
    found = yield from rank_scores(read, len(read.scores), errors=False)
    if reason := found.each[0].undefined_reason:
        raise ObligorError(f"There is no table for {read.label!r}: {reason}.")
    return found


def risk_bands(
    frame: DataFrame,
    label_col: str = "label",
    score_col: str = "pd",
    weight_col: str | None = None,
    bands: int = 10,
) -> pd.DataFrame:
    """Calibration and gains, in bands of about equal size from the riskiest down."""

    def table(read: Flagged) -> Fit[pd.DataFrame]:
        return (yield from decisions.risk_bands(read, (yield from _ranked(read)).each[0], bands))

    return _of_scores(frame, label_col, [score_col], weight_col, table)


def cut_offs(
    frame: DataFrame,
    label_col: str = "label",
    score_col: str = "pd",
    weight_col: str | None = None,
    benchmark_col: str | None = None,
    approval_rates: Sequence[float] = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
) -> pd.DataFrame:
    """The bad rate at each approval rate, and the swap sets against a benchmark."""

    def table(read: Flagged) -> Fit[pd.DataFrame]:
        return (
            yield from decisions.cut_offs(read, (yield from _ranked(read)).each, approval_rates)
        )

    return _of_scores(
        frame, label_col, [score_col, *filter(None, [benchmark_col])], weight_col, table
    )
