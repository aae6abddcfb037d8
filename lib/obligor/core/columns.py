"""A block of raw, named columns. Here null, NaN and infinity become one kind of missing."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from obligor.errors import ObligorError

NUMERAL = ("^[+]?(-?)0*([0-9]+)(?:[.]0*|,00?|([.][0-9]*[1-9])0*)?$", r"\1\2\3")
"""A pattern and its replacement, which leave a numeral without its needless zeros."""
SAME_LETTERS = {"i\u0307": "i", "\u03c2": "\u03c3"}
"""The two lower cases on which engines differ: Turkish dotted I, and Greek final sigma."""


def category_key(text: str) -> str:
    """Categories match whatever their letter case and surrounding spaces, and `03` is `3.0`."""
    key = text.strip(" ").lower()
    for letter, same in SAME_LETTERS.items():
        key = key.replace(letter, same)
    return re.sub(*NUMERAL, key)


@dataclass(frozen=True)
class Text:
    """A text column as codes into `levels`. Missing is the empty level."""

    codes: np.ndarray
    levels: list[str]

    @cached_property
    def keys(self) -> list[str]:
        return [category_key(level) for level in self.levels]

    def __getitem__(self, rows: np.ndarray) -> "Text":
        return Text(self.codes[rows], self.levels)

    def among(self, levels: Sequence[str]) -> np.ndarray:
        wanted = set(map(category_key, levels))
        return np.array([key in wanted for key in self.keys])[self.codes]


class ColumnBatch:
    """Converts a column when it is first used, and keeps it for the life of the block."""

    def __init__(
        self,
        rows: int,
        fetch: Callable[[str, str], Any],
        subset: Callable[[np.ndarray], "ColumnBatch"] | None = None,
    ) -> None:
        """`fetch` takes a form, such as `number`, and a name.

        With `subset`, a subset of a subset is gathered straight from the first block.
        """
        self._rows = rows
        self._fetch = fetch
        self._subset = subset
        self._kept: dict[tuple[str, str], Any] = {}

    @staticmethod
    def of(arrays: Mapping[str, Any], vectors: Mapping[str, Sequence[str]] = {}) -> "ColumnBatch":
        """From Arrow, NumPy or pandas columns. `vectors` names the items of list columns."""
        arrow = {name: as_arrow(values) for name, values in arrays.items()}
        rows = len(next(iter(arrow.values())))
        for name, items in vectors.items():
            arrow |= dict(zip(items, _items(name, arrow.pop(name), len(items)), strict=True))
        return ColumnBatch(rows, lambda form, name: _CONVERTERS[form](arrow[name]))

    def __len__(self) -> int:
        return self._rows

    def _get(self, form: str, name: str) -> Any:
        if (form, name) not in self._kept:
            self._kept[form, name] = self._fetch(form, name)
        return self._kept[form, name]

    def number(self, name: str) -> np.ndarray:
        """Float64, with NaN for missing. Read-only by convention."""
        return self._get("number", name)

    def text(self, name: str) -> Text:
        return self._get("text", name)

    def integer(self, name: str) -> np.ndarray:
        """A column of whole numbers that has no nulls, such as a hash."""
        return self._get("integer", name)

    def arrow(self, name: str) -> pa.Array:
        return self._get("arrow", name)

    def is_missing(self, name: str) -> np.ndarray:
        if pa.types.is_floating(self.arrow(name).type):
            return np.isnan(self.number(name))
        return self.text(name).among([""])

    def take(self, rows: np.ndarray) -> "ColumnBatch":
        index = np.flatnonzero(rows)
        return self if len(index) == len(self) else self.at(index)

    def with_alias(self, alias: str, name: str) -> "ColumnBatch":
        return ColumnBatch(
            len(self), lambda form, own: self._get(form, name if own == alias else own)
        )

    def at(self, index: np.ndarray) -> "ColumnBatch":
        if self._subset:
            return self._subset(index)

        def fetch(form: str, name: str) -> Any:
            values = self._get(form, name)
            return values.take(index) if form == "arrow" else values[index]

        return ColumnBatch(len(index), fetch, lambda inner: self.at(index[inner]))

    def with_numbers(self, **numbers: np.ndarray) -> "ColumnBatch":
        return self._beside(numbers, slice(None))

    def _beside(self, numbers: Mapping[str, np.ndarray], rows: np.ndarray | slice) -> "ColumnBatch":
        def subset(inner: np.ndarray) -> ColumnBatch:
            chosen = inner if isinstance(rows, slice) else rows[inner]
            return self.at(inner)._beside(numbers, chosen)

        return ColumnBatch(
            len(self),
            lambda form, name: numbers[name][rows] if name in numbers else self._get(form, name),
            subset,
        )


def as_arrow(values: Any) -> pa.Array:
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def _items(name: str, lists: pa.Array, size: int) -> list[pa.Array]:
    present = lists.is_valid().to_numpy(zero_copy_only=False)
    matrix = np.full((size, len(lists)), np.nan)
    if present.any():
        lengths = pc.list_value_length(lists).drop_null().to_numpy()
        if (lengths != size).any():
            raise ObligorError(
                f"Column {name!r} has a vector of {lengths[lengths != size][0]} items "
                f"where {size} are expected."
            )
        matrix[:, present] = _number(lists.flatten()).reshape(-1, size).T
    return list(map(pa.array, matrix))


def _number(values: pa.Array) -> np.ndarray:
    if values.type != pa.float64():
        values = values.cast(pa.float64(), safe=False)
    numbers = values.to_numpy(zero_copy_only=False)
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers


def _text(values: pa.Array) -> Text:
    if pa.types.is_null(values.type):
        return Text(np.zeros(len(values), np.int32), [""])
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    levels = [_spelled(level) for level in coded.dictionary.to_pylist()]
    return Text(coded.indices.fill_null(len(levels)).to_numpy(), [*levels, ""])


def _spelled(level: object) -> str:
    """The category 3 is the same whether it is stored as an integer, a double or text."""
    if isinstance(level, float):
        return f"{level:.15g}" if np.isfinite(level) else ""
    return "" if level is None else str(level).strip(" ")


_CONVERTERS: dict[str, Callable[[pa.Array], Any]] = {
    "number": _number,
    "text": _text,
    "integer": lambda values: values.to_numpy(),
    "arrow": lambda values: values,
}
