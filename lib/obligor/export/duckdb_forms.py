"""The operators, functions and casts of Spark SQL for which DuckDB is known to give the same value.

Nothing is listed here without a case in the test that runs both engines on hostile values.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["whole", "number", "text", "date", "boolean", "null"]
"""A `number` may be stored in any way, even as true or false, and a `date` may be a timestamp."""


@dataclass(frozen=True)
class Form:
    """DuckDB's SQL for a call, with `{0}` and so on for its arguments."""

    takes: tuple[Kind, ...]
    gives: Kind | None
    """None for a whole number from whole numbers, and else a number."""
    template: str
    accepts: Callable[[list[str | None]], bool] = lambda literals: True
    """Judges the arguments that must be literals. The others are None."""


_X = "CAST({0} AS DOUBLE)"
_Y = "CAST({1} AS DOUBLE)"
_DAY = "CAST({0} AS DATE)"
_OTHER_DAY = "CAST({1} AS DATE)"
_NAN = "CAST('NaN' AS DOUBLE)"
_EXACT = 2**53
"""From here on a double does not hold every whole number."""
_CASED_BY_CONTEXT = "[İΣ]"
"""Java lowers these to two letters, or by their place in the word. DuckDB does not."""
_CASED_TO_SEVERAL = "[ßŉǰΐΰևẖ-ẚὐ-ῼﬀ-ﬗ]"
"""Covers the letters whose upper case is several letters in Java, and one in DuckDB."""
_SHARED_REGEX = re.compile(
    r"(?:[A-Za-z0-9 ,%<>/:_()+*?|^{}-]|\\[d.$+]|\[\^?(?:[A-Za-z0-9 ,%.$+_-]|\\d)+\])+"
)
"""Java and RE2 differ on `.`, `$`, `\\s` and much else."""


def _to_whole(function: str) -> str:
    """Spark's floor and ceiling are BIGINTs: 0 for NaN, and the nearest one past their range."""
    return (
        f"CASE WHEN ISNAN({_X}) THEN 0 WHEN ABS({_X}) >= {_EXACT} THEN COALESCE(TRY_CAST({{0}} AS "
        f"BIGINT), IF({_X} > 0, {2**63 - 1}, {-(2**63) + 1} - 1)) "
        f"ELSE CAST({function}({_X}) AS BIGINT) END"
    )


def _cased(function: str, unlike: str) -> str:
    refusal = f"ERROR('Spark and DuckDB disagree on {function}() of a letter in this text')"
    return f"CASE WHEN REGEXP_MATCHES({{0}}, '{unlike}') THEN {refusal} ELSE {function}({{0}}) END"


def _is_count(literal: str | None, least: int = 0, most: int = 10_000) -> bool:
    return bool(literal and literal.isdigit() and least <= int(literal) <= most)


def _is_shared_regex(pattern: str | None) -> bool:
    return bool(pattern and _SHARED_REGEX.fullmatch(pattern) and "(?" not in pattern)


def _is_plain(literal: str | None) -> bool:
    """A backslash is an escape in Spark's patterns alone."""
    return literal is not None and "\\" not in literal


def _seconds_in_month(argument: str) -> str:
    return f"(EPOCH({argument}) - EPOCH(DATE_TRUNC('month', {argument})))"


_WHOLE_MONTHS = "(12 * (YEAR({0}) - YEAR({1})) + MONTH({0}) - MONTH({1}))"
_MONTHS_BETWEEN = (
    f"CASE WHEN DAY({{0}}) = DAY({{1}}) OR ({_DAY} = LAST_DAY({_DAY}) AND {_OTHER_DAY} = "
    f"LAST_DAY({_OTHER_DAY})) THEN {_WHOLE_MONTHS} ELSE FLOOR(({_WHOLE_MONTHS} + "
    f"({_seconds_in_month('{0}')} - {_seconds_in_month('{1}')}) / (31 * 86400)) * 1E8 + 5E-1) "
    "/ 1E8 END"
)
"""Spark counts any other month as 31 days, and rounds to eight places."""
_ROUNDED = (
    f"CASE WHEN ABS({_X}) < 1E-12 THEN 0 WHEN ABS({_X}) < 1E16 THEN CAST(CAST(ROUND(CAST(CAST("
    f"{_X} AS TEXT) AS DECIMAL(38, 21)), CAST({{1}} AS INT)) AS TEXT) AS DOUBLE) ELSE {_X} END"
)
"""Spark rounds the digits that it would print, so 1.005 gives 1.01."""
_NUMBER: tuple[Kind, ...] = ("number",)
_NUMBERS: tuple[Kind, ...] = ("number", "number")
_TEXTS: tuple[Kind, ...] = ("text", "text")
_DIVISION = Form(_NUMBERS, "number", f"{_X} / NULLIF({_Y}, 0)")
_LOGARITHM = f"LN(CASE WHEN {_X} > 0 THEN {_X} END)"
_LOWER = _cased("lower", _CASED_BY_CONTEXT)

