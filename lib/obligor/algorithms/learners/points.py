"""A model that is a sum of table look-ups, and so can be printed as points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.value_tests import Rule
from obligor.algorithms.preprocessing.woe import bin_table
from obligor.core.blocks import Block
from obligor.core.sql import QueryBuilder, cases, number, summed
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.learners import PointsSettings


@stored("points_scale")
@dataclass(frozen=True)
class PointsScale:
    """Points = offset - factor * log odds of bad, so more points mean less risk."""

    offset: float
    factor: float

    @staticmethod
    def of(settings: PointsSettings) -> "PointsScale":
        factor = settings.pdo / np.log(2)
        offset = settings.base_score - factor * np.log(settings.base_odds)
        return PointsScale(float(offset), float(factor))

    def points(self, log_odds: Any) -> Any:
        return self.offset - self.factor * log_odds

    def log_odds(self, points: Any) -> Any:
        return (self.offset - points) / self.factor


@stored("characteristic")
@dataclass(frozen=True)
class Characteristic:
    """The cells of one column's bins, or of a pair's."""

    columns: tuple[int, ...]
    bins: tuple[Bins, ...]

    @property
    def name(self) -> str:
        return " x ".join(binning.column for binning in self.bins)

    @property
    def size(self) -> int:
        return int(np.prod([binning.size for binning in self.bins]))

    def cell(self, x: np.ndarray) -> np.ndarray:
        cell = np.zeros(len(x), np.intp)
        for column, bins in zip(self.columns, self.bins, strict=True):
            cell = cell * bins.size + bins.index(x[:, column])
        return cell

    def cell_sql(self, x: Sequence[str]) -> str:
        axes = zip(self.columns, self.bins, strict=True)
        first, *second = (bins.index_sql(x[column]) for column, bins in axes)
        return f"{self.bins[1].size} * {first} + {second[0]}" if second else first

    def count(self, block: Block) -> np.ndarray:
        cell = 2 * self.cell(block.x) + block.y.astype(np.intp)
        return np.bincount(cell, block.weight, 2 * self.size).reshape(-1, 2)

    def rules(self) -> list[Rule]:
        """What `cell` does, as tests on the raw columns."""
        rules = [Rule((), 0)]
        for bins in self.bins:
            rules = [
                Rule(outer.tests + inner.tests, outer.target * bins.size + inner.target)
                for outer, inner in product(rules, bins.rules())
            ]
        return rules

    def find(self, text: str, where: str) -> int:
        """The cell with this label, or that holds this value."""
        labels = self.labels()
        is_value = len(self.bins) == 1 and not text.startswith("[")
        if text in labels and text != "Missing":  # Missing values may share another bin.
            return labels.index(text)
        if not is_value:
            raise ObligorError(f"{where}: {self.name} has no bin {text}, but {'; '.join(labels)}.")
        return self.bins[0].index_of(self.bins[0].value_of(text, where))

    def labels(self) -> list[str]:
        return [
            " and ".join(cell) for cell in product(*(binning.labels() for binning in self.bins))
        ]


@stored("points_table")
@dataclass(frozen=True, kw_only=True)
class PointsTable(Fitted):
    intercept: float
    characteristics: tuple[Characteristic, ...]
    log_odds: tuple[np.ndarray, ...]
    counts: tuple[np.ndarray, ...]
    scale: PointsScale
    regression: Fitted | None = None
    """For a scorecard, the logistic regression on weights of evidence."""
    likely_codes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Values that look like special codes, though none was declared."""

    def _tables(self) -> Iterator[tuple[Characteristic, np.ndarray, np.ndarray]]:
        return zip(self.characteristics, self.log_odds, self.counts, strict=True)

    def predict(self, x: np.ndarray) -> np.ndarray:
        scores = np.full(len(x), self.intercept)
        for characteristic, values in zip(self.characteristics, self.log_odds, strict=True):
            scores += values[characteristic.cell(x)]
        return scores

    def contributions(self, x: np.ndarray) -> np.ndarray:
        shares = np.zeros(x.shape, order="F")
        for characteristic, values, counts in self._tables():
            above_mean = values[characteristic.cell(x)] - np.average(
                values, weights=counts.sum(axis=1)
            )
            shares[:, characteristic.columns] += (above_mean / len(characteristic.columns))[:, None]
        return shares

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        cells = query.add([characteristic.cell_sql(x) for characteristic in self.characteristics])
        lookups = [
            cases([(f"{cell} = {index}", number(value)) for index, value in enumerate(values)])
            for cell, values in zip(cells, self.log_odds, strict=True)
        ]
        return summed([number(self.intercept), *query.add(lookups)])

    def describe(self) -> dict[str, object]:
        return {
            "description": f"A points table of {len(self.characteristics)} characteristics",
            "left_out": "; ".join(f"{name}: {cause}" for name, cause in self.dropped.items()),
        }

    def summary(self) -> pd.DataFrame:
        """The points table. A row's points, with the base points, add up to its score."""
        base = {"term": ["(base points)"], "points": self.scale.points(np.array([self.intercept]))}
        parts = [pd.DataFrame(base)]
        for characteristic, values, counts in self._tables():
            table = bin_table(characteristic.name, characteristic.labels(), counts)
            parts.append(table.assign(points=0.0 - self.scale.factor * values))
        order = ["bin", "rows", "bads", "bad_rate", "woe", "iv", "points", "flag"]
        return pd.concat(parts).set_index("term").reindex(columns=order)
