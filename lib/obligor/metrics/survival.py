"""Metrics of a forecast of event 1 under censoring. A higher score means more risk.

An event is 0 for censored, 1 for the event and 2 for a competing one. Rows without a duration, an
event or a forecast are left out.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.concordance import (
    Concordance,
    exact_concordance,
    sampled_concordance,
)
from obligor.algorithms.survival import accuracy
from obligor.algorithms.survival.spells import Spells
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.core.words import EVENTS
from obligor.engine.any_frame import Frame
from obligor.errors import ObligorError
from obligor.metrics.base import T, described_by, measure
from obligor.settings.metrics import SurvivalMetricSettings

_described = described_by(
    SurvivalMetricSettings,
    score_col="A higher score means more risk.",
    pd_col="The probability of the event by the horizon.",
    pd_cols="For each horizon, the column of probabilities of the event by then.",
    pairs="Draw this many pairs. If unset, all are counted.",
    seed="Changes the pairs.",
    threshold="A score at or above it predicts the event.",
    amount_cols="The columns of forecast and of actual losses.",
    bands="The number of bands.",
)


def _of_forecasts(
    frame: Frame,
    duration: str,
    event: str,
    weight: str | None,
    forecasts: Sequence[str],
    metric: Fit[T],
    actual_amount: str | None = None,
) -> T:
    def spells_of(rows: ColumnBatch) -> Spells:
        x = [*map(rows.number, forecasts)]
        x += [np.nan_to_num(rows.number(actual_amount))] if actual_amount else []
        stop = rows.number(duration)
        status = rows.number(event)
        weights = rows.number(weight) if weight else np.ones(len(rows))
        if (weights < 0).any():
            raise ObligorError(f"Column {weight!r} has negative weights.")
        spells = Spells.of(np.array(x).T, stop=stop, status=status, weight=weights)
        spells = spells.take(~np.isnan(sum(x) + stop + status) & (weights > 0))
        if not np.isin(spells.status, (0, 1, 2)).all():
            raise ObligorError(f"Column {event!r} must hold only 0, 1 and 2.")
        return spells

    names = [event, duration, *forecasts, *filter(None, [weight, actual_amount])]
    return measure(frame, names, through(spells_of, metric), EVENTS)


@_described
def harrell_concordance(
    frame: Frame,
    duration_col: str = "duration",
    event_col: str = "event",
    score_col: str = "prediction",
    weight_col: str | None = None,
    pairs: int | None = None,
    seed: int = 0,
) -> Concordance:
    """Of the pairs in which one row is seen to have the event first, the share ranked rightly.

    The competing event counts as censored.

    Returns
    -------
    Concordance
        Its `value`, and the counts of pairs.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> round(metrics.harrell_concordance(rows, score_col="pd").value, 3)
    0.833
    """
    read = accuracy.comparable_pairs
    metric = sampled_concordance(read, pairs, seed) if pairs else exact_concordance(read)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric)


@_described
def uno_concordance(
    frame: Frame,
    duration_col: str = "duration",
    event_col: str = "event",
    score_col: str = "prediction",
    weight_col: str | None = None,
    horizon: float | None = None,
) -> Concordance:
    """Concordance in which each pair is weighted by 1 / G(t)^2, up to `horizon`.

    G(t) is the probability of being uncensored at the time of the pair's event.

    Returns
    -------
    Concordance
        Its `value`, and the weighted counts of pairs.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> round(metrics.uno_concordance(rows, score_col="pd", horizon=12).value, 3)
    0.8
    """
    metric = accuracy.uno_concordance(horizon)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric)


@_described
def brier_score(
    frame: Frame,
    horizon: float,
    pd_col: str,
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> float:
    """The mean of (had the event by the horizon - pd)^2, with censoring weights.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> round(metrics.brier_score(rows, 12, "pd"), 3)
    0.165
    """
    return integrated_brier_score(frame, {horizon: pd_col}, duration_col, event_col, weight_col)


@_described
def integrated_brier_score(
    frame: Frame,
    pd_cols: Mapping[float, str],
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> float:
    """The mean Brier score from the first horizon to the last, by the trapezium rule.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> round(metrics.integrated_brier_score(rows, {12: "pd", 20: "pd"}), 3)
    0.165
    """
    horizons = sorted(pd_cols)
    columns = [pd_cols[horizon] for horizon in horizons]
    metric = accuracy.brier_scores(horizons)
    scores = _of_forecasts(frame, duration_col, event_col, weight_col, columns, metric)
    return accuracy.integrated(horizons, scores)


@_described
def horizon_auc(
    frame: Frame,
    horizon: float,
    score_col: str = "prediction",
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> float:
    """The AUC of the rows with the event by the horizon against the rest, with censoring weights.

    Returns
    -------
    float

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> metrics.horizon_auc(rows, 12, "pd")
    0.75
    """
    metric = accuracy.horizon_ranking(horizon)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric).auc


@_described
def horizon_confusion(
    frame: Frame,
    horizon: float,
    score_col: str,
    threshold: float,
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> pd.DataFrame:
    """Counts actual against predicted events by the horizon, with censoring weights.

    Returns
    -------
    pandas.DataFrame
        Actual outcomes in rows, and predicted ones in columns.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> metrics.horizon_confusion(rows, 12, "pd", threshold=0.5).to_numpy().tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    metric = accuracy.confusion_matrix(horizon, threshold)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric)


@_described
def horizon_calibration(
    frame: Frame,
    horizon: float,
    pd_col: str,
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
    amount_cols: tuple[str, str] | None = None,
    bands: int = 10,
) -> pd.DataFrame:
    """Forecast and actual events by the horizon, in bands of risk.

    Returns
    -------
    pandas.DataFrame
        A row for each band, with money too if `amount_cols` is given.

    Examples
    --------
    >>> import pandas as pd
    >>> from obligor import metrics
    >>> rows = pd.DataFrame({"duration": [3, 6, 18, 24], "event": [1, 1, 1, 0]})
    >>> rows["pd"] = [0.9, 0.4, 0.5, 0.2]
    >>> metrics.horizon_calibration(rows, 12, "pd", bands=2)["actual_events"].tolist()
    [1.0, 1.0]
    """
    forecast, actual = amount_cols or (None, None)
    columns = [pd_col, *filter(None, [forecast])]
    metric = accuracy.calibration(horizon, bands)
    return _of_forecasts(frame, duration_col, event_col, weight_col, columns, metric, actual)
