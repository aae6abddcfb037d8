"""Approval and calibration for each group of a protected column, on the test sample."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.algorithms.preprocessing.binning import Bins
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, through, together, total
from obligor.data.population import TARGET
from obligor.data.samples import TEST, of_sample
from obligor.engine.frames import field, kind_of
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.evaluation import reading
from obligor.workflows.bad_account.labelling import protected_column
from obligor.workflows.common.scored_rows import ScoredRows
from obligor.workflows.common.trainer import WEIGHT

_MOST_CODES = 10
"""A column of numbers with more values than this is an amount, such as age."""
_LEAST_ROWS = 20
"""A smaller group's figures could point to a borrower, and are only noise."""
_SMALL = "(small groups)"
_RATES = ["approved", "bad_rate", "mean_pd"]


def compare_groups(
    scored: ScoredRows, outputs: Callable[[ColumnBatch], ColumnBatch], config: BadAccountConfig
) -> dict[str, pd.DataFrame]:
    if not config.protected:
        return {}

    def tested(rows: ColumnBatch) -> ColumnBatch:
        rows = of_sample(TEST, outputs(rows))
        return rows.take(~np.isnan(rows.number("pd")))

    ranked = scored.run(through(tested, rank_scores(reading("pd"), errors=False)))
    cut_off = ranked.each[0].cut_off(config.approval_rate)
    fits = {}
    for number, name in enumerate(config.protected):
        column = protected_column(number)
        fits[name] = _by_group(column, kind_of(field(scored.frame, column)) == "number", cut_off)
    by_column = scored.run(through(tested, together(fits)))
    return {"protected_groups": pd.concat(by_column, names=["column"]).reset_index(0)}


def _quintiles(column: str) -> Fit[Bins | None]:
    """None if the numbers are a few codes."""

    def present(rows: ColumnBatch) -> dict[str, np.ndarray]:
        return {column: rows.number(column)[~np.isnan(rows.number(column))]}

    percentiles = yield from order_statistics(present, lambda rows: np.arange(100) * rows // 100)
    if len(set(percentiles.get(column, ()))) <= _MOST_CODES:
        return None
    return Bins(column, tuple(np.unique(percentiles[column][20::20]).tolist()))


def _by_group(column: str, is_number: bool, cut_off: float) -> Fit[pd.DataFrame]:
    bands = (yield from _quintiles(column)) if is_number else None

    def sums(rows: ColumnBatch) -> Stack:
        if bands:
            groups = bands.index(rows.number(column))
        else:
            text = rows.text(column)
            groups = np.array([key or "missing" for key in text.keys], object)[text.codes]
        weight = rows.number(WEIGHT)
        terms = {
            "rows": 1,
            "weight": weight,
            "approved": weight * (rows.number("pd") <= cut_off),
            "bad_rate": weight * rows.number(TARGET),
            "mean_pd": weight * rows.number("pd"),
        }
        summed = pd.DataFrame(terms).groupby(groups).sum()
        return Stack(summed.index.to_numpy(), summed.to_numpy())

    groups, values = (yield from total(sums)).arrays()
    summed = pd.DataFrame(values, columns=["rows", "weight", *_RATES]).groupby(groups).sum()
    names = np.array(bands.labels())[summed.index] if bands else summed.index
    names = pd.Index(np.where(summed["rows"] >= _LEAST_ROWS, names, _SMALL), name="group")
    summed = summed.groupby(names, sort=False).sum()
    table = summed[_RATES].div(summed["weight"].where(summed["rows"] >= _LEAST_ROWS), axis=0)
    table["rows"] = summed["rows"].astype(int)
    highest = table["approved"].drop(_SMALL, errors="ignore").max()
    return table.assign(approval_ratio=table["approved"] / highest).reset_index()
