"""Values of which training says nothing. A model must neither reward nor punish them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored

UNSEEN = np.inf
"""Marks such a value for trees, which average both sides of a split on it. No input is infinite."""

LEAST_LEVEL_ROWS = 10  # The name of a rarer category could point to a borrower.
LEAST_TAIL_ROWS = 100  # Fewer rows of unnamed categories do not show what a new one's risk is.


@stored("unseen_number")
@dataclass(frozen=True)
class UnseenNumber:
    """A blank, if training had none, and the special codes that it did not have."""

    blank: bool
    codes: tuple[float, ...]

    def rows(self, column: str, columns: ColumnBatch) -> np.ndarray:
        values = columns.number(column)
        unseen = np.isnan(values) if self.blank else np.zeros(len(values), bool)
        return unseen | np.isin(values, self.codes) if self.codes else unseen


@stored("unseen_level")
@dataclass(frozen=True)
class UnseenLevel:
    """Any category but those `seen`. With None, only a blank: new ones join `(other)`."""

    seen: tuple[str, ...] | None

    def rows(self, column: str, columns: ColumnBatch) -> np.ndarray:
        text = columns.text(column)
        return text.among([""]) if self.seen is None else ~text.among(self.seen)


Unseen: TypeAlias = UnseenNumber | UnseenLevel
