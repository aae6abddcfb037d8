"""Reads the small tables of economic history and scenarios."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.survival.months import MacroSeries
from obligor.core.columns import category_key
from obligor.core.paths import StoragePath
from obligor.data.columns import assign_columns
from obligor.data.loan_terms import number
from obligor.data.readers.sources import open_source
from obligor.data.typed import ValueReader
from obligor.engine.compat import collected
from obligor.engine.frames import col
from obligor.errors import ObligorError, suggest
from obligor.lending.scenarios import Scenario, scenarios_of
from obligor.settings.loan_book import MacroSettings
from obligor.settings.sources import Source
from obligor.workflows.lifetime.model import whole_month
from obligor.workflows.lifetime.periods import from_period_starts, period_name

_MOST_ROWS = 100_000  # Far more than a century of months for each of 50 scenarios.
_WIDEST_GAP = 3  # Months, so that a quarterly series will do.


def _read(
    spark: SparkSession,
    source: Source,
    macro: MacroSettings,
    texts: list[str],
    step: int,
    scratch: StoragePath,
) -> tuple[pd.DataFrame, dict]:
    names = [macro.date, *macro.columns, *texts]
    opened = open_source(spark, source, names)
    (wanted,) = assign_columns(names, source, [], [opened.names])
    roles = dict.fromkeys(macro.columns, "number") | dict.fromkeys(texts, "text")
    frame = ValueReader(scratch).read(opened, wanted, roles | {macro.date: "time"})
    series = (
        number(frame, name).alias(f"series_{index}") for index, name in enumerate(macro.columns)
    )
    labels = (F.lower(F.trim(col(name).cast("string"))).alias(name) for name in texts)
    frame = frame.select(whole_month(frame, macro.date, step).alias("month"), *labels, *series)
    rows = collected(frame.limit(_MOST_ROWS + 1)).to_pandas()
    if len(rows) > _MOST_ROWS:
        raise ObligorError(f"{source.label} has more than {_MOST_ROWS:,} rows, which is the limit.")
    if rows["month"].isna().any() or rows.duplicated(["month", *texts]).any():
        raise ObligorError(f"{source.label}: {macro.date!r} has a missing or repeated month.")
    return rows.set_index("month").sort_index(), opened.version


def _monthly(
    rows: pd.DataFrame, first: float, last: float, step: int, macro: MacroSettings, label: str
) -> np.ndarray:
    """A quarterly value holds for its next two months."""
    months = np.arange(first - _WIDEST_GAP, last + 1)
    filled = rows.filter(like="series_").reindex(months).ffill(limit=_WIDEST_GAP - 1).loc[first:]
    for row, column in np.argwhere(filled.isna().to_numpy()):
        absent, start, end = (period_name(at, step) for at in (filled.index[row], first, last))
        raise ObligorError(
            f"{label} has no {macro.columns[column]!r} for {absent}. "
            f"It must run from {start} to {end}."
        )
    return filled.to_numpy()


def _continued(history: MacroSeries, past: pd.DataFrame) -> MacroSeries:
    """With the later months that the table has, up to its first gap. Only back-tests read them."""
    months = np.arange(history.first, past.index.max() + 1)
    filled = past.filter(like="series_").reindex(months).ffill(limit=_WIDEST_GAP - 1)
    later = filled.to_numpy()[len(history.values) :]
    unbroken = np.isfinite(later).all(axis=1).cumprod().astype(bool)
    return replace(history, values=np.vstack([history.values, later[unbroken]]))


def read_macro(
    spark: SparkSession,
    macro: MacroSettings,
    indexes: tuple[str, ...],
    first: float,
    as_of: float,
    step: int,
    scratch: StoragePath,
) -> tuple[MacroSeries, tuple[Scenario, ...], list[dict]]:
    """The history, which may run past `as_of`, the scenarios, and the two tables' versions."""
    past, past_version = _read(spark, macro.history, macro, [], step, scratch)
    past = from_period_starts(past, as_of, step)
    first = min(first + 1, past.dropna().index.min())
    values = _monthly(past, first, as_of, step, macro, macro.history.label)
    history = MacroSeries(macro.columns, int(first), values, dict(macro.signs), indexes)

    future, version = _read(spark, macro.scenarios, macro, ["scenario"], step, scratch)
    future = from_period_starts(future, as_of, step)
    names = list(future["scenario"].dropna().unique())
    label = macro.scenarios.label
    if not macro.weights and len(names) != 1:
        raise ObligorError(f"macro.weights: give one for each of {', '.join(names)}.")
    weights = macro.weights or {names[0]: 1.0}
    paths = {}
    for name in weights:
        if category_key(name) not in names:
            raise ObligorError(f"{label} has no scenario {name!r}.{suggest(name, names)}")
        path = future[future["scenario"] == category_key(name)]
        rows = pd.concat([past.loc[:as_of], path[path.index > as_of]])
        last = as_of + macro.supportable_months
        paths[name] = _monthly(rows, as_of + 1, last, step, macro, f"{label}, scenario {name!r},")
    for name in indexes:
        column = macro.columns.index(name)
        if any((levels[:, column] <= 0).any() for levels in (history.values, *paths.values())):
            raise ObligorError(
                f"macro: {name!r} is 0 or less in some month. A moving feature's index must be a "
                "price level, such as 104.2, and not a rate of change."
            )
    scenarios = scenarios_of(history, paths, weights, macro.reversion_months)
    return _continued(history, past), scenarios, [past_version, version]
