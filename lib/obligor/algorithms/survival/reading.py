"""From raw columns to spells, with the checks on times and events."""

from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile, LevelSummary
from obligor.algorithms.survival.groups import places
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
        spells = Spells.of(design.matrix(rows))
        if self.offset:
            spells = replace(spells, offset=rows.number(self.offset))
        if self.term:
            term = rows.number(self.term)
            spells = replace(spells, term=np.where(term > 0, term, np.inf))
        if self.stratum:
            place = places(self.stratum, self.strata, rows)
            spells = replace(
                spells, stratum=np.where(place < len(self.strata), place, self.other_stratum)
            )
        return spells

    def to_fit(self, profile: DataProfile, design: Design, rows: ColumnBatch) -> Spells:
        rows = profile.roles.usable(rows)
        spells, stop, key = (
            self.to_score(design, rows),
            rows.number(self.duration),
            profile.row_keys(rows),
        )
        return replace(
            spells,
            start=rows.number(self.entry) if self.entry else spells.start,
            stop=stop,
            status=rows.number(self.event).astype(int),
            weight=profile.roles.weights(rows),
            key=key if profile.roles.key else scramble(key ^ (stop + 0.0).view(np.uint64)),
        )

    def check(self, rows: ColumnBatch) -> tuple[np.ndarray, dict[int, "Example"]]:
        """How many rows have each fault, with an example's times."""
        event, stop = rows.number(self.event), rows.number(self.duration)
        start = rows.number(self.entry) if self.entry else np.full(len(rows), -np.inf)
        known = ~np.isnan(event)
        faults = [
            known & ~np.isin(event, (0, 1, 2)),
            known & (start >= stop),
            known & (start == -np.inf) & (stop < 0),
        ]
        examples = {
            at: Example((event[each][0], start[each][0], stop[each][0]))
            for at, each in enumerate(faults)
            if each.any()
        }
        return np.sum(faults, axis=1), examples

    def refuse_faults(self) -> Fit[None]:
        counts, examples = (yield from total(self.check)) or ((), {})
        for at, example in sorted(examples.items()):
            event, start, stop = example.values
            rows = f"{counts[at]:,} rows"
            raise ObligorError(
                (
                    f"Column {self.event!r}: {rows} are not 0, 1 or 2 (such as {event:g}).",
                    f"Column {self.entry!r}: {rows} do not start before {self.duration!r} (such as "
                    f"{start:g} and {stop:g}). A row is at risk if entry < t <= duration.",
                    f"Column {self.duration!r}: {rows} are negative (such as {stop:g}).",
                )[at]
            )


@dataclass(frozen=True)
class Example:
    values: tuple[float, ...]

    def __add__(self, other: "Example") -> "Example":
        return Example(min(self.values, other.values))


def categories(column: str | None) -> Fit[tuple[str, ...]]:
    """A column's values, commonest first."""
    if column is None:
        return ()
    found = yield from total(lambda rows: LevelSummary.of(column, rows, np.ones(len(rows))))
    return tuple(found.weights()) if found else ()
