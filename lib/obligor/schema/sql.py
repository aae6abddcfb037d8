"""The few pieces of SQL that Spark and DuckDB spell differently."""

from dataclasses import dataclass
from datetime import date

from obligor.core.columns import NUMERAL, SAME_LETTERS
from obligor.core.grammar import SPACES


@dataclass(frozen=True)
class Sql:
    """Writes expressions for one engine. None depends on its session's time zone or ANSI mode."""

    dialect: str
    time_zone: str = "UTC"

    @property
    def is_spark(self) -> bool:
        return self.dialect == "spark"

    @property
    def timestamp(self) -> str:
        """The type of a wall-clock time."""
        return "TIMESTAMP_NTZ" if self.is_spark else "TIMESTAMP"

    def text(self, value: str) -> str:
        is_safe = value.isprintable() and "\\" not in value
        if self.is_spark and not (is_safe and value.isascii() and "'" not in value):
            return f"CAST(X'{value.encode().hex()}' AS STRING)"
        if value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        return f"DECODE(UNHEX('{value.encode().hex()}'))"

    def among(self, value: str, words: tuple[str, ...]) -> str:
        return f"{value} IN ({', '.join(map(self.text, words))})"

    def trimmed(self, value: str) -> str:
        return f"TRIM(BOTH {self.text(SPACES)} FROM {value})"

    def matches(self, value: str, pattern: str) -> str:
        function = "REGEXP_LIKE" if self.is_spark else "REGEXP_MATCHES"
        return f"{function}({value}, {self.text(f'^(?:{pattern})$')})"

    def extract(self, value: str, pattern: str, group: int) -> str:
        """Empty text if there is no match."""
        return f"REGEXP_EXTRACT({value}, {self.text(pattern)}, {group})"

    def replace(self, value: str, pattern: str, replacement: str) -> str:
        r"""Every match. `\1` is the first group."""
        if self.is_spark:
            replacement = replacement.replace("\\", "$")
        every = "" if self.is_spark else ", 'g'"
        return f"REGEXP_REPLACE({value}, {self.text(pattern)}, {self.text(replacement)}{every})"

    def by_type(self, value: str, types: tuple[str, ...], then: str, otherwise: str) -> str:
        """For a column of unknown type. The engine chooses once, and not for each row."""
        test = self.among(f"LOWER(TYPEOF({value}))", types)
        return f"CASE WHEN {test} THEN {then} ELSE {otherwise} END"

    def digits(self, number: str) -> str:
        """A number as text without an exponent."""
        return f"CAST(TRY_CAST({number} AS DECIMAL(38, 6)) AS STRING)"

    def numeral(self, text: str) -> str:
        """With `3.0` and `03` as `3`."""
        return self.replace(text, *NUMERAL)

    def folded(self, text: str) -> str:
        """In the lower case of `category_key`."""
        text = f"LOWER(TRIM({text}))"
        for letter, same in SAME_LETTERS.items():
            text = f"REPLACE({text}, {self.text(letter)}, {self.text(same)})"
        return text

    def later(self, start: str | date, microseconds: str) -> str:
        """The wall-clock time so long after a day's start."""
        day = f"DATE '{start}'" if isinstance(start, date) else start
        count = f"TRY_CAST({microseconds} AS BIGINT)"
        if self.is_spark:
            return f"(CAST({day} AS TIMESTAMP_NTZ) + INTERVAL '0.000001' SECOND * {count})"
        return f"(CAST({day} AS TIMESTAMP) + TO_MICROSECONDS({count}))"

    def days_since_1970(self, day: str) -> str:
        if self.is_spark:
            return f"UNIX_DATE(CAST({day} AS DATE))"
        return f"(CAST({day} AS DATE) - DATE '1970-01-01')"

    def from_utc(self, wall_clock: str) -> str:
        if self.time_zone == "UTC":
            return wall_clock
        zone = self.text(self.time_zone)
        if self.is_spark:
            return f"CONVERT_TIMEZONE('UTC', {zone}, {wall_clock})"
        return f"TIMEZONE({zone}, TIMEZONE('UTC', {wall_clock}))"

    def wall_clock(self, zoned: str) -> str:
        """What the clocks of the time zone show at an instant."""
        function = "UNIX_MICROS" if self.is_spark else "EPOCH_US"
        return self.from_utc(self.later(date(1970, 1, 1), f"{function}({zoned})"))

    def any_wall_clock(self, value: str, otherwise: str) -> str:
        """For a column that may or may not be of zoned timestamps."""
        if self.is_spark:
            zoned = self.wall_clock(f"TRY_CAST({value} AS TIMESTAMP)")
            return self.by_type(value, ("timestamp",), zoned, otherwise)
        zoned = self.wall_clock(f"TRY_CAST({value} AS TIMESTAMPTZ)")
        return self.by_type(value, ("timestamp with time zone",), zoned, otherwise)
