"""The groups of a protected attribute, and each row's share in each."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.score_cells import LEAST_ROWS
from obligor.core.columns import ColumnBatch, Text, category_key
from obligor.core.passes import Fit, total
from obligor.errors import ObligorError, suggest
from obligor.settings.fairness import MOST_GROUPS, REST, ProtectedAttribute, band_labels

MISSING = "missing"
SMALL = "(small groups)"
ROUNDING = 0.03
"""Six probabilities that are rounded to two places can miss a sum of 1 by this."""
_MOST_CODES = 10
"""A column of numbers with more values than this is an amount, such as age."""


@dataclass(frozen=True)
class Groups:
    name: str
    columns: tuple[str, ...]
    """The attribute's one column, or its columns of probabilities."""
    labels: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    are_probabilities: bool = False
    control: int | None = None

    def shares(self, rows: ColumnBatch) -> np.ndarray:
        """Rows by groups. Each row adds up to 1."""
        if self.are_probabilities:
            return self._probabilities(rows)
        values = self.values(rows)
        position = {label: index for index, label in enumerate(self.labels)}
        group = np.array([position.get(level, position[SMALL]) for level in values.levels])
        return np.eye(len(self.labels))[group[values.codes]]

    def values(self, rows: ColumnBatch) -> Text:
        """Each row's band or category, before small ones are pooled."""
        (column,) = self.columns
        if not self.cuts:
            text = rows.text(column)
            return Text(text.codes, [key or MISSING for key in text.keys])
        numbers = rows.number(column)
        band = np.searchsorted(self.cuts, numbers, side="right")
        return Text(band + np.isnan(numbers), [*band_labels(self.cuts), MISSING])

    def _probabilities(self, rows: ColumnBatch) -> np.ndarray:
        given = np.column_stack([rows.number(column) for column in self.columns])
        is_missing = np.isnan(given).all(axis=1)
        given = np.nan_to_num(given)
        rest = 1 - given.sum(axis=1)
        shares = np.column_stack([given, rest * ((rest > ROUNDING) & ~is_missing), is_missing])
        return shares / shares.sum(axis=1, keepdims=True)


def find_groups(
    name: str, columns: tuple[str, ...], is_number: bool, settings: ProtectedAttribute
) -> Fit[Groups]:
    """Refuses a control group that the rows do not have."""
    if settings.probabilities:
        labels = (*settings.probabilities, REST, MISSING)
        groups = Groups(name, columns, labels, are_probabilities=True)
        sizes = yield from total(lambda rows: groups.shares(rows).sum(axis=0))
        large = [label for label, size in zip(labels, sizes, strict=True) if size >= LEAST_ROWS]
    else:
        cuts = settings.cuts
        if is_number and not cuts:
            cuts = yield from _quintiles(*columns)
        groups = Groups(name, columns, cuts=cuts)
        counts = yield from total(partial(_count, groups))
        commonest = sorted(counts, key=lambda label: (-counts[label], label))[:MOST_GROUPS]
        order = [*band_labels(cuts), MISSING] if cuts else sorted(commonest)
        large = [label for label in order if label in commonest and counts[label] >= LEAST_ROWS]
        groups = replace(groups, labels=(*large, SMALL))
    if settings.control is None:
        return groups
    for label in large:
        if category_key(label) == category_key(settings.control):
            return replace(groups, control=groups.labels.index(label))
    raise ObligorError(
        f"protected.{name}: the control {settings.control!r} is not a group of {LEAST_ROWS} or "
        f"more test rows.{suggest(settings.control, large)} Those are: {', '.join(large)}."
    )


def _count(groups: Groups, rows: ColumnBatch) -> dict[str, int]:
    values = groups.values(rows)
    counts = dict.fromkeys(values.levels, 0)
    for level, count in zip(values.levels, np.bincount(values.codes), strict=False):
        counts[level] += count
    return counts


def _quintiles(column: str) -> Fit[tuple[float, ...]]:
    """None at all if the numbers are a few codes."""

    def present(rows: ColumnBatch) -> dict[str, np.ndarray]:
        return {column: rows.number(column)[~np.isnan(rows.number(column))]}

    percentiles = yield from order_statistics(present, lambda rows: np.arange(100) * rows // 100)
    if len(set(percentiles.get(column, ()))) <= _MOST_CODES:
        return ()
    return tuple(np.unique(percentiles[column][20::20]).tolist())
