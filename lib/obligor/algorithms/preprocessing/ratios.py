"""A ratio or a difference of two columns, which a model makes for itself from raw rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from obligor.core.columns import ColumnBatch
from obligor.core.sql import number
from obligor.core.stored import stored
from obligor.errors import ObligorError

_OPERATIONS = {"/": np.divide, "-": np.subtract}


@stored("ratio")
@dataclass(frozen=True)
class Ratio:
    """It is missing where either column is blank or a special code, or the divisor is 0."""

    columns: tuple[str, str]
    operator: str
    special: tuple[tuple[float, ...], ...]
    """The codes of each column."""
    over_placebo: float | None = None
    """Its gain as a multiple of the usual placebo's, if a search found it."""

    @staticmethod
    def of(left: str, operator: str, right: str, special: Mapping[str, Sequence[float]]) -> "Ratio":
        return Ratio((left, right), operator, (tuple(special[left]), tuple(special[right])))

    @staticmethod
    def named(name: str, special: Mapping[str, Sequence[float]]) -> "Ratio":
        """From a name such as `balance / limit`. `special` has every numeric feature."""
        written = name.lower().replace(" ", "")
        present = [column for column in special if column.lower().replace(" ", "") in written]
        for (left, right), operator in product(permutations(present, 2), _OPERATIONS):
            if f"{left}{operator}{right}".lower().replace(" ", "") == written:
                return Ratio.of(left, operator, right, special)
        raise ObligorError(
            f"ratios: {name!r} is not `a / b` or `a - b`, for two numeric features of the model."
        )

    @property
    def name(self) -> str:
        return f" {self.operator} ".join(self.columns)

    def values(self, rows: ColumnBatch) -> np.ndarray:
        sides = list(map(rows.number, self.columns))
        with np.errstate(all="ignore"):
            values = _OPERATIONS[self.operator](*sides)
        is_missing = np.isinf(values)
        for side, codes in zip(sides, self.special, strict=True):
            for code in codes:
                is_missing |= side == code
        values[is_missing] = np.nan
        return values

    def sql(self, columns: Sequence[str]) -> str:
        """From the SQL of its two columns."""
        absent = [self.special[0], (*self.special[1], *([0.0] if self.operator == "/" else []))]
        sides = []
        for side, codes in zip(columns, absent, strict=True):
            for code in codes:
                side = f"NULLIF({side}, {number(code)})"
            sides.append(side)
        return f"({sides[0]} {self.operator} {sides[1]})"
