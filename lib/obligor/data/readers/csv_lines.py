"""Tells one CSV file's rows from its other lines, and accounts for every line.

No message quotes a line, which may be a borrower's.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from obligor.data.readers.csv_layout import CHUNK, SEPARATORS, CsvLayout, column_index, name_key
from obligor.errors import ObligorError

ROWS = "rows"
_EMPTY = "empty lines"
_NOTES = "notes"
_TOTALS = "totals lines"
_TOTALS_LABEL = r"(grand |sub-?)?(totals?|sum):?"
_ALSO_A_NAME = r"totals?|sum"  # A surname, an employer or a plan may be called so.
_FAULTS = {
    "TOO MANY COLUMNS": "has more fields than the header. Correct or remove it",
    "MISSING COLUMNS": "has fewer fields than the header. Correct or remove it",
    "UNQUOTED VALUE": "has a quote that is never closed",
    "INVALID ENCODING": "is in another encoding. Save it as UTF-8, or set the source's `encoding`",
}
_LEADING_FIELDS = 10  # A label or a header shows in these. Thousands would take seconds to plan.
_MOST_REJECTS = 1_000_000  # DuckDB holds them in memory, one for each field that a line lacks.
_ROUNDING = 1e-4  # By this share a printed total may differ from the sum of printed figures.


def literal(text: str | None) -> str:
    return "NULL::VARCHAR" if text is None else "'" + text.replace("'", "''") + "'"


def _file_literal(path: Path) -> str:
    """A path as a literal that DuckDB will not take for a pattern."""
    return literal(re.sub(r"([*?\[])", r"[\1]", str(path)))


def parquet_rows(*files: Path) -> str:
    """SQL for the rows of these files, in order, whatever their folders are called."""
    return f"read_parquet([{', '.join(map(_file_literal, files))}], hive_partitioning = false)"


def write_in_order(database: duckdb.DuckDBPyConnection, query: str, target: Path) -> None:
    """As Parquet. DuckDB makes a join of a long IN list, and then keeps the order only if told."""
    database.execute(f"COPY ({query}) TO {literal(str(target))} (PRESERVE_ORDER true)")


def _words(text: str) -> str:
    return rf"len(regexp_extract_all({text}, '\S+'))"


@dataclass(frozen=True)
class _LineCount:
    """A file's own count of the lines below its header, made before any parsing."""

    total: int
    empty: int


@dataclass(frozen=True)
class _FirstColumn:
    """What the first cells of a file's rows are like. A note or a label is unlike them."""

    most_words: int
    always_has_digit: bool


