"""How far a batch's scores and features have moved from training's, both with their weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.stability import StabilityBins, psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, total
from obligor.data.scoring_inputs import REASON
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.runs.folder import Run
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT

_WEIGHT = "_obligor_weight"
_FINE_BINS = 100
"""Bins of equal rows, which are then joined into deciles of about equal weight."""


def feature_column(name: str) -> str:
    """Where scored rows carry a feature, which may be called what an output is."""
    return f"_obligor_feature {name}"


def measure_drift(
    scored: DataFrame, earlier: DataFrame, run: Run, bins: StabilityBins, score: str
) -> dict[str, Any]:
    """`scored` has the features and `SAMPLE_WEIGHT`. `earlier` is the run's own scores."""
    if "sample" in earlier.columns:
        earlier = earlier.where(F.col("sample") == "development")
    if SAMPLE_WEIGHT not in earlier.columns:
        earlier = earlier.withColumn(SAMPLE_WEIGHT, F.lit(1.0))
    with open_table(earlier, [score, SAMPLE_WEIGHT]) as table:
        cuts, expected = table.run(_deciles(score))
    features = map(feature_column, bins.labels)
    with open_table(scored, [score, REASON, SAMPLE_WEIGHT, *features]) as table:
        sums = table.run(total(_batch_sums, bins, score, cuts))
    if sums is None or not sums["weight"]:
        raise ObligorError("The input has no row that can be scored.")

    # PSI takes an empty bin for half a row, so the weights must add up to the rows.
    to_rows = sums["scored"] / sums["weight"]
    actual = sums["deciles"] * to_rows
    columns = _column_drift(run.tables["baseline"], bins, sums, to_rows)
    return {
        "rows": sums["rows"],
        "scored": sums["scored"],
        "score": score,
        "mean_score": sums["score"] * to_rows / max(actual.sum(), 1),
        "score_psi": psi(expected, actual) if actual.any() and expected.any() else np.nan,
        "score_shares": {
            "before": expected / max(expected.sum(), 1),
            "now": actual / max(actual.sum(), 1),
        },
        "columns": sorted(columns, key=lambda line: -line["psi"]),
    }


def _weight_by_bin(score: str, cuts: np.ndarray, rows: ColumnBatch) -> np.ndarray:
    rows = rows.take(~np.isnan(rows.number(score)))
    bins = np.searchsorted(cuts, rows.number(score), side="right")
    return np.bincount(bins, rows.number(SAMPLE_WEIGHT), len(cuts) + 1)


def _deciles(score: str) -> Fit[tuple[np.ndarray, np.ndarray]]:
    """The cuts between the deciles, and the weight in each."""
    percentiles = yield from order_statistics(
        lambda rows: {score: rows.number(score)[~np.isnan(rows.number(score))]},
        lambda rows: np.arange(1, _FINE_BINS) * rows // _FINE_BINS,
    )
    if not percentiles:
        return np.zeros(0), np.zeros(1)
    cuts = np.unique(percentiles[score])
    weights = yield from total(_weight_by_bin, score, cuts)
    below = np.cumsum(weights)[:-1] / weights.sum()
    nearest = np.unique([np.abs(below - tenth / 10).argmin() for tenth in range(1, 10)])
    return cuts[nearest], np.add.reduceat(weights, [0, *(nearest + 1)])


def _batch_sums(
    bins: StabilityBins, score: str, cuts: np.ndarray, rows: ColumnBatch
) -> dict[str, Any]:
    scored = rows.take(rows.text(REASON).among([""]))
    weight = scored.number(SAMPLE_WEIGHT)
    features = ColumnBatch.of(
        {name: scored.arrow(feature_column(name)) for name in bins.labels} | {_WEIGHT: weight}
    )
    return {
        "rows": len(rows),
        "scored": len(scored),
        "weight": weight.sum(),
        "score": np.nansum(weight * scored.number(score)),
        "deciles": _weight_by_bin(score, cuts, scored),
        "bins": bins.count(features, _WEIGHT),
        "blank": {name: weight @ features.text(name).among([""]) for name in bins.levels},
    }


def _column_drift(
    baseline: pd.DataFrame, bins: StabilityBins, sums: dict[str, Any], to_rows: float
) -> Iterator[dict[str, Any]]:
    for name, lines in baseline.groupby("column", sort=False) if len(baseline) else ():
        expected = lines["rows"].to_numpy()
        before = dict(zip(bins.labels[name], expected / expected.sum(), strict=True))
        last_bin = sums["bins"][name][-1] / sums["weight"]
        line = {
            "column": name,
            "psi": psi(expected, sums["bins"][name] * to_rows),
            "missing_before": before.get("missing", 0.0),
            "missing": last_bin,
        }
        if name in bins.levels:  # Blanks that training hardly had share the last bin with the rest.
            line["missing"] = sums["blank"][name] / sums["weight"]
            line["unseen_before"] = before["(other)"]
            line["unseen"] = last_bin - (0 if "" in bins.levels[name] else line["missing"])
        yield line
