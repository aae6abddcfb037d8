"""Metrics of a forecast of event 1 under censoring. A higher score means more risk.

An event is 0 for censored, 1 for the event and 2 for a competing one. Rows without a duration, an
event or a forecast are left out.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from obligor.algorithms.metrics.concordance import (
    Concordance,
    exact_concordance,
    sampled_concordance,
)
from obligor.algorithms.survival import accuracy
from obligor.algorithms.survival.spells import Spells
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.errors import ObligorError
from obligor.metrics.amounts import measure

T = TypeVar("T")


def _of_forecasts(
    frame: DataFrame,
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
        stop, status = rows.number(duration), rows.number(event)
        weights = rows.number(weight) if weight else np.ones(len(rows))
        if (weights < 0).any():
            raise ObligorError(f"Column {weight!r} has negative weights.")
        spells = Spells.of(np.array(x).T, stop=stop, status=status, weight=weights)
        spells = spells.take(~np.isnan(sum(x) + stop + status) & (weights > 0))
        if not np.isin(spells.status, (0, 1, 2)).all():
            raise ObligorError(f"Column {event!r} must hold only 0, 1 and 2.")
        return spells

    names = [duration, event, *forecasts, *filter(None, [weight, actual_amount])]
    return measure(frame, names, through(spells_of, metric))


def harrell_concordance(
    frame: DataFrame,
    duration_col: str = "duration",
    event_col: str = "event",
    score_col: str = "prediction",
    weight_col: str | None = None,
    pairs: int | None = None,
    seed: int = 0,
) -> Concordance:
    """Exact, or from this many sampled `pairs`. The competing event counts as censored."""
    read = accuracy.comparable_pairs
    metric = sampled_concordance(read, pairs, seed) if pairs else exact_concordance(read)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric)


def uno_concordance(
    frame: DataFrame,
    duration_col: str = "duration",
    event_col: str = "event",
    score_col: str = "prediction",
    weight_col: str | None = None,
    horizon: float | None = None,
) -> Concordance:
    """Of the events up to `horizon`, each weighted by one over its squared chance of being seen."""
    metric = accuracy.uno_concordance(horizon)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric)


def brier_score(
    frame: DataFrame,
    horizon: float,
    pd_col: str,
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> float:
    """`pd_col` is the chance of the event by the horizon."""
    return integrated_brier_score(frame, {horizon: pd_col}, duration_col, event_col, weight_col)


def integrated_brier_score(
    frame: DataFrame,
    pd_cols: Mapping[float, str],
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> float:
    """The mean Brier score from the first horizon to the last. `pd_cols` is by horizon."""
    horizons = sorted(pd_cols)
    columns, metric = [pd_cols[each] for each in horizons], accuracy.brier_scores(horizons)
    scores = _of_forecasts(frame, duration_col, event_col, weight_col, columns, metric)
    return accuracy.integrated(horizons, scores)


def horizon_auc(
    frame: DataFrame,
    horizon: float,
    score_col: str = "prediction",
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> float:
    """Of the rows with the event by the horizon against the rest, with censoring weights."""
    metric = accuracy.horizon_ranking(horizon)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric).auc


def horizon_confusion(
    frame: DataFrame,
    horizon: float,
    score_col: str,
    threshold: float,
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
) -> pd.DataFrame:
    """Actual by predicted, with censoring weights. A score at the threshold predicts the event."""
    metric = accuracy.confusion_matrix(horizon, threshold)
    return _of_forecasts(frame, duration_col, event_col, weight_col, [score_col], metric)


def horizon_calibration(
    frame: DataFrame,
    horizon: float,
    pd_col: str,
    duration_col: str = "duration",
    event_col: str = "event",
    weight_col: str | None = None,
    amount_cols: tuple[str, str] | None = None,
    bands: int = 10,
) -> pd.DataFrame:
    """Forecast and actual events by band of risk; with (forecast, actual) amounts, dollars too."""
    forecast, actual = amount_cols or (None, None)
    columns, metric = [pd_col, *filter(None, [forecast])], accuracy.calibration(horizon, bands)
    return _of_forecasts(frame, duration_col, event_col, weight_col, columns, metric, actual)
