"""The first pass of every fit: what each raw column holds, and which rows can be learned from."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from obligor.algorithms.preprocessing.design import (
    Design,
    Inputs,
    IsCode,
    IsLevel,
    IsMissing,
    IsOther,
    LevelNumber,
    Number,
    Term,
)
from obligor.algorithms.preprocessing.unseen import (
    LEAST_LEVEL_ROWS,
    LEAST_TAIL_ROWS,
    Unseen,
    UnseenLevel,
    UnseenNumber,
)
from obligor.algorithms.solvers.compiled import add_scaled
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block, DeferredBlock, scramble
from obligor.core.columns import ColumnBatch, category_key
from obligor.core.passes import Fit, through, total
from obligor.errors import ObligorError
from obligor.schema.census import Spelling
from obligor.schema.settling import looks_like_amounts

MAX_COLUMNS = 5_000  # Their cross-products take 200 MB in each task.
MAX_CATEGORIES = 10_000  # With more, a column is an identifier, and its counts grow with the rows.
MAX_INDICATORS = 1_000  # Each is a dense column.
_TAIL_CATEGORIES = 10  # Fewer rare categories have each a risk of its own, not that of being rare.

# More copies of one row than this are a coincidence of coarse columns, not one borrower repeated.
_MOST_COPIES = 16


def looks_numeric(levels: Collection[str]) -> bool:
    """Whether a job would read these texts as amounts."""
    return looks_like_amounts([Spelling(level, rows=1, distinct=1) for level in levels])


@dataclass(frozen=True)
class NumberSummary:
    """Weights of present, missing and special values, and the range of the present ones."""

    present: float
    missing: float
    special: np.ndarray
    total: float
    least: float
    most: float

    def __add__(self, other: "NumberSummary") -> "NumberSummary":
        return NumberSummary(
            self.present + other.present,
            self.missing + other.missing,
            self.special + other.special,
            self.total + other.total,
            min(self.least, other.least),
            max(self.most, other.most),
        )

    @staticmethod
    def of(values: np.ndarray, weight: np.ndarray, codes: Sequence[float]) -> "NumberSummary":
        absent = np.isnan(values)
        missing = weight @ absent if absent.any() else 0.0
        special = np.array([weight @ (values == code) for code in codes])
        for code in codes:
            absent |= values == code
        if absent.any():
            present = np.flatnonzero(~absent)
            values = values[present]
            weight = weight[present]
        least = values.min(initial=np.inf)
        most = values.max(initial=-np.inf)
        return NumberSummary(weight.sum(), missing, special, weight @ values, least, most)

    @property
    def mean(self) -> float:
        if not self.present:
            return 0.0
        return float(np.clip(self.total / self.present, self.least, self.most))


@dataclass(frozen=True)
class LevelSummary:
    column: str
    spellings: Counter

    def __post_init__(self) -> None:
        if len(self.spellings) > MAX_CATEGORIES:
            raise ObligorError(
                f"Column {self.column!r} has more than {MAX_CATEGORIES:,} categories. If it holds "
                "numbers, cast it; if it is an identifier or free text, leave it out of the "
                "features."
            )

    def __add__(self, other: "LevelSummary") -> "LevelSummary":
        return LevelSummary(self.column, self.spellings + other.spellings)

    @staticmethod
    def of(column: str, columns: ColumnBatch, weight: np.ndarray) -> "LevelSummary":
        text = columns.text(column)
        spellings = Counter[str]()
        weights = np.bincount(text.codes, weight)
        for code in np.flatnonzero(weights):
            spellings[text.levels[code]] += weights[code]
        return LevelSummary(column, spellings)

    def weights(self) -> dict[str, float]:
        """Each category under its commonest spelling, commonest first."""

        def by_weight(counts: Mapping[str, float]) -> list[tuple[str, float]]:
            return sorted(counts.items(), key=lambda item: (-round(item[1], 6), item[0]))

        shown: dict[str, str] = {}
        merged: dict[str, float] = defaultdict(float)
        for spelling, weight in by_weight(self.spellings):
            merged[shown.setdefault(category_key(spelling), spelling)] += weight
        return dict(by_weight(merged))


@dataclass(frozen=True, eq=False)
class Roles:
    """The part that each raw column plays in a fit. `key` names a column of 64-bit hashes."""

    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    label: str
    weight: str | None = None
    key: str | None = None
    offset: str | None = None

    def weights(self, columns: ColumnBatch) -> np.ndarray:
        return columns.number(self.weight) if self.weight else np.ones(len(columns))

    def usable(self, columns: ColumnBatch) -> ColumnBatch:
        return columns.take(~np.isnan(columns.number(self.label)) & (self.weights(columns) > 0))


@dataclass(frozen=True, eq=False)
class DataProfile:
    roles: Roles
    rows: int
    """Those with a label and a positive weight. The rest are counted in `excluded`."""
    excluded: dict[str, int]
    label: NumberSummary
    numbers: dict[str, NumberSummary]
    levels: dict[str, dict[str, float]]
    special: dict[str, tuple[float, ...]]
    other_labels: int
    """Rows whose label is neither 0 nor 1."""

    def require_classes(self, label: str) -> None:
        if self.other_labels:
            raise ObligorError(
                f"Column {label!r} must hold only 0 and 1, where 1 is bad, but "
                f"{self.other_labels:,} rows have another value."
            )
        if self.label.least == self.label.most:
            raise ObligorError(
                f"Column {label!r} is {self.label.least:g} in every training row. Both classes "
                "are needed."
            )

    def shape(self, design: Design, binary: bool) -> TrainingSchema:
        special = dict.fromkeys(design.names, ()) | self.special
        return TrainingSchema(design.names, self.rows, binary, design.terms, special)

    def _unseen_numbers(self) -> dict[str, UnseenNumber]:
        unseen = {}
        for name, summary in self.numbers.items():
            codes = tuple(compress(self.special[name], summary.special == 0))
            if codes or not summary.missing:
                unseen[name] = UnseenNumber(not summary.missing, codes)
        return unseen

    def _rare_levels(self, name: str, known: Sequence[str]) -> list[str] | None:
        """The pooled categories that may be named, or None if they form a long tail.

        A new category belongs to such a tail, whose risk training has measured.
        """
        kept = set(known)
        pooled = {level: rows for level, rows in self.levels[name].items() if level not in kept}
        if len(pooled) >= _TAIL_CATEGORIES and sum(pooled.values()) >= LEAST_TAIL_ROWS:
            return None
        return [level for level, rows in pooled.items() if rows >= LEAST_LEVEL_ROWS]

    def unseen(self, known: Mapping[str, Sequence[str]]) -> dict[str, Unseen]:
        """For each column that can have any, the values of which these rows say nothing."""
        unseen: dict[str, Unseen] = dict(self._unseen_numbers())
        for name, levels in self.levels.items():
            rare = self._rare_levels(name, known[name])
            if rare is not None:
                unseen[name] = UnseenLevel((*known[name], *rare))
            elif "" not in levels:
                unseen[name] = UnseenLevel(None)
        return unseen

    def coded(self, known: Mapping[str, Sequence[str]]) -> Design:
        """One column for each raw one, with nothing taken out."""
        terms: list[Term] = list(map(Number, self.numbers))
        for name in self.levels:
            rare = tuple(filter(None, self._rare_levels(name, known[name]) or ()))
            terms.append(LevelNumber(name, (*filter(None, known[name]), *rare), len(rare)))
        return Design(tuple(terms))

    def design(self, known: Mapping[str, Sequence[str]], impute: bool) -> Design:
        """The columns as they are, with an indicator for every known category.

        With `impute`, for learners that need complete and independent columns, a missing number
        takes the mean and raises a flag, and the commonest category has no indicator.
        """
        terms: list[Term] = []
        for name, summary in self.numbers.items():
            terms.append(Number(name, self.special[name], summary.mean if impute else np.nan))
            terms += self.flags(name, missing=impute)
        for name in self.levels:
            terms += self.indicators(name, known[name], without_first=impute)
        design = Design(tuple(terms), self.unseen(known), tuple(map(self._mean, terms)))
        return design if impute else design.marked()

    def _mean(self, term: Term) -> float:
        """Of a term that `design` makes."""
        match term:
            case Number():
                return term.fill
            case IsMissing():
                rows = self.numbers[term.column].missing
            case IsCode():
                rows = self.numbers[term.column].special[self.special[term.column].index(term.code)]
            case IsLevel():
                rows = self.levels[term.column][term.level]
            case IsOther():
                rows = self.label.present - sum(
                    map(self.levels[term.column].__getitem__, term.known)
                )
        return float(rows / self.label.present)

    def flags(self, name: str, missing: bool) -> list[Term]:
        summary = self.numbers[name]
        seen = zip(self.special[name], summary.special, strict=True)
        flags: list[Term] = [IsCode(name, code) for code, weight in seen if weight]
        if missing and summary.missing and summary.present:
            flags.insert(0, IsMissing(name))
        return flags

    def indicators(self, name: str, known: Sequence[str], without_first: bool) -> list[Term]:
        terms: list[Term] = [IsLevel(name, level) for level in known]
        if len(known) < len(self.levels[name]):
            terms.append(IsOther(name, tuple(known)))
        return terms[1:] if without_first else terms

    def inputs(self, known: Mapping[str, Sequence[str]] | None = None) -> Inputs:
        """With the `known` categories, or else with all."""
        categories = {name: tuple(each) for name, each in (known or self.levels).items()}
        for name, levels in categories.items():
            if len(levels) > MAX_INDICATORS:
                raise ObligorError(
                    f"Column {name!r} has {len(levels):,} categories, and a model takes "
                    f"{MAX_INDICATORS:,}. Pool the rare ones with obligor.features.Treatments."
                )
        return Inputs(self.roles.numbers, categories, self._unseen_numbers())

    def row_keys(self, columns: ColumnBatch) -> np.ndarray:
        """The key column, or else a hash of the row that survives a change of its units."""
        if self.roles.key:
            return columns.integer(self.roles.key).view(np.uint64)
        position = np.zeros(len(columns))
        summaries = {**self.numbers, self.roles.label: self.label}
        for index, (name, summary) in enumerate(summaries.items(), 2):
            if summary.most > summary.least:
                factor = math.log(index + np.pi) / (summary.most - summary.least)
                add_scaled(position, columns.number(name), summary.least, factor, -np.e)
        for index, (name, levels) in enumerate(self.levels.items(), 2):
            text = columns.text(name)
            ranks = {category_key(level): rank for rank, level in enumerate(levels)}
            roots = np.sqrt([index * np.pi + ranks.get(key, -1) for key in text.keys])
            position += roots[text.codes]
        keys = scramble(np.rint(position * 2**18 + np.e).astype(np.int64).view(np.uint64))
        ordered = np.sort(keys)
        crowded = ordered[_MOST_COPIES:][ordered[_MOST_COPIES:] == ordered[:-_MOST_COPIES]]
        if len(crowded):
            order = np.lexsort((position, keys))
            copy = np.empty(len(keys), np.uint64)
            copy[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
            keys = np.where(np.isin(keys, crowded), scramble(keys + copy + keys.sum()), keys)
        return keys

    def sample(self, design: Design, wanted: int, seed: int) -> Fit[Block]:
        """About `wanted` rows of the design, from raw columns."""
        return through(partial(self.block, design), sample(self.shape(design, False), wanted, seed))

    def block(self, design: Design, columns: ColumnBatch) -> Block:
        columns = self.roles.usable(columns)
        label = columns.number(self.roles.label)
        weight = self.roles.weights(columns)
        offset = columns.number(self.roles.offset) if self.roles.offset else np.zeros(0)

        def matrix(rows: np.ndarray | None) -> np.ndarray:
            return design.training_matrix(columns if rows is None else columns.at(rows))

        return DeferredBlock.of(matrix, label, weight, self.row_keys(columns), offset)


def profile_data(
    roles: Roles, special_codes: Mapping[str, Sequence[float]] = {}
) -> Fit[DataProfile]:
    if len(roles.numbers) + len(roles.texts) > MAX_COLUMNS:
        raise ObligorError(f"There are more than {MAX_COLUMNS:,} features, which is the limit.")
    special = {
        name: tuple(dict.fromkeys([*special_codes.get(name, ()), *special_codes.get("*", ())]))
        for name in roles.numbers
    }
    summed = yield from total(_summarise, roles, special)
    counts, label, numbers, levels = summed or ({}, None, {}, {})
    counts = Counter(counts)
    if no_offset := counts["no offset"]:
        raise ObligorError(f"Column {roles.offset!r}: {no_offset:,} rows have no offset.")
    if bad_weight := counts["bad weight"]:
        raise ObligorError(
            f"Column {roles.weight!r}: {bad_weight:,} rows have a negative or missing weight. "
            "Correct them, or give them weight 0 to leave them out."
        )
    if label is None or not counts["rows"]:
        raise ObligorError(f"No row has a value of {roles.label!r} and a weight: nothing to fit.")
    excluded = {cause: counts[cause] for cause in ("missing label", "zero weight")}
    weights = {name: summary.weights() for name, summary in levels.items()}
    other_labels = counts["other label"]
    return DataProfile(
        roles, counts["rows"], excluded, label, numbers, weights, special, other_labels
    )


def _summarise(roles: Roles, special: dict[str, tuple[float, ...]], columns: ColumnBatch) -> tuple:
    labelled = ~np.isnan(columns.number(roles.label))
    weight = roles.weights(columns)
    usable = roles.usable(columns)
    label = usable.number(roles.label)
    marks = {
        "rows": len(usable),
        "missing label": ~labelled,
        "zero weight": labelled & (weight == 0),
        "bad weight": labelled & ~(weight >= 0),
        "no offset": np.isnan(usable.number(roles.offset)) if roles.offset else 0,
        "other label": (label != 0) & (label != 1),
    }
    weight = roles.weights(usable)
    return (
        {name: int(np.sum(marked)) for name, marked in marks.items()},
        NumberSummary.of(label, weight, ()),
        {name: NumberSummary.of(usable.number(name), weight, special[name]) for name in special},
        {name: LevelSummary.of(name, usable, weight) for name in roles.texts},
    )
