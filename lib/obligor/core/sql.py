"""Arithmetic as SQL text that means the same in every dialect."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

LARGEST = "1.7976931348623157E308"
"""The largest double. It stands in for infinity, which has no literal."""
_FLAT_TERMS = 16  # A sum of so few is easier to read flat, and troubles no parser.


def number(value: float) -> str:
    """Every digit, with an exponent, which makes a literal a double and not a decimal."""
    if not math.isfinite(value):
        return LARGEST if value > 0 else f"(-{LARGEST})"
    text = repr(float(value)).upper()
    text = text if "E" in text else f"{text}E0"
    return f"({text})" if text.startswith("-") else text


def summed(parts: Sequence[str]) -> str:
    """As a balanced tree, since parsers recurse once for each term of a flat sum."""
    if len(parts) <= _FLAT_TERMS:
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
    return f"CASE WHEN ABS({value}) <= {LARGEST} THEN {value} END"


def probability(log_odds: str) -> str:
    return f"1 / (1 + EXP(-{clipped(log_odds, -700, math.inf)}))"


class QueryBuilder(Protocol):
    """A query to which a model can add the columns that it needs."""

    def add(self, expressions: Sequence[str]) -> list[str]:
        """Makes a column of each expression, and returns their names."""
