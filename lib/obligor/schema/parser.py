"""The one parser: SQL that turns a stored column into its values, in Spark or in DuckDB."""

from dataclasses import replace

from obligor.core import grammar
from obligor.core.grammar import EPOCHS, TIME_OF_DAY, date_form
from obligor.core.sql import finite
from obligor.schema.columns import TEMPORAL, ColumnSchema
from obligor.schema.sql import Sql

_MICROSECONDS = "1E6"


def parsed(sql: Sql, cell: str, column: ColumnSchema) -> str:
    """The values of `cell`, a column of the type that `column.storage` names."""
    if column.storage == "null":
        types = {"number": "DOUBLE", "date": "DATE"}
        return f"CAST(NULL AS {types.get(column.kind, 'STRING')})"
    if column.kind == "date":
        return _date(sql, cell, column)
    if column.kind == "number":
        number = _number(sql, cell, column)
        if column.grain == "day":  # As a double, Spark would write it 2.0240331E7.
            number = f"TRY_CAST({number} AS BIGINT)"
        # Among dates such as 20240331, a zero stands for none.
        return f"NULLIF({number}, 0)" if column.grain else number
    return _text(sql, cell, column)


def parsed_whatever_its_type(sql: Sql, cell: str, column: ColumnSchema) -> str:
    """For an exported query, whose table may hold a column as training had it, or typed."""
    text = f"CAST({cell} AS STRING)"
    if column.storage in TEMPORAL:
        wall_clock = sql.any_wall_clock(cell, f"CAST({cell} AS {sql.timestamp})")
        return _date(sql, wall_clock, replace(column, storage="wall"))
    if column.kind == "date" and column.storage:
        written = _date(sql, text, replace(column, storage="string", is_plain=False))
        iso = _written_date(sql, _cleaned(sql, text), replace(column, date_format=grammar.ISO))
        either = written if column.date_format == grammar.ISO else f"COALESCE({written}, {iso})"
        wall_clock = sql.any_wall_clock(cell, f"CAST({either} AS {sql.timestamp})")
        return _date(sql, wall_clock, replace(column, storage="wall"))
    if column.storage != "string" or column.kind == "key":
        return finite(cell) if column.storage in ("double", "float") else cell
    if column.is_flag:
        return f"TRY_CAST({sql.trimmed(text)} AS BOOLEAN)"
    if column.kind == "number":
        written = _number(sql, text, replace(column, is_plain=False))
        typed = finite(f"TRY_CAST({cell} AS DOUBLE)")
        return sql.by_type(cell, ("string", "varchar"), written, typed)
    return _text(sql, any_as_text(sql, cell), column)


def any_as_text(sql: Sql, cell: str) -> str:
    """A category that may be stored as a number. NaN is null."""
    text = f"CAST({cell} AS STRING)"
    # Spark writes a double of ten million or more with an exponent.
    number = (
        f"CASE WHEN ABS(TRY_CAST({text} AS DOUBLE)) < 1E7 THEN {text} ELSE {sql.digits(text)} END"
    )
    return sql.by_type(cell, ("double", "float"), number, text)


def is_filled(sql: Sql, cell: str) -> str:
    """Whether a cell is meant to hold a number or a date."""
    text = _cleaned(sql, f"CAST({cell} AS STRING)")
    return f"NOT {sql.among(text, (*grammar.MISSING_AMOUNT, '0', '0.0'))}"


def undecorated(sql: Sql, text: str) -> str:
    for pattern, replacement in grammar.UNDECORATE:
        text = sql.replace(text, pattern, replacement)
    return text


def _cleaned(sql: Sql, text: str) -> str:
    return f"LOWER({sql.trimmed(text)})"


def _text(sql: Sql, cell: str, column: ColumnSchema) -> str:
    if column.storage != "string":
        if not column.is_code:
            return cell
        return sql.numeral(any_as_text(sql, cell))
    missing = tuple(word for word in grammar.MISSING if word not in column.categories)
    value = cell if column.is_padded else sql.trimmed(cell)
    if column.is_code:
        value = sql.numeral(value)
    if not missing:
        return value
    return f"CASE WHEN NOT {sql.among(_cleaned(sql, cell), missing)} THEN {value} END"


