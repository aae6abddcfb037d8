"""The population stability index, on bins fixed in development."""

from dataclasses import dataclass

import numpy as np

from obligor.maths.bins import bin_codes
from obligor.maths.columns import Columns, category_key
from obligor.maths.design import Design
from obligor.maths.stored import stored


@stored("stability_bins")
@dataclass(frozen=True)
class StabilityBins:
    """Deciles of each number with missing apart, and each known category with the rest pooled."""

    numbers: Design
    cuts: tuple[np.ndarray, ...]
    levels: dict[str, tuple[str, ...]]

    def count(self, columns: Columns) -> dict[str, np.ndarray]:
        counts = {}
        for term, cuts in zip(self.numbers.terms, self.cuts, strict=True):
            by_code = np.bincount(
                bin_codes(term.values(columns)[:, None], [cuts])[:, 0], minlength=256
            )
            counts[term.name] = np.append(by_code[: len(cuts) + 1], by_code[-1])
        for name, known in self.levels.items():
            text, places = (
                columns.text(name),
                {category_key(each): at for at, each in enumerate(known)},
            )
            bins = np.array([places.get(key, len(known)) for key in text.keys])
            counts[name] = np.bincount(bins[text.codes], minlength=len(known) + 1)
        return counts


def psi(expected: np.ndarray, actual: np.ndarray) -> float:
    """A bin that is empty on one side only counts there as half a row, which keeps it finite."""
    used = (expected > 0) | (actual > 0)
    before, after = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (expected, actual))
    return float((after - before) @ np.log(after / before))
