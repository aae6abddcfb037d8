"""A random survival forest with competing risks. Each pass grows a level of every tree.

A split's log-rank statistic sets each side's events against those expected. The expectation takes
its shape over time from the parent's hazard, which the pass before has measured, and its level from
the node. So histograms need no axis of time, and no worker holds more than a block of rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.concordance import exact_concordance
from obligor.algorithms.preprocessing.bins import (
    bin_codes,
    find_cuts,
    spread_values,
    weighted_quantiles,
)
from obligor.algorithms.preprocessing.unseen import UNSEEN
from obligor.algorithms.survival import forest_loops as loops
from obligor.algorithms.survival.accuracy import comparable_pairs
from obligor.algorithms.survival.fitted import FittedSurvival, cumulative_incidence
from obligor.algorithms.survival.grid import find_follow_up, share
from obligor.algorithms.survival.spells import CENSORED, EVENT, Spells
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import scramble
from obligor.core.passes import Fit, run, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.survival import SurvivalForestSettings

_CUT_ROWS = 100_000  # Enough to place 254 quantiles.
_CELLS_A_PASS = 12_000_000  # About 100 MB of histograms from each task.
_STAND_INS = 20  # Each costs a walk of the forest, for the rows that need one.


@stored("survival_forest")
@dataclass(frozen=True, kw_only=True)
class SurvivalTrees(FittedSurvival):
    cuts: tuple[np.ndarray, ...]
    edges: np.ndarray
    """Of the time bins, from the earliest start."""
    nodes: np.ndarray
    trees: int
    depth: int
    tables: np.ndarray
    """Leaves by time bins by [exposure, events of each cause]."""
    oob_error: float = np.nan
    importance: np.ndarray | None = None
    stand_ins: np.ndarray | None = None
    """Each column's quantiles, which the trees take in turn for a value that training never saw."""

    def _codes(self, x: np.ndarray) -> np.ndarray:
        return _codes(x, self.cuts)

    def _leaves(self, codes: np.ndarray) -> np.ndarray:
        leaf_number = np.cumsum(self.nodes[:, 0] == 0, dtype=np.int32) - 1
        return leaf_number[loops.find_leaves(codes, self.nodes, self.trees, self.depth)]

    def _leaves_of(self, x: np.ndarray) -> np.ndarray:
        leaves = self._leaves(self._codes(x))
        rows = np.flatnonzero((x == UNSEEN).any(axis=1))
        if len(rows) and self.stand_ins is not None:
            for turn, stand_in in enumerate(self.stand_ins):
                filled = self._codes(np.where(x[rows] == UNSEEN, stand_in, x[rows]))
                own = slice(turn, None, len(self.stand_ins))
                leaves[own, rows] = self._leaves(filled)[own]
        return leaves

    @cached_property
    def _mortality(self) -> np.ndarray:
        """Each leaf's cumulative hazard of cause 1, or its incidence if causes compete, summed."""
        probabilities = _probabilities(self.tables)
        if self.tables[..., 2].any():
            return cumulative_incidence(probabilities)[0].sum(axis=1)
        return np.cumsum(probabilities[0], axis=1).sum(axis=1)

    def risk(self, spells: Spells) -> np.ndarray:
        return self._mortality[self._leaves_of(spells.x)].mean(axis=0)

    @cached_property
    def _per_row(self) -> np.ndarray:
        sizes = self.tables[..., 0].max(axis=1)
        return share(self.tables.reshape(len(sizes), -1), sizes[:, None])

    def bin_probabilities(self, spells: Spells) -> np.ndarray:
        """Causes by rows by time bins, from the pooled life table of each row's leaves."""
        pooled = loops.sum_leaves(self._leaves_of(spells.x), self._per_row)
        return _probabilities(pooled.reshape(len(spells), -1, 3))

    def observed_incidence(self, spells: Spells, times: np.ndarray) -> np.ndarray:
        by_edge = np.pad(
            cumulative_incidence(self.bin_probabilities(spells)), ((0, 0), (0, 0), (1, 0))
        )
        reached = np.interp(times, self.edges, np.arange(len(self.edges)))[None]
        before = np.take_along_axis(by_edge, np.floor(reached).astype(int), axis=2)
        after = np.take_along_axis(by_edge, np.ceil(reached).astype(int), axis=2)
        return before + (after - before) * (reached % 1)

    def summary(self) -> pd.DataFrame:
        splits = np.bincount(self.nodes[self.nodes[:, 0] > 0, 1], minlength=len(self.names))
        table = pd.DataFrame({"splits": splits}, pd.Index(self.names, name="term"))
        if self.importance is None:
            return table
        table = table.assign(importance=self.importance)
        return table.sort_values("importance", ascending=False, kind="stable")


