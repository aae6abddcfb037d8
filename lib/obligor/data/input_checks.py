"""What training's inputs were like, and whether a batch to be scored has broken away from that.

Only a gross break counts. One segment, or the open loans alone, may sit anywhere within what
training saw, and a slow drift is for `obligor monitor` to find.
"""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from obligor.algorithms.solvers.compiled import compiled, without_code
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError, ObligorWarning

InputKind: TypeAlias = Literal["number", "category", "text", "time", "join"]

LEAST_ROWS = 25
"""Fewer rows than this can all be unusual by chance, so they show no break."""
_TAIL_SHARE = 0.01
_TAIL_ROWS = 10
"""The usual range leaves out 1% at each end, and at least this many, so it is nobody's own."""
_FAR = 2
"""Twice the range's end is beyond any segment, and well short of the 12 between year and month."""
_FAR_SHARE = 0.3
"""Finds one broken file among three, and is more than the tail of a top segment."""
_MOST = 0.8
"""A change of unit or sign is in nearly every row, and no segment comes near this share."""
_FEW_FRACTIONS = 0.05
"""A column in per cent has some values below 1 of its own, but not most of a batch."""
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_ZEROS_AND_GAPS = np.r_[0x0000, 0x8000, 0x7F81:0x8000, 0xFF81:0x10000]
"""The first 16 bits of zero and of NaN as a float32, with either sign."""


class Counts(NamedTuple):
    """A column's rows of each sort. Those after `filled` are among the filled."""

    rows: int
    filled: int
    """Neither blank nor a special code. For a join, matched."""
    unseen: int = 0
    zero: int = 0
    negative: int = 0
    fraction: int = 0
    outside: int = 0
    far_above: int = 0
    far_below: int = 0

    @property
    def nonzero(self) -> int:
        return self.filled - self.zero


class Break(NamedTuple):
    name: str
    """Of the column or the joined table."""
    message: str
    misleads: bool = False
    """The values are scored as if they were sound, where a blank would get a neutral score."""


@stored("input_column")
@dataclass(frozen=True)
class InputColumn:
    name: str
    kind: InputKind
    """Only a number has a range. Time moves on, and plain text is only a derived column's input."""
    special: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    low: float = np.nan
    high: float = np.nan
    """The usual range of the values that are not 0, which is the same in any unit."""
    training: dict[str, int] = field(default_factory=dict)
    """The fields of its `Counts` in training."""
    optional: bool = False

    @property
    def source(self) -> str:
        """The column of a block that holds it."""
        return f"_obligor_join {self.name}" if self.kind == "join" else self.name

    def values(self, rows: ColumnBatch) -> np.ndarray:
        values = rows.number(self.source)
        for code in self.special:
            values = without_code(values, float(code))
        return values

    def count(self, rows: ColumnBatch) -> Counts:
        if self.kind in ("category", "text"):
            text = rows.text(self.name)
            unseen = (~text.among([*self.levels, ""])).sum() if self.kind == "category" else 0
            return Counts(len(rows), (~text.among([""])).sum(), unseen)
        far = _FAR * max(abs(self.low), abs(self.high)), max(self.low, -self.high) / _FAR
        counts = Counts(*_count_values(self.values(rows), self.low, self.high, *far))
        if self.kind == "number":
            return counts
        return Counts(counts.rows, counts.nonzero if self.kind == "join" else counts.filled)

    def breaks(self, now: Counts) -> Iterator[Break]:
        then = Counts(**self.training)
        is_join = self.kind == "join"
        filled_then = _share(then.filled, then.rows)
        filled_now = _share(now.filled, now.rows)
        if not self.optional and _collapsed(filled_then, filled_now, now.rows, is_join):
            what = "table {!r} matches" if is_join else "{!r} has a value in"
            yield Break(self.name, _against(what.format(self.name), filled_now, filled_then))
        known_then = 1 - _share(then.unseen, then.filled)
        known_now = 1 - _share(now.unseen, now.filled)
        if _collapsed(known_then, known_now, now.filled):
            what = f"{self.name!r} has a category that the model knows in"
            yield Break(self.name, _against(what, known_now, known_then))
        if not np.isnan(self.low) and (fault := _wrong_values(then, now)):
            usual = f"In training it usually ran from {self.low:g} to {self.high:g}."
            yield Break(self.name, f"{self.name!r} {fault}. {usual}", misleads=True)

    def figures(self, now: Counts) -> dict[str, Any]:
        then = Counts(**self.training)
        if self.kind == "join":
            return {
                "source": self.name,
                "match_rate_in_training": _share(then.filled, then.rows),
                "match_rate": _share(now.filled, now.rows),
            }
        return {
            "column": self.name,
            "low": self.low,
            "high": self.high,
            "outside": np.nan if np.isnan(self.low) else _share(now.outside, now.nonzero),
            "missing_in_training": 1 - _share(then.filled, then.rows),
            "missing": 1 - _share(now.filled, now.rows),
        }


