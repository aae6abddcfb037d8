"""How far a batch's scores and features have moved from training's, both with their weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.metrics.changes import differ_beyond_chance
from obligor.algorithms.metrics.points_shift import points_shift, weight_by_bin
from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.stability import StabilityBins, psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, total
from obligor.core.reserved import WEIGHT
from obligor.data.scoring_inputs import REASON
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.runs.folder import Run
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT

_FINE_BINS = 100
"""Bins of equal rows, which are then joined into deciles of about equal weight."""
_SMALL_BATCH = 1000
"""With fewer rows, chance alone can give a PSI of 0.1 or more."""


class Shift(NamedTuple):
    name: str
    subject: str
    """How a message starts."""
    psi: float
    before: np.ndarray
    now: np.ndarray
    """The weight in each bin."""


@dataclass(frozen=True)
class Drift:
    figures: dict[str, Any]
    alerts: list[tuple[str, str]]
    """The name and message of each."""
    unscorable: dict[str, int]
    """The watched rows with each reason."""


def feature_column(name: str) -> str:
    """Where scored rows carry a feature, which may be called what an output is."""
    return f"_obligor_feature {name}"


def measure_drift(
    scored: DataFrame, earlier: DataFrame, run: Run, model: ScoringModel, score: str, limit: float
) -> Drift:
    """`scored` has the features and `SAMPLE_WEIGHT`. `earlier` is the run's own scores."""
    if "sample" in earlier.columns:
        earlier = earlier.where(F.col("sample") == "development")
    if SAMPLE_WEIGHT not in earlier.columns:
        earlier = earlier.withColumn(SAMPLE_WEIGHT, F.lit(1.0))
    with open_table(earlier, [score, SAMPLE_WEIGHT]) as table:
        cuts, expected = table.run(_deciles(score))
    bins = model.treatments.bins
    features = map(feature_column, model.treatments.inputs.names)
    with open_table(scored, [score, REASON, SAMPLE_WEIGHT, *features]) as table:
        sums = table.run(total(_batch_sums, model, score, cuts))
    if sums is None or not sums["weight"]:
        raise ObligorError("The input has no row that can be scored.")

    # PSI takes an empty bin for half a row, so the weights must add up to the rows.
    to_rows = sums["scored"] / sums["weight"]
    actual = sums["deciles"] * to_rows
    baseline = run.tables["baseline"]
    columns = _column_drift(baseline, bins, sums, to_rows)
    figures = {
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
    if model.scorecard:
        counts = [weights * to_rows for weights in sums["points"]]
        figures["points"] = points_shift(model.scorecard, counts)
    shifts = [Shift("score", "The score", figures["score_psi"], expected, sums["deciles"])]
    for line in figures["columns"]:
        name = line["column"]
        before = baseline.loc[baseline["column"] == name, "rows"].to_numpy()
        shifts.append(Shift(name, repr(name), line["psi"], before, sums["bins"][name]))
    alerts = psi_alerts(shifts, sums["weight"] ** 2 / sums["squared_weight"], limit)
    return Drift(figures, alerts, sums["unscorable"])


def psi_alerts(shifts: Sequence[Shift], rows: float, limit: float) -> list[tuple[str, str]]:
    """`rows` is how many of equal weight would tell as much as the batch does."""

    def is_real(shift: Shift) -> bool:
        counts = shift.now * rows / shift.now.sum()
        return rows >= _SMALL_BATCH or differ_beyond_chance(shift.before, counts, len(shifts))

    return [
        (shift.name, f"{shift.subject} has a PSI of {shift.psi:.3f}, above the limit of {limit:g}.")
        for shift in shifts
        if shift.psi > limit and is_real(shift)
    ]


def _weight_by_score(score: str, cuts: np.ndarray, rows: ColumnBatch) -> np.ndarray:
    rows = rows.take(~np.isnan(rows.number(score)))
    # A scorecard's rows tie at a cut, and the last bit of a sum must not move them all across it.
    bins = np.searchsorted(cuts - 1e-12 * np.abs(cuts), rows.number(score), side="right")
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
    weights = yield from total(_weight_by_score, score, cuts)
    below = np.cumsum(weights)[:-1] / weights.sum()
    nearest = np.unique([np.abs(below - tenth / 10).argmin() for tenth in range(1, 10)])
    return cuts[nearest], np.add.reduceat(weights, [0, *(nearest + 1)])


def _batch_sums(
    model: ScoringModel, score: str, cuts: np.ndarray, rows: ColumnBatch
) -> dict[str, Any]:
    bins = model.treatments.bins
    names = model.treatments.inputs.names
    reasons = rows.text(REASON)
    by_reason = zip(reasons.levels, np.bincount(reasons.codes), strict=False)
    scored = rows.take(reasons.among([""]))
    weight = scored.number(SAMPLE_WEIGHT)
    features = ColumnBatch.of(
        {name: scored.arrow(feature_column(name)) for name in names} | {WEIGHT: weight}
    )
    return {
        "rows": len(rows),
        "scored": len(scored),
        "unscorable": {reason: count for reason, count in by_reason if reason and count},
        "weight": weight.sum(),
        "squared_weight": weight @ weight,
        "score": np.nansum(weight * scored.number(score)),
        "deciles": _weight_by_score(score, cuts, scored),
        "bins": bins.count(features, WEIGHT),
        "points": weight_by_bin(model.scorecard, features, weight) if model.scorecard else None,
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
