"""Chooses the one reading that fits all of a column's values, or says why there is none.

Where two readings fit and differ, a setting decides, then training, and otherwise the user is asked.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from obligor.schema import grammar
from obligor.schema.census import RawColumn, Spelling, rows_of
from obligor.schema.columns import NUMERIC, TEMPORAL, ColumnSchema
from obligor.schema.dates import settle_dates, settle_month_numbers, typed_dates
from obligor.schema.faults import ValueFault, fitting, is_mostly
from obligor.schema.grammar import THOUSANDS, is_number, undecorated
from obligor.settings.base import listed, matches
from obligor.settings.sources import Source

_FEW_CATEGORIES = 20
"""More distinct numerals than this are amounts, and no list of codes."""
_MOST_VALUES = 0.8


def looks_like_amounts(spellings: Collection[Spelling]) -> bool:
    """Many distinct texts, nearly all of them numbers. A leading zero marks a code."""
    amounts = sum(each.distinct for each in spellings if _is_any_number(each))
    distinct = sum(each.distinct for each in spellings if each.text not in grammar.MISSING_AMOUNT)
    has_codes = any(re.fullmatch("0[0-9]+", each.text) for each in spellings)
    return amounts > max(_FEW_CATEGORIES, _MOST_VALUES * distinct) and not has_codes


def _is_any_number(spelling: Spelling) -> bool:
    return any(is_number(spelling.text, mark) for mark in THOUSANDS)


def _filled(spellings: Sequence[Spelling]) -> list[Spelling]:
    return [each for each in spellings if each.text not in grammar.MISSING_AMOUNT]


@dataclass(frozen=True)
class Settler:
    """Settles the columns of one source together, since they share its habits."""

    source: Source
    columns: Sequence[RawColumn]
    census: Sequence[Sequence[Spelling]]
    is_text_file: bool = False
    """All its cells are text, so that nothing but their spelling tells their kind."""
    has_other_separator: bool = False
    """Than the comma, as a file with decimal commas has."""

    def schemas(self) -> list[ColumnSchema]:
        """Raises one error that lists the faults of every column."""
        marks = Counter(filter(None, map(self._only_mark, self.columns, self.census)))
        writes_na = any(
            "na" in (each.text for each in spellings)
            and column.kind not in ("text", "key")
            and all(re.search("[0-9]", each.text) for each in _filled(spellings))
            for column, spellings in zip(self.columns, self.census, strict=True)
        )
        schemas = []
        faults = []
        for column, spellings in zip(self.columns, self.census, strict=True):
            try:
                schemas.append(self._settle(column, spellings, marks) or self._text(column, spellings, writes_na))
            except ValueFault as fault:
                faults.append(f"column {column.name!r} {fault}")
        if faults:
            raise listed(self.source.label, faults)
        return schemas

    def _settle(
        self, column: RawColumn, spellings: Sequence[Spelling], marks: Counter[str]
    ) -> ColumnSchema | None:
        """None for text."""
        filled = _filled(spellings)
        if column.storage in TEMPORAL:
            return typed_dates(column, spellings)
        if column.kind in ("text", "key"):
            return None
        if column.storage == "null":
            return ColumnSchema(column.kind or "number", "null")
        if column.storage == "boolean" and column.may_be_compact:
            raise ValueFault("holds true and false, not dates.")
        are_numbers = all(map(_is_any_number, filled))
        if column.may_be_compact and (are_numbers or column.kind == "number"):
            schema = settle_month_numbers(column, filled, self.source)
            if schema:
                return schema
        if column.may_be_compact:
            return settle_dates(column, filled, self.source)
        if column.storage != "string":
            return _typed_numbers(column)
        if not column.kind and matches(column.name, self.source.text):
            return None
        if filled and all(each.text in grammar.FLAGS for each in filled):
            return ColumnSchema("number", "string", is_flag=True)
        is_amounts = looks_like_amounts(spellings)
        if column.kind or is_amounts or (self.is_text_file and is_mostly(filled, _is_any_number)):
            return self._numbers(column, filled, marks)
        return settle_dates(column, filled, self.source) if filled else None

    def _only_mark(self, column: RawColumn, spellings: Sequence[Spelling]) -> str | None:
        """The decimal mark that a column proves."""
        if column.kind not in (None, "number") or column.is_time:
            return None
        filled = _filled(spellings)
        fits = [mark for mark in THOUSANDS if all(is_number(each.text, mark) for each in filled)]
        return fits[0] if len(fits) == 1 else None

    def _numbers(
        self, column: RawColumn, filled: Sequence[Spelling], marks: Counter[str]
    ) -> ColumnSchema:
        def reads(mark: str) -> Callable[[Spelling], bool]:
            return lambda spelling: is_number(spelling.text, mark)

        stated = self.source.decimal
        fits = fitting(column, filled, {mark: reads(mark) for mark in stated or THOUSANDS}, "number")
        two_ways = [
            each
            for each in filled
            if re.search("[.,]", each.text) and all(reads(mark)(each) for mark in THOUSANDS)
        ]
        mark = stated or (fits[0] if len(fits) == 1 else None)
        if two_ways and not stated:
            mark = self._mark_of(column, two_ways, mark, marks)
        is_plain = all(re.fullmatch(grammar.PLAIN_NUMBER, each.example.lower()) for each in filled)
        is_whole = all(re.fullmatch("-?[0-9]+", each.example) for each in filled)
        return ColumnSchema(
            "number",
            "string",
            is_plain=is_whole or (is_plain and mark != ","),
            is_whole=is_whole and bool(column.trained and column.trained.storage == "integer"),
            decimal=mark or (next(iter(marks)) if len(marks) == 1 else None),
            has_thousands=any(THOUSANDS[mark] in undecorated(each.text) for each in filled) if mark else False,
        )

    def _mark_of(
        self, column: RawColumn, two_ways: Sequence[Spelling], own: str | None, marks: Counter[str]
    ) -> str:
        """For values such as 1,234. `own` is the mark that the column's other values prove."""
        trained = column.trained and column.trained.decimal
        if trained and column.trained and not column.trained.has_thousands:
            # Training shows what its decimal mark means, and nothing of the other sign.
            trained = trained if all(trained in each.text for each in two_ways) else None
        shown = own or (next(iter(marks)) if len(marks) == 1 else None)
        if shown and trained in (None, shown):
            return shown
        if shown:  # To overrule training takes more than one column, which may have a typing slip.
            if marks[shown] > 1 or (shown == "," and self.has_other_separator):
                return shown
        elif trained or not self.has_other_separator:
            return trained or "."
        raise ValueFault(
            f"has numbers such as {two_ways[0].example!r}, which can be read two ways. "
            'Set the source\'s `decimal` to "." or ",".'
        )

    def _text(self, column: RawColumn, spellings: Sequence[Spelling], writes_na: bool) -> ColumnSchema:
        trained = column.trained
        if column.kind == "key":
            return self._key(column, spellings, writes_na)
        if column.storage != "string":
            # A rule that was written for text must meet text again.
            is_code = bool(trained and trained.storage == "string" and column.storage in NUMERIC)
            return ColumnSchema("text", column.storage, is_code=is_code)
        if trained and trained.storage:
            return replace(trained, storage="string", is_code=trained.is_code or trained.storage in NUMERIC)
        texts = {each.text for each in spellings}
        numerals = [each.example for each in spellings if _is_any_number(each)]
        is_code = bool(numerals) and all(re.fullmatch("0|-?[1-9][0-9]*", each) for each in numerals)
        if self.is_text_file:
            # An empty cell beside NA shows that they differ.
            has_na = "na" in texts and ("" in texts or not writes_na) and not trained
            return ColumnSchema("text", "string", categories=("na",) if has_na else (), is_code=is_code and not trained)
        return ColumnSchema(
            "text",
            "string",
            categories=tuple(word for word in grammar.MISSING if word in texts and (word or trained)),
            is_padded=any(each.text and each.text != each.example.lower() for each in spellings),
            is_code=is_code and not trained,
        )

    def _key(self, column: RawColumn, spellings: Sequence[Spelling], writes_na: bool) -> ColumnSchema:
        """A key stays as it is written, so that 000123 keeps its zeros."""
        if too_long := rows_of(each for each in spellings if each.text == "too long"):
            raise ValueFault(
                f"has {too_long:,} keys that are too long for its floating-point type to hold "
                "exactly, so different keys would match. Store them as text or whole numbers."
            )
        if self.is_text_file:
            return ColumnSchema("key", column.storage, categories=() if writes_na else ("na",))
        return ColumnSchema("key", column.storage, categories=grammar.MISSING, is_padded=True)


def _typed_numbers(column: RawColumn) -> ColumnSchema:
    """Integers stay integers, unless training had doubles: SQL may tell the two apart."""
    trained = column.trained and column.trained.storage
    is_flag = column.storage == "boolean"
    is_whole = column.storage in ("integer", "decimal") and trained not in ("string", "double")
    return ColumnSchema("number", column.storage, is_flag=is_flag, is_whole=is_whole)
