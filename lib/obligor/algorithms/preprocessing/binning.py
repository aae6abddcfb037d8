"""Bins of one raw column, and their weights of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.ranking import auc_of_counts
from obligor.algorithms.preprocessing.bins import CUT_SAMPLE_ROWS, bin_values, find_cuts
from obligor.algorithms.preprocessing.codes import likely_codes
from obligor.algorithms.preprocessing.design import LevelNumber, Number
from obligor.algorithms.preprocessing.unseen import LEAST_TAIL_ROWS
from obligor.algorithms.preprocessing.value_tests import (
    MISSING,
    OTHER,
    Rule,
    ValueTest,
    in_range,
    number_of,
)
from obligor.algorithms.solvers.compiled import add_classes
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.columns import category_key
from obligor.core.passes import Fit, total
from obligor.core.sql import cases, number
from obligor.core.stored import stored
from obligor.errors import ObligorError, suggest
from obligor.settings.learners import BinEdits

_CUT_DIGITS = range(4, 17)  # Significant ones. A cut of up to four is easy to read as it is.
_LEAST_SCORED_ROWS = 20  # Fewer blanks or codes would earn their points by chance.


@stored("bins")
@dataclass(frozen=True)
class Bins:
    """In order: the ordinary bins, one for each special code, any for invalid values, and missing.

    Codes are matched before ranges, and a value on a cut belongs to the bin above. For text,
    `groups` gives the bin of each known category, then that of all the others.
    """

    column: str
    cuts: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    levels: tuple[str, ...] | None = None
    groups: tuple[int, ...] = ()
    scored_as: tuple[tuple[float | None, float | None], ...] = ()
    """Codes that share a bin, each with a value of that bin. None is a missing value."""
    valid: tuple[float, float] | None = None
    """The least and the greatest value that the ordinary bins take."""

    @property
    def ordinary(self) -> int:
        return len(self.cuts) + 1 if self.levels is None else max(self.groups) + 1

    @property
    def size(self) -> int:
        return self.ordinary + len(self.special) + bool(self.valid) + 1

    @property
    def codes(self) -> tuple[float, ...]:
        """Those with a bin of their own, and those that share one."""
        return (*self.special, *(code for code, _ in self.scored_as if code is not None))

    def index(self, values: np.ndarray) -> np.ndarray:
        """`values` are raw numbers, or a `LevelNumber`'s."""
        index = self._own_index(values)
        for code, stand_in in self.scored_as:
            shared = self._own_index(np.array([stand_in], float))
            index[np.isnan(values) if code is None else values == code] = shared[0]
        return index

    def _own_index(self, values: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            level = np.nan_to_num(values, nan=len(self.groups)).astype(np.intp)
            return np.array([*self.groups, self.size - 1], np.uint8)[level]
        index = np.empty(len(values), np.uint8)
        bin_values(values, self.cuts, index)
        np.minimum(index, self.size - 1, out=index)
        if self.valid:
            index[(values < self.valid[0]) | (values > self.valid[1])] = self.size - 2
        for position, code in enumerate(self.special, self.ordinary):
            index[values == code] = position
        return index

    def index_of(self, value: float | None) -> int:
        return int(self.index(np.array([value], float))[0])

    def value_of(self, text: str, where: str) -> float | None:
        """What `index` takes, from a number, a category or `missing` as a config writes it."""
        if self.levels is None:
            return number_of(text, f"{where}: {self.column}")
        keys = [*map(category_key, self.levels), OTHER]
        if category_key(text) in keys:
            return keys.index(category_key(text))
        if category_key(text) != MISSING:
            hint = suggest(text, self.levels)
            raise ObligorError(f"{where}: {self.column} has no category {text!r}.{hint}")
        return None

    def members(self, group: int) -> list[str]:
        """The categories in an ordinary bin."""
        named = zip((*(self.levels or ()), OTHER), self.groups, strict=True)
        return [level for level, own in named if own == group]

    def rules(self) -> list[Rule]:
        """What `index` does, as tests on the raw column."""
        name = self.column
        is_text = self.levels is not None
        rules = [Rule((ValueTest(name, "missing", is_text=is_text),), self.index_of(None))]
        if is_text:
            for group in range(self.ordinary):
                if named := tuple(level for level in self.members(group) if level != OTHER):
                    test = ValueTest(name, "in", categories=named, is_text=True)
                    rules.append(Rule((test,), group))
            return [*rules, Rule((), self.groups[-1])]
        rules += [
            Rule((ValueTest(name, "in", (code,)),), self.index_of(code)) for code in self.codes
        ]
        if self.valid:
            rules.append(Rule((ValueTest(name, "<", self.valid[:1]),), self.size - 2))
            rules.append(Rule((ValueTest(name, ">", self.valid[1:]),), self.size - 2))
        ranges = enumerate(pairwise((-np.inf, *self.cuts, np.inf)))
        return rules + [Rule(in_range(name, *ends), index) for index, ends in ranges]

    def index_sql(self, value: str) -> str:
        tests = [(f"{value} IS NULL", self.index_of(None))]
        tests += [(f"{value} = {level}", group) for level, group in enumerate(self.groups)]
        tests += [(f"{value} = {number(code)}", self.index_of(code)) for code in self.codes]
        if self.valid:
            low, high = map(number, self.valid)
            tests.append((f"{value} NOT BETWEEN {low} AND {high}", self.size - 2))
        tests += [(f"{value} < {number(cut)}", index) for index, cut in enumerate(self.cuts)]
        return cases([(test, str(index)) for test, index in tests], str(len(self.cuts)))

    def neutral(self, counts: np.ndarray) -> np.ndarray:
        """Marks the bins of which training says nothing: the empty, and a thin `(other)`."""
        neutral = counts.sum(axis=1) == 0
        if self.groups:
            other = self.groups[-1]
            alone = self.groups.count(other) == 1
            neutral[other] |= alone and counts[other].sum() < LEAST_TAIL_ROWS
        return neutral

    def woe(self, counts: np.ndarray) -> np.ndarray:
        """The weight of evidence by which each bin is scored."""
        return np.where(self.neutral(counts), 0.0, woe_and_iv(counts).woe)

    def scorecard_woe(self, counts: np.ndarray) -> np.ndarray:
        """The same, but a handful of blanks, codes or invalid values is neutral too."""
        is_thin = counts.sum(axis=1) < _LEAST_SCORED_ROWS
        is_thin[: self.ordinary] = False
        return np.where(is_thin, 0.0, self.woe(counts))

    def _edges(self) -> tuple[float, ...]:
        low, high = self.valid or (-np.inf, np.inf)
        return (low, *self.cuts, high)

    def labels(self) -> list[str]:
        if self.levels is None:
            labels = [f"[{low:.10g}, {high:.10g})" for low, high in pairwise(self._edges())]
        else:
            labels = [", ".join(self.members(group)) for group in range(self.ordinary)]
        if self.valid and np.isfinite(self.valid[1]):
            labels[-1] = labels[-1].replace(")", "]")
        labels += [f"Special {code:.15g}" for code in self.special]
        labels += ["Out of range", "Missing"] if self.valid else ["Missing"]
        for code, _ in self.scored_as:
            labels[self.index_of(code)] += ", Missing" if code is None else f", Special {code:.15g}"
        return labels

    def extents(self) -> pd.DataFrame:
        """Each bin's range, from `lower` up to but without `upper`, and its other `values`."""
        values: list[list[str]] = [[] for _ in range(self.size)]
        ranges = {}
        if self.levels is None:
            edges = self._edges()
            ranges = {"lower": pd.Series(edges[:-1]), "upper": pd.Series(edges[1:])}
        else:
            values[: self.ordinary] = map(self.members, range(self.ordinary))
        if self.valid:
            values[-2].append("(out of range)")
        for value in (*self.codes, *filter(np.isfinite, (self.valid or ())[1:]), None):
            values[self.index_of(value)].append(MISSING if value is None else f"{value:.15g}")
        listed = pd.Series(["|".join(own) or None for own in values], dtype=object)
        return pd.DataFrame({**ranges, "values": listed})

    def merged(self, groups: np.ndarray) -> "Bins":
        """With each ordinary bin put in its group. A number's groups must run in order."""
        if self.levels is not None:
            return replace(self, groups=tuple(groups[list(self.groups)].tolist()))
        return replace(
            self, cuts=tuple(self.cuts[index] for index in np.flatnonzero(np.diff(groups)))
        )

    def grouping(self, order: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """Each ordinary bin's group, from those of the bins in `order`. One left out is alone."""
        groups = np.zeros(self.ordinary, int)
        groups[order] = runs
        alone = np.setdiff1d(np.arange(self.ordinary), order)
        groups[alone] = runs.max(initial=-1) + 1 + np.arange(len(alone))
        return groups

    def regrouping(self, groups: np.ndarray) -> np.ndarray:
        """The bin of `merged(groups)` for each bin of this."""
        return np.append(groups, groups.max() + 1 + np.arange(self.size - self.ordinary))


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
                quantiles = find_cuts(amounts, rows.weight, count).tolist()
                cuts = tuple(_shortened(quantiles, amounts) if edits else quantiles)
            bins.append(replace(uncut, cuts=tuple(sorted(set(cuts)))))
    return bins


def _shortened(cuts: Sequence[float], values: np.ndarray) -> list[float]:
    """Each cut with as few digits as divide these values in the same way."""
    ordered = np.sort(values)
    shortened = []
    for cut, below in zip(cuts, ordered[np.searchsorted(ordered, cuts) - 1], strict=True):
        exact = Decimal(repr(cut))
        rounded = (float(Context(digits, ROUND_FLOOR).plus(exact)) for digits in _CUT_DIGITS)
        shortened.append(next((own for own in rounded if own > below), cut))
    return shortened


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


class BinStatistics(NamedTuple):
    woe: np.ndarray
    iv: np.ndarray


def woe_and_iv(counts: np.ndarray) -> BinStatistics:
    """Each bin's weight of evidence, log(share of goods / share of bads), and information value.

    A bin of one class gets half a row of each added, and an empty bin has WoE 0.
    """
    smoothed = counts + 0.5 * (counts.min(axis=1, keepdims=True) == 0)
    goods, bads = (smoothed / np.maximum(counts.sum(axis=0), 0.5)).T
    woe = np.where(counts.any(axis=1), np.log(goods / bads), 0.0)
    return BinStatistics(woe, np.abs((goods - bads) * woe))


def lone_auc(counts: np.ndarray) -> float:
    """Of a column by itself, with its bins put in order of risk."""
    goods, bads = counts[np.argsort(-woe_and_iv(counts).woe, kind="stable")].T
    return auc_of_counts(goods, bads)


def risk_order(bins: Bins, counts: np.ndarray) -> np.ndarray:
    """A number's bins as they stand; categories from the safest up, less a thin `(other)`."""
    if bins.levels is None:
        return np.arange(bins.ordinary)
    goods, bads = counts[: bins.ordinary].T
    rate = (bads + counts[:, 1].sum() / counts.sum()) / (goods + bads + 1)
    order = np.argsort(rate.round(12), kind="stable")
    other = bins.groups[-1]
    return order[order != other] if bins.neutral(counts)[other] else order


def bin_table(name: str, labels: Sequence[str], counts: np.ndarray) -> pd.DataFrame:
    woe, information = woe_and_iv(counts)
    rows = counts.sum(axis=1)
    columns = {
        "term": name,
        "bin": labels,
        "rows": rows,
        "bads": counts[:, 1],
        "bad_rate": counts[:, 1] / np.where(rows, rows, np.nan),
        "woe": woe,
        "iv": information,
        "flag": np.select([rows == 0, counts.min(axis=1) == 0], ["empty", "one class"], ""),
    }
    return pd.DataFrame(columns)
