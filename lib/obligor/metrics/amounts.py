"""Metrics of estimated amounts. Rows without a label or a prediction are left out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from obligor.algorithms.metrics import accuracy
from obligor.algorithms.metrics import concordance as ranking
from obligor.algorithms.metrics.accuracy import ClassificationArea, PairsOf
from obligor.algorithms.metrics.concordance import Concordance
from obligor.core.passes import Fit
from obligor.engine.any_frame import Frame, pandas_batch
from obligor.engine.frames import col
from obligor.metrics.base import T, described_by, measure
from obligor.settings.metrics import IncomeMetricSettings

_described = described_by(
    IncomeMetricSettings,
    thresholds="The amounts to judge at.",
    low="The least threshold.",
    high="The greatest threshold.",
    groups="The number of groups.",
    pairs="The number of pairs to draw.",
    seed="Changes the pairs.",
    low_col="The lower ends of the intervals.",
    high_col="The upper ends of the intervals.",
    benchmark_col="The older model's estimates.",
    metric="A function of a frame, its label and its prediction. Larger must be better.",
)


def _of_pairs(
    frame: Frame, label: str, prediction: str, metric: Callable[..., Fit[T]], *arguments: Any
) -> T:
    return measure(frame, [label, prediction], metric(PairsOf(label, prediction), *arguments))


@_described
def wpe(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    window: float = 20,
) -> float:
    """Windowed percent error: the share of rows with |prediction - label| <= window% of the label.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.wpe(rows, window=20)
    0.5
    """
    return float(_of_pairs(frame, label_col, prediction_col, accuracy.window_accuracy, [window])[0])


@_described
def threshold_table(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    thresholds: Sequence[float] = range(20_000, 300_001, 10_000),
) -> pd.DataFrame:
    """One-tail accuracy, capture rate and classification accuracy, each beside no model.

    Returns
    -------
    pandas.DataFrame
        A row for each threshold.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.threshold_table(rows, thresholds=[42, 60])["capture_rate"].tolist()
    [1.0, 0.5]
    """
    return _of_pairs(frame, label_col, prediction_col, accuracy.threshold_accuracy, thresholds)


@_described
def one_tail_accuracy(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    threshold: float = 60_000,
) -> float:
    """Of the rows predicted above the threshold, the share that are.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.one_tail_accuracy(rows, threshold=60)
    0.5
    """
    table = threshold_table(frame, label_col, prediction_col, [threshold])
    return float(table.one_tail_accuracy[0])


@_described
def capture_rate(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    threshold: float = 60_000,
) -> float:
    """Of the rows above the threshold, the share predicted so.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.capture_rate(rows, threshold=60)
    0.5
    """
    return float(threshold_table(frame, label_col, prediction_col, [threshold]).capture_rate[0])


@_described
def classification_accuracy(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    threshold: float = 60_000,
) -> float:
    """The share of rows predicted on the right side of the threshold.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.classification_accuracy(rows, threshold=60)
    0.5
    """
    table = threshold_table(frame, label_col, prediction_col, [threshold])
    return float(table.classification_accuracy[0])


@_described
def classification_area(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    low: float = 20_000,
    high: float = 300_000,
) -> ClassificationArea:
    """Classification accuracy averaged over all thresholds from `low` to `high`.

    It is 1 - mean |prediction - label| / (high - low), with both amounts clipped to that range.

    Returns
    -------
    ClassificationArea
        Its `value`, the value with `no_model`, and the `lift` of one over the other.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> round(metrics.classification_area(rows, low=0, high=100).value, 4)
    0.8875
    """
    return _of_pairs(frame, label_col, prediction_col, accuracy.classification_area, low, high)


@_described
def vingtiles(
    frame: Frame, label_col: str = "label", prediction_col: str = "prediction", groups: int = 20
) -> pd.DataFrame:
    """Medians and means of prediction and label, in equal groups by prediction.

    Returns
    -------
    pandas.DataFrame
        A row for each group, from the lowest predictions up.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.vingtiles(rows, groups=2)["mean_actual"].tolist()
    [55.0, 75.0]
    """
    return _of_pairs(frame, label_col, prediction_col, accuracy.quantile_groups, groups)


@_described
def concordance(
    frame: Frame, label_col: str = "label", prediction_col: str = "prediction"
) -> Concordance:
    """Of all pairs of rows whose labels differ, the share ranked rightly, with half for a tie.

    Returns
    -------
    Concordance
        Its `value`, the `strict` value without ties, and the counts of pairs.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> round(metrics.concordance(rows).value, 3)
    0.833
    """
    return _of_pairs(frame, label_col, prediction_col, ranking.exact_concordance)


@_described
def sampled_concordance(
    frame: Frame,
    label_col: str = "label",
    prediction_col: str = "prediction",
    pairs: int = 100_000,
    seed: int = 0,
) -> Concordance:
    """Concordance over random pairs of rows.

    Returns
    -------
    Concordance
        Its `value`, and that value's `standard_error`.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> round(metrics.sampled_concordance(rows).value, 1)
    0.8
    """
    return _of_pairs(frame, label_col, prediction_col, ranking.sampled_concordance, pairs, seed)


@_described
def scorable_rate(frame: Frame, prediction_col: str = "prediction") -> float:
    """The share of rows that have a prediction.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.scorable_rate(rows.assign(prediction=[45, None, 55, 90]))
    0.75
    """
    return measure(frame, [prediction_col], accuracy.scorable_rate(prediction_col))


@_described
def interval_coverage(frame: Frame, label_col: str, low_col: str, high_col: str) -> float:
    """The share of rows with low <= label <= high.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.interval_coverage(rows.assign(low=45, high=100), "label", "low", "high")
    0.75
    """
    names = [label_col, low_col, high_col]
    return measure(frame, names, accuracy.interval_coverage(*names))


@_described
def lift(
    frame: Frame,
    label_col: str,
    prediction_col: str,
    benchmark_col: str,
    metric: Callable[[Frame, str, str], float] = wpe,
) -> float:
    """A metric's relative gain over an older model's column, on the rows that both score.

    It is metric(prediction) / metric(benchmark) - 1.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [40, 50, 70, 100], "prediction": [45, 65, 55, 90]})
    >>> metrics.lift(rows.assign(old=35), "label", "prediction", "old")
    1.0
    """
    for name in (prediction_col, benchmark_col):
        if isinstance(frame, pd.DataFrame):
            frame = frame[np.isfinite(pandas_batch(frame, [name]).number(name))]
        else:
            frame = frame.where(F.abs(col(name).cast("double")) < float("inf"))
    older = metric(frame, label_col, benchmark_col)
    return metric(frame, label_col, prediction_col) / older - 1 if older else float("nan")
