"""Decides what a CSV column holds, from all its values, and gives the DuckDB SQL that converts it.

Nothing is guessed: where two readings fit and differ, the user is told which setting settles it.
"""

from dataclasses import dataclass

import duckdb

from obligor.errors import ObligorError
from obligor.settings.base import matches
from obligor.settings.sources import Source

_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null')"
_MISSING_NUMBER = "('-', '.', '?', 'none', 'inf', '-inf', 'infinity', '-infinity')"
_DECORATION = r"[\s\x{00a0}\x{202f}''$€£%]|usd|eur|gbp|months?$"
_DIGITS = r"[+-]?([1-9]\d{{0,2}}(({0}\d\d)*{0}\d{{3}})+|\d+|)({1}\d*)?(e[+-]?\d+)?"
_NUMBER = {".": _DIGITS.format(",", r"\."), ",": _DIGITS.format(r"\.", ",")}
_THOUSANDS_OR_NOT = r"[+-]?[1-9]\d{0,2}\.\d{3}"
_DAY_FIRST_OR_NOT = [
    f"{first}{mark}{second}{mark}{year}"
    for year in ("%y", "%Y")
    for mark in "/-."
    for first, second in (("%m", "%d"), ("%d", "%m"))
    if (first, mark) != ("%m", ".")
]
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y"),
    *("%b-%y", "%b-%Y", "%b %Y", "%B %Y", "%B-%Y", "%d-%b-%y", "%d-%b-%Y", "%d%b%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", *_DAY_FIRST_OR_NOT),
)
_COMPACT_DATES = ("%Y%m%d", "%Y%m")
_TIME_OF_DAY = r"[ T]\d\d?:\d\d.*$"
_MOSTLY = 0.8  # A column with this share of numbers or dates is one of them, with mistakes in it.


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def as_text(column: str) -> str:
    trimmed = f"trim({column}, ' \t\r\u00a0')"
    return f"CASE WHEN lower({trimmed}) NOT IN {_MISSING} THEN {trimmed} END"


def _as_number(value: str, decimal: str) -> str:
    bare = f"regexp_replace(replace(lower({value}), '\u2212', '-'), '{_DECORATION}', '', 'g')"
    bare = rf"regexp_replace({bare}, '^\((.+)\)$|^(.+)-$', '-\1\2')"  # Accountants' negatives.
    plain = (
        f"replace({bare}, ',', '')"
        if decimal == "."
        else f"replace(replace({bare}, '.', ''), ',', '.')"
    )
    scaled = f"{plain} || CASE WHEN contains({value}, '%') THEN 'e-2' ELSE '' END"
    return (
        f"CASE WHEN regexp_full_match({bare}, '{_NUMBER[decimal]}') THEN try_cast({scaled} AS "
        "DOUBLE) END"
    )


