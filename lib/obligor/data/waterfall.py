"""Counts where every row of the prepared table went, and refuses a table that cannot be used."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.data.assembly import Assembled
from obligor.data.joins import match_flag
from obligor.data.scoring_inputs import REASON
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.settings.job import JobConfig
from obligor.settings.sources import Join

PART = "_obligor_part"
"""A row's sample, from 0. An excluded row has minus its rule's number."""
EXAMPLE = "_obligor_example"
_LEAST_ROWS = (30, 5, 1)


def count_rows(
    frame: DataFrame,
    config: JobConfig,
    assembled: Assembled,
    steps: Sequence[str],
    reasons: Sequence[str],
    refusals: Collection[str],
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The waterfall, the joins' match rates, and the samples' sizes."""
    tables = (*config.joins, *config.histories)
    flags = [match_flag(place) for place in range(len(tables))]
    reasons = list(dict.fromkeys(reasons))

    def counts(rows: ColumnBatch) -> tuple[np.ndarray, ...]:
        part, reason = rows.integer(PART), rows.text(REASON)
        kept = part >= 0
        return (
            np.bincount(-part[~kept], minlength=len(steps) + 1)[1:],
            np.array([(kept & reason.among([each])).sum() for each in reasons], int),
            np.bincount(part[kept], minlength=3),
            np.bincount(part[kept & reason.among([""])], minlength=3),
            np.array([rows.number(flag).sum() for flag in flags], int),
        )

    with open_table(frame, [PART, REASON, *flags], config.execution) as table:
        found = table.run(total(counts))
    if found is None:
        raise ObligorError(
            f"{config.data.label} has no "
            f"rows{' at the chosen snapshots' if assembled.other_months else ''}."
        )
    excluded, unscored, sizes, scorable, matched = found
    rows = int(excluded.sum() + sizes.sum())
    for number, (step, count) in enumerate(zip(steps, excluded, strict=True), 1):
        if count and step in refusals:
            example = frame.where(F.col(PART) == -number).agg(F.min(EXAMPLE)).collect()[0][0]
            fault, stop, advice = step.partition(". ")
            first = f" (first: {example[:120]})" if example else ""
            raise ObligorError(f"{config.data.label}: {count:,} rows {fault}{first}{stop}{advice}.")
    elsewhere = (
        [("not at a chosen snapshot", assembled.other_months)] if assembled.other_months else []
    )
    lines = [("rows read", 0), *elsewhere]
    lines += [line for line in zip(steps, excluded, strict=True) if line[0] not in refusals]
    lines += [
        (f"unscorable: {reason}", count) for reason, count in zip(reasons, unscored, strict=True)
    ]
    waterfall = pd.DataFrame(lines, columns=["step", "removed"])
    waterfall["left"] = rows + assembled.other_months - waterfall["removed"].cumsum()
    joins = pd.DataFrame(
        {
            "source": table.title,
            "how": f"{table.how}{' as of ' + table.as_of if table.as_of else ''}"
            if isinstance(table, Join)
            else "history",
            **{name: facts[name] for name in ("source_rows", "source_rows_without_key")},
            "matched": hits,
            "unmatched": rows - hits,
            "match_rate": hits / rows,
        }
        for table, facts, hits in zip(tables, assembled.link_facts, matched, strict=True)
    )
    for linked, hits in zip(tables, matched, strict=True):
        if not hits:
            raise ObligorError(
                f"{linked.label}: no row matches {config.data.label} on "
                f"{', '.join(linked.key or ())}. "
                "Check that both spell keys and any dates alike, leading zeros included."
            )
    for name, size, least in zip(config.split.samples, scorable, _LEAST_ROWS, strict=True):
        if size < least:
            lost = "; ".join(f"{step}: {n:,}" for step, n in lines if n)
            raise ObligorError(
                f"{config.data.label}: the {name} sample has {size} of the {rows:,} rows, and "
                f"needs {least}. "
                f"Check `split` and `exclude`.{f' Left out were {lost}.' if lost else ''}"
            )
    return (
        waterfall,
        joins,
        pd.DataFrame({"sample": config.split.samples, "rows": sizes, "scorable": scorable}),
    )