class CsvLines:
    """The lines of one file. `folder` takes its working copies."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, layout: CsvLayout, folder: Path
    ) -> None:
        self.database = database
        self.layout = layout
        self.plain = folder / "plain.csv"
        self.parsed = folder / "parsed.parquet"
        self.fields = [f"f{index}" for index in range(len(layout.fields))]
        self.filled = [f"nullif(trim({field}), '')" for field in self.fields]
        first_filled = f"lower(coalesce({', '.join(self.filled[:_LEADING_FIELDS])}))"
        self.totals_label = (
            f"CASE WHEN regexp_full_match({first_filled}, '{_TOTALS_LABEL}') "
            f"THEN {first_filled} END"
        )

    def copy(self, names: Sequence[str], target: Path) -> Counter[str]:
        """Writes these columns as the text c0, c1, ..., and in `kind` what each line is.

        Returns the number of lines of each kind, `ROWS` among them.
        """
        lines = self._decode()
        self._parse(names)
        first = self._first_column()
        rejected = self._rejected(first)
        kinds = self._classify(first, target)
        # DuckDB passes over empty lines, except in a file of one column.
        empty = lines.empty if len(self.fields) > 1 else 0
        if unexplained := lines.total - empty - kinds.total() - rejected.total():
            empty -= self._within_cells(unexplained)
        return kinds + rejected + Counter({_EMPTY: empty, "title lines": self.layout.title_lines})

    def _rows(self, query: str) -> list[tuple]:
        return self.database.execute(query).fetchall()

    def _records(self, on_fault: str = "ignore_errors = true") -> str:
        columns = ", ".join(f"{field}: 'VARCHAR'" for field in self.fields)
        return f"""read_csv({_file_literal(self.plain)}, auto_detect = false, header = false,
            sep = {literal(self.layout.separator)}, quote = '"', escape = '"', new_line = '\\n',
            allow_quoted_nulls = false, hive_partitioning = false, columns = {{{columns}}},
            {on_fault})"""

    def _decode(self) -> _LineCount:
        """Copies the lines below the header as UTF-8. DuckDB will name one with a bad byte."""
        total = 0
        empty = 0
        with (
            self.layout.file.opened("surrogateescape") as text,
            self.plain.open("w", encoding="utf-8", errors="surrogateescape", newline="") as copy,
        ):
            for _ in range(self.layout.lines_above):
                text.readline()
            while lines := text.readlines(CHUNK):
                total += len(lines)
                empty += lines.count("\n")
                copy.write("".join(lines).replace("\ufeff", ""))
        return _LineCount(total, empty)

    def _parse(self, names: Sequence[str]) -> None:
        """Beside the columns: each line's `first` cell, whether it is `alone`, and any `label`."""
        layout = self.layout
        sources = [f"nullif({field}, '')" for field in self.fields]
        sources += [literal(layout.file.partitions[name]) for name in layout.names[len(sources) :]]
        cells = [
            f"{sources[column_index(layout.names, name, layout.file.label)]} AS c{index},"
            for index, name in enumerate(names)
        ]
        named = [index for index, name in enumerate(layout.fields) if name][:_LEADING_FIELDS]
        is_header = " AND ".join(
            f"lower({self.filled[index]}) = {literal(name_key(layout.fields[index]))}"
            for index in named
        )
        first = self.filled[named[0]]
        others = [field for index, field in enumerate(self.fields) if index != named[0]]
        alone = f"trim(concat({', '.join(others)})) = ''" if others else "false"
        query = f"""SELECT {" ".join(cells)} {first} AS first, {self.totals_label} AS label,
                {alone} AS alone,
                CASE WHEN {first} IS NULL AND trim(concat({", ".join(self.fields)})) = ''
                    THEN '{_EMPTY}' WHEN {is_header} THEN 'repeated headers' END AS kind
            FROM {self._records(f"store_rejects = true, rejects_limit = {_MOST_REJECTS}")}"""
        try:
            write_in_order(self.database, query, self.parsed)
        except duckdb.InvalidInputException as failure:
            cause = str(failure).splitlines()[0]
            raise ObligorError(f"{layout.file.label} cannot be read as CSV. {cause}") from None

    def _first_column(self) -> _FirstColumn:
        ((most_words, always_has_digit),) = self._rows(
            rf"""SELECT max(CASE WHEN contains(first, ' ') THEN {_words("first")} END),
                    bool_and(regexp_matches(first, '\d'))
                FROM {parquet_rows(self.parsed)}
                WHERE kind IS NULL AND label IS NULL AND NOT alone"""
        )
        return _FirstColumn(most_words or 1, bool(always_has_digit))

    def _is_note(self, text: str, first: _FirstColumn, is_short: bool) -> str:
        """SQL: the text is a comment, or prose that starts as no row does."""
        separators = re.escape((SEPARATORS + self.layout.separator).replace(" ", ""))
        unpunctuated = rf"regexp_replace({text}, '(\d)(,\d\d\d)+\b', '\1', 'g')"
        has_fields = f"regexp_matches({unpunctuated}, {literal(f'[{separators}][^ ]')})"
        without_digit = _words(rf"regexp_replace({text}, '\S*\d\S*', '', 'g')")
        start = f"split_part({text}, {literal(self.layout.separator)}, 1)" if is_short else text
        unlike_rows = f"{_words(start)} >= {2 * first.most_words}"
        if is_short and first.always_has_digit:
            unlike_rows += rf" OR regexp_full_match({start}, '\D*\pL\D*')"
        return f"""(starts_with({text}, '# ')
            OR NOT {has_fields} AND 2 * {without_digit} >= {_words(text)} AND ({unlike_rows}))"""

    def _rejected(self, first: _FirstColumn) -> Counter[str]:
        """Counts the lines that lack the header's fields. One that holds data is refused."""
        kinds = self._rows(
            rf"""WITH lines AS (
                    SELECT line, max(error_type::VARCHAR) AS fault,
                        trim(any_value(csv_line), chr(10) || chr(26) || chr(9) || ' ') AS text
                    FROM reject_errors GROUP BY line)
                SELECT CASE WHEN text = '' THEN '{_EMPTY}'
                    WHEN ends_with(fault, 'COLUMNS') AND NOT contains(text, chr(10))
                        AND {self._is_note("text", first, is_short=True)} THEN '{_NOTES}'
                    ELSE fault END, count(*), min(line) AS first_line
                FROM lines GROUP BY 1 ORDER BY first_line"""
        )
        self.database.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        faults = [
            f"{self.layout.file.label}: line {self.layout.lines_above + line} "
            f"{_FAULTS.get(kind, f'cannot be read ({kind.lower()})')}."
            + (f" So do {count - 1:,} more lines." if count > 1 else "")
            for kind, count, line in kinds
            if kind not in (_EMPTY, _NOTES)
        ]
        if faults:
            raise ObligorError("\n".join(faults))
        return Counter({kind: count for kind, count, _ in kinds})

    def _classify(self, first: _FirstColumn, target: Path) -> Counter[str]:
        parsed = parquet_rows(self.parsed)
        is_totals = f"NOT regexp_full_match(label, '{_ALSO_A_NAME}')"
        if first.always_has_digit:
            is_totals += " OR label = lower(first)"
        in_doubt = f"label IS NOT NULL AND ({is_totals}) IS NOT TRUE"
        if self._rows(f"FROM {parsed} WHERE {in_doubt} LIMIT 1"):
            is_totals += "".join(f" OR label = {literal(label)}" for label in self._summing())
        kind = f"""CASE WHEN kind IS NOT NULL THEN kind WHEN {is_totals} THEN '{_TOTALS}'
            WHEN alone AND {self._is_note("first", first, is_short=False)} THEN '{_NOTES}'
            ELSE '{ROWS}' END"""
        query = f"SELECT * EXCLUDE (first, label, alone) REPLACE ({kind} AS kind) FROM {parsed}"
        write_in_order(self.database, query, target)
        counts = self._rows(f"SELECT kind, count(*) FROM {parquet_rows(target)} GROUP BY 1")
        return Counter(dict(counts))

    def _summing(self) -> list[str]:
        """The labels whose lines add up the other rows, with either decimal mark.

        One sum can be chance. So most of the line's figures must be sums, or it must leave blank
        a column that the rows fill.
        """
        labels = self._rows(
            rf"""WITH cells AS (
                    SELECT {self.totals_label} AS label, unnest([{", ".join(self.filled)}]) AS cell,
                        unnest(range({len(self.fields)})) AS field FROM {self._records()}),
                sums AS (
                    SELECT label, field, count(cell) AS filled,
                        sum(try_cast(regexp_replace(cell, '[^\d.-]', '', 'g') AS DOUBLE)) AS point,
                        sum(try_cast(replace(regexp_replace(cell, '[^\d,-]', '', 'g'), ',', '.')
                            AS DOUBLE)) AS comma
                    FROM cells GROUP BY ALL),
                compared AS (
                    SELECT line.label, count(line.point) AS figures,
                        count(*) FILTER (line.filled = 0) AS gaps,
                        count(*) FILTER (
                            abs(line.point - rest.point) < {_ROUNDING} * abs(rest.point)
                            OR abs(line.comma - rest.comma) < {_ROUNDING} * abs(rest.comma)) AS sums
                    FROM sums line JOIN sums rest USING (field)
                    WHERE line.label IS NOT NULL AND rest.label IS NULL AND rest.filled > 1
                    GROUP BY ALL)
                SELECT label FROM compared WHERE sums > 0 AND (2 * sums > figures OR gaps > 0)"""
        )
        return [label for (label,) in labels]

    def _within_cells(self, unexplained: int) -> int:
        """Checks that so many lines continue quoted cells, and counts the empty ones in those."""
        separator = literal(self.layout.separator)
        record = ", ".join(f"coalesce({field}, '')" for field in self.fields)
        ((continuing, empty, swallowing),) = self._rows(
            f"""WITH records AS (
                    SELECT string_split(concat_ws({separator}, {record}), chr(10)) AS lines
                    FROM {self._records()})
                SELECT sum(len([line for line in lines[2:-2] if line <> '']) + 1),
                    sum(len([line for line in lines[2:-2] if line = ''])),
                    count(*) FILTER (list_distinct(
                        [len(string_split(line, {separator})) for line in lines if line <> '']
                    ) = [{len(self.fields)}])
                FROM records WHERE len(lines) > 1"""
        )
        # With under three columns, an address on two lines would look like two rows.
        if continuing != unexplained or (swallowing and len(self.fields) > 2):
            raise ObligorError(
                f"{self.layout.file.label} has {abs(unexplained):,} lines that gave no row. Look "
                "for a stray quote, which joins lines."
            )
        return empty
