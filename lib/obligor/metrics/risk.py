"""Metrics of a risk score. The label is 0 or 1, and a higher score means more risk.

A score may be a probability vector. Rows without a label or a score are left out.
"""

from collections.abc import Callable, Sequence

import pandas as pd
from pyspark.ml.functions import vector_to_array

from obligor.algorithms.metrics import decisions
from obligor.algorithms.metrics.ranking import (
    AucDifference,
    Flagged,
    Ranking,
    Rankings,
    rank_scores,
)
from obligor.core.passes import Fit
from obligor.core.words import FLAGS
from obligor.engine.any_frame import Frame, pandas_batch, schema_of
from obligor.engine.frames import col, kinds
from obligor.errors import ObligorError
from obligor.metrics.base import T, described_by, measure
from obligor.settings.metrics import RiskMetricSettings

_described = described_by(
    RiskMetricSettings,
    benchmark_col="An older model's score, where higher also means more risk.",
    bands="The number of bands.",
    approval_rates="The shares of rows to approve, from the safest up.",
)


def _of_scores(
    frame: Frame,
    label: str,
    scores: Sequence[str],
    weight: str | None,
    metric: Callable[[Flagged], Fit[T]],
) -> T:
    for name, kind in kinds(schema_of(frame), scores).items():
        if kind == "vector" and isinstance(frame, pd.DataFrame):
            classes = pandas_batch(frame, [name], {name: ["good", "bad"]})
            frame = frame.assign(**{name: classes.number("bad")})
        elif kind == "vector":
            frame = frame.withColumn(name, vector_to_array(col(name))[1])
    names = [label, *scores, *filter(None, [weight])]
    return measure(frame, names, metric(Flagged(label, tuple(scores), weight)), FLAGS)


def _ranking(frame: Frame, label: str, score: str, weight: str | None, errors: bool) -> Ranking:
    rankings = _of_scores(frame, label, [score], weight, lambda read: rank_scores(read, 1, errors))
    return rankings.each[0]


@_described
def auc(
    frame: Frame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> float:
    """The area under the ROC curve: P(a bad scores above a good) + P(they tie) / 2.

    Returns
    -------
    float
        Exact at any size. NaN without both classes.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> round(metrics.auc(rows), 3)
    0.833
    """
    return _ranking(frame, label_col, score_col, weight_col, errors=False).auc


@_described
def gini(
    frame: Frame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> float:
    """The Gini coefficient, or accuracy ratio: 2 AUC - 1.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> round(metrics.gini(rows), 3)
    0.667
    """
    return _ranking(frame, label_col, score_col, weight_col, errors=False).gini


@_described
def ks(
    frame: Frame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> float:
    """Kolmogorov and Smirnov's statistic: the widest gap between goods' and bads' distributions.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> round(metrics.ks(rows), 3)
    0.667
    """
    return _ranking(frame, label_col, score_col, weight_col, errors=False).ks


@_described
def delong(
    frame: Frame, label_col: str = "label", score_col: str = "pd", weight_col: str | None = None
) -> Ranking:
    """The AUC with DeLong's standard error.

    Returns
    -------
    Ranking
        `auc`, `gini` and `ks` at once, with `standard_error`, `interval()` and `roc()`.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> round(float(metrics.delong(rows).standard_error), 3)
    0.236
    """
    return _ranking(frame, label_col, score_col, weight_col, errors=True)


@_described
def compare_auc(
    frame: Frame,
    label_col: str,
    score_col: str,
    benchmark_col: str,
    weight_col: str | None = None,
) -> AucDifference:
    """DeLong's paired test of two scores' AUCs, on the rows that have both.

    Returns
    -------
    AucDifference
        The score's AUC less the benchmark's as `value`, with `standard_error` and `p_value`.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> round(float(metrics.compare_auc(rows.assign(old=0.2), "label", "pd", "old").value), 3)
    0.333
    """
    scores = [score_col, benchmark_col]
    return _of_scores(
        frame, label_col, scores, weight_col, lambda read: rank_scores(read, 2)
    ).difference(0, 1)


def _ranked(read: Flagged) -> Fit[Rankings]:
    rankings = yield from rank_scores(read, len(read.scores), errors=False)
    if reason := rankings.each[0].undefined_reason:
        raise ObligorError(f"There is no table for {read.label!r}: {reason}.")
    return rankings


@_described
def risk_bands(
    frame: Frame,
    label_col: str = "label",
    score_col: str = "pd",
    weight_col: str | None = None,
    bands: int = 10,
) -> pd.DataFrame:
    """Calibration and gains, in bands of about equal size.

    Returns
    -------
    pandas.DataFrame
        A row for each band, from the riskiest down.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> metrics.risk_bands(rows, bands=2)["bad_rate"].round(2).tolist()
    [0.5, 0.33]
    """

    def table(read: Flagged) -> Fit[pd.DataFrame]:
        return (yield from decisions.risk_bands(read, (yield from _ranked(read)).each[0], bands))

    return _of_scores(frame, label_col, [score_col], weight_col, table)


@_described
def cut_offs(
    frame: Frame,
    label_col: str = "label",
    score_col: str = "pd",
    weight_col: str | None = None,
    benchmark_col: str | None = None,
    approval_rates: Sequence[float] = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
) -> pd.DataFrame:
    """The bad rate at each approval rate, and the swap sets against a benchmark.

    Returns
    -------
    pandas.DataFrame
        A row for each approval rate.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"label": [0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.4, 0.5]})
    >>> metrics.cut_offs(rows, approval_rates=[0.4, 0.8])["approved_bad_rate"].tolist()
    [0.0, 0.25]
    """

    def table(read: Flagged) -> Fit[pd.DataFrame]:
        rankings = yield from _ranked(read)
        return (yield from decisions.cut_offs(read, rankings.each, approval_rates))

    scores = [score_col, *filter(None, [benchmark_col])]
    return _of_scores(frame, label_col, scores, weight_col, table)