FORMS: dict[str, list[Form]] = {
    "add": [Form(_NUMBERS, None, "{0} + {1}")],
    "sub": [Form(_NUMBERS, None, "{0} - {1}")],
    "mul": [Form(_NUMBERS, None, "{0} * {1}")],
    "neg": [Form(_NUMBER, None, "- {0}")],
    "div": [_DIVISION],
    "safedivide": [_DIVISION],
    "intdiv": [Form(_NUMBERS, "whole", "CAST(({0} - {0} % NULLIF({1}, 0)) // {1} AS BIGINT)")],
    "mod": [Form(_NUMBERS, None, "{0} % NULLIF({1}, 0)")],
    "abs": [Form(_NUMBER, None, "ABS({0})")],
    "sign": [Form(_NUMBER, "number", f"IF(ISNAN({_X}), {_NAN}, SIGN({_X}))")],
    "floor": [Form(_NUMBER, "whole", _to_whole("FLOOR"))],
    "ceil": [Form(_NUMBER, "whole", _to_whole("CEIL"))],
    "round": [
        Form(_NUMBER, "number", _ROUNDED.format("{0}", 0)),
        Form(_NUMBERS, "number", _ROUNDED, lambda literals: _is_count(literals[1], most=10)),
    ],
    "sqrt": [Form(_NUMBER, "number", f"SQRT(IF({_X} < 0, {_NAN}, {_X}))")],
    "exp": [Form(_NUMBER, "number", f"EXP({_X})")],
    "ln": [Form(_NUMBER, "number", _LOGARITHM)],
    "log1p": [Form(_NUMBER, "number", _LOGARITHM.format(f"{_X} + 1"))],
    "log": [
        Form(
            _NUMBERS,
            "number",
            f"LOG{base}(CASE WHEN {_Y} > 0 THEN {_Y} END)",
            lambda literals, base=base: literals[0] == base,  # type: ignore[misc]
        )
        for base in ("2", "10")
    ],
    "pow": [
        Form(
            _NUMBERS, "number", f"IF(ABS({_X}) = 1 AND NOT ISFINITE({_Y}), {_NAN}, POW({_X}, {_Y}))"
        )
    ],
    "isnan": [Form(_NUMBER, "boolean", f"COALESCE(ISNAN({_X}), FALSE)")],
    "and": [Form(("boolean", "boolean"), "boolean", "{0} AND {1}")],
    "or": [Form(("boolean", "boolean"), "boolean", "{0} OR {1}")],
    "not": [Form(("boolean",), "boolean", "NOT {0}")],
    "lower": [Form(("text",), "text", _LOWER)],
    "upper": [Form(("text",), "text", _cased("upper", _CASED_TO_SEVERAL))],
    "trim": [Form(("text",), "text", "TRIM({0}, ' ')")],
    "length": [Form(("text",), "whole", "LENGTH({0})")],
    "dpipe": [Form(_TEXTS, "text", "{0} || {1}")],
    "left": [
        Form(("text", "whole"), "text", "LEFT({0}, {1})", lambda literals: _is_count(literals[1]))
    ],
    "right": [
        Form(("text", "whole"), "text", "RIGHT({0}, {1})", lambda literals: _is_count(literals[1]))
    ],
    "substring": [
        Form(
            ("text", "whole"),
            "text",
            "SUBSTRING({0}, {1})",
            lambda literals: _is_count(literals[1], least=1),
        ),
        Form(
            ("text", "whole", "whole"),
            "text",
            "SUBSTRING({0}, GREATEST({1}, 1), {2})",
            lambda literals: all(map(_is_count, literals[1:])),
        ),
    ],
    "replace": [Form(("text", *_TEXTS), "text", "REPLACE({0}, {1}, {2})")],
    "contains": [Form(_TEXTS, "boolean", "CONTAINS({0}, {1})")],
    "startswith": [Form(_TEXTS, "boolean", "STARTS_WITH({0}, {1})")],
    "endswith": [Form(_TEXTS, "boolean", "ENDS_WITH({0}, {1})")],
    "like": [Form(_TEXTS, "boolean", "{0} LIKE {1}", lambda literals: _is_plain(literals[1]))],
    "ilike": [
        Form(
            _TEXTS,
            "boolean",
            f"({_LOWER}) LIKE ({_LOWER.format('{1}')})",
            lambda literals: _is_plain(literals[1]),
        )
    ],
    "regexplike": [
        Form(
            _TEXTS,
            "boolean",
            "REGEXP_MATCHES({0}, {1})",
            lambda literals: _is_shared_regex(literals[1]),
        )
    ],
    "regexpextract": [
        Form(
            (*_TEXTS, "whole"),
            "text",
            "REGEXP_EXTRACT({0}, {1}, CAST({2} AS INT))",
            lambda literals: _is_shared_regex(literals[1]) and _is_count(literals[2], most=9),
        )
    ],
    "regexpreplace": [
        Form(
            ("text", *_TEXTS),
            "text",
            "REGEXP_REPLACE({0}, {1}, '', 'g')",
            lambda literals: _is_shared_regex(literals[1]) and literals[2] == "",
        )
    ],
    "tsordstodate": [Form(("date",), "date", _DAY)],
    **{
        part: [Form(("date",), "whole", f"{part.upper()}({_DAY})")]
        for part in ("year", "quarter", "month", "day")
    },
    "lastday": [Form(("date",), "date", f"LAST_DAY({_DAY})")],
    "datediff": [Form(("date", "date"), "whole", f"{_DAY} - {_OTHER_DAY}")],
    "tsordsadd": [Form(("date", "number"), "date", f"{_DAY} + CAST({{1}} AS INT)")],
    "addmonths": [
        Form(("date", "whole"), "date", f"CAST({_DAY} + TO_MONTHS(CAST({{1}} AS INT)) AS DATE)")
    ],
    "monthsbetween": [Form(("date", "date"), "number", _MONTHS_BETWEEN)],
}
"""By sqlglot's name for the call, in lower case."""

