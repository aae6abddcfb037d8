"""Sorts every cell of a column by its spelling, so that a few examples speak for all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast, get_args

from obligor.core import grammar
from obligor.core.sql import finite
from obligor.schema.columns import NUMERIC, ColumnSchema, Kind, Storage
from obligor.schema.parser import undecorated
from obligor.schema.sql import Sql

TOO_LONG = "too long"
_EXACT_WHOLE_NUMBERS = {"double": 2**53, "float": 2**24}
"""From these on, neighbouring whole numbers share one value of the type."""
_HASH_BUCKETS = 1024
"""Distinct values are counted by their hashes, since only the first few dozen matter."""


@dataclass(frozen=True)
class RawColumn:
    """A column of a source, with what the job and the model already know of it."""

    name: str
    storage: Storage
    kind: Kind | None = None
    """If it is not left to the values."""
    is_time: bool = False
    """It dates its row, as a date or as a month number."""
    trained: ColumnSchema | None = None

    @staticmethod
    def of(
        name: str,
        storage: Storage,
        role: str | None,
        trained: ColumnSchema | None,
        is_feature: bool = True,
        is_text_file: bool = False,
    ) -> "RawColumn":
        """`role` is the kind that the job needs, `time`, or `amount` for a likely number."""
        kind = role if role in get_args(Kind) else None
        if kind == "key" and is_feature:
            kind = "text" if storage == "string" else None
        if role is None and storage == "string" and not is_feature and not is_text_file:
            kind = "text"  # The user's SQL was written for the table's own types.
        is_time = role == "time"
        if trained:
            # What only dates its row may come as dates or as month numbers.
            is_free = is_time and not is_feature
            kind = None if is_free else trained.kind
            is_time = is_time or (trained.kind == "number" and bool(trained.date_format))
        return RawColumn(name, storage, cast(Kind | None, kind), is_time, trained)

    @property
    def may_be_compact(self) -> bool:
        return self.is_time or self.kind == "date"

    @property
    def is_remembered(self) -> bool:
        """Training recorded how it was written, as it did not in format 1."""
        return bool(self.trained and self.trained.storage)

    def cell_to_count(self, sql: Sql, cell: str) -> str | None:
        """The text that the census looks at. None where the column's type settles its meaning."""
        if self.kind == "key" and self.storage in _EXACT_WHOLE_NUMBERS:
            too_long = f"ABS({finite(cell)}) >= {_EXACT_WHOLE_NUMBERS[self.storage]}"
            return f"CASE WHEN {too_long} THEN '{TOO_LONG}' END"
        if self.storage in ("wall", "zoned") and self.is_time and not self.trained:
            time = sql.wall_clock(cell) if self.storage == "zoned" else cell
            return f"CASE WHEN {time} <> CAST({time} AS DATE) THEN 'not midnight' END"
        if self.storage in NUMERIC and self.may_be_compact:
            return sql.digits(cell)
        if self.storage != "string":
            return None
        is_settled = self.kind == "key" or (self.kind == "text" and self.is_remembered)
        return None if is_settled else cell


@dataclass(frozen=True)
class Spelling:
    """Cells that every reading treats alike."""

    example: str
    rows: int
    distinct: int

    @cached_property
    def text(self) -> str:
        return self.example.strip(grammar.SPACES).lower()


def rows_of(spellings: Iterable[Spelling]) -> int:
    return sum(spelling.rows for spelling in spellings)


def first_sort(sql: Sql, cell: str, may_be_compact: str) -> dict[str, str]:
    """What to group cells by. It is cheap, and leaves few groups of the usual numbers."""

    def fraction(mark: str) -> str:
        """Of a spelling that cannot be taken for thousands."""
        by_its_start = f"(0|[1-9][0-9]{{3,}})[{mark}][0-9]+"
        by_its_end = f"[1-9][0-9]*[{mark}]([0-9][0-9]?|[0-9]{{4,}})"
        fits = sql.matches(cell, f"-?({by_its_start}|{by_its_end})")
        return f"WHEN CONTAINS({cell}, '{mark}') THEN IF({fits}, '0{mark}1', {cell})"

    return {
        "sorted": f"""CASE WHEN {may_be_compact} THEN {cell} {fraction(".")} {fraction(",")}
            WHEN {sql.matches(cell, "-?[1-9][0-9]*")} THEN '1' ELSE {cell} END""",
        "bucket": f"ABS(HASH({cell}) % {_HASH_BUCKETS})",
    }


def second_sort(sql: Sql, may_be_compact: str, stated_formats: Sequence[str]) -> str:
    """What to group those groups by: each date, each shape of number, and all other text as one."""
    text = f"LOWER({sql.trimmed('sorted')})"
    day = sql.replace(text, grammar.TIME_OF_DAY, "")

    def is_date(formats: Iterable[str]) -> str:
        return sql.matches(day, "|".join(grammar.date_form(name).pattern for name in formats))

    is_month_count = sql.matches(text, "-?[0-9]{1,4}([.]0*)?")
    is_compact = f"{is_month_count} OR {is_date(grammar.COMPACT_FORMATS)}"
    is_written = is_date([*grammar.DATE_FORMATS, *stated_formats])
    is_midnight = sql.matches(sql.extract(text, grammar.TIME_OF_DAY, 0), grammar.MIDNIGHT)
    # Only a number's leading zeros, and its runs of up to three digits, bear on how it is read.
    shape = sql.replace(f"TRANSLATE({text}, '23456789', '11111111')", "([01])[01]{3,}", r"\1###")
    return f"""IF(sorted = {sql.trimmed("sorted")}, '', ' ') || CASE
        WHEN {sql.among(text, (*grammar.MISSING_AMOUNT, *grammar.FLAGS))} THEN {text}
        WHEN NOT {sql.matches(text, "(?s:.*[0-9].*)")} THEN 'text'
        WHEN {is_written} OR ({may_be_compact} AND ({is_compact}))
            THEN {day} || IF({day} = {text}, '', IF({is_midnight}, ' 0', ' 1'))
        WHEN {sql.matches(undecorated(sql, text), "[-+.,e0-9]+")} THEN {shape}
        ELSE 'text' END"""
