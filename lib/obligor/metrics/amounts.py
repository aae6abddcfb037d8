"""Metrics of estimated amounts. Rows without a label or a prediction are left out."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.metrics import accuracy
from obligor.algorithms.metrics import concordance as ranking
from obligor.algorithms.metrics.accuracy import ClassificationArea, PairsOf
from obligor.algorithms.metrics.concordance import Concordance
from obligor.core.passes import Fit
from obligor.engine.frames import col, require_numbers
from obligor.engine.table import open_table

T = TypeVar("T")


def measure(frame: DataFrame, names: Sequence[str], fit: Fit[T]) -> T:
    require_numbers(frame, names)
    with open_table(frame, names, light=True) as table:
        return table.run(fit)


def _of_pairs(
    frame: DataFrame, label: str, prediction: str, metric: Callable[..., Fit[T]], *arguments: Any
) -> T:
    return measure(frame, [label, prediction], metric(PairsOf(label, prediction), *arguments))


def wpe(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    window: float = 20,
) -> float:
    """Windowed percent error: the share of predictions within `window` percent of the label."""
    return float(_of_pairs(frame, label_col, prediction_col, accuracy.window_accuracy, [window])[0])


def threshold_table(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    thresholds: Sequence[float] = range(20_000, 300_001, 10_000),
) -> pd.DataFrame:
    """One-tail accuracy, capture rate and classification accuracy, each beside no model."""
    return _of_pairs(frame, label_col, prediction_col, accuracy.threshold_accuracy, thresholds)


def one_tail_accuracy(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    threshold: float = 60_000,
) -> float:
    """Of the rows predicted above the threshold, the share that are."""
    return float(
        threshold_table(frame, label_col, prediction_col, [threshold]).one_tail_accuracy[0]
    )


def capture_rate(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    threshold: float = 60_000,
) -> float:
    """Of the rows above the threshold, the share predicted so."""
    return float(threshold_table(frame, label_col, prediction_col, [threshold]).capture_rate[0])


def classification_accuracy(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    threshold: float = 60_000,
) -> float:
    """The share of rows predicted on the right side of the threshold."""
    table = threshold_table(frame, label_col, prediction_col, [threshold])
    return float(table.classification_accuracy[0])


def classification_area(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    low: float = 20_000,
    high: float = 300_000,
) -> ClassificationArea:
    """Classification accuracy averaged over all thresholds from `low` to `high`."""
    return _of_pairs(frame, label_col, prediction_col, accuracy.classification_area, low, high)


def vingtiles(
    frame: DataFrame, label_col: str = "label", prediction_col: str = "prediction", groups: int = 20
) -> pd.DataFrame:
    """Medians and means of prediction and label, in equal groups by prediction."""
    return _of_pairs(frame, label_col, prediction_col, accuracy.quantile_groups, groups)


def concordance(
    frame: DataFrame, label_col: str = "label", prediction_col: str = "prediction"
) -> Concordance:
    """Over all pairs of rows."""
    return _of_pairs(frame, label_col, prediction_col, ranking.exact_concordance)


def sampled_concordance(
    frame: DataFrame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    pairs: int = 100_000,
    seed: int = 0,
) -> Concordance:
    """Over random pairs of rows, with a standard error."""
    return _of_pairs(frame, label_col, prediction_col, ranking.sampled_concordance, pairs, seed)


def scorable_rate(frame: DataFrame, prediction_col: str = "prediction") -> float:
    return measure(frame, [prediction_col], accuracy.scorable_rate(prediction_col))


def interval_coverage(frame: DataFrame, label_col: str, low_col: str, high_col: str) -> float:
    names = [label_col, low_col, high_col]
    return measure(frame, names, accuracy.interval_coverage(*names))


def lift(
    frame: DataFrame,
    label_col: str,
    prediction_col: str,
    benchmark_col: str,
    metric: Callable[[DataFrame, str, str], float] = wpe,
) -> float:
    """A metric's relative gain over an older model's column, on the rows that both score."""
    for name in (prediction_col, benchmark_col):
        frame = frame.where(F.abs(col(name).cast("double")) < float("inf"))
    older = metric(frame, label_col, benchmark_col)
    return metric(frame, label_col, prediction_col) / older - 1 if older else float("nan")
