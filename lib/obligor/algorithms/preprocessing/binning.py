"""Bins of one raw column, and the search for the monotone bins of most information value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.bins import CUT_SAMPLE_ROWS, bin_values, find_cuts
from obligor.algorithms.preprocessing.design import LevelNumber, Number
from obligor.algorithms.preprocessing.unseen import LEAST_TAIL_ROWS
from obligor.algorithms.solvers.compiled import add_classes, compiled
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.passes import Fit, total
from obligor.core.sql import cases, number
from obligor.core.stored import stored


@stored("bins")
@dataclass(frozen=True)
class Bins:
    """In order: the ordinary bins, one for each special code, then one for missing values.

    Codes are matched before ranges, and a value on a cut belongs to the bin above. For text,
    `groups` gives the bin of each known category, then that of all the others.
    """

    column: str
    cuts: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    levels: tuple[str, ...] | None = None
    groups: tuple[int, ...] = ()

    @property
    def ordinary(self) -> int:
        return len(self.cuts) + 1 if self.levels is None else max(self.groups) + 1

    @property
    def size(self) -> int:
        return self.ordinary + len(self.special) + 1

    def index(self, values: np.ndarray) -> np.ndarray:
        """`values` are raw numbers, or a `LevelNumber`'s."""
        if self.levels is not None:
            level = np.nan_to_num(values, nan=len(self.groups)).astype(np.intp)
            return np.array([*self.groups, self.size - 1], np.uint8)[level]
        index = np.empty(len(values), np.uint8)
        bin_values(values, self.cuts, index)
        np.minimum(index, self.size - 1, out=index)
        for position, code in enumerate(self.special, self.ordinary):
            index[values == code] = position
        return index

    def index_sql(self, value: str) -> str:
        tests = [(f"{value} IS NULL", self.size - 1)]
        tests += [(f"{value} = {level}", group) for level, group in enumerate(self.groups)]
        codes = enumerate(self.special, self.ordinary)
        tests += [(f"{value} = {number(code)}", index) for index, code in codes]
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

    def labels(self) -> list[str]:
        if self.levels is None:
            edges = [f"{edge:.10g}" for edge in (-np.inf, *self.cuts, np.inf)]
            ordinary = [f"[{low}, {high})" for low, high in pairwise(edges)]
        else:
            named = np.array([*self.levels, "(other)"], object)
            groups = np.array(self.groups)
            ordinary = [", ".join(named[groups == group]) for group in range(self.ordinary)]
        return [*ordinary, *(f"Special {code:.15g}" for code in self.special), "Missing"]

    def merged(self, groups: np.ndarray) -> "Bins":
        """With each ordinary bin put in its group. A number's groups must run in order."""
        if self.levels is not None:
            return replace(self, groups=tuple(groups[list(self.groups)].tolist()))
        return replace(
            self, cuts=tuple(self.cuts[index] for index in np.flatnonzero(np.diff(groups)))
        )

    def grouping(self, order: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """Each ordinary bin's group, from those of the bins in `order`. One left out is alone."""
        groups = np.full(self.ordinary, runs.max(initial=-1) + 1)
        groups[order] = runs
        return groups

    def regrouping(self, groups: np.ndarray) -> np.ndarray:
        """The bin of `merged(groups)` for each bin of this."""
        return np.append(groups, groups.max() + 1 + np.arange(len(self.special) + 1))


def count_classes(bins: Sequence[Bins], block: Block) -> dict[int, np.ndarray]:
    """For each column, the weight of goods and of bads in each bin."""
    counts = {index: np.zeros((binning.size, 2)) for index, binning in enumerate(bins)}
    for index, binning in enumerate(bins):
        add_classes(binning.index(block.x[:, index]), block.y, block.weight, counts[index])
    return counts


def cut_columns(
    schema: TrainingSchema, rows: Block, count: int, fixed_cuts: Mapping[str, Sequence[float]] = {}
) -> list[Bins]:
    """Up to `count` bins of each number, and one for each category."""
    bins = []
    for term, values in zip(schema.terms, rows.x.T, strict=False):
        if isinstance(term, LevelNumber):
            apart = len(term.known) - term.pooled
            groups = (*range(apart), *[apart] * term.pooled, apart + bool(term.pooled))
            bins.append(Bins(term.column, levels=term.known, groups=groups))
        elif isinstance(term, Number):
            special = schema.special[term.column]
            cuts = fixed_cuts.get(term.column)
            if cuts is None:
                ordinary = np.where(np.isin(values, special), np.nan, values)
                cuts = find_cuts(ordinary, rows.weight, count).tolist()
            bins.append(Bins(term.column, tuple(sorted(set(cuts))), special))
    return bins


def fine_bins(
    schema: TrainingSchema, count: int, fixed_cuts: Mapping[str, Sequence[float]] = {}
) -> Fit[tuple[list[Bins], list[np.ndarray]]]:
    """With all rows' counts of goods and bads."""
    bins = cut_columns(schema, (yield from sample(schema, CUT_SAMPLE_ROWS, 0)), count, fixed_cuts)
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
    return float(bads @ (np.cumsum(goods) - goods / 2) / (goods.sum() * bads.sum() or np.nan))


def risk_order(bins: Bins, counts: np.ndarray) -> np.ndarray:
    """A number's bins as they stand; categories from the safest up, less a thin `(other)`."""
    if bins.levels is None:
        return np.arange(bins.ordinary)
    goods, bads = counts[: bins.ordinary].T
    rate = (bads + counts[:, 1].sum() / counts.sum()) / (goods + bads + 1)
    order = np.argsort(rate.round(12), kind="stable")
    other = bins.groups[-1]
    return order[order != other] if bins.neutral(counts)[other] else order


@compiled
def _extend_runs(value: np.ndarray, rate: np.ndarray, direction: int, most: int) -> tuple:
    """By earlier runs, and the last run's two ends: the best value, and the run before's start."""
    ends = len(value)
    best = np.full((most, ends, ends), -np.inf)
    earlier = np.zeros((most, ends, ends), np.int64)
    best[0, 0] = value[0]
    for run in range(1, most):
        for first in range(run, ends):
            for end in range(first + 1, ends):
                for before in range(first):
                    reached = best[run - 1, before, first] + value[first, end]
                    change = direction * (rate[first, end] - rate[before, first])
                    if reached > best[run, first, end] and (change > 1e-12 or not direction):
                        best[run, first, end] = reached
                        earlier[run, first, end] = before
    return best, earlier


def best_groups(
    counts: np.ndarray, totals: np.ndarray, direction: int, most: int, least_weight: float
) -> tuple[float, np.ndarray]:
    """The runs of adjacent bins with most information value whose bad rates strictly rise (1),
    fall (-1) or do as they like (0). Exact, by dynamic programming on the last run's two ends.
    """
    size = len(counts)
    reached = np.vstack([[0, 0], np.cumsum(counts, axis=0)])
    goods, bads = np.moveaxis(reached[None] - reached[:, None], 2, 0)  # [first, past the last]
    allowed = (goods > 1e-9) & (bads > 1e-9) & (goods + bads >= least_weight)
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = bads / (goods + bads)
        ratio = goods / totals[0] / (bads / totals[1])
        value = np.where(allowed, (goods / totals[0] - bads / totals[1]) * np.log(ratio), -np.inf)
    best, earlier = _extend_runs(value, rate, direction, max(min(most, size), 1))
    finals = best[:, :, size] - 1e-12 * np.arange(len(best))[:, None]
    groups = np.zeros(size, int)
    if not np.isfinite(finals.max()):
        return 0.0, groups
    runs, first = map(int, np.unravel_index(finals.argmax(), finals.shape))
    end = size
    for run in range(runs, 0, -1):
        groups[first:end] = run
        first, end = earlier[run, first, end], first
    return float(finals.max()), groups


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
