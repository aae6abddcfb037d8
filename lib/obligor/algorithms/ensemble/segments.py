"""Two layers of small trees, grown on histograms, that route rows by their attributes alone.

The first layer splits on the target. The second splits on a linear model's out-of-fold absolute
error, so that segments differ in how far an estimate can be trusted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.preprocessing.bins import bin_codes, find_cuts
from obligor.algorithms.preprocessing.design import Design, Number, Term, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.unseen import Unseen
from obligor.algorithms.solvers.compiled import MISSING_BIN, add_series
from obligor.algorithms.solvers.moments import fold_moments, least_squares, pooled
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.settings.segments import SegmentSettings

_BINS, _FOLDS, _CUT_SAMPLE_ROWS = 32, 5, 100_000


@stored("condition")
@dataclass(frozen=True)
class Condition:
    term: Term
    cut: float
    below: bool
    with_missing: bool
    unseen: Unseen | None = None
    with_unseen: bool = False
    """Values that training never saw go with the greater part of its rows."""

    @property
    def column(self) -> str:
        return sources(self.term)[0]

    def holds(self, columns: ColumnBatch) -> np.ndarray:
        values = self.term.values(columns)
        holds = values < self.cut if self.below else values >= self.cut
        if self.with_missing:
            holds |= np.isnan(values)
        if self.unseen:
            holds[self.unseen.rows(self.column, columns)] = self.with_unseen
        return holds

    def opposite(self) -> "Condition":
        return Condition(
            self.term,
            self.cut,
            not self.below,
            not self.with_missing,
            self.unseen,
            not self.with_unseen,
        )

    def __str__(self) -> str:
        if not isinstance(self.term, Number):
            return f"not ({self.term.name})" if self.below else self.term.name
        if self.cut == np.inf:
            return f"{self.term.name} is {'present' if self.below else 'missing'}"
        rule = f"{self.term.name} {'<' if self.below else '>='} {self.cut:.10g}"
        gaps = "missing or a code" if self.term.special else "missing"
        return f"({rule} or {gaps})" if self.with_missing else rule


Leaf = tuple[Condition, ...]


def within(leaf: Leaf, columns: ColumnBatch) -> np.ndarray:
    inside = np.ones(len(columns), bool)
    for condition in leaf:
        inside &= condition.holds(columns)
    return inside


@stored("segments")
@dataclass(frozen=True, eq=False)
class Segments:
    """Every possible row is in exactly one leaf. Leaves rise in their mean target."""

    leaves: tuple[Leaf, ...]
    rows: tuple[int, ...]

    def rows_of(self, segment: int, columns: ColumnBatch) -> ColumnBatch:
        return columns.take(within(self.leaves[segment], columns))

    def numbers(self, columns: ColumnBatch) -> np.ndarray:
        """Each row's segment, from 0."""
        return np.argmax([within(leaf, columns) for leaf in self.leaves], axis=0).astype(np.int32)

    def rules(self) -> list[str]:
        return [" and ".join(map(str, leaf)) or "everyone" for leaf in self.leaves]


