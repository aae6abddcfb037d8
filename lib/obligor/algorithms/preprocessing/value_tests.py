"""Tests on a raw column's value. Bins, reasons and the exports all speak in these."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.errors import ObligorError

MISSING = "missing"
OTHER = "(other)"
_COMPARISONS = {"<": np.less, ">=": np.greater_equal, ">": np.greater}


@stored("value_test")
@dataclass(frozen=True)
class ValueTest:
    """A missing value passes `missing` and no other test."""

    column: str
    operator: Literal["missing", "in", "<", ">=", ">"]
    numbers: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    is_text: bool = False

    def holds(self, rows: ColumnBatch) -> np.ndarray:
        if self.is_text:
            return rows.text(self.column).among(self.categories or [""])
        values = rows.number(self.column)
        if self.operator == "missing":
            return np.isnan(values)
        if self.operator == "in":
            return np.isin(values, self.numbers)
        return _COMPARISONS[self.operator](values, self.numbers[0])


class Rule(NamedTuple):
    """In a list of rules, a row takes the index of the first whose tests all hold."""

    tests: tuple[ValueTest, ...]
    target: int


def first_rule(rules: Sequence[Rule], rows: ColumnBatch) -> np.ndarray:
    """The position of each row's rule. The rules must cover every value."""
    positions = np.zeros(len(rows), np.intp)
    for position, rule in reversed(list(enumerate(rules))):
        holds = np.ones(len(rows), bool)
        for test in rule.tests:
            holds &= test.holds(rows)
        positions[holds] = position
    return positions


def in_range(column: str, lower: float, upper: float) -> tuple[ValueTest, ...]:
    """From `lower` up to, but without, `upper`."""
    tests = [ValueTest(column, ">=", (lower,)), ValueTest(column, "<", (upper,))]
    return tuple(test for test in tests if np.isfinite(test.numbers[0]))


def number_of(text: str, where: str) -> float | None:
    """A value as a config or a bin's label writes it. None is a missing one."""
    if text.strip().lower() == MISSING:
        return None
    try:
        return float(text.removeprefix("Special "))
    except ValueError:
        raise ObligorError(f"{where}: {text!r} is neither a number nor `missing`.") from None


def parse_tests(column: str, text: str, is_text: bool, where: str) -> tuple[ValueTest, ...]:
    """Reads `missing`, a category, a number, or a range such as `[0, 10)`."""
    if text.strip().lower() in (MISSING, ""):
        return (ValueTest(column, "missing", is_text=is_text),)
    if is_text:
        return (ValueTest(column, "in", categories=(text,), is_text=True),)
    ends = re.fullmatch(r"\[(.+),(.+)\)", text.strip())
    numbers = np.array([number_of(part, where) for part in (ends.groups() if ends else [text])])
    return in_range(column, *numbers.tolist()) if ends else (ValueTest(column, "in", (*numbers,)),)


def witnesses(column: str, rules: Iterable[Rule]) -> list[float] | list[str]:
    """Values of a column that between them take every path through these rules."""
    tests = [test for rule in rules for test in rule.tests if test.column == column]
    if any(test.is_text for test in tests):
        named = [category for test in tests for category in test.categories]
        return ["", OTHER + "".join(named), *named]
    edges = np.array([0.0, *(number for test in tests for number in test.numbers)])
    return [np.nan, *np.unique([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])]
