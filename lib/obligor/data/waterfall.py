"""Counts where every row of the prepared table went, and refuses a table that cannot be used."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.data.assembly import Assembled
from obligor.data.joins import match_flag
from obligor.data.samples import PART
from obligor.data.scoring_inputs import REASON
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.settings.job import JobConfig

EXAMPLE = "_obligor_example"
"""How a refusal describes the row."""
_LEAST_ROWS = (30, 5, 1)
"""For each sample: to fit on, to choose on and to measure on."""


@dataclass(frozen=True)
class RowCounts:
    waterfall: pd.DataFrame
    joins: pd.DataFrame
    samples: pd.DataFrame


def count_rows(
    frame: DataFrame,
    config: JobConfig,
    assembled: Assembled,
    steps: Sequence[str],
    reasons: Sequence[str],
    refusals: Collection[str],
) -> RowCounts:
    """`steps` names the exclusions, among them the `refusals`, and `reasons` the unscorable."""
    flags = list(map(match_flag, range(len(assembled.link_facts))))
    reasons = list(dict.fromkeys(reasons))

    def count(rows: ColumnBatch) -> dict[str, np.ndarray]:
        part = rows.integer(PART)
        reason = rows.text(REASON)
        kept = part >= 0
        return {
            "excluded": np.bincount(-part[~kept], minlength=len(steps) + 1)[1:],
            "unscorable": np.array([(kept & reason.among([name])).sum() for name in reasons], int),
            "rows": np.bincount(part[kept], minlength=3),
            "scorable": np.bincount(part[kept & reason.among([""])], minlength=3),
            "matched": np.array([rows.number(flag).sum() for flag in flags], int),
        }

    with open_table(frame, [PART, REASON, *flags], config.execution) as table:
        counts = table.run(total(count))
    if counts is None:
        where = " at the chosen snapshots" if assembled.other_months else ""
        raise ObligorError(f"{config.data.label} has no rows{where}.")
    rows = int(counts["excluded"].sum() + counts["rows"].sum())
    assembled.opened[0].reconcile(rows + assembled.other_months)

    lines = [("rows read", 0)]
    if assembled.other_months:
        lines.append(("not at a chosen snapshot", assembled.other_months))
    for number, (step, removed) in enumerate(zip(steps, counts["excluded"], strict=True), 1):
        if step not in refusals:
            lines.append((step, removed))
        elif removed:
            raise _refusal(frame.where(F.col(PART) == -number), config, step, removed)
    lines += zip((f"unscorable: {name}" for name in reasons), counts["unscorable"], strict=True)
    waterfall = pd.DataFrame(lines, columns=["step", "removed"])
    waterfall["left"] = rows + assembled.other_months - waterfall["removed"].cumsum()

    joins = _match_rates(config, assembled, counts["matched"], rows)
    for name, size, least in zip(
        config.split.samples, counts["scorable"], _LEAST_ROWS, strict=True
    ):
        if size < least:
            lost = "; ".join(f"{step}: {removed:,}" for step, removed in lines if removed)
            raise ObligorError(
                f"{config.data.label}: the {name} sample has {size} of the {rows:,} rows, and "
                f"needs {least}. "
                f"Check `split` and `exclude`.{f' Left out were {lost}.' if lost else ''}"
            )
    sizes = {"sample": config.split.samples, "rows": counts["rows"], "scorable": counts["scorable"]}
    return RowCounts(waterfall, joins, pd.DataFrame(sizes))


def _refusal(refused: DataFrame, config: JobConfig, step: str, rows: int) -> ObligorError:
    ((example,),) = refused.agg(F.min(EXAMPLE)).collect()
    fault, stop, advice = step.partition(". ")
    first = f" (first: {example[:120]})" if example else ""
    return ObligorError(f"{config.data.label}: {rows:,} rows {fault}{first}{stop}{advice}.")


def _match_rates(
    config: JobConfig, assembled: Assembled, matched: np.ndarray, rows: int
) -> pd.DataFrame:
    hows = [f"{join.how} as of {join.as_of}" if join.as_of else join.how for join in config.joins]
    hows += ["history"] * len(config.histories)
    tables = (*config.joins, *config.histories)
    lines = []
    for table, how, facts, hits in zip(tables, hows, assembled.link_facts, matched, strict=True):
        if not hits:
            raise ObligorError(
                f"{table.label}: no row matches {config.data.label} on "
                f"{', '.join(table.key or ())}. "
                "Check that both spell keys and any dates alike, leading zeros included."
            )
        lines.append(
            {
                "source": table.title,
                "how": how,
                "source_rows": facts["source_rows"],
                "source_rows_without_key": facts["source_rows_without_key"],
                "matched": hits,
                "unmatched": rows - hits,
                "match_rate": hits / rows,
            }
        )
    return pd.DataFrame(lines)