@dataclass(frozen=True)
class _Splitter:
    raw: Design
    cuts: list[np.ndarray]
    target: Callable[[ColumnBatch], Block]
    """Gives the rows' y and weight."""

    def histogram(self, leaf: Leaf, columns: ColumnBatch) -> np.ndarray | None:
        """Columns by [rows, weight, weighted y] by bins, with missing values in the last bin."""
        columns = columns.take(within(leaf, columns))
        if not len(columns):
            return None
        rows = self.target(columns)
        series = np.column_stack([np.ones(len(rows)), rows.weight, rows.weight * rows.y])
        sums = np.zeros((len(self.cuts), MISSING_BIN + 1, 3))
        for place, (term, cuts) in enumerate(zip(self.raw.terms, self.cuts, strict=True)):
            codes = bin_codes(term.values(columns).astype(float, copy=False)[:, None], [cuts])
            add_series(codes.T, series, sums[place : place + 1])
        return sums[:, [*range(_BINS), MISSING_BIN]].transpose(0, 2, 1)

    def best_split(self, leaf: Leaf, least_rows: float) -> Fit[tuple[float, Condition | None]]:
        """The fall in squared error from the best split of a leaf, and that split."""
        sums = yield from total(self.histogram, leaf)
        whole = sums.sum(axis=2, keepdims=True)
        below = np.cumsum(sums[:, :, :-1], axis=2)
        left = np.stack([below, below + sums[:, :, -1:]])
        right = whole - left
        allowed = (left[:, :, 0] >= least_rows) & (right[:, :, 0] >= least_rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = left[:, :, 2] / left[:, :, 1] - right[:, :, 2] / right[:, :, 1]
            gains = np.where(allowed, gap**2 * left[:, :, 1] * right[:, :, 1] / whole[:, 1], 0)
        if gains.max() <= 1e-18 * whole[0, 1, 0]:
            return 0.0, None
        best = np.argmax(gains >= gains.max() * (1 - 1e-9))
        missing_left, column, last_bin = np.unravel_index(best, gains.shape)
        most_left = bool(2 * left[missing_left, column, 1, last_bin] >= whole[column, 1, 0])
        with_missing = bool(missing_left) if sums[column, 0, -1] else most_left
        cut = np.append(self.cuts[column], np.inf)[last_bin]
        term = self.raw.terms[column]
        unseen = self.raw.unseen.get(sources(term)[0])
        return gains.max(), Condition(term, cut, True, with_missing, unseen, most_left)

    def grow(self, root: Leaf, leaves: int, least_rows: float) -> Fit[list[Leaf]]:
        """Splits the most rewarding leaf until there are enough."""
        grown = [root]
        splits: dict[int, tuple[float, Condition | None]] = {}
        while len(grown) < leaves and self.cuts:
            unseen = [place for place in range(len(grown)) if place not in splits]
            splits |= yield from together(
                {at: self.best_split(grown[at], least_rows) for at in unseen}
            )
            place = max(sorted(splits), key=lambda at: splits[at][0])
            condition = splits.pop(place)[1]
            if condition is None:
                break
            grown.append((*grown[place], condition.opposite()))
            grown[place] = (*grown[place], condition)
        return grown


def fit_segments(
    profile: DataProfile, raw: Design, treated: Design, settings: SegmentSettings
) -> Fit[Segments]:
    if settings.first_layer == settings.second_layer == 1:
        return Segments(((),), (profile.rows,))
    drawing = sample(TrainingSchema(raw.names, profile.rows), _CUT_SAMPLE_ROWS, settings.seed)
    first = yield from together(
        {
            "sample": through(partial(profile.block, raw), drawing),
            "folds": through(
                partial(profile.block, treated), total(fold_moments, _FOLDS, settings.seed)
            ),
        }
    )
    cuts = [find_cuts(column, first["sample"].weight, _BINS) for column in first["sample"].x.T]
    by_fold = first["folds"]
    del first
    least_rows = max(settings.min_share * profile.rows, settings.min_rows)
    labels = partial(profile.block, Design(()))
    tops = yield from through(
        profile.roles.usable,
        _Splitter(raw, cuts, labels).grow(
            (), settings.first_layer, least_rows * settings.second_layer
        ),
    )

    lines = [
        least_squares(pooled(by_fold, without=fold if len(by_fold) > 1 else None))
        for fold in range(_FOLDS)
    ]
    intercepts = np.array([line.intercept for line in lines])
    slopes = np.array([line.slopes for line in lines])

    def absolute_errors(columns: ColumnBatch) -> Block:
        rows = profile.block(treated, columns)
        fold = rows.folds(_FOLDS, settings.seed)
        predicted = intercepts[fold] + (slopes @ rows.x.T)[fold, np.arange(len(rows))]
        return replace(rows, y=np.abs(rows.y - predicted))

    splitter = _Splitter(raw, cuts, absolute_errors)
    growing = {
        at: splitter.grow(top, settings.second_layer, least_rows) for at, top in enumerate(tops)
    }
    grown = yield from through(profile.roles.usable, together(growing))
    leaves = [leaf for branch in grown.values() for leaf in branch]

    def leaf_sums(columns: ColumnBatch) -> np.ndarray:
        rows = labels(columns)
        inside = np.array([within(leaf, columns) for leaf in leaves])
        return inside @ np.column_stack([np.ones(len(rows)), rows.weight, rows.weight * rows.y])

    rows, weight, weighted_y = (yield from through(profile.roles.usable, total(leaf_sums))).T
    order = np.argsort(weighted_y / weight, kind="stable")
    return Segments(tuple(leaves[at] for at in order), tuple(int(rows[at]) for at in order))
