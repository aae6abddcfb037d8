"""How numbers, dates and missing values are written: the only patterns that read a value.

Each applies to trimmed, lower-case text, and means the same in Python, Spark and DuckDB. None has a
backslash, whose meaning in a Spark literal depends on the session's settings.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache

SPACES = " \t\r\n\u00a0"

MISSING = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
"""What R, pandas, databases and spreadsheets write for no value."""
MISSING_AMOUNT = (
    *(*MISSING, "none", "-", "--", ".", "?", "inf", "-inf", "infinity", "-infinity"),
    *("0000-00-00", "0000-00-00 00:00:00"),
)
"""Among numbers or dates. In text, the further ones may be categories."""
FLAGS = ("true", "false")

UNDECORATE = (
    ("\u2212", "-"),
    ("[ \u00a0\u202f'\u2019$€£%]|usd|eur|gbp|months?$", ""),
    ("^[(](.+)[)]$|^(.+)-$", r"-\1\2"),  # Accountants' negatives.
)
"""Replacements that leave a number's sign, digits and separators."""
THOUSANDS = {".": ",", ",": "."}
NUMBER = {
    # Groups of two are India's.
    mark: f"[+-]?(([1-9][0-9]?[0-9]?([{group}][0-9][0-9])*([{group}][0-9]{{3}})+|[0-9]+)"
    f"([{mark}][0-9]*)?|[{mark}][0-9]+)(e[+-]?[0-9]+)?"
    for mark, group in THOUSANDS.items()
}
ZERO = "0[.]?0*"
"""Among dates such as 20240331, it stands for none."""
PLAIN_NUMBER = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?"

MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = (
    "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    "(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_FIELDS = {
    "Y": "(1[89][0-9][0-9]|2[0-9][0-9][0-9]|9999)",  # 9999 stands for "never" in many warehouses.
    "y": "([0-9][0-9])",
    "m": "(1[0-2]|0?[1-9])",
    "d": "(3[01]|[12][0-9]|0?[1-9])",
    "b": _MONTH_NAME,
}
TIME_OF_DAY = (
    "[ t:_](2[0-3]|[01]?[0-9]):([0-5][0-9])(?::([0-5][0-9](?:[.][0-9]+)?))? ?(am|pm)? ?"
    "(z|utc|[+-][01][0-9](?::?[0-5][0-9])?)?$"
)
HOUR, MINUTE, SECOND, HALF_DAY, OFFSET = range(1, 6)
MIDNIGHT = ".(0?0:00(:00([.]0+)?)?|12:00(:00([.]0+)?)? ?am)"
"""Of a whole match of `TIME_OF_DAY`."""

ISO = "%Y-%m-%d"
DATE_FORMATS = (
    *(ISO, "%Y.%m.%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%y"),
    *("%d%b%Y", "%d%b%y", "%b %d, %Y", "%Y-%b-%d", "%Y-%m", "%m/%Y", "%b-%Y", "%b-%y", "%Y-%b"),
)
COMPACT_FORMATS = ("%Y%m%d", "%Y%m")
"""Tried only where dates are expected, since an amount may look the same."""
MONTH_COUNT = "months"


@dataclass(frozen=True)
class Epoch:
    """Dates as a count of days or seconds."""

    start: date
    seconds: int
    """In one step of the count."""
    is_utc: bool = False


DAY = 86_400
EPOCHS = {
    "sas": Epoch(date(1960, 1, 1), DAY),
    "sas_datetime": Epoch(date(1960, 1, 1), 1),
    "excel": Epoch(date(1899, 12, 30), DAY),
    "unix": Epoch(date(1970, 1, 1), 1, is_utc=True),
}

USUAL_CENTURY_FROM = 1969
"""POSIX's reading of two-digit years. Unless it is stated, it is trusted only up to this year."""


def latest_certain_year() -> int:
    return datetime.now(UTC).year


def undecorated(text: str) -> str:
    for pattern, replacement in UNDECORATE:
        text = re.sub(pattern, replacement, text)
    return text


def is_number(text: str, mark: str) -> bool:
    bare = undecorated(text)
    return bool(re.fullmatch(NUMBER[mark], bare)) and not ("%" in text and "e" in bare)


@dataclass(frozen=True)
class DateForm:
    """A format such as `%d/%m/%Y` as a pattern. Any may be followed by a time of day."""

    pattern: str
    fields: str
    """The letter of each group of the pattern."""

    def group(self, letter: str) -> int:
        return self.fields.index(letter) + 1

    def read(self, text: str, century_from: int | None) -> date | None:
        match = re.fullmatch(self.pattern, re.sub(TIME_OF_DAY, "", text))
        if not match:
            return None
        parts = dict(zip(self.fields, match.groups(), strict=True))
        first = century_from or USUAL_CENTURY_FROM
        year = int(parts["Y"]) if "Y" in parts else first + (int(parts["y"]) - first) % 100
        month = int(parts["m"]) if "m" in parts else MONTH_NAMES.index(parts["b"]) + 1
        try:
            return date(year, month, int(parts.get("d", 1)))
        except ValueError:
            return None


def checked_date_format(date_format: str) -> str:
    if date_format not in (*EPOCHS, MONTH_COUNT):
        date_form(date_format)
    return date_format


@cache
def date_form(date_format: str) -> DateForm:
    """A dash, slash, comma or space stands for any of them, but a dot not: 1.2020 is a number."""
    day_format = re.sub("[ T:_]*%[HI].*", "", date_format).replace("%B", "%b")
    fields = "".join(re.findall("%(.)", day_format))
    if not re.fullmatch("[Yy][bm]d?", "".join(sorted(fields, key="Yybmd".find))):
        raise ValueError(
            f"{date_format!r} is no date format. Write one with %Y or %y, %m or %b, and %d, or "
            f"give one of: {', '.join([*EPOCHS, MONTH_COUNT])}."
        )
    is_compact = re.fullmatch("(%[Yymd])+", day_format)
    separator = "[-/., ]+" if "b" in fields else "[-/, ]+"
    pattern = ""
    for letter, between in re.findall("%(.)|([^%]+)", day_format):
        if between.strip("-/, "):
            pattern += "".join(f"[{sign}]" for sign in between.lower() if sign not in "[]^\\")
        elif between:
            pattern += separator
        elif is_compact:  # With nothing between the fields, each has its full width.
            pattern += _FIELDS[letter].replace("0?", "0")
        else:  # A month's name needs no separator, and may have one.
            pattern += ("[-/., ]*" if pattern.endswith((")", ")?")) else "") + _FIELDS[letter]
    return DateForm(pattern + ("(?:[.]0*)?" if is_compact else ""), fields)
