"""One model for each group of rows, with a pooled one to fall back on.

A small group is sent whole to one task, which the engine runs as a grouped pandas UDF. A large
one is fitted across the cluster, in the pooled model's passes. The code is the same for both.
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


def places(column: str, known: tuple[str, ...], rows: ColumnBatch) -> np.ndarray:
    """Each row's place among the known categories, missing among them if it is; else one more."""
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
        place, models = places(self.column, self.groups, rows), [*self.models, None]
        return [(np.flatnonzero(place == at), models[at] or self.pooled) for at in np.unique(place)]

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
        place = places(column, groups, rows)
        found = {int(at): spells_of(rows.take(place == at)) for at in np.unique(place)}
        return {at: spells for at, spells in found.items() if len(spells) and at < len(groups)}

    def census(rows: ColumnBatch) -> dict[int, np.ndarray]:
        return {
            at: np.array([len(each), (each.status == EVENT).sum(), each.x.size + 10 * len(each)])
            for at, each in by_group(rows).items()
        }

    def of_group(group: int, rows: ColumnBatch) -> Spells:
        return spells_of(rows.take(places(column, groups, rows) == group))

    counts = yield from total(census)
    enough = {at: each for at, each in counts.items() if each[1] >= least_events}
    small = {at for at, each in enough.items() if each[2] <= task_cells}

    def gather(rows: ColumnBatch) -> dict[int, Stack]:
        return {at: each.stacked() for at, each in by_group(rows).items() if at in small}

    def fit_one(group: int, stack: Stack) -> dict[int, Any]:
        spells = Spells.unstack(stack)
        return {group: run(_caught(fit(len(spells))), [spells])}

    fits: dict[Any, Fit[Any]] = {
        at: through(partial(of_group, at), _caught(fit(int(each[0]))))
        for at, each in enough.items()
        if at not in small
    }
    fits["pooled"] = through(spells_of, _counted(fit))
    found = yield from together(fits | {"small": ask(AggregateRequest(gather, per_key=fit_one))})
    found |= found["small"] or {}

    models, fates = [], []
    for at in range(len(groups)):
        model = found.get(at, f"fewer than {least_events} events")
        fate = "in one task" if at in small else "across the cluster"
        rows, events, _ = map(int, counts.get(at, (0, 0, 0)))
        models.append(None if isinstance(model, str) else model)
        fates.append((rows, events, f"pooled model: {model}" if isinstance(model, str) else fate))
    return Grouped(found["pooled"], column, groups, tuple(models), tuple(fates))


def _counted(fit: Callable[[int], Fit[Any]]) -> Fit[Any]:
    rows = yield from total(len)
    if not rows:
        raise ObligorError("No row has any time at risk, so there is nothing to fit.")
    return (yield from fit(rows))
