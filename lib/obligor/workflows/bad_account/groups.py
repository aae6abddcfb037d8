"""Approval and calibration for each group of a protected column, on the test sample."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.algorithms.preprocessing.binning import Bins
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.data.population import TARGET, TEST
from obligor.engine.frames import field, kind_of
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.evaluation import of_sample, reading
from obligor.workflows.bad_account.labelling import protected_column
from obligor.workflows.common.scored_rows import ScoredRows
from obligor.workflows.common.trainer import WEIGHT

_MOST_CODES, _BANDS = 10, 5
_LEAST_ROWS = 20  # A smaller group's figures could point to a borrower, and are only noise.
_SMALL = "(small groups)"


def compare_groups(
    scored: ScoredRows, outputs: Callable[[ColumnBatch], ColumnBatch], config: BadAccountConfig
) -> dict[str, pd.DataFrame]:
    if not config.protected:
        return {}
    columns = {name: protected_column(place) for place, name in enumerate(config.protected)}
    numeric = {
        name: kind_of(field(scored.frame, column)) == "number" for name, column in columns.items()
    }

    def fit() -> Fit[dict[str, pd.DataFrame]]:
        cut_off = (
            (yield from rank_scores(reading("pd"), errors=False))
            .each[0]
            .cut_off(config.approval_rate)
        )
        return (
            yield from together(
                {name: _by_group(columns[name], numeric[name], cut_off) for name in columns}
            )
        )

    def tested(rows: ColumnBatch) -> ColumnBatch:
        rows = of_sample(TEST, outputs(rows))
        return rows.take(~np.isnan(rows.number("pd")))

    return {
        "protected_groups": pd.concat(
            scored.run(through(tested, fit())), names=["column"]
        ).reset_index(0)
    }


def _bands(column: str) -> Fit[Bins | None]:
    """Quintiles, unless the numbers are a few codes."""

    def present(rows: ColumnBatch) -> dict[str, np.ndarray]:
        return {column: rows.number(column)[~np.isnan(rows.number(column))]}

    values = (yield from order_statistics(present, lambda rows: np.arange(100) * rows // 100)).get(
        column, ()
    )
    if len(set(values)) <= _MOST_CODES:
        return None
    return Bins(column, tuple(np.unique(values[100 // _BANDS :: 100 // _BANDS]).tolist()))


def _sums(
    column: str, bands: Bins | None, cut_off: float, rows: ColumnBatch
) -> dict[tuple[int, str], np.ndarray]:
    if bands:
        codes, names = bands.index(rows.number(column)), list(enumerate(bands.labels()))
    else:
        codes, names = (
            rows.text(column).codes,
            [(0, key or "missing") for key in rows.text(column).keys],
        )
    weight, chance = rows.number(WEIGHT), rows.number("pd")
    series = (
        None,
        weight,
        weight * (chance <= cut_off),
        weight * rows.number(TARGET),
        weight * chance,
    )
    by_code = np.array([np.bincount(codes, each, len(names)) for each in series]).T
    sums: dict = {}
    for code in np.flatnonzero(by_code[:, 0]):
        sums[names[code]] = sums.get(names[code], 0) + by_code[code]
    return sums


def _by_group(column: str, numeric: bool, cut_off: float) -> Fit[pd.DataFrame]:
    bands = (yield from _bands(column)) if numeric else None
    found = yield from total(partial(_sums, column, bands, cut_off))
    names = [
        name if found[place, name][0] >= _LEAST_ROWS else _SMALL for place, name in sorted(found)
    ]
    sums = pd.DataFrame([found[key] for key in sorted(found)], pd.Index(names, name="group"))
    sums = sums.groupby("group", sort=False).sum()
    rates = (sums[[2, 3, 4]].div(sums[1], axis=0)).where(sums[0] >= _LEAST_ROWS)
    table = rates.set_axis(["approved", "bad_rate", "mean_pd"], axis=1).assign(
        rows=sums[0].astype(int)
    )
    table["approval_ratio"] = (
        table["approved"] / table["approved"].drop(_SMALL, errors="ignore").max()
    )
    return table.reset_index()
