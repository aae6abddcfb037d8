"""The population stability index, on bins fixed in development."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obligor.algorithms.preprocessing.bins import bin_codes
from obligor.algorithms.preprocessing.design import Design
from obligor.core.columns import ColumnBatch, category_key
from obligor.core.stored import stored


@stored("stability_bins")
@dataclass(frozen=True)
class StabilityBins:
    """Deciles of each number with missing apart, and each known category with the rest pooled."""

    numbers: Design
    cuts: tuple[np.ndarray, ...]
    levels: dict[str, tuple[str, ...]]

    def index(self, columns: ColumnBatch) -> Iterator[tuple[str, np.ndarray]]:
        """Each column's name and its rows' bins."""
        for term, cuts in zip(self.numbers.terms, self.cuts, strict=True):
            codes = bin_codes(term.values(columns)[:, None], [cuts])[:, 0]
            yield term.name, np.minimum(codes, len(cuts) + 1)
        for name, known in self.levels.items():
            text, places = (
                columns.text(name),
                {category_key(each): at for at, each in enumerate(known)},
            )
            yield name, np.array([places.get(key, len(known)) for key in text.keys])[text.codes]

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        numbers = {
            name: [
                f"< {_short(cuts[0])}" if len(cuts) else "any",
                *(f"{_short(cut)} up" for cut in cuts),
                "missing",
            ]
            for name, cuts in zip(self.numbers.names, self.cuts, strict=True)
        }
        texts = {
            name: [*(each or "missing" for each in known), "(other)"]
            for name, known in self.levels.items()
        }
        return numbers | texts

    def count(self, columns: ColumnBatch) -> dict[str, np.ndarray]:
        return {
            name: np.bincount(bins, minlength=len(self.labels[name]))
            for name, bins in self.index(columns)
        }


def psi(expected: np.ndarray, actual: np.ndarray) -> float:
    """A bin that is empty on one side only counts there as half a row, which keeps it finite."""
    used = (expected > 0) | (actual > 0)
    before, after = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (expected, actual))
    return float((after - before) @ np.log(after / before))


def _short(cut: float) -> str:
    return f"{cut:,.0f}" if abs(cut) >= 1000 else f"{cut:.4g}"
