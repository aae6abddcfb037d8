"""A query built as a chain of steps, each of which adds columns to the one before."""

import math
from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from obligor.errors import ObligorError

DIALECTS = ("spark", "duckdb")
_LARGEST = "1.7976931348623157E308"


def number(value: float) -> str:
    """Every digit, with an exponent, which makes a literal a double and not a decimal."""
    text = (
        repr(float(value)).upper()
        if math.isfinite(value)
        else _LARGEST
        if value > 0
        else f"-{_LARGEST}"
    )
    text = text if "E" in text else f"{text}E0"
    return f"({text})" if text.startswith("-") else text


def summed(parts: Sequence[str]) -> str:
    """As a balanced tree, since parsers recurse once for each term of a flat sum."""
    if len(parts) <= 16:
        return f"({' + '.join(parts)})" if parts else number(0)
    half = len(parts) // 2
    return f"({summed(parts[:half])} + {summed(parts[half:])})"


def weighted(constant: float, weights: Iterable[float], columns: Iterable[str]) -> str:
    products = [
        f"{number(weight)} * {column}"
        for weight, column in zip(weights, columns, strict=True)
        if weight
    ]
    return summed([number(constant), *products])


def cases(branches: Sequence[tuple[str, str]], otherwise: str | None = None) -> str:
    if not branches:
        return otherwise or "NULL"
    tests = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {tests}{f' ELSE {otherwise}' if otherwise else ''} END"


def clipped(value: str, least: float, most: float) -> str:
    """`value` is never null here: dialects disagree on what LEAST makes of a null."""
    value = f"GREATEST({value}, {number(least)})" if least > -math.inf else f"({value})"
    return f"LEAST({value}, {number(most)})" if most < math.inf else value


def finite(value: str) -> str:
    """Null for NaN and infinity. In both dialects NaN is larger than any number."""
    return f"CASE WHEN ABS({value}) <= {_LARGEST} THEN {value} END"


def chance(log_odds: str) -> str:
    return f"1 / (1 + EXP(-{clipped(log_odds, -700, math.inf)}))"


class Query:
    def __init__(self, dialect: str, table: str) -> None:
        if dialect not in DIALECTS:
            raise ObligorError(f"{dialect!r} is not a dialect. They are: {', '.join(DIALECTS)}.")
        try:
            self._source = exp.to_table(table, dialect=dialect).sql(dialect, identify=True)
        except (SqlglotError, ValueError):
            raise ObligorError(f"{table!r} is not a table's name.") from None
        self.dialect = dialect
        self._steps: list[str] = []
        self._made = 0

    def quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def text(self, value: str) -> str:
        literal = exp.Literal.string(value).sql(self.dialect)
        # Spark replaces ${name} before it parses, in literals too.
        return literal.replace("${", r"\u0024{") if self.dialect == "spark" else literal

    def add(self, expressions: Sequence[str]) -> list[str]:
        """Makes a column of each expression, and returns their names."""
        names = [f"_v{self._made + place}" for place in range(len(expressions))]
        if names:
            self._made += len(names)
            columns = ",\n    ".join(
                f"{sql} AS {name}" for sql, name in zip(expressions, names, strict=True)
            )
            step = f"_step{len(self._steps) + 1}"
            self._steps.append(f"{step} AS (\n  SELECT *,\n    {columns}\n  FROM {self._source})")
            self._source = step
        return names

    def select(self, kept: Iterable[str], outputs: Mapping[str, str]) -> str:
        columns = [
            *map(self.quoted, kept),
            *(f"{sql} AS {self.quoted(name)}" for name, sql in outputs.items()),
        ]
        steps, columns_text = ",\n".join(self._steps), ",\n  ".join(columns)
        return f"WITH {steps}\nSELECT\n  {columns_text}\nFROM {self._source}"
