"""The score's bands, distribution and vintages, and each sample's size and dates."""

from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.metrics import score_cells
from obligor.algorithms.metrics.score_cells import UNDATED, ScoreCells
from obligor.algorithms.metrics.stability import psi
from obligor.core.calendar import month_name
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.data.population import TARGET
from obligor.data.samples import PART
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.labelling import VINTAGE
from obligor.workflows.common.trainer import WEIGHT


def sum_cells(config: BadAccountConfig) -> Fit[pd.DataFrame]:
    """Runs on rows that have their `pd` and `score`."""
    width = score_cells.cell_width(config.points.pdo)
    cut_off = config.cut_off
    is_dated = bool(config.vintage_date())

    def cells(rows: ColumnBatch) -> ScoreCells:
        score = rows.number("score")
        month = np.floor(rows.number(VINTAGE)) if is_dated else np.full(len(rows), np.nan)
        keys = [
            rows.integer(PART),
            np.nan_to_num(month, nan=UNDATED).astype(int),
            score_cells.cell_of(score, width, cut_off),
        ]
        columns = (TARGET, WEIGHT, "pd", "score")
        return ScoreCells.of(keys, score_cells.cell_terms(*map(rows.number, columns)))

    def scorable(rows: ColumnBatch) -> ColumnBatch:
        return rows.take(~np.isnan(rows.number("score")))

    summed = (yield from through(scorable, total(cells))).sums.reset_index()
    return summed.assign(sample=np.array(config.split.samples)[summed["sample"]])


def describe_scores(
    cells: pd.DataFrame, config: BadAccountConfig
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    development, *later = samples = config.split.samples
    width = score_cells.cell_width(config.points.pdo)
    tested = cells[cells["sample"] == later[-1]]
    bands = score_cells.score_bands(tested, width, config.cut_off)
    deciles = score_cells.by_decile(cells, development)[list(samples)]
    results: dict[str, Any] = {
        "score_psi": {
            name: psi(deciles[development].to_numpy(), deciles[name].to_numpy()) for name in later
        },
        "periods": {name: _period(cells["month"][cells["sample"] == name]) for name in samples},
    }
    if config.cut_off is not None:
        approved = tested[tested["score"] >= config.cut_off].sum(numeric_only=True)
        results["cut_off"] = {
            "score": config.cut_off,
            "approved": round(approved["weight"] / tested["weight"].sum(), 12),
            "bad_rate": approved["bads"] / (approved["weight"] or np.nan),
        }
    if profit := config.profit:
        bands = score_cells.with_profit(bands, profit.gain, profit.loss)
        odds = profit.loss / profit.gain / config.points.base_odds
        results["break_even_score"] = config.points.base_score + config.points.pdo * np.log2(odds)
    shares = (deciles / deciles.sum()).rename_axis(index="from", columns=None).reset_index()
    tables = {
        "score_bands": bands,
        "score_deciles": shares.replace(-np.inf, np.nan),
        "score_distribution": score_cells.distribution(cells, width, samples),
    }
    if cells["month"].nunique() > 1:
        tables["vintages"] = score_cells.vintages(cells)
    return results, tables


def _period(months: pd.Series) -> str | None:
    dated = months[months != UNDATED]
    if dated.empty:
        return None
    return " to ".join(dict.fromkeys(map(month_name, (dated.min(), dated.max()))))
