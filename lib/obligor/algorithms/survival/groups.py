"""One model for each group of rows, with a pooled one to fall back on.

A small group is sent whole to one task. A large one is fitted across the cluster, in the pooled
model's passes. The code is the same for both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.design import LevelNumber
from obligor.algorithms.survival.spells import EVENT, Spells
from obligor.core.columns import ColumnBatch
from obligor.core.passes import AggregateRequest, Fit, Stack, ask, run, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError

TASK_CELLS = 10_000_000
"""A group of more rows by columns than this is too large for one worker."""


def category_indexes(column: str, known: tuple[str, ...], rows: ColumnBatch) -> np.ndarray:
    """Each row's index among the known categories, missing among them if it is; else one more."""
    missing = known.index("") if "" in known else len(known)
    return np.nan_to_num(LevelNumber(column, known).values(rows), nan=missing).astype(np.intp)


@stored("grouped")
@dataclass(frozen=True)
class Grouped:
    pooled: Any
    column: str | None = None
    groups: tuple[str, ...] = ()
    models: tuple[Any, ...] = ()
    """None where a group takes the pooled model."""
    fates: tuple[tuple[int, int, str], ...] = ()
    """Each group's rows, events, and how it was fitted or why it was not."""

    def split(self, rows: ColumnBatch) -> list[tuple[np.ndarray, Any]]:
        """Row numbers, with the model that serves them."""
        if self.column is None:
            return [(np.arange(len(rows)), self.pooled)]
        index = category_indexes(self.column, self.groups, rows)
        models = [*self.models, None]
        return [
            (np.flatnonzero(index == group), models[group] or self.pooled)
            for group in np.unique(index)
        ]

    def summary(self) -> pd.DataFrame:
        table = pd.DataFrame(list(self.fates), columns=["rows", "events", "fit"])
        return table.set_axis(pd.Index(self.groups, name="group"))


def _caught(fit: Fit[Any]) -> Fit[Any]:
    """The model, or else the reason that there is none."""
    try:
        model = yield from fit
    except (ObligorError, np.linalg.LinAlgError) as failure:
        return str(failure)
    return model if getattr(model, "converged", True) else " ".join(model.notes)


def fit_groups(
    column: str | None,
    groups: tuple[str, ...],
    spells_of: Callable[[ColumnBatch], Spells],
    fit: Callable[[int], Fit[Any]],
    least_events: int,
    task_cells: int = TASK_CELLS,
) -> Fit[Grouped]:
    """Runs on raw columns. `fit` is given the number of spells that it will see."""
    if column is None:
        return Grouped((yield from through(spells_of, _counted(fit))))

    def by_group(rows: ColumnBatch) -> dict[int, Spells]:
        index = category_indexes(column, groups, rows)
        spells = {int(group): spells_of(rows.take(index == group)) for group in np.unique(index)}
        return {group: own for group, own in spells.items() if len(own) and group < len(groups)}

    def count(rows: ColumnBatch) -> dict[int, np.ndarray]:
        """The rows, events and cells of each group."""
        return {
            group: np.array([len(own), (own.status == EVENT).sum(), own.x.size + 10 * len(own)])
            for group, own in by_group(rows).items()
        }

    def of_group(group: int, rows: ColumnBatch) -> Spells:
        return spells_of(rows.take(category_indexes(column, groups, rows) == group))

    counts = yield from total(count)
    enough = {group: rows for group, (rows, events, _) in counts.items() if events >= least_events}
    small = {group for group, (*_, cells) in counts.items() if cells <= task_cells} & enough.keys()

    def gather(rows: ColumnBatch) -> dict[int, Stack]:
        return {group: own.stacked() for group, own in by_group(rows).items() if group in small}

    def fit_one(group: int, stack: Stack) -> dict[int, Any]:
        spells = Spells.unstack(stack)
        return {group: run(_caught(fit(len(spells))), [spells])}

    fits: dict[Any, Fit[Any]] = {
        group: through(partial(of_group, group), _caught(fit(int(rows))))
        for group, rows in enough.items()
        if group not in small
    }
    fits["pooled"] = through(spells_of, _counted(fit))
    fitted = yield from together(fits | {"small": ask(AggregateRequest(gather, per_key=fit_one))})
    fitted |= fitted["small"] or {}

    models = []
    fates = []
    for group in range(len(groups)):
        model = fitted.get(group, f"fewer than {least_events} events")
        fate = "in one task" if group in small else "across the cluster"
        rows, events, _ = map(int, counts.get(group, (0, 0, 0)))
        models.append(None if isinstance(model, str) else model)
        fates.append((rows, events, f"pooled model: {model}" if isinstance(model, str) else fate))
    return Grouped(fitted["pooled"], column, groups, tuple(models), tuple(fates))


def _counted(fit: Callable[[int], Fit[Any]]) -> Fit[Any]:
    rows = yield from total(len)
    if not rows:
        raise ObligorError("No row has any time at risk, so there is nothing to fit.")
    return (yield from fit(rows))