@compiled
def _count_values(
    values: np.ndarray, low: float, high: float, far_above: float, far_below: float
) -> tuple[int, ...]:
    """The fields of `Counts`, in one loop."""
    filled = zero = negative = fraction = outside = above = below = 0
    for value in values:
        size = abs(value)
        filled += size >= 0
        zero += size == 0
        negative += value < 0
        fraction += (size > 0) & (size < 1)
        outside += (size > 0) & ((value < low) | (value > high))
        above += (size > 0) & (size >= far_above)
        below += (size > 0) & (size <= far_below)
    return len(values), filled, 0, zero, negative, fraction, outside, above, below


def _share(part: int, whole: int) -> float:
    return part / whole if whole else np.nan


def _against(what: str, now: float, then: float) -> str:
    return f"{what} {now:.0%} of rows, against {then:.0%} in training."


def _collapsed(then: float, now: float, rows: int, always_expected: bool = False) -> bool:
    """What nearly every row had is halved, or what most rows had has all but gone.

    A segment may well lack what most of training lacked too, such as a co-applicant's income.
    """
    if not rows * then >= LEAST_ROWS:
        return False
    return now < then / 2 if then >= 0.9 else (always_expected or then >= 0.5) and now < then / 10


def _wrong_values(then: Counts, now: Counts) -> str | None:
    """Signs of other units, or of a filler in place of the data."""

    def common(rows: int, share: float) -> bool:
        return now.nonzero >= LEAST_ROWS and rows >= share * now.nonzero

    of_all = f"of {now.rows:,} rows"
    if common(now.far_above, _FAR_SHARE):
        return f"is far too large in {now.far_above:,} {of_all}, as if in other units"
    if common(now.far_below, _FAR_SHARE):
        return f"is far too small in {now.far_below:,} {of_all}, as if in other units"
    if common(now.fraction, _MOST) and then.fraction <= _FEW_FRACTIONS * then.nonzero:
        return f"is below 1 in {now.fraction:,} {of_all}, as if no longer in per cent"
    if common(now.negative, _MOST) and then.negative <= _TAIL_SHARE * then.nonzero:
        return f"is negative in {now.negative:,} {of_all}"
    zeroed = now.filled >= LEAST_ROWS and now.zero >= _MOST * now.filled
    if zeroed and then.zero <= _TAIL_SHARE * then.filled:
        return f"is 0 in {now.zero:,} {of_all}"
    return None


