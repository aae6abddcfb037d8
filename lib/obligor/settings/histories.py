"""Point-in-time data: snapshots, statement histories, and the label that a history gives."""

import datetime
import re
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from obligor.errors import ObligorError
from obligor.settings.base import Settings
from obligor.settings.expressions import Expression, columns_in, trace
from obligor.settings.sources import Join, Linked

Statistic = Literal["last", "mean", "max", "min", "slope", "ratio", "change", "ever"]


def _first_day(month: object) -> object:
    return f"{month}-01" if isinstance(month, str) and re.fullmatch(r"\d{4}-\d\d", month) else month


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone. Give one such as America/New_York.") from None


TimeZone = Annotated[str, AfterValidator(_known_zone)]
Month = Annotated[float | datetime.date, BeforeValidator(_first_day)]
_LONGEST_WINDOW = 24
"""Months. A block's statements are held as a grid of this many rows for each column."""


class Feature(NamedTuple):
    column: str
    statistic: Statistic
    months: int


def parse_month(given: object) -> float | datetime.date:
    try:
        return TypeAdapter(Month).validate_python(given)
    except ValueError:
        raise ObligorError(
            f"{given!r} is not a month. Write it as 2026-03 or 2026-03-31."
        ) from None


class Snapshot(Settings):
    """When each row of the main table is seen. A plain string is its `date`."""

    date: str
    """The column of dates, or of month numbers."""
    at: tuple[Month, ...] = ()
    """Train only on these months' rows. The main table can then be the statements themselves."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: object) -> object:
        return {"date": given} if isinstance(given, str) else given


class Windows(Settings):
    windows: tuple[Annotated[int, Field(ge=1, le=_LONGEST_WINDOW)], ...] = Field(
        (3, 6, 12, 24), min_length=1
    )
    """In months, back from the snapshot less any lag."""
    statistics: tuple[Statistic, ...] = ("last", "mean", "max", "slope", "ratio", "change", "ever")
    """Each is taken of every column over every window; `last` over the longest alone."""

    def features(self) -> dict[str, Feature]:
        raise NotImplementedError

    def _features(
        self, column: str, name: str, longest: int = _LONGEST_WINDOW
    ) -> dict[str, Feature]:
        windows = sorted({min(window, longest) for window in self.windows})
        features: dict[str, Feature] = {}
        for statistic in self.statistics:
            if statistic == "last":
                features[f"{name}_last"] = Feature(column, statistic, windows[-1])
            else:
                for months in windows:
                    features[f"{name}_{statistic}_{months}m"] = Feature(column, statistic, months)
        return features


def _named_columns(given: object) -> object:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple):
        return names
    return {name: "`" + str(name).replace("`", "``") + "`" for name in names}


class History(Windows, Linked):
    """A table with one row for each key and month."""

    date: str
    """The column of statement dates, or of month numbers."""
    columns: Annotated[dict[str, Expression], BeforeValidator(_named_columns)] = {}
    """The numbers to make features of: a list of columns, or `{name: SQL}`."""

    def features(self) -> dict[str, Feature]:
        return {
            name: feature
            for column in self.columns
            for name, feature in self._features(column, self.prefix + column).items()
        }


class WideHistory(Windows):
    """Statements that stand side by side in the main table."""

    columns: dict[
        str, Annotated[tuple[Expression, ...], Field(min_length=1, max_length=_LONGEST_WINDOW)]
    ] = {}
    """For each name, its columns or SQL expressions, newest month first."""

    def features(self) -> dict[str, Feature]:
        return {
            name: feature
            for column, months in self.columns.items()
            for name, feature in self._features(column, column, len(months)).items()
        }


class Label(Settings):
    """Builds the target from what a history shows after each snapshot."""

    days_past_due: Expression
    """SQL on the history's columns."""
    charged_off: Expression = "false"
    """SQL that is true of a statement at or after charge-off."""
    history: str | None = None
    """The history's name, if there are several."""
    months: int = Field(12, ge=1, le=120)
    """The outcome window."""
    bad_from: int = Field(90, ge=1)
    """Days past due that make an account bad."""
    indeterminate_from: int | None = Field(60, ge=1)
    """An account that gets this late, but not bad, is left out. Null keeps it as good."""
    observed_until: Month | None = None
    """The last month of complete outcomes. If unset, the history's last."""


@dataclass(frozen=True)
class Needs:
    """What it takes to make some columns."""

    raw: list[str]
    """From the main table or a join."""
    derive: dict[str, str]
    wide: dict[str, Feature]
    long: list[dict[str, Feature]]
    """For each history."""


class Plan(Settings):
    """How raw tables become columns: joins, then histories, then derivations."""

    joins: tuple[Join, ...] = ()
    histories: tuple[History, ...] = ()
    wide_history: WideHistory = WideHistory()
    snapshot: Snapshot | None = None
    derive: dict[str, str] = {}
    key: tuple[str, ...] = ()
    time_zone: TimeZone = "UTC"

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if not self.snapshot and (self.histories or any(join.as_of for join in self.joins)):
            raise ValueError(
                "histories and as-of joins need `snapshot`, the main table's date column."
            )
        return self

    @property
    def linking(self) -> list[str]:
        """The main table's columns that further tables are joined on."""
        return [name for table in (*self.joins, *self.histories) for name in table.key or ()]

    def generated(self) -> list[str]:
        return [
            name for history in (self.wide_history, *self.histories) for name in history.features()
        ]

    def needs(self, names: list[str]) -> Needs:
        raw, derive = trace(names, self.derive)
        from_tables = {name.lower(): name for name in raw}
        wide, *long = (
            {
                name: feature
                for name, feature in history.features().items()
                if from_tables.pop(name.lower(), None)
            }
            for history in (self.wide_history, *self.histories)
        )
        months = [sql for each in wide.values() for sql in self.wide_history.columns[each.column]]
        dates = [self.snapshot.date] if self.snapshot else []
        for name in (*(name for sql in months for name in columns_in(sql)), *self.linking, *dates):
            from_tables.setdefault(name.lower(), name)
        return Needs(list(from_tables.values()), derive, wide, long)