def _codes(x: np.ndarray, cuts: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.ascontiguousarray(bin_codes(x, cuts)) if cuts else np.zeros((len(x), 1), np.uint8)


def _stand_ins(rows: Spells, count: int, seed: int) -> np.ndarray:
    """Shuffled within each column, so that no turn is low or high in all of them."""
    shares = (np.arange(count) + 0.5) / count
    known = np.where(rows.x == UNSEEN, np.nan, rows.x)
    quantiles = [weighted_quantiles(column, rows.weight, shares.tolist()) for column in known.T]
    return np.random.default_rng(seed).permuted(np.reshape(quantiles, (-1, count)), axis=1).T


def _probabilities(tables: np.ndarray) -> np.ndarray:
    exposure = np.maximum(tables[..., 0], tables[..., 1:].sum(axis=-1))
    return share(np.moveaxis(tables[..., 1:], -1, 0), exposure)


@dataclass(frozen=True)
class _Binned:
    codes: np.ndarray
    keys: np.ndarray
    spans: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True)
class _Binner:
    cuts: tuple[np.ndarray, ...]
    edges: np.ndarray

    def __call__(self, spells: Spells) -> _Binned:
        """As in a life table, a spell that ends in an event is exposed to the end of its bin."""
        edges = self.edges
        last = len(self.edges) - 2
        start, stop = np.interp([spells.start, spells.stop], edges, np.arange(len(edges)))
        low = np.minimum(start.astype(int), last)
        high = np.maximum(np.ceil(stop).astype(int) - 1, low)
        status = np.where(spells.stop > edges[-1], CENSORED, spells.status).astype(int)
        after = np.where(status == CENSORED, high + 1 - stop, 0)
        values = np.column_stack([spells.weight, start - low, after])
        spans = np.column_stack([low, high, status])
        return _Binned(_codes(spells.x, self.cuts), spells.key, spans, values)


@dataclass(frozen=True)
class _Bagging:
    salts: np.ndarray
    limit: np.uint64

    def sums(self, nodes: np.ndarray, level: tuple, rows: _Binned) -> tuple:
        binned = (rows.codes, rows.keys, rows.spans, rows.values)
        return loops.sum_level(*binned, self.salts, self.limit, nodes, *level)


def _life_tables(sums: np.ndarray) -> np.ndarray:
    exposure = np.maximum(np.cumsum(sums[..., 0], axis=1) - sums[..., 3], 0).round(6)
    return np.dstack([exposure, sums[..., 1:3]])[:, :-1]


def _cumulative_hazards(tables: np.ndarray) -> np.ndarray:
    steps = np.moveaxis(_probabilities(tables), 0, -1)
    return np.ascontiguousarray(np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0), (0, 0))))


