"""Boosted logistic regression: a sum of one-column shapes and a few pairs, printable as points.

XGBoost grows small trees that may each use the bins of one characteristic alone. Their sum over
that characteristic's cells is then its table, with nothing lost.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from obligor.algorithms.learners.points import Characteristic, PointsScale, PointsTable
from obligor.algorithms.learners.scorecard import LEFT_OUT, check_edits, undeclared_codes
from obligor.algorithms.learners.trees import Trees, fit_trees
from obligor.algorithms.preprocessing.binning import Bins, risk_order
from obligor.algorithms.preprocessing.fine_bins import fine_bins
from obligor.algorithms.solvers import losses
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.passes import Fit, run, through, total
from obligor.settings.learners import BoostedScorecardSettings, BoostedTreesSettings

_PAIR_SAMPLE_ROWS = 50_000  # A pair that so many rows do not show is not worth a table.
_PAIRED_COLUMNS = 12  # Only the strongest columns' 66 pairs are tried.
_QUICK = {"trees": 50, "learning_rate": 0.25}  # For the additive model that pairs must improve on.
_CROSSES = 3  # For each pair: enough to start the trees, which find the other cuts.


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
        sizes = [bins.size for bins in characteristic.bins]
        cells = np.indices(sizes).reshape(len(sizes), -1)
        lookups = []
        for bins, index in zip(characteristic.bins, cells, strict=True):
            lookups.append(np.where(index < bins.ordinary, index, np.nan))
            lookups += [index == code for code in range(bins.ordinary, bins.size - 1)]
        for first, second in self.crosses.get(characteristic, ()):
            lookups.append((cells[0] <= first) == (cells[1] <= second))
        return np.array(lookups, float)

    def expand(self, block: Block) -> Block:
        parts = [
            self._lookups(characteristic)[:, characteristic.cell(block.x)]
            for characteristic in self.characteristics
        ]
        return block.with_x(np.vstack(parts).T)

    def fit(self, rows: int, settings: BoostedScorecardSettings) -> Fit[Trees]:
        groups: list[list[int]] = []
        signs = {}
        size = 0
        for characteristic in self.characteristics:
            groups.append(list(range(size, size + len(self._lookups(characteristic)))))
            for bins in characteristic.bins:
                if self.monotone.get(bins.column):
                    signs[str(size)] = self.monotone[bins.column]
                size += bins.size - bins.ordinary
            size = groups[-1][-1] + 1
        shared = settings.model_dump(include=set(BoostedTreesSettings.model_fields) - {"monotone"})
        boosting = BoostedTreesSettings(**shared, max_depth=2, monotone=signs, column_share=1)
        schema = TrainingSchema(tuple(map(str, range(size))), rows, True)
        return through(self.expand, fit_trees(schema, boosting, groups))

    def tables(self, trees: Trees) -> tuple[float, list[np.ndarray]]:
        """The score with every characteristic in its first cell, and what each other cell adds."""
        lookups = list(map(self._lookups, self.characteristics))
        reference = np.concatenate([lookup[:, 0] for lookup in lookups])
        tables = []
        first = 0
        base = float(trees.predict(reference[None])[0])
        for lookup in lookups:
            x = np.tile(reference, (lookup.shape[1], 1))
            x[:, first : first + len(lookup)] = lookup.T
            tables.append(trees.predict(x) - base)
            first += len(lookup)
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
    additive = run(singles.fit(len(rows), settings.model_copy(update=_QUICK)), [rows])
    tables = zip(singles.characteristics, singles.tables(additive)[1], strict=True)
    spreads = np.array([np.std(table[single.cell(rows.x)]) for single, table in tables])
    free = [
        index for index in np.argsort(-spreads) if not settings.monotone.get(coarse[index].name)
    ]
    _, slope, curvature = losses.logistic(additive.predict(singles.expand(rows).x), rows.y)
    gains = {}
    for first, second in combinations(
        (coarse[index] for index in sorted(free[:_PAIRED_COLUMNS])), 2
    ):
        pair = Characteristic(first.columns + second.columns, first.bins + second.bins)
        cell = pair.cell(rows.x)
        sums = [np.bincount(cell, rows.weight * series, pair.size) for series in (slope, curvature)]
        corner = np.reshape(sums, (2, first.size, second.size)).cumsum(axis=1).cumsum(axis=2)
        top = corner[:, :, -1:]
        left = corner[:, -1:]
        whole = corner[:, -1:, -1:]
        quadrants = np.array([corner, top - corner, left - corner, whole - top - left + corner])
        gains[pair] = (quadrants[:, 0] ** 2 / (quadrants[:, 1] + 1)).sum(axis=0)
    chosen = sorted(gains, key=lambda pair: -gains[pair].max())[: settings.pairs]
    best = {pair: np.argsort(-gains[pair], None)[:_CROSSES].tolist() for pair in chosen}
    worthwhile = (pair for pair in chosen if gains[pair].max() > np.log(rows.weight.sum()))
    return {pair: [divmod(cell, pair.bins[1].size) for cell in best[pair]] for pair in worthwhile}


def fit_boosted_scorecard(
    schema: TrainingSchema, settings: BoostedScorecardSettings
) -> Fit[PointsTable]:
    check_edits(schema, settings)
    fine, counted = yield from fine_bins(schema, settings.max_bins, settings)
    varying = [
        index
        for index, counts in enumerate(counted)
        if np.count_nonzero(counts.any(axis=1)) > 1
        and schema.names[index] not in settings.leave_out
    ]
    characteristics = []
    coarse = []
    for index in varying:
        bins = fine[index]
        is_edited = bins.column in (*settings.cuts, *settings.groups)
        single = bins if is_edited else _coarser(bins, counted[index], settings.max_bins)
        side = _coarser(bins, counted[index], settings.pair_bins)
        characteristics.append(Characteristic((index,), (single,)))
        coarse.append(Characteristic((index,), (side,)))
    crosses = {}
    if settings.pairs and len(varying) > 1:
        rows = yield from sample(schema, _PAIR_SAMPLE_ROWS, settings.seed)
        singles = _Layout(characteristics, settings.monotone, {})
        crosses = _best_pairs(rows, singles, coarse, settings)
        characteristics = [*characteristics, *crosses]
        del rows
    classes, counts = yield from total(
        lambda block: (
            np.array([block.weight @ (1 - block.y), block.weight @ block.y]),
            tuple(characteristic.count(block) for characteristic in characteristics),
        )
    )
    intercept = float(losses.log_odds(classes[1] / classes.sum()))
    tables: list[np.ndarray] = []
    notes: tuple[str, ...] = ()
    tuned = {}
    if characteristics:
        layout = _Layout(characteristics, settings.monotone, crosses)
        trees = yield from layout.fit(schema.rows, settings)
        intercept, tables = layout.tables(trees)
        tables = list(map(_neutralised, characteristics, tables, counts))
        notes = trees.notes
        tuned = {"trees": trees.tuned["trees"]} if trees.tuned else {}
    pairs = zip(tables, counts, strict=True)
    means = [np.average(table, weights=own.sum(axis=1)) for table, own in pairs]
    used = [index for index, table in enumerate(tables) if np.ptp(table) > 1e-12]
    in_model = {column for index in used for column in characteristics[index].columns}
    return PointsTable(
        names=schema.names,
        dropped={
            name: "never split on" if index in varying else "one bin"
            for index, name in enumerate(schema.names)
            if index not in in_model
        }
        | dict.fromkeys(settings.leave_out, LEFT_OUT),
        notes=notes,
        tuned=tuned,
        intercept=intercept + sum(means),
        characteristics=tuple(characteristics[index] for index in used),
        log_odds=tuple(tables[index] - means[index] for index in used),
        counts=tuple(counts[index] for index in used),
        scale=PointsScale.of(settings),
        likely_codes=undeclared_codes(schema, settings, fine),
    )