@stored("input_baseline")
@dataclass(frozen=True)
class InputBaseline:
    """A run of format 1 has no columns here, and so nothing is checked."""

    columns: tuple[InputColumn, ...] = ()
    rows: int = 0
    scorable_rows: int = 0
    """Excluded rows count in both."""

    def only(self, sources: Collection[str]) -> "InputBaseline":
        return InputBaseline(tuple(column for column in self.columns if column.source in sources))

    def count(self, rows: ColumnBatch) -> np.ndarray:
        """Every column's counts in one vector, which adds up over blocks."""
        return np.array([column.count(rows) for column in self.columns], np.int64).ravel()

    def with_counts(self, counted: np.ndarray) -> list[tuple[InputColumn, Counts]]:
        by_column = counted.reshape(-1, len(Counts._fields)).tolist()
        return list(zip(self.columns, map(Counts._make, by_column), strict=True))

    def breaks(self, counted: np.ndarray) -> list[Break]:
        return [each for column, now in self.with_counts(counted) for each in column.breaks(now)]

    def figures(self, counted: np.ndarray) -> dict[str, list[dict[str, Any]]]:
        lines = [column.figures(now) for column, now in self.with_counts(counted)]
        return {
            "joins": [line for line in lines if "source" in line],
            "columns": [line for line in lines if "column" in line],
        }

    def guard(self, rows: ColumnBatch) -> None:
        """For rows scored in process, where nothing is overwritten.

        Values in other units have no right score, and are refused. Blanks and new categories have
        a neutral one, which a study of the model may want, so they bring a warning.
        """
        breaks = self.breaks(self.count(rows))
        if any(each.misleads for each in breaks):
            raise ObligorError(refusal("The input", breaks, "accept=True"))
        for each in breaks:
            warnings.warn(each.message, ObligorWarning, stacklevel=3)

    def summary(self) -> pd.DataFrame:
        """For the run's report, which has the match rates with the joins."""
        lines = [column.figures(Counts(**column.training)) for column in self.columns]
        return pd.DataFrame(
            [line for line in lines if "column" in line],
            columns=["column", "low", "high", "missing"],
        )


def refusal(label: str, breaks: Sequence[Break], override: str) -> str:
    listed = "".join(f"\n  {each.message}" for each in breaks)
    return (
        f"{label} is unlike the training data, so nothing was scored.{listed}\n"
        f"Correct the input. If it is right as it is, score it with {override}."
    )


def fit_input_baseline(columns: Sequence[InputColumn]) -> Fit[InputBaseline]:
    """Adds each column's usual range and its counts, in one pass."""
    unfitted = InputBaseline(tuple(columns))
    numbers = [column for column in columns if column.kind == "number"]
    sums = yield from together(
        {"counts": total(unfitted.count), "histograms": total(_histograms, numbers)}
    )
    fitted = []
    for column, counts in unfitted.with_counts(sums["counts"]):
        ends = _usual_range(sums["histograms"][column.name]) if column.kind == "number" else {}
        fitted.append(replace(column, training=counts._asdict(), **ends))
    return InputBaseline(tuple(fitted))


def _histograms(columns: Sequence[InputColumn], rows: ColumnBatch) -> Mapping[str, sparse.spmatrix]:
    """By the first 16 bits of each value as a float32, which place it to within 1%."""
    histograms = {}
    for column in columns:
        values = column.values(rows)
        values = values.clip(-_LARGEST_SINGLE, _LARGEST_SINGLE).astype(np.float32)
        counts = np.bincount(values.view(np.uint32) >> 16, minlength=1 << 16)
        counts[_ZEROS_AND_GAPS] = 0
        used = np.flatnonzero(counts)
        histograms[column.name] = sparse.csr_matrix(
            (counts[used], used, [0, len(used)]), (1, len(counts))
        )
    return histograms


def _usual_range(histogram: sparse.spmatrix) -> dict[str, Any]:
    """Rounded outwards to two digits. Too few values have none."""
    rows = histogram.sum()
    if rows < LEAST_ROWS:
        return {}
    values = (histogram.indices.astype(np.uint32) << 16).view(np.float32).astype(float)
    order = np.argsort(values)
    tail = max(int(_TAIL_SHARE * rows), _TAIL_ROWS)
    ends = np.searchsorted(np.cumsum(histogram.data[order]), [tail, rows - 1 - tail], "right")
    low, high = values[order][ends]
    return {
        "low": float(Context(2, ROUND_FLOOR).create_decimal(low)),
        "high": float(Context(2, ROUND_CEILING).create_decimal(high)),
    }