def _grow(
    bagging: _Bagging,
    usable: np.ndarray,
    time_bins: int,
    least: float,
    settings: SurvivalForestSettings,
) -> Fit[tuple[np.ndarray, int, np.ndarray]]:
    """The nodes, the depth reached and the leaves' life tables."""
    random = np.random.default_rng(settings.seed)
    nodes = np.zeros((settings.trees, 4), np.int32)
    wanted = settings.column_share * len(usable) if settings.column_share else len(usable) ** 0.5
    tried = int(np.ceil(wanted))
    cause_weights = np.array(settings.cause_weights, float)

    def level(
        depth: int, columns: np.ndarray, hazards: np.ndarray
    ) -> Fit[tuple[np.ndarray, np.ndarray]]:
        cells = len(columns) * (columns.shape[1] * (settings.bins + 1) * 5 + time_bins * 4)
        tables = []
        splits = []
        first = len(nodes) - len(columns)
        for part in np.array_split(np.arange(len(columns)), cells // _CELLS_A_PASS + 1):
            asked = (depth, first + int(part[0]), columns[part], hazards[part], settings.bins)
            sums, histograms = yield from total(bagging.sums, nodes, asked)
            tables.append(_life_tables(sums))
            splits.append(loops.best_splits(histograms, least, cause_weights))
        return np.concatenate(tables), np.concatenate(splits)

    no_columns = np.zeros((settings.trees, 0), np.int64)
    tables, _ = yield from level(0, no_columns, np.zeros((settings.trees, time_bins + 1, 2)))
    parents = _cumulative_hazards(tables)
    leaves = []
    for depth in range(settings.max_depth + 1):
        order = np.argsort(random.random((len(parents), len(usable))), axis=1)
        columns = usable[order[:, : tried if depth < settings.max_depth else 0]]
        tables, splits = yield from level(depth, columns, parents)
        split = np.flatnonzero(splits[:, 0] > 0)
        leaves.append(np.delete(tables, split, axis=0))
        if not len(split):
            break
        children = len(nodes) + 2 * np.arange(len(split))
        column = columns[split, splits[split, 1].astype(int)]
        divided = len(nodes) - len(parents) + split
        nodes[divided] = np.column_stack([children, column, splits[split, 2:]])
        nodes = np.vstack([nodes, np.zeros((2 * len(split), 4), np.int32)])
        parents = np.repeat(_cumulative_hazards(tables[split]), 2, axis=0)
    return nodes, depth, np.concatenate(leaves)


def _time_edges(rows: Spells, bins: int) -> np.ndarray:
    ended = rows.take(rows.status != CENSORED)
    if not len(ended):
        raise ObligorError("The rows have too few events for a forest.")
    uppers = -spread_values(-ended.stop, ended.weight, bins)[::-1]
    earliest = max(rows.start.min(), 0)
    return np.append(earliest if earliest < uppers[0] else uppers[0] - 1, uppers)


def fit_survival_forest(
    schema: TrainingSchema, settings: SurvivalForestSettings
) -> Fit[SurvivalTrees]:
    first = {
        "rows": sample(schema, max(_CUT_ROWS, settings.oob_rows), settings.seed, Spells),
        "sums": total(lambda spells: (spells.weight.sum(), (spells.status == EVENT).sum())),
        "follow_up": find_follow_up(),
    }
    rows, (weight, events), follow_up = (yield from together(first)).values()
    if not events:
        raise ObligorError("No row has the event 1, so there is nothing to fit.")
    cuts = tuple(find_cuts(column, rows.weight, settings.bins) for column in rows.x.T)
    gaps = np.isnan(rows.x).mean(axis=0)
    varies = np.array([len(column) > 0 for column in cuts], bool) | ((gaps > 0) & (gaps < 1))
    binner = _Binner(cuts, _time_edges(rows, settings.time_bins))
    numbers = np.arange(1, settings.trees + 1, dtype=np.uint64)
    salts = scramble(numbers + np.uint64(settings.seed << 32))
    bagging = _Bagging(salts, np.uint64(settings.row_share * 2**32))

    least = settings.min_leaf or max(10, weight / 1000)
    growing = _grow(bagging, np.flatnonzero(varies), len(binner.edges) - 1, least, settings)
    whole = len(rows) == schema.rows
    nodes, depth, tables = (
        run(growing, [binner(rows)]) if whole else (yield from through(binner, growing))
    )
    note = f"Cuts came from a sample of {len(rows):,} of {schema.rows:,} rows; the trees from all."
    forest = SurvivalTrees(
        names=schema.names,
        dropped={
            name: "constant" for name, used in zip(schema.names, varies, strict=True) if not used
        },
        notes=() if whole else (note,),
        follow_up=follow_up,
        cuts=cuts,
        edges=binner.edges,
        nodes=nodes,
        trees=settings.trees,
        depth=depth,
        tables=tables,
        stand_ins=_stand_ins(rows, min(settings.trees, _STAND_INS), settings.seed),
    )
    if not settings.oob_rows:
        return forest
    if settings.oob_rows < schema.rows:
        note = f"Out-of-bag error and importance are from {settings.oob_rows:,} rows."
        forest = replace(forest, notes=(*forest.notes, note))
    rows = rows.take(np.arange(min(len(rows), settings.oob_rows)))  # They are in order of a hash.
    return _with_importance(forest, rows, bagging, settings.seed)


def _with_importance(
    forest: SurvivalTrees, rows: Spells, bagging: _Bagging, seed: int
) -> SurvivalTrees:
    """The error is 1 - Harrell's concordance, and importance its rise when a column is shuffled."""
    outside = loops.out_of_bag(rows.key, bagging.salts, bagging.limit)
    rows = rows.take(outside.any(axis=0))
    outside = outside[:, outside.any(axis=0)]
    if not len(rows):
        return forest

    def error(codes: np.ndarray) -> float:
        by_tree = forest._mortality[forest._leaves(codes)] * outside
        risk = by_tree.sum(axis=0) / outside.sum(axis=0)
        scored = replace(rows, x=risk[:, None])
        return 1 - run(exact_concordance(comparable_pairs), [scored]).value

    codes = forest._codes(rows.x)
    order = np.random.default_rng(seed).permutation(len(rows))
    base = error(codes)
    rises = np.zeros(len(forest.names))
    for column in np.unique(forest.nodes[forest.nodes[:, 0] > 0, 1]):
        shuffled = codes.copy()
        shuffled[:, column] = codes[order, column]
        rises[column] = error(shuffled) - base
    return replace(forest, oob_error=base, importance=rises)
