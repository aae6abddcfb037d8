"""Boosted logistic regression: a sum of one-column shapes and a few pairs, printable as points.

XGBoost grows small trees that may each use the bins of one characteristic alone. Their sum over
that characteristic's cells is then its table, with nothing lost.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from obligor.algorithms.learners.points import Characteristic, PointsScale, PointsTable
from obligor.algorithms.learners.scorecard import require_numeric
from obligor.algorithms.learners.trees import Trees, fit_trees
from obligor.algorithms.preprocessing.binning import Bins, fine_bins, risk_order
from obligor.algorithms.solvers import losses
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.passes import Fit, run, through, total
from obligor.settings.learners import BoostedScorecardSettings, BoostedTreesSettings

_PAIR_SAMPLE_ROWS, _PAIRED_COLUMNS, _CROSSES = 50_000, 12, 3


@dataclass(frozen=True)
class _Layout:
    """The columns that XGBoost sees: each axis's bin number, and a flag for each special code."""

    characteristics: Sequence[Characteristic]
    monotone: Mapping[str, int]
    crosses: Mapping[Characteristic, Sequence[tuple[int, int]]]
    """For a pair, the bins after which it is cut into four. Opposite corners make a column, since
    a greedy tree would not begin with a split that gains nothing by itself."""

    def _lookups(self, characteristic: Characteristic) -> np.ndarray:
        """Columns by cells."""
        cells = np.indices([each.size for each in characteristic.bins]).reshape(
            len(characteristic.bins), -1
        )
        lookups = []
        for bins, index in zip(characteristic.bins, cells, strict=True):
            lookups.append(np.where(index < bins.ordinary, index, np.nan))
            lookups += [index == code for code in range(bins.ordinary, bins.size - 1)]
        for first, second in self.crosses.get(characteristic, ()):
            lookups.append((cells[0] <= first) == (cells[1] <= second))
        return np.array(lookups, float)

    def expand(self, block: Block) -> Block:
        parts = [self._lookups(each)[:, each.cell(block.x)] for each in self.characteristics]
        return block.with_x(np.vstack(parts).T)

    def fit(self, rows: int, settings: BoostedScorecardSettings) -> Fit[Trees]:
        groups: list[list[int]] = []
        signs, size = {}, 0
        for each in self.characteristics:
            groups.append(list(range(size, size + len(self._lookups(each)))))
            for bins in each.bins:
                if self.monotone.get(bins.column):
                    signs[str(size)] = self.monotone[bins.column]
                size += 1 + len(bins.special)
            size = groups[-1][-1] + 1
        names = map(str, range(size))
        boosting = BoostedTreesSettings(
            **settings.model_dump(
                include={"trees", "learning_rate", "min_leaf", "max_rows", "seed"}
            ),
            max_depth=2,
            monotone=signs,
            column_share=1,
        )
        return through(
            self.expand, fit_trees(TrainingSchema(tuple(names), rows, True), boosting, groups)
        )

    def tables(self, trees: Trees) -> tuple[float, list[np.ndarray]]:
        """The score with every characteristic in its first cell, and what each other cell adds."""
        lookups = list(map(self._lookups, self.characteristics))
        reference, tables, at = np.concatenate([each[:, 0] for each in lookups]), [], 0
        base = float(trees.predict(reference[None])[0])
        for lookup in lookups:
            x = np.tile(reference, (lookup.shape[1], 1))
            x[:, at : at + len(lookup)] = lookup.T
            tables.append(trees.predict(x) - base)
            at += len(lookup)
        return base, tables


def _coarser(bins: Bins, counts: np.ndarray, most: int) -> Bins:
    """Bins of about equal weight, with categories in order of risk."""
    order = risk_order(bins, counts)
    runs = np.arange(len(order))
    if len(order) > most:
        weight = counts[order].sum(axis=1) + 1e-9
        for _ in range(4):  # One heavy bin must not use up several groups.
            weight = np.minimum(weight, weight.sum() / most)
        middles = (np.cumsum(weight) - weight / 2) / weight.sum()
        runs = np.unique((middles * most).astype(int), return_inverse=True)[1]
    return bins.merged(bins.grouping(order, runs))


