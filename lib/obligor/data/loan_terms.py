"""Amount, rate and term as numbers, with the faults that would make their money wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.core.columns import ColumnBatch
from obligor.data.assembly import is_present
from obligor.engine.frames import col

MAX_TERM = MAX_MONTHS // 2  # Fifty years. A longer term is in days.
MISSING = -np.inf
"""What a rule reads for a missing value: it breaks every lower bound, and no upper one."""

Values = TypeVar("Values", Column, np.ndarray)


@dataclass(frozen=True)
class Fault(Generic[Values]):
    """A rule's broken rows. One rule serves Spark in training and NumPy in scoring."""

    text: str
    """Finishes "The loan has ..."."""
    rows: Values
    other_remedy: str = ""


def number(frame: DataFrame, name: str | None) -> Column:
    """Null for any kind of missing, and where no column is named."""
    if name is None:
        return F.lit(None).cast("double")
    return F.when(is_present(frame, name), col(name).cast("double"))


def per_unit(rate_unit: str | None) -> float:
    """What a column holds for a rate of 100%."""
    return 100.0 if rate_unit == "percent" else 1.0


def unless(holds: Column) -> Column:
    return ~F.coalesce(holds, F.lit(False))


def frame_reader(frame: DataFrame) -> Callable[[str | None], Column]:
    return lambda name: F.coalesce(number(frame, name), F.lit(MISSING))


def batch_reader(rows: ColumnBatch) -> Callable[[str | None], np.ndarray]:
    return lambda name: np.fmax(rows.number(name), MISSING) if name else np.full(len(rows), MISSING)


def term_faults(
    read: Callable[[str | None], Values],
    amount: str,
    rate: str,
    term: str | None,
    revolving: bool = False,
    revolving_remedy: str = "",
) -> list[Fault[Values]]:
    faults = [
        Fault(f"no positive {amount!r}", read(amount) <= 0),
        Fault(f"a missing or negative {rate!r}", read(rate) < 0),
        Fault(f"{term!r} above {MAX_TERM} months", read(term) > MAX_TERM),
    ]
    if not revolving:
        faults.append(Fault(f"no positive {term!r}", read(term) <= 0, revolving_remedy))
    return faults


def unit_faults(
    read: Callable[[str | None], Values], rate: str, rate_unit: str | None, block: str
) -> list[Fault[Values]]:
    """`block` is the config's key that has `rate_unit`."""
    text = f"{rate!r} above 1, which may be a percentage or a very high rate"
    remedy = f", or set `{block}.rate_unit` to percent or fraction"
    return [] if rate_unit else [Fault(text, read(rate) > 1, remedy)]


def as_refusals(faults: Sequence[Fault[Column]]) -> dict[str, Column]:
    """For `Labelling.refusals`."""
    return {
        f"have {fault.text}. Exclude them or correct the data{fault.other_remedy}": fault.rows
        for fault in faults
    }


def as_reasons(faults: Sequence[Fault[np.ndarray]]) -> np.ndarray:
    """Each row's first fault, or None."""
    reasons = np.full(len(faults[0].rows), None)
    for fault in reversed(faults):
        reasons[fault.rows] = f"has {fault.text}"
    return reasons
