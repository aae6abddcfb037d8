"""Two layers of small trees, grown on histograms, that route rows by their attributes alone.

The first layer splits on the target. The second splits on a linear model's out-of-fold absolute
error, so that segments differ in how far an estimate can be trusted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.preprocessing.bins import CUT_SAMPLE_ROWS, bin_codes, find_cuts, round_cuts
from obligor.algorithms.preprocessing.design import Design, Number, Term, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.unseen import Unseen
from obligor.algorithms.solvers.compiled import MISSING_BIN, add_series
from obligor.algorithms.solvers.moments import first_best, fold_moments, least_squares, pooled
from obligor.algorithms.training_rows import sample_share
from obligor.core.blocks import Block, in_sample
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total, within_sample
from obligor.core.stored import stored
from obligor.settings.segments import SegmentSettings

_BINS = 32  # A segment's rule needs no finer cut than this.
_SAMPLE_ROWS = 200_000  # These settle a few cuts of 32 as well as all the rows would.
_FOLDS = 5  # Each row's error then comes from a model of four fifths of the rows.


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
        other = replace(self, below=not self.below, with_missing=not self.with_missing)
        return replace(other, with_unseen=not self.with_unseen)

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
    notes: tuple[str, ...] = ()

    def rows_of(self, segment: int, columns: ColumnBatch) -> ColumnBatch:
        return columns.take(within(self.leaves[segment], columns))

    def numbers(self, columns: ColumnBatch) -> np.ndarray:
        """Each row's segment, from 0."""
        return np.argmax([within(leaf, columns) for leaf in self.leaves], axis=0).astype(np.int32)

    def rules(self) -> list[str]:
        return [" and ".join(map(str, leaf)) or "everyone" for leaf in self.leaves]


def _series(rows: Block) -> np.ndarray:
    """Rows by [1, weight, weighted y]."""
    return np.column_stack([np.ones(len(rows)), rows.weight, rows.weight * rows.y])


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
        series = _series(self.target(columns))
        sums = np.zeros((len(self.cuts), MISSING_BIN + 1, 3))
        for index, (term, cuts) in enumerate(zip(self.raw.terms, self.cuts, strict=True)):
            codes = bin_codes(term.values(columns).astype(float, copy=False)[:, None], [cuts])
            add_series(codes.T, series, sums[index : index + 1])
        return sums[:, [*range(_BINS), MISSING_BIN]].transpose(0, 2, 1)

    def best_split(self, leaf: Leaf, least_rows: float) -> Fit[tuple[float, Condition | None]]:
        """The fall in squared error from the best split of a leaf, and that split."""
        sums = yield from total(self.histogram, leaf)
        whole = sums.sum(axis=2, keepdims=True)
        below = np.cumsum(sums[:, :, :-1], axis=2)
        left = np.stack([below, below + sums[:, :, -1:]])
        left_rows, left_weight, left_y = np.moveaxis(left, 2, 0)
        right_rows, right_weight, right_y = np.moveaxis(whole - left, 2, 0)
        weight = left_weight + right_weight
        allowed = np.minimum(left_rows, right_rows) >= least_rows
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = left_y / left_weight - right_y / right_weight
            gains = np.where(allowed, gap**2 * left_weight * right_weight / weight, 0)
        if gains.max() <= 1e-18 * weight.max():
            return 0.0, None
        missing_left, column, last_bin = np.unravel_index(first_best(gains), gains.shape)
        most_left = bool((left_weight >= right_weight)[missing_left, column, last_bin])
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
            untried = (index for index in range(len(grown)) if index not in splits)
            searches = {index: self.best_split(grown[index], least_rows) for index in untried}
            splits |= yield from together(searches)
            position = max(sorted(splits), key=lambda at: splits[at][0])
            condition = splits.pop(position)[1]
            if condition is None:
                break
            grown.append((*grown[position], condition.opposite()))
            grown[position] = (*grown[position], condition)
        return grown


def fit_segments(
    profile: DataProfile, raw: Design, treated: Design, settings: SegmentSettings
) -> Fit[Segments]:
    if settings.first_layer == settings.second_layer == 1:
        return Segments(((),), (profile.rows,))
    raw = raw.without_ratios()  # A rule should be one that a reader can look up.
    share = min(sample_share(_SAMPLE_ROWS, len(raw.terms), profile.rows), 1)

    def drawn(columns: ColumnBatch) -> ColumnBatch:
        columns = profile.roles.usable(columns)
        return columns.take(in_sample(profile.row_keys(columns), share))

    least_rows = share * max(settings.min_share * profile.rows, settings.min_rows)
    growing = _grow_layers(profile, raw, treated, settings, least_rows)
    leaves = yield from within_sample(share, 0, drawn, growing)

    def leaf_sums(columns: ColumnBatch) -> np.ndarray:
        series = _series(profile.block(Design(()), columns))
        return np.array([within(leaf, columns) for leaf in leaves]) @ series

    rows, weight, weighted_y = (yield from through(profile.roles.usable, total(leaf_sums))).T
    order = np.argsort(weighted_y / weight, kind="stable")
    return Segments(
        tuple(leaves[index] for index in order),
        tuple(int(rows[index]) for index in order),
        profile.shape(raw, False).sample_note(
            "The segments were grown on", round(share * profile.rows)
        ),
    )


def _grow_layers(
    profile: DataProfile, raw: Design, treated: Design, settings: SegmentSettings, least_rows: float
) -> Fit[list[Leaf]]:
    folds = through(partial(profile.block, treated), total(fold_moments, _FOLDS, settings.seed))
    drawing = profile.sample(raw, CUT_SAMPLE_ROWS, 0)
    first = yield from together({"sample": drawing, "folds": folds})
    weight = first["sample"].weight
    cuts = [np.array(round_cuts(find_cuts(own, weight, _BINS), own)) for own in first["sample"].x.T]
    by_fold = first["folds"]
    del first
    labels = partial(profile.block, Design(()))
    splitter = _Splitter(raw, cuts, labels)
    first_layer = splitter.grow((), settings.first_layer, least_rows * settings.second_layer)
    tops = yield from first_layer

    held_out = range(_FOLDS) if len(by_fold) > 1 else [None] * _FOLDS
    lines = [least_squares(pooled(by_fold, without=fold)) for fold in held_out]
    intercepts = np.array([line.intercept for line in lines])
    slopes = np.array([line.slopes for line in lines])

    def absolute_errors(columns: ColumnBatch) -> Block:
        rows = profile.block(treated, columns)
        fold = rows.folds(_FOLDS, settings.seed)
        predicted = intercepts[fold] + (slopes @ rows.x.T)[fold, np.arange(len(rows))]
        return replace(rows, y=np.abs(rows.y - predicted))

    splitter = _Splitter(raw, cuts, absolute_errors)
    growing = {top: splitter.grow(top, settings.second_layer, least_rows) for top in tops}
    grown = yield from together(growing)
    return [leaf for branch in grown.values() for leaf in branch]
