"""What a risk score does when it is used: calibration, gains, cut-offs and swap sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.calibration import sums_by_band
from obligor.algorithms.metrics.ranking import Ranking, Reader
from obligor.core.passes import Fit, total


def band_cuts(ranking: Ranking, bands: int = 10) -> np.ndarray:
    return np.unique([ranking.cut_off(share) for share in np.arange(1, bands) / bands])


def risk_bands(read: Reader, ranking: Ranking, bands: int = 10) -> Fit[pd.DataFrame]:
    """Bands of about equal weight from the riskiest down: calibration and gains in one table."""
    sums = yield from sums_by_band(read, band_cuts(ranking, bands))
    rows = sums["goods"] + sums["bads"]
    bads = sums["bads"]
    return pd.DataFrame(
        {
            "band": np.arange(len(rows)) + 1,
            "rows": rows,
            "bads": bads,
            "mean_pd": sums["expected"] / rows,
            "bad_rate": bads / rows,
            "share_of_rows": rows.cumsum() / rows.sum(),
            "share_of_bads": bads.cumsum() / (bads.sum() or np.nan),
            "lift": bads / rows / (bads.sum() / rows.sum() or np.nan),
        }
    )


def cut_offs(
    read: Reader, rankings: Sequence[Ranking], approval_rates: Sequence[float]
) -> Fit[pd.DataFrame]:
    """Rows at or below a cut-off are approved. A second score is set to the same approval rates.

    Swapped in are the rows that only the first approves, and swapped out the reverse.
    """
    cuts = np.array([[ranking.cut_off(rate) for rate in approval_rates] for ranking in rankings])

    def sums(block: Any) -> np.ndarray:
        y, weight, *scores = read(block)
        ours, theirs = (scores[position] <= cuts[position][:, None] for position in (0, -1))
        sets = (np.ones_like(ours), ours, theirs, ours & ~theirs, theirs & ~ours)
        return np.array([inside @ np.column_stack([weight, weight * y]) for inside in sets])

    rows, bads = np.moveaxis((yield from total(sums)), 2, 0)
    table = {"target_approval": approval_rates, "cut_off": cuts[0]}
    names = ("approved", "benchmark_approved", "swapped_in", "swapped_out")
    for index, name in enumerate(names if len(rankings) > 1 else names[:1], 1):
        table[name] = rows[index] / rows[0]
        table[f"{name}_bad_rate"] = bads[index] / np.where(rows[index], rows[index], np.nan)
    return pd.DataFrame(table)
