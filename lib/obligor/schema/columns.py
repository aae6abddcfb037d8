"""The schema that a model keeps of its raw columns."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from obligor.core.stored import stored

Kind: TypeAlias = Literal["number", "date", "text", "key"]
Grain: TypeAlias = Literal["month", "day", "instant"]
Storage: TypeAlias = Literal[
    "string", "integer", "double", "float", "decimal", "boolean", "date", "wall", "zoned", "null"
]
"""A column's type in its source. A `wall` timestamp has no time zone, and a `zoned` one has."""

NUMERIC = ("integer", "double", "float", "decimal")
TEMPORAL = ("date", "wall", "zoned")


@stored("column_schema")
@dataclass(frozen=True)
class ColumnSchema:
    """What a column holds, and how one source writes it."""

    kind: Kind
    storage: Storage | None = None
    """Unknown for a model of format 1, which recorded the kind alone."""
    is_flag: bool = False
    """A number that is written as true or false."""
    is_plain: bool = False
    """Every value is written as SQL writes it, so that a cast reads it."""
    is_whole: bool = False
    """Integers and exact decimals keep their type, and other numbers become doubles."""
    decimal: str | None = None
    has_thousands: bool = False
    """Some value has a thousands separator."""
    date_format: str | None = None
    century_from: int | None = None
    grain: Grain | None = None
    has_time: bool = False
    """It is read as timestamps, even if all of them are at midnight."""
    categories: tuple[str, ...] = ()
    """Words such as `na` that elsewhere mean missing, and here are values."""
    is_padded: bool = False
    """Its surrounding spaces are kept, since a rule may have been written for them."""
    has_numerals: bool = False
    """Some of its categories are written as numbers."""
    is_code: bool = False
    """Its numerals are spelled anew, so that `3.0` and `03` are `3`."""

    def described(self) -> str:
        """For the report."""
        facts = {
            "true or false": self.is_flag,
            f"decimal mark {self.decimal!r}": self.decimal,
            f"written as {self.date_format}": self.date_format,
            f"years from {self.century_from}": self.century_from,
            f"to the {self.grain}": self.grain,
            "3, 3.0 and 03 are one category": self.has_numerals,
        }
        if self.kind == "text":
            facts |= {f"{word.upper()} is a category": True for word in self.categories}
        return "; ".join(fact for fact, holds in facts.items() if holds)


@stored("schema")
@dataclass(frozen=True)
class Schema:
    """What the raw columns of a job's sources mean."""

    columns: dict[str, ColumnSchema] = field(default_factory=dict)
    """Those of the main table and the joins."""
    others: dict[str, ColumnSchema] = field(default_factory=dict)
    """A further table's keys, date and statements as `table.column`, and `derive.name`."""
    months_end: bool = True
    """A month stamp is known at the month's end. In format 1, it was on the first day."""

    def described(self) -> list[dict[str, str]]:
        """For the report."""
        return [
            {"column": name, "kind": column.kind, "reading": column.described()}
            for name, column in (self.columns | self.others).items()
        ]

    def get(self, name: str) -> ColumnSchema | None:
        """In any letter case."""
        if exact := self.columns.get(name):
            return exact
        named = (*self.columns.items(), *self.others.items())
        return next((column for own, column in named if own.lower() == name.lower()), None)
