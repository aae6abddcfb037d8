"""Chooses the one reading that fits all of a column's values, or says why there is none.

Where two readings fit and differ, a setting decides, then training. Otherwise the user is asked.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from obligor.core import grammar
from obligor.core.grammar import THOUSANDS
from obligor.schema.census import TOO_LONG, RawColumn, Spelling, rows_of
from obligor.schema.columns import NUMERIC, TEMPORAL, ColumnSchema, Kind
from obligor.schema.dates import settle_counts, settle_dates, typed_dates
from obligor.schema.faults import MOSTLY, ValueFault, fitting, is_mostly
from obligor.settings.base import listed, matches
from obligor.settings.sources import Source

_FEW_CATEGORIES = 20
"""More distinct numerals than this are amounts, and no list of codes."""


def looks_like_amounts(spellings: Collection[Spelling]) -> bool:
    """Many distinct texts, nearly all of them numbers. A leading zero marks a code."""
    amounts = sum(value.distinct for value in spellings if _is_any_number(value))
    distinct = sum(
        value.distinct for value in spellings if value.text not in grammar.MISSING_AMOUNT
    )
    has_codes = any(re.fullmatch("0[0-9]+", value.text) for value in spellings)
    return amounts > max(_FEW_CATEGORIES, MOSTLY * distinct) and not has_codes


def _is_number(mark: str, spelling: Spelling) -> bool:
    return grammar.is_number(spelling.text, mark)


def _marks_of(spellings: Sequence[Spelling]) -> list[str]:
    """The decimal marks by which all are numbers."""
    return [mark for mark in THOUSANDS if all(_is_number(mark, value) for value in spellings)]


def _is_any_number(spelling: Spelling) -> bool:
    return bool(_marks_of([spelling]))


def _filled(spellings: Sequence[Spelling]) -> list[Spelling]:
    return [value for value in spellings if value.text not in grammar.MISSING_AMOUNT]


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
        schemas = []
        faults = []
        for column, spellings in zip(self.columns, self.census, strict=True):
            try:
                schemas.append(self._values(column, spellings) or self._text(column, spellings))
            except ValueFault as fault:
                faults.append(f"column {column.name!r} {fault}")
        if faults:
            raise listed(self.source.label, faults)
        return schemas

    @cached_property
    def _amounts(self) -> list[Sequence[Spelling]]:
        """The spellings of each column that holds numbers or dates."""
        return [
            spellings
            for column, spellings in zip(self.columns, self.census, strict=True)
            if column.kind != "text"
            and all(re.search("[0-9]", value.text) for value in _filled(spellings))
        ]

    @cached_property
    def _writes_na(self) -> bool:
        """For no value, as R does."""
        return any(value.text == "na" for spellings in self._amounts for value in spellings)

    @cached_property
    def _proofs(self) -> Counter[str]:
        """For each decimal mark, the columns that no other fits."""
        fits = (_marks_of(_filled(spellings)) for spellings in self._amounts)
        return Counter(marks[0] for marks in fits if len(marks) == 1)

    @property
    def _usual_mark(self) -> str | None:
        return next(iter(self._proofs)) if len(self._proofs) == 1 else None

    def _values(self, column: RawColumn, spellings: Sequence[Spelling]) -> ColumnSchema | None:
        """Numbers or dates. None for text."""
        filled = _filled(spellings)
        if column.storage in TEMPORAL:
            return typed_dates(column, spellings)
        if column.kind in ("text", "key"):
            return None
        if column.storage == "null":
            return ColumnSchema(column.kind or "number", "null")
        if column.may_be_compact:
            return self._times(column, filled)
        if column.storage != "string":
            return _typed_numbers(column)
        if not column.kind and matches(column.name, self.source.text):
            return None
        if filled and all(value.text in grammar.FLAGS for value in filled):
            return ColumnSchema("number", "string", is_flag=True)
        is_amounts = self.is_text_file and is_mostly(filled, _is_any_number)
        if column.kind or is_amounts or looks_like_amounts(spellings):
            return self._numbers(column, filled)
        return settle_dates(column, filled, self.source) if filled else None

    def _times(self, column: RawColumn, filled: Sequence[Spelling]) -> ColumnSchema | None:
        if column.storage == "boolean":
            raise ValueFault("holds true and false, not dates.")
        if counts := settle_counts(column, filled, self.source):
            return counts
        if column.kind == "number":
            return self._numbers(column, filled)
        return settle_dates(column, filled, self.source)

    def _numbers(self, column: RawColumn, filled: Sequence[Spelling]) -> ColumnSchema:
        stated = self.source.decimal
        readings = {mark: partial(_is_number, mark) for mark in stated or THOUSANDS}
        fits = fitting(column, filled, readings, "number")
        mark = fits[0] if len(fits) == 1 else None
        two_ways = [
            value
            for value in filled
            if re.search("[.,]", value.text) and len(_marks_of([value])) > 1
        ]
        if two_ways and not stated:
            mark = self._mark_of(column, two_ways, mark or self._usual_mark)
        is_plain = all(
            re.fullmatch(grammar.PLAIN_NUMBER, value.example.lower()) for value in filled
        )
        is_whole = all(re.fullmatch("-?[0-9]+", value.example) for value in filled)
        return ColumnSchema(
            "number",
            "string",
            is_plain=is_whole or (is_plain and mark != ","),
            is_whole=is_whole and bool(column.trained and column.trained.storage == "integer"),
            decimal=mark or self._usual_mark,
            has_thousands=bool(mark and any(THOUSANDS[mark] in value.text for value in filled)),
        )

    def _mark_of(self, column: RawColumn, two_ways: Sequence[Spelling], proved: str | None) -> str:
        """For values such as 1,234, where the source's other values may have `proved` one."""
        trained = None
        if column.trained and (mark := column.trained.decimal):
            # Without thousands, training shows what its mark means, and nothing of the other sign.
            is_known = column.trained.has_thousands or all(mark in value.text for value in two_ways)
            trained = mark if is_known else None
        if proved:
            # To overrule training takes more than one column, which may just have a typing slip.
            is_sure = self._proofs[proved] > 1 or (proved == "," and self.has_other_separator)
            if is_sure or trained in (None, proved):
                return proved
        elif trained or not self.has_other_separator:
            return trained or "."
        raise ValueFault(
            f"has numbers such as {two_ways[0].example!r}, which can be read two ways. "
            'Set the source\'s `decimal` to "." or ",".'
        )

    def _text(self, column: RawColumn, spellings: Sequence[Spelling]) -> ColumnSchema:
        if column.kind == "key":
            return self._key(column, spellings)
        trained = column.trained
        if column.storage != "string":
            # A rule that was written for text must meet text again.
            is_code = bool(trained and trained.storage == "string")
            return ColumnSchema("text", column.storage, is_code=is_code)
        if trained and trained.storage:
            is_code = trained.is_code or trained.storage in NUMERIC
            return replace(trained, storage="string", is_code=is_code)
        if trained:  # Format 1 took a file's words for no value, and left a table's text alone.
            return ColumnSchema("text", "string") if self.is_text_file else _untouched("text")
        texts = {value.text for value in spellings}
        numerals = [value.example for value in spellings if _is_any_number(value)]
        is_code = bool(numerals) and all(
            re.fullmatch("0|-?[1-9][0-9]*", numeral) for numeral in numerals
        )
        schema = ColumnSchema("text", "string", has_numerals=bool(numerals), is_code=is_code)
        if self.is_text_file:
            # An empty cell beside NA shows that they differ. Among numerals, NA is no code.
            has_words = len(numerals) < len(_filled(spellings))
            has_na = "na" in texts and has_words and ("" in texts or not self._writes_na)
            return replace(schema, categories=("na",) if has_na else ())
        return replace(
            schema,
            categories=tuple(word for word in grammar.MISSING if word and word in texts),
            is_padded=any(
                value.text and value.text != value.example.lower() for value in spellings
            ),
        )

    def _key(self, column: RawColumn, spellings: Sequence[Spelling]) -> ColumnSchema:
        """A key stays as it is written, so that 000123 keeps its zeros."""
        if too_long := rows_of(value for value in spellings if value.text == TOO_LONG):
            raise ValueFault(
                f"has {too_long:,} keys that are too long for its floating-point type to hold "
                "exactly, so different keys would match. Store them as text or whole numbers."
            )
        if self.is_text_file:
            return ColumnSchema("key", "string", categories=() if self._writes_na else ("na",))
        return replace(_untouched("key"), storage=column.storage)


def _untouched(kind: Kind) -> ColumnSchema:
    return ColumnSchema(kind, "string", categories=grammar.MISSING, is_padded=True)


def _typed_numbers(column: RawColumn) -> ColumnSchema:
    """Integers stay integers, unless training had doubles: SQL may tell the two apart."""
    trained = column.trained.storage if column.trained else None
    is_whole = column.storage in ("integer", "decimal") and trained not in ("string", "double")
    is_flag = column.storage == "boolean"
    return ColumnSchema("number", column.storage, is_flag=is_flag, is_whole=is_whole)