def _number(sql: Sql, cell: str, column: ColumnSchema) -> str:
    if column.storage in ("double", "float"):
        return finite(cell)
    if column.storage != "string":
        return cell if column.is_whole or column.is_flag else f"CAST({cell} AS DOUBLE)"
    if column.is_flag:
        return f"TRY_CAST({sql.trimmed(cell)} AS BOOLEAN)"
    if column.is_whole:
        return f"TRY_CAST({cell} AS BIGINT)"
    if column.is_plain:
        return finite(f"TRY_CAST({cell} AS DOUBLE)")
    mark = column.decimal or "."
    bare = undecorated(sql, _cleaned(sql, cell))
    digits = f"REPLACE(REPLACE({bare}, '{grammar.THOUSANDS[mark]}', ''), ',', '.')"
    # By an exponent, so that 13.5% is exactly what 0.135 is.
    scaled = f"{digits} || CASE WHEN CONTAINS({cell}, '%') THEN 'e-2' ELSE '' END"
    is_number = sql.matches(bare, grammar.NUMBER[mark])
    return f"CASE WHEN {is_number} THEN TRY_CAST({scaled} AS DOUBLE) END"


def _date(sql: Sql, cell: str, column: ColumnSchema) -> str:
    """A date, or with `has_time` a wall-clock time in the job's time zone."""
    if column.storage == "date" and not column.has_time:
        return cell
    if column.storage in TEMPORAL:
        time = sql.wall_clock(cell) if column.storage == "zoned" else cell
    elif epoch := EPOCHS.get(column.date_format or ""):
        count = finite(f"TRY_CAST({cell} AS DOUBLE)")
        time = sql.later(epoch.start, f"ROUND({count} * {epoch.seconds}) * {_MICROSECONDS}")
        time = sql.from_utc(time) if epoch.is_utc else time
    elif column.is_plain:
        time = f"TRY_CAST({cell} AS DATE)"
    else:
        text = _cleaned(sql, cell) if column.storage == "string" else sql.digits(cell)
        time = _written_date(sql, text, column)
    return f"CAST({time} AS {sql.timestamp if column.has_time else 'DATE'})"


def _written_date(sql: Sql, text: str, column: ColumnSchema) -> str:
    form = date_form(column.date_format or grammar.ISO)

    def part(letter: str) -> str:
        return sql.extract(text, f"^{form.pattern}(?:$|{TIME_OF_DAY})", form.group(letter))

    year = part("Y") if "Y" in form.fields else _full_year(part("y"), column.century_from)
    month = part("m") if "m" in form.fields else _month_of(part("b"))
    day = part("d") if "d" in form.fields else "'1'"
    date = f"TRY_CAST(NULLIF({year}, '') || '-' || {month} || '-' || {day} AS DATE)"
    return _at_time_of_day(sql, text, date) if column.has_time else date


def _full_year(two_digits: str, century_from: int | None) -> str:
    first = century_from or grammar.USUAL_CENTURY_FROM
    year = f"{first} + (TRY_CAST({two_digits} AS INT) + {-first % 100}) % 100"
    if not century_from:
        year = f"CASE WHEN {year} <= {grammar.latest_certain_year()} THEN {year} END"
    return f"CAST({year} AS STRING)"


def _month_of(name: str) -> str:
    names = "".join(grammar.MONTH_NAMES)
    return f"CAST(CAST((INSTR('{names}', {name}) + 2) / 3 AS INT) AS STRING)"


def _at_time_of_day(sql: Sql, text: str, date: str) -> str:
    def part(group: int) -> str:
        return sql.extract(text, TIME_OF_DAY, group)

    def number(digits: str) -> str:
        return f"COALESCE(TRY_CAST({digits} AS DOUBLE), 0)"

    hour = number(part(grammar.HOUR))
    hour = (
        f"CASE {part(grammar.HALF_DAY)} WHEN 'am' THEN {hour} % 12 "
        f"WHEN 'pm' THEN {hour} % 12 + 12 ELSE {hour} END"
    )
    offset = part(grammar.OFFSET)
    minutes_ahead = f"{number(sql.extract(offset, '^[+-]..', 0))} * 60 + " + number(
        sql.replace(offset, "^([+-])..:?", r"\1")
    )
    minutes = f"{hour} * 60 + {number(part(grammar.MINUTE))} - ({minutes_ahead})"
    seconds = f"({minutes}) * 60 + {number(part(grammar.SECOND))}"
    time = sql.later(date, f"ROUND(({seconds}) * {_MICROSECONDS})")
    if sql.time_zone == "UTC":
        return time
    return f"CASE WHEN {offset} = '' THEN {time} ELSE {sql.from_utc(time)} END"
