"""Amount, rate and term as numbers, with the faults that would make their money wrong."""

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.core.columns import ColumnBatch
from obligor.data.assembly import is_present
from obligor.engine.frames import col
from obligor.errors import ObligorError

MAX_TERM = MAX_MONTHS // 2


def number(frame: DataFrame, name: str | None) -> Column:
    """Null for any kind of missing, and where no column is named."""
    if name is None:
        return F.lit(None).cast("double")
    return F.when(is_present(frame, name), col(name).cast("double"))


def annual_rate(frame: DataFrame, name: str, unit: str | None) -> Column:
    return number(frame, name) / (100 if unit == "percent" else 1)


def unless(holds: Column) -> Column:
    return ~F.coalesce(holds, F.lit(False))


def unclear_rates(frame: DataFrame, name: str, unit: str | None, block: str) -> dict[str, Column]:
    message = (
        f"have {name!r} above 1, which may be a percentage or a very high rate. Set "
        f"`{block}.rate_unit` to percent or fraction"
    )
    return {} if unit else {message: number(frame, name) > 1}


def unusable_terms(
    frame: DataFrame, amount: str, rate: str, term: str | None, revolving: bool = False
) -> dict[str, Column]:
    """Each key finishes "N rows ..."."""
    faults = {
        f"have no positive {amount!r}": unless(number(frame, amount) > 0),
        f"have a missing or negative {rate!r}": unless(number(frame, rate) >= 0),
        f"have {term!r} above {MAX_TERM} months": number(frame, term) > MAX_TERM,
    }
    if not revolving:
        faults[f"have no positive {term!r}"] = unless(number(frame, term) > 0)
    return faults


def annual_rates(rows: ColumnBatch, name: str, unit: str | None, block: str) -> np.ndarray:
    if not unit and (rows.number(name) > 1).any():
        raise ObligorError(
            f"Column {name!r} has rates above 1, and in training it had none. Correct them to "
            "fractions, "
            f"or set `{block}.rate_unit` and train again."
        )
    return rows.number(name) / (100 if unit == "percent" else 1)
