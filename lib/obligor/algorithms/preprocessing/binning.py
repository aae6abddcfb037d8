"""The bins of one raw column: where a value falls, in NumPy, as rules and in SQL."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.bins import bin_values
from obligor.algorithms.preprocessing.unseen import LEAST_TAIL_ROWS
from obligor.algorithms.preprocessing.value_tests import (
    MISSING,
    OTHER,
    Rule,
    ValueTest,
    in_range,
    number_of,
)
from obligor.algorithms.preprocessing.woe import woe_and_iv
from obligor.core.columns import category_key
from obligor.core.sql import cases, number
from obligor.core.stored import stored
from obligor.errors import ObligorError, suggest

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


def risk_order(bins: Bins, counts: np.ndarray) -> np.ndarray:
    """A number's bins as they stand; categories from the safest up, less a thin `(other)`."""
    if bins.levels is None:
        return np.arange(bins.ordinary)
    goods, bads = counts[: bins.ordinary].T
    rate = (bads + counts[:, 1].sum() / counts.sum()) / (goods + bads + 1)
    order = np.argsort(rate.round(12), kind="stable")
    other = bins.groups[-1]
    return order[order != other] if bins.neutral(counts)[other] else order