_SPACE = r"[\x00-\x20]*"
_TEXT = "CAST({0} AS TEXT)"
_DOUBLE_TEXT = (
    rf"(?i)^{_SPACE}(?:([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)[df]?"
    rf"|([+-]?inf(?:inity)?|nan)){_SPACE}$"
)
_AS_DOUBLE = (
    f"TRY_CAST(REGEXP_EXTRACT({_TEXT}, '{_DOUBLE_TEXT}', 1) "
    f"|| REGEXP_EXTRACT({_TEXT}, '{_DOUBLE_TEXT}', 2) AS DOUBLE)"
)
"""DuckDB would also read 1_000."""


def _casts_to_whole(name: str) -> dict[tuple[Kind, str], tuple[Kind, str]]:
    """Spark cuts the fraction off, where DuckDB would round."""
    cut = f"IF(ABS({_X}) < {_EXACT}, TRY_CAST(TRUNC({_X}) AS {name}), TRY_CAST({{0}} AS {name}))"
    read = rf"TRY_CAST(REGEXP_EXTRACT({_TEXT}, '^{_SPACE}([+-]?\d+){_SPACE}$', 1) AS {name})"
    return {
        ("number", name): ("whole", f"CAST({cut} AS BIGINT)"),
        ("text", name): ("whole", f"CAST({read} AS BIGINT)"),
    }


CASTS: dict[tuple[Kind, str], tuple[Kind, str]] = {
    **_casts_to_whole("TINYINT"),
    **_casts_to_whole("SMALLINT"),
    **_casts_to_whole("INT"),
    **_casts_to_whole("BIGINT"),
    ("number", "DOUBLE"): ("number", _X),
    ("text", "DOUBLE"): ("number", _AS_DOUBLE),
    ("number", "BOOLEAN"): ("boolean", f"{_X} <> 0"),
    ("whole", "TEXT"): ("text", _TEXT),
    ("boolean", "TEXT"): ("text", _TEXT),
    ("text", "TEXT"): ("text", _TEXT),
    ("date", "DATE"): ("date", _DAY),
}
"""From a kind to a type: the kind that results, and SQL that is null where the cast fails."""
