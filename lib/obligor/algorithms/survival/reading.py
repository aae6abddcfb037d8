"""From raw columns to spells, with the checks on times and events."""

from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile, LevelSummary
from obligor.algorithms.survival.groups import category_indexes
from obligor.algorithms.survival.spells import Spells
from obligor.core.blocks import scramble
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, total
from obligor.core.stored import stored
from obligor.errors import ObligorError


@stored("spell_columns")
@dataclass(frozen=True)
class SpellColumns:
    """The names of the columns that play each part."""

    duration: str
    event: str
    entry: str | None = None
    offset: str | None = None
    term: str | None = None
    stratum: str | None = None
    strata: tuple[str, ...] = ()
    other_stratum: int = 0
    """For a value that training never saw."""

    def timed(self, rows: ColumnBatch) -> ColumnBatch:
        """A row without its times has no event either, and so is left out and counted."""
        times = sum(rows.number(name) for name in (self.duration, self.entry) if name)
        event = np.where(np.isnan(times), np.nan, rows.number(self.event))
        return rows.with_numbers(**{self.event: event})

    def to_score(self, design: Design, rows: ColumnBatch) -> Spells:
        return self._spells(design.matrix(rows), rows)

    def _spells(self, x: np.ndarray, rows: ColumnBatch) -> Spells:
        spells = Spells.of(x)
        if self.offset:
            spells = replace(spells, offset=rows.number(self.offset))
        if self.term:
            term = rows.number(self.term)
            spells = replace(spells, term=np.where(term > 0, term, np.inf))
        if self.stratum:
            index = category_indexes(self.stratum, self.strata, rows)
            stratum = np.where(index < len(self.strata), index, self.other_stratum)
            spells = replace(spells, stratum=stratum)
        return spells

    def to_fit(self, profile: DataProfile, design: Design, rows: ColumnBatch) -> Spells:
        rows = profile.roles.usable(rows)
        spells = self._spells(design.training_matrix(rows), rows)
        stop = rows.number(self.duration)
        key = profile.row_keys(rows)
        return replace(
            spells,
            start=rows.number(self.entry) if self.entry else spells.start,
            stop=stop,
            status=rows.number(self.event).astype(int),
            weight=profile.roles.weights(rows),
            key=key if profile.roles.key else scramble(key ^ (stop + 0.0).view(np.uint64)),
        )

    def _faults(self, rows: ColumnBatch) -> dict[int, "_Fault"]:
        event = rows.number(self.event)
        stop = rows.number(self.duration)
        start = rows.number(self.entry) if self.entry else np.full(len(rows), -np.inf)
        rules = ~np.isin(event, (0, 1, 2)), start >= stop, (start == -np.inf) & (stop < 0)
        broken = (np.flatnonzero(rule & ~np.isnan(event)) for rule in rules)
        return {
            rule: _Fault(len(index), (event[index[0]], start[index[0]], stop[index[0]]))
            for rule, index in enumerate(broken)
            if len(index)
        }

    def refuse_faults(self) -> Fit[None]:
        for rule, fault in sorted(((yield from total(self._faults)) or {}).items()):
            event, start, stop = fault.example
            rows = f"{fault.rows:,} rows"
            messages = (
                f"Column {self.event!r}: {rows} are not 0, 1 or 2 (such as {event:g}).",
                f"Column {self.entry!r}: {rows} do not start before {self.duration!r} (such as "
                f"{start:g} and {stop:g}). A row is at risk if entry < t <= duration.",
                f"Column {self.duration!r}: {rows} are negative (such as {stop:g}).",
            )
            raise ObligorError(messages[rule])


@dataclass(frozen=True)
class _Fault:
    rows: int
    example: tuple[float, float, float]
    """One row's event, entry and duration."""

    def __add__(self, other: "_Fault") -> "_Fault":
        return _Fault(self.rows + other.rows, min(self.example, other.example))


def categories(column: str | None) -> Fit[tuple[str, ...]]:
    """A column's values, commonest first."""
    if column is None:
        return ()
    levels = yield from total(lambda rows: LevelSummary.of(column, rows, np.ones(len(rows))))
    return tuple(levels.weights()) if levels else ()