def _neutralised(
    characteristic: Characteristic, table: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """A bin of which training says nothing takes the mean along its axis, not the trees' guess."""
    sizes = [bins.size for bins in characteristic.bins]
    table = table.reshape(sizes).copy()
    for axis, bins in enumerate(characteristic.bins):
        own = np.moveaxis(counts.reshape(*sizes, 2), axis, 0).reshape(bins.size, -1, 2).sum(axis=1)
        along = np.moveaxis(table, axis, 0)
        along[bins.neutral(own)] = own.sum(axis=1) @ along / own.sum()
    return table.ravel()


def _best_pairs(
    rows: Block, singles: _Layout, coarse: list[Characteristic], settings: BoostedScorecardSettings
) -> dict[Characteristic, list[tuple[int, int]]]:
    """The pairs whose best cross cuts the additive model's loss most, with their best crosses.

    A column under a monotone constraint joins no pair, so that the constraint holds.
    """
    additive = run(singles.fit(len(rows), settings), [rows])
    tables = zip(singles.characteristics, singles.tables(additive)[1], strict=True)
    spreads = np.array([np.std(table[each.cell(rows.x)]) for each, table in tables])
    free = [at for at in np.argsort(-spreads) if not settings.monotone.get(coarse[at].name)]
    _, slope, curvature = losses.logistic(additive.predict(singles.expand(rows).x), rows.y)
    gains = {}
    for first, second in combinations((coarse[at] for at in sorted(free[:_PAIRED_COLUMNS])), 2):
        pair = Characteristic(first.columns + second.columns, first.bins + second.bins)
        sums = [
            np.bincount(pair.cell(rows.x), rows.weight * each, pair.size)
            for each in (slope, curvature)
        ]
        corner = np.reshape(sums, (2, first.size, second.size)).cumsum(axis=1).cumsum(axis=2)
        top, left, whole = corner[:, :, -1:], corner[:, -1:], corner[:, -1:, -1:]
        quadrants = np.array([corner, top - corner, left - corner, whole - top - left + corner])
        gains[pair] = (quadrants[:, 0] ** 2 / (quadrants[:, 1] + 1)).sum(axis=0)
    chosen = sorted(gains, key=lambda pair: -gains[pair].max())[: settings.pairs]
    return {
        pair: [
            divmod(int(at), pair.bins[1].size) for at in np.argsort(-gains[pair], None)[:_CROSSES]
        ]
        for pair in chosen
        if gains[pair].max() > np.log(rows.weight.sum())
    }


def fit_boosted_scorecard(
    shape: TrainingSchema, settings: BoostedScorecardSettings
) -> Fit[PointsTable]:
    require_numeric("monotone", settings.monotone, shape)
    fine, counted = yield from fine_bins(shape, settings.max_bins)
    varying = [at for at, counts in enumerate(counted) if np.count_nonzero(counts.any(axis=1)) > 1]
    characteristics, coarse = (
        [Characteristic((at,), (_coarser(fine[at], counted[at], most),)) for at in varying]
        for most in (settings.max_bins, settings.pair_bins)
    )
    crosses = {}
    if settings.pairs and len(varying) > 1:
        rows = yield from sample(shape, _PAIR_SAMPLE_ROWS, settings.seed)
        crosses = _best_pairs(
            rows, _Layout(characteristics, settings.monotone, {}), coarse, settings
        )
        characteristics = [*characteristics, *crosses]
        del rows
    classes, counts = yield from total(
        lambda block: (
            np.array([block.weight @ (1 - block.y), block.weight @ block.y]),
            tuple(each.count(block) for each in characteristics),
        )
    )
    intercept = float(losses.log_odds(classes[1] / classes.sum()))
    tables: list[np.ndarray] = []
    notes: tuple[str, ...] = ()
    if characteristics:
        layout = _Layout(characteristics, settings.monotone, crosses)
        trees = yield from layout.fit(shape.rows, settings)
        intercept, tables = layout.tables(trees)
        tables = list(map(_neutralised, characteristics, tables, counts))
        notes = trees.notes
    means = [
        np.average(table, weights=each.sum(axis=1))
        for table, each in zip(tables, counts, strict=True)
    ]
    used = [at for at, table in enumerate(tables) if np.ptp(table) > 1e-12]
    in_model = {column for at in used for column in characteristics[at].columns}
    return PointsTable(
        names=shape.names,
        dropped={
            name: "never split on" if at in varying else "one bin"
            for at, name in enumerate(shape.names)
            if at not in in_model
        },
        notes=notes,
        intercept=intercept + sum(means),
        characteristics=tuple(characteristics[at] for at in used),
        log_odds=tuple(tables[at] - means[at] for at in used),
        counts=tuple(counts[at] for at in used),
        scale=PointsScale.of(settings),
    )
