"""A block of spells: rows that are each at risk at t if start < t <= stop."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obligor.core.blocks import Block, scramble
from obligor.core.passes import Stack

CENSORED, EVENT, COMPETING = range(3)


@dataclass(frozen=True)
class Spells:
    """`x` is rows by columns, in column-major order. Equal keys share every random draw."""

    x: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    status: np.ndarray
    weight: np.ndarray
    key: np.ndarray
    offset: np.ndarray
    stratum: np.ndarray
    term: np.ndarray
    """Infinite where there is no maturity."""
    origin: np.ndarray
    """The calendar month of time 0, or NaN."""
    elapsed: np.ndarray
    """The months from the snapshot of `x` to `start`, where a longer spell has been cut up."""

    @staticmethod
    def of(x: np.ndarray, **given: Any) -> "Spells":
        """Any field may be one number, or left out."""
        defaults: dict[str, Any] = {"start": -np.inf, "stop": np.inf, "status": 0, "weight": 1.0}
        defaults |= {"offset": 0.0, "stratum": 0, "term": np.inf, "origin": np.nan}
        defaults["elapsed"] = np.int16(0)  # Narrow, since nearly every fit carries it unused.
        key = given.pop("key", None)
        arrays: dict[str, Any] = {
            name: values if np.ndim(values) else np.full(len(x), values)
            for name, values in (defaults | given).items()
        }
        key = scramble(np.arange(len(x), dtype=np.uint64)) if key is None else key
        return Spells(x, key=key, **arrays)

    def __len__(self) -> int:
        return len(self.x)

    def _by_row(self) -> list[np.ndarray]:
        return [values for name, values in vars(self).items() if name != "x"]

    def take(self, rows: np.ndarray) -> "Spells":
        if rows.dtype == bool and rows.all():
            return self
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        x = np.take(self.x.T, index, axis=1).T
        return Spells(x, *(values[index] for values in self._by_row()))

    def censored_at(self, time: np.ndarray | float) -> "Spells":
        """What was known by then, without the spells that had not begun."""
        status = np.where(self.stop <= time, self.status, CENSORED)
        known = replace(self, stop=np.minimum(self.stop, time), status=status)
        return known.take(known.start < known.stop)

    def as_block(self) -> Block:
        return Block(self.x, self.status.astype(float), self.weight, self.key)

    def stacked(self) -> Stack:
        return Stack(self.x, *self._by_row())

    @staticmethod
    def unstack(stack: Stack) -> "Spells":
        """In an order that does not depend on the partitioning."""
        spells = Spells(*stack.arrays())
        return spells.take(np.lexsort((spells.stop, spells.start, spells.key)))
