"""The population stability index, on bins fixed in development."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obligor.algorithms.preprocessing.bins import bin_codes
from obligor.algorithms.preprocessing.design import Design, Number, Term
from obligor.core.columns import ColumnBatch, category_key
from obligor.core.stored import stored

SHIFTED = 0.1
"""The customary PSI at which a shift deserves a look."""


@stored("stability_bins", from_format_1=lambda fields: fields | {"codes_apart": False})
@dataclass(frozen=True)
class StabilityBins:
    """A number's deciles, special codes and missing; a text's known categories, and the rest."""

    numbers: Design
    cuts: tuple[np.ndarray, ...]
    levels: dict[str, tuple[str, ...]]
    codes_apart: bool = True
    """Format 1 counted special codes as missing."""

    def _codes(self, term: Term) -> tuple[float, ...]:
        return term.special if self.codes_apart and isinstance(term, Number) else ()

    def index(self, columns: ColumnBatch) -> Iterator[tuple[str, np.ndarray]]:
        """Each column's name and its rows' bins."""
        for term, cuts in zip(self.numbers.terms, self.cuts, strict=True):
            missing_bin = len(self.labels[term.name]) - 1
            bins = bin_codes(term.values(columns)[:, None], [cuts])[:, 0].astype(int)
            bins = np.minimum(bins, missing_bin)
            for code_bin, code in enumerate(self._codes(term), len(cuts) + 1):
                bins[columns.number(term.name) == code] = code_bin
            yield term.name, bins
        for name, known in self.levels.items():
            text = columns.text(name)
            bin_of = {category_key(level): index for index, level in enumerate(known)}
            yield name, np.array([bin_of.get(key, len(known)) for key in text.keys])[text.codes]

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        numbers = {
            term.name: [
                f"< {_short(cuts[0])}" if len(cuts) else "any",
                *(f"{_short(cut)} up" for cut in cuts),
                *(f"code {code:.15g}" for code in self._codes(term)),
                "missing",
            ]
            for term, cuts in zip(self.numbers.terms, self.cuts, strict=True)
        }
        texts = {
            name: [*(level or "missing" for level in known), "(other)"]
            for name, known in self.levels.items()
        }
        return numbers | texts

    def count(self, columns: ColumnBatch, weight: str | None = None) -> dict[str, np.ndarray]:
        """The rows in each bin, or their total of the column `weight`."""
        weights = columns.number(weight) if weight else None
        return {
            name: np.bincount(bins, weights, len(self.labels[name]))
            for name, bins in self.index(columns)
        }


def psi(expected: np.ndarray, actual: np.ndarray) -> float:
    """A bin that is empty on one side only counts there as half a row, which keeps it finite."""
    used = (expected > 0) | (actual > 0)
    before, after = (
        np.where(counts > 0, counts, 0.5)[used] / counts.sum() for counts in (expected, actual)
    )
    return float((after - before) @ np.log(after / before))


def _short(cut: float) -> str:
    return f"{cut:,.0f}" if abs(cut) >= 1000 else f"{cut:.4g}"