def _as_date(value: str, date_format: str) -> str:
    day = f"regexp_replace({value}, '{_TIME_OF_DAY}', '')"
    parsed = f"try_strptime({day}, {literal(date_format)})"
    return f"CASE WHEN year({parsed}) >= 1800 THEN {parsed}::DATE END"


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, with the decimal marks that fit it, and a value that they read apart."""

    marks: tuple[str, ...]
    ambiguous: str | None = None
    plain: bool = False

    def sql(self, column: str, mark: str) -> str:
        return f"try_cast({column} AS DOUBLE)" if self.plain else _as_number(column, mark)


@dataclass(frozen=True)
class ColumnReader:
    """Examines the text columns of the view `cells`."""

    database: duckdb.DuckDBPyConnection
    source: Source
    comma_separated: bool

    def _one(self, query: str) -> tuple:
        return self.database.execute(query).fetchall()[0]

    def examine(self, column: str, name: str, expected: str | None) -> Numbers | str:
        """The column's `Numbers`, or else the SQL that gives its dates or its text."""
        if expected == "text" or matches(name, self.source.text):
            return column
        present, flags, plain, dotted, grouped = self._one(
            f"""SELECT count({column}), count(*) FILTER (lower({column}) IN ('true', 'false')),
                count(try_cast(replace({column}, '_', 'x') AS DOUBLE)),
                count(*) FILTER (contains({column}, '.')),
                count(*) FILTER (regexp_full_match({column}, '{_THOUSANDS_OR_NOT}')) FROM trimmed"""
        )
        if present and flags == present:
            return f"{column}::BOOLEAN"
        settled = (
            self.comma_separated or self.source.decimal == "." or not dotted or grouped < dotted
        )
        if (
            present == plain
            and expected != "date"
            and settled
            and not (dotted and self.source.decimal == ",")
        ):
            return Numbers((".",) if dotted else (".", ","), plain=True)
        self.database.execute(
            f"""CREATE OR REPLACE TABLE seen AS SELECT {column} AS value, count(*) AS rows
                FROM trimmed WHERE lower({column}) NOT IN {_MISSING_NUMBER} GROUP BY 1"""
        )
        if expected != "date":
            marks = [self.source.decimal] if self.source.decimal else [".", ","]
            readings = {mark: _as_number("value", mark) for mark in marks}
            if fits := self._fitting(name, "number", readings, expected):
                return Numbers(fits, self._disagreement([readings[mark] for mark in fits]))
        formats = [*_DATE_FORMATS, *(_COMPACT_DATES if expected == "date" else ())]
        readings = {each: _as_date("value", each) for each in formats}
        if stated := self.source.date_format:
            readings[stated] = _as_date("value", stated)
        fits = self._fitting(name, "date", readings, expected)
        if stated in fits:
            fits = (str(stated),)
        if example := self._disagreement([readings[each] for each in fits]):
            options = " or ".join(f'"{each}"' for each in fits)
            raise ObligorError(
                f"{self.source.label}: column {name!r} has dates such as {example!r}, which can be "
                f"read two ways. Set the source's `date_format` to {options}."
            )
        return _as_date(column, fits[0]) if fits else column

    def _fitting(
        self, name: str, kind: str, readings: dict[str, str], expected: str | None
    ) -> tuple[str, ...]:
        """The readings that fit every value. It is an error if one should fit and none does."""
        misses = ", ".join(
            f"coalesce(sum(rows) FILTER (({sql}) IS NULL), 0)" for sql in readings.values()
        )
        either = f"coalesce({', '.join(readings.values())})"
        rows, unread, *missed = self._one(
            f"SELECT coalesce(sum(rows), 0), coalesce(sum(rows) FILTER ({either} IS NULL), 0), "
            f"{misses} FROM seen"
        )
        if min(missed) and (expected == kind or unread <= (1 - _MOSTLY) * rows):
            best = list(readings.values())[missed.index(min(missed))]
            (example,) = self._one(f"SELECT min(value) FROM seen WHERE ({best}) IS NULL")
            advice = "" if expected else ", or list the column under the source's `text`"
            raise ObligorError(
                f"{self.source.label}: column {name!r} has {min(missed):,} of {rows:,} values "
                "that are not "
                f"{kind}s in the form of the rest, such as {example[:40]!r}. Correct them{advice}."
            )
        return tuple(each for each, count in zip(readings, missed, strict=True) if not count)

    def _disagreement(self, readings: list[str]) -> str | None:
        differ = " OR ".join(f"({readings[0]}) <> ({other})" for other in readings[1:])
        return self._one(f"SELECT min(value) FROM seen WHERE {differ}")[0] if differ else None

    def conversions(self, columns: dict[str, str], expected: dict[str, str]) -> dict[str, str]:
        """SQL for each column. Where one leaves the decimal mark open, the others settle it."""
        trimmed = ", ".join(f"{as_text(column)} AS {column}" for column in columns)
        self.database.execute(f"CREATE VIEW trimmed AS SELECT {trimmed} FROM cells")
        found = {
            column: self.examine(column, name, expected.get(name))
            for column, name in columns.items()
        }
        numbers = {column: each for column, each in found.items() if isinstance(each, Numbers)}
        shown = {each.marks[0] for each in numbers.values() if len(each.marks) == 1}
        usual = shown.pop() if len(shown) == 1 else "." if self.comma_separated else None
        converted = {column: each for column, each in found.items() if isinstance(each, str)}
        for column, each in numbers.items():
            if each.ambiguous and not usual:
                raise ObligorError(
                    f"{self.source.label}: column {columns[column]!r} has numbers such as "
                    f"{each.ambiguous!r}, "
                    'which can be read two ways. Set the source\'s `decimal` to "." or ",".'
                )
            converted[column] = each.sql(column, usual if usual in each.marks else each.marks[0])
        return {name: sql.replace(name, f"({as_text(name)})") for name, sql in converted.items()}
