"""The many small bins from which a column's own are merged, with the modeller's edits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.bins import CUT_SAMPLE_ROWS, find_cuts, round_cuts
from obligor.algorithms.preprocessing.codes import likely_codes
from obligor.algorithms.preprocessing.design import LevelNumber, Number
from obligor.algorithms.preprocessing.value_tests import (
    MISSING,
    OTHER,
    number_of,
)
from obligor.algorithms.solvers.compiled import add_classes
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.passes import Fit, total
from obligor.errors import ObligorError
from obligor.settings.learners import BinEdits


def count_classes(bins: Sequence[Bins], block: Block) -> dict[int, np.ndarray]:
    """For each column, the weight of goods and of bads in each bin."""
    counts = {index: np.zeros((binning.size, 2)) for index, binning in enumerate(bins)}
    for index, binning in enumerate(bins):
        add_classes(binning.index(block.x[:, index]), block.y, block.weight, counts[index])
    return counts


def cut_columns(
    schema: TrainingSchema, rows: Block, count: int, edits: BinEdits | None = None
) -> list[Bins]:
    """Up to `count` bins of each number, and one for each category.

    With `edits`, values that look like codes are set apart too.
    """
    bins = []
    for term, values in zip(schema.terms, rows.x.T, strict=False):
        if isinstance(term, LevelNumber):
            bins.append(_category_bins(term, edits or BinEdits()))
        elif isinstance(term, Number):
            uncut = Bins(term.column, special=schema.special[term.column])
            uncut = _edited(uncut, values, edits) if edits else uncut
            cuts = edits.cuts.get(term.column) if edits else None
            if cuts is None:
                is_amount = (uncut.index(values) == 0) & ~np.isin(values, uncut.codes)
                amounts = np.where(is_amount, values, np.nan)
                cuts = round_cuts(find_cuts(amounts, rows.weight, count), amounts)
            bins.append(replace(uncut, cuts=tuple(sorted(set(cuts)))))
    return bins


def _category_bins(term: LevelNumber, edits: BinEdits) -> Bins:
    """The user's groups come first."""
    apart = len(term.known) - term.pooled
    groups = np.array([*range(apart), *[apart] * term.pooled, apart + bool(term.pooled)])
    bins = Bins(term.column, levels=term.known, groups=tuple(groups.tolist()))
    stated = edits.groups.get(term.column, ())
    groups += len(stated)
    for group, categories in enumerate(stated):
        if OTHER in categories:
            groups[groups >= len(stated)] = group
        for category in categories:
            level = bins.value_of(category, "groups")
            if level is None:
                raise ObligorError(f"groups: put {term.column}'s missing values under `merge`.")
            groups[int(level)] = group
    bins = replace(bins, groups=tuple(np.unique(groups, return_inverse=True)[1].tolist()))
    return replace(bins, scored_as=_shared_bins(bins, edits))


def _shared_bins(bins: Bins, edits: BinEdits) -> tuple[tuple[float | None, float | None], ...]:
    stated = edits.merge.get(bins.column, {})
    if bins.levels is not None and set(map(str.lower, stated)) - {MISSING}:
        raise ObligorError(f"merge: {bins.column} is text, so join its categories under `groups`.")
    shared = {
        number_of(code, f"merge: {bins.column}"): bins.value_of(value, "merge")
        for code, value in stated.items()
    }
    if shared.keys() & set(shared.values()):
        raise ObligorError(f"merge: a value of {bins.column} is both merged and merged into.")
    return tuple(shared.items())


def _edited(declared: Bins, values: np.ndarray, edits: BinEdits) -> Bins:
    """With the codes, merges and valid range that the user gave, or with the likely codes."""
    name = declared.column
    bins = replace(declared, scored_as=_shared_bins(declared, edits), valid=edits.valid.get(name))
    codes = edits.codes.get(name)
    if codes is None:
        codes = likely_codes(values[~np.isin(values, declared.special)])
    merged = [code for code, _ in bins.scored_as]
    special = dict.fromkeys(code for code in (*declared.special, *codes) if code not in merged)
    return replace(bins, special=tuple(special))


def fine_bins(
    schema: TrainingSchema, count: int, edits: BinEdits | None = None
) -> Fit[tuple[list[Bins], list[np.ndarray]]]:
    """With all rows' counts of goods and bads."""
    bins = cut_columns(schema, (yield from sample(schema, CUT_SAMPLE_ROWS, 0)), count, edits)
    counts = yield from total(count_classes, bins)
    return bins, [counts[index] for index in range(len(bins))]
