"""Characteristic analysis: what each characteristic adds to a change in the mean score."""

from typing import Any

import numpy as np

from obligor.algorithms.learners.final_points import FinalPoints
from obligor.algorithms.metrics.stability import psi
from obligor.core.columns import ColumnBatch


def weight_by_bin(
    scorecard: FinalPoints, rows: ColumnBatch, weight: np.ndarray
) -> tuple[np.ndarray, ...]:
    by_characteristic = zip(scorecard.cells(rows).T, scorecard.points, strict=True)
    return tuple(np.bincount(cells, weight, len(points)) for cells, points in by_characteristic)


def points_shift(scorecard: FinalPoints, counts: list[np.ndarray]) -> dict[str, Any]:
    """Against the rows that the scorecard was fitted on. The largest shift comes first."""
    lines = [_characteristic(scorecard, index, now) for index, now in enumerate(counts)]
    totals = ("mean_points_before", "mean_points", "shift")
    return {name: sum(line[name] for line in lines) for name in totals} | {
        "characteristics": sorted(lines, key=lambda line: -abs(line["shift"]))
    }


def _characteristic(scorecard: FinalPoints, index: int, counts: np.ndarray) -> dict[str, Any]:
    points = scorecard.points[index]
    trained = scorecard.counts[index].sum(axis=1)
    before = trained / trained.sum()
    now = counts / counts.sum()
    # About the mean, so that a bin's part owes nothing to how the base points were shared out.
    shifts = (now - before) * (points - before @ points)
    bins = [
        {
            "bin": label,
            "points": points[cell],
            "share_before": before[cell],
            "share": now[cell],
            "shift": shifts[cell],
        }
        for cell, label in enumerate(scorecard.characteristics[index].labels())
        if before[cell] or now[cell]
    ]
    return {
        "characteristic": scorecard.names[index],
        "mean_points_before": before @ points,
        "mean_points": now @ points,
        "shift": shifts.sum(),
        "psi": psi(trained, counts),
        "bins": bins,
    }
