"""From raw columns to a model's input matrix. Each term is plain data that makes one column."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.algorithms.preprocessing.unseen import UNSEEN, Unseen, UnseenNumber
from obligor.algorithms.solvers.compiled import filled_and_capped, without_code
from obligor.core.columns import ColumnBatch, category_key
from obligor.core.stored import stored


class Transform(NamedTuple):
    apply: Callable[[np.ndarray], np.ndarray]
    written: str


TRANSFORMS = {
    "log": Transform(np.log, "log"),
    "root": Transform(np.sqrt, "sqrt"),
    "square": Transform(np.square, "square"),
    "reciprocal": Transform(np.reciprocal, "reciprocal"),
}


@stored("number")
@dataclass(frozen=True)
class Number:
    """In order: special codes become missing, missing is filled, then caps, then the transform."""

    column: str
    special: tuple[float, ...] = ()
    fill: float = np.nan
    floor: float = -np.inf
    cap: float = np.inf
    transform: str | None = None
    shift: float = 0.0
    ratio: Ratio | None = None
    """If set, `column` is its name, and it gives the values."""

    @property
    def name(self) -> str:
        if self.transform is None:
            return self.column
        shift = f" {'-' if self.shift < 0 else '+'} {abs(self.shift):.6g}" if self.shift else ""
        return f"{TRANSFORMS[self.transform].written}({self.column}{shift})"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        values = self.ratio.values(columns) if self.ratio else columns.number(self.column)
        for code in self.special:
            values = without_code(values, float(code))
        if not np.isnan(self.fill) or self.floor > -np.inf or self.cap < np.inf:
            values = filled_and_capped(values, *map(float, (self.fill, self.floor, self.cap)))
        return TRANSFORMS[self.transform].apply(values + self.shift) if self.transform else values


@stored("is_missing")
@dataclass(frozen=True)
class IsMissing:
    column: str

    @property
    def name(self) -> str:
        return f"{self.column} is missing"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        return np.isnan(columns.number(self.column))


@stored("is_code")
@dataclass(frozen=True)
class IsCode:
    column: str
    code: float

    @property
    def name(self) -> str:
        return f"{self.column} is code {self.code:.15g}"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        return columns.number(self.column) == self.code


@stored("at_least")
@dataclass(frozen=True)
class AtLeast:
    column: str
    cut: float
    special: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.column} >= {self.cut:.10g}"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        return Number(self.column, self.special).values(columns) >= self.cut


@stored("is_level")
@dataclass(frozen=True)
class IsLevel:
    """One category. The empty level is a missing one."""

    column: str
    level: str

    @property
    def name(self) -> str:
        return f"{self.column}={self.level}" if self.level else f"{self.column} is missing"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        return columns.text(self.column).among([self.level])


@stored("is_other")
@dataclass(frozen=True)
class IsOther:
    """Any category but the known ones: rare in training, or never seen."""

    column: str
    known: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.column}=(other)"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        return ~columns.text(self.column).among(self.known)


@stored("level_number")
@dataclass(frozen=True)
class LevelNumber:
    """A category's index among the known ones, one more for any other, and NaN for missing."""

    column: str
    known: tuple[str, ...]
    pooled: int = 0
    """This many of the last are rare, and share a bin."""

    @property
    def name(self) -> str:
        return self.column

    def values(self, columns: ColumnBatch) -> np.ndarray:
        text = columns.text(self.column)
        indices = {category_key(level): index for index, level in enumerate(self.known)} | {
            "": np.nan
        }
        return np.array([indices.get(key, len(self.known)) for key in text.keys], float)[text.codes]


@stored("product")
@dataclass(frozen=True)
class Product:
    """Both factors are centred, which keeps the product from repeating them."""

    left: Any
    right: Any
    left_centre: float
    right_centre: float

    @property
    def name(self) -> str:
        return f"{self.left.name} x {self.right.name}"

    def values(self, columns: ColumnBatch) -> np.ndarray:
        left = self.left.values(columns)
        right = self.right.values(columns)
        return (left - self.left_centre) * (right - self.right_centre)


Term: TypeAlias = Number | AtLeast | IsMissing | IsCode | IsLevel | IsOther | LevelNumber | Product


def sources(term: Term) -> tuple[str, ...]:
    """The raw columns that a term reads."""
    if isinstance(term, Product):
        return term.left.column, term.right.column
    return term.ratio.columns if isinstance(term, Number) and term.ratio else (term.column,)


@stored("design")
@dataclass(frozen=True, eq=False)
class Design:
    """The terms, and what they become where a raw column has a value that training never saw."""

    terms: tuple[Term, ...]
    unseen: dict[str, Unseen] = field(default_factory=dict)
    neutral: tuple[float, ...] = ()
    """For each term: its mean in training, or `UNSEEN` for trees."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms)

    def marked(self) -> "Design":
        """The same for trees, to which a mean is no more neutral than any other value."""
        return replace(self, neutral=(UNSEEN,) * len(self.terms))

    def with_ratios(self, ratios: Sequence[Ratio]) -> "Design":
        """For trees and bins, which take them as they are."""
        terms = (*self.terms, *(Number(ratio.name, ratio=ratio) for ratio in ratios))
        return Design(terms, self.unseen).marked() if self.neutral else Design(terms)

    def without_ratios(self) -> "Design":
        plain = (term for term in self.terms if not (isinstance(term, Number) and term.ratio))
        return self.select({term.name for term in plain})

    def select(self, names: Collection[str]) -> "Design":
        kept = [name in names for name in self.names]
        terms = tuple(compress(self.terms, kept))
        return Design(terms, self.unseen, tuple(compress(self.neutral, kept)))

    def training_matrix(self, columns: ColumnBatch) -> np.ndarray:
        """Spares the search for unseen values, on rows that define what is seen."""
        x = np.empty((len(columns), len(self.terms)), order="F")
        for index, term in enumerate(self.terms):
            x[:, index] = term.values(columns)
        return x

    def matrix(self, columns: ColumnBatch) -> np.ndarray:
        x = self.training_matrix(columns)
        unseen_rows = cache(lambda name: np.flatnonzero(self.unseen[name].rows(name, columns)))
        for index, neutral in enumerate(self.neutral):
            for name in self.unseen.keys() & sources(self.terms[index]):
                x[unseen_rows(name), index] = neutral
        return x

    def ownership(self, columns: Sequence[str]) -> np.ndarray:
        """Terms by raw columns: the share of each term that belongs to each column."""
        shares = np.zeros((len(self.terms), len(columns)))
        for index, term in enumerate(self.terms):
            for name in sources(term):
                shares[index, columns.index(name)] += 1 / len(sources(term))
        return shares


@stored("inputs")
@dataclass(frozen=True)
class Inputs:
    """The raw columns that a model reads, and the categories that it can tell apart."""

    numbers: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]
    unseen_numbers: dict[str, UnseenNumber] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.numbers, *self.levels)

    def unseen(self, name: str, columns: ColumnBatch) -> np.ndarray:
        """The rows with a rare or new category, or with a blank or code that training never saw."""
        if name in self.unseen_numbers:
            return self.unseen_numbers[name].rows(name, columns)
        return ~columns.text(name).among(self.levels[name])

    def count_unseen(self, columns: ColumnBatch) -> dict[str, int]:
        """For every text column, and for each number that has any."""
        names = (*self.levels, *self.unseen_numbers)
        counts = {name: int(self.unseen(name, columns).sum()) for name in names}
        return {name: count for name, count in counts.items() if count or name in self.levels}
