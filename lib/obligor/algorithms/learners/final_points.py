"""The one table that a points model is: calibrated, on the user's scale, and perhaps rounded."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.calibration import Calibration
from obligor.algorithms.learners.points import Characteristic, PointsScale, PointsTable
from obligor.algorithms.preprocessing.design import Design, Number, sources
from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.algorithms.preprocessing.unseen import LEAST_LEVEL_ROWS
from obligor.algorithms.preprocessing.value_tests import ValueTest, first_rule, witnesses
from obligor.algorithms.preprocessing.woe import bin_table
from obligor.algorithms.reasons import Reasons
from obligor.core.columns import ColumnBatch
from obligor.errors import ObligorError, suggest

_TIE_BREAK = 1e-7
"""Of a point. Engines order equal reasons differently, so no two references are quite alike."""


class Part(NamedTuple):
    """A column's share of a characteristic. Each column of a pair or a ratio answers for half."""

    column: str
    characteristic: int
    share: float


class Attribute(NamedTuple):
    """Rows that have one bin and one reason. A row takes the first whose tests all hold."""

    tests: tuple[ValueTest, ...]
    cell: int
    reason: int


def to_whole(points: np.ndarray) -> np.ndarray:
    """Halves go up, as they do in SQL."""
    return np.floor(points + 0.5)


@dataclass(frozen=True, eq=False)
class FinalPoints:
    """A row's score is the sum of one entry of each array of `points`, and nothing else."""

    design: Design
    fitted: PointsTable
    scale: PointsScale
    points: tuple[np.ndarray, ...]

    @staticmethod
    def of(
        design: Design,
        fitted: PointsTable,
        calibration: Calibration,
        scale: PointsScale,
        whole: bool = False,
        stated: Mapping[str, Mapping[str, float]] = {},
    ) -> "FinalPoints":
        """The base points are shared equally among the characteristics."""
        base = scale.points(calibration.apply(np.array(fitted.intercept)))
        points = [-scale.factor * calibration.slope * values for values in fitted.log_odds]
        shares = np.full(len(points), base / len(points))
        if whole:
            exact = points
            points = list(map(to_whole, exact))
            for before, after, counts in zip(exact, points, fitted.counts, strict=True):
                base += np.average(before - after, weights=counts.sum(axis=1))  # Keeps the mean.
            shares = (to_whole(base) + np.arange(len(points))) // len(points)
        final = FinalPoints(design, fitted, scale, tuple(map(np.add, points, shares)))
        for name, by_bin in stated.items():
            final._set(name, by_bin)
        return final

    def _set(self, name: str, by_bin: Mapping[str, float]) -> None:
        if name not in self.names:
            cause = self.fitted.dropped.get(name)
            hint = f" It was left out: {cause}." if cause else suggest(name, self.names)
            raise ObligorError(f"points.set: {name!r} is not in the scorecard.{hint}")
        index = self.names.index(name)
        for text, points in by_bin.items():
            self.points[index][self.characteristics[index].find(text, "points.set")] = points

    @property
    def characteristics(self) -> tuple[Characteristic, ...]:
        return self.fitted.characteristics

    @property
    def counts(self) -> tuple[np.ndarray, ...]:
        """The goods and bads of training, in each bin."""
        return self.fitted.counts

    @property
    def names(self) -> list[str]:
        return [characteristic.name for characteristic in self.characteristics]

    def cells(self, rows: ColumnBatch) -> np.ndarray:
        """Rows by characteristics: the index of each row's bin."""
        x = np.empty((len(rows), len(self.design.terms)), order="F")
        for column in {column for each in self.characteristics for column in each.columns}:
            x[:, column] = self.design.terms[column].values(rows)
        return np.array([characteristic.cell(x) for characteristic in self.characteristics]).T

    def by_characteristic(self, rows: ColumnBatch) -> np.ndarray:
        """Rows by characteristics: each row's points."""
        by_bin = zip(self.points, self.cells(rows).T, strict=True)
        return np.array([points[cells] for points, cells in by_bin]).T

    def score(self, rows: ColumnBatch) -> np.ndarray:
        return sum(self.by_characteristic(rows).T, np.zeros(len(rows)))

    def as_log_odds(self) -> PointsTable:
        """The same model in the form in which an ensemble's members score."""
        return replace(
            self.fitted,
            intercept=self.scale.log_odds(0.0),
            log_odds=tuple(-points / self.scale.factor for points in self.points),
            scale=self.scale,
        )

    @cached_property
    def parts(self) -> list[Part]:
        parts = []
        for index, characteristic in enumerate(self.characteristics):
            shares: dict[str, float] = defaultdict(float)
            for column in characteristic.columns:
                names = sources(self.design.terms[column])
                for name in names:
                    shares[name] += 1 / len(names) / len(characteristic.columns)
            parts += [Part(name, index, share) for name, share in shares.items()]
        return parts

    @property
    def ratios(self) -> list[Ratio]:
        """Those that have bins in the table."""
        columns = sorted({column for each in self.characteristics for column in each.columns})
        terms = (self.design.terms[column] for column in columns)
        return [term.ratio for term in terms if isinstance(term, Number) and term.ratio]

    def by_part(self, by_characteristic: np.ndarray) -> np.ndarray:
        """Shares out the last axis."""
        owners = [part.characteristic for part in self.parts]
        return by_characteristic[..., owners] * [part.share for part in self.parts]

    def mean_points(self) -> np.ndarray:
        tables = zip(self.points, self.counts, strict=True)
        return np.array([np.average(own, weights=counts.sum(axis=1)) for own, counts in tables])

    def most_points(self) -> np.ndarray:
        """Of the bins that some training row is in."""
        tables = zip(self.points, self.counts, strict=True)
        return np.array([own[counts.any(axis=1)].max() for own, counts in tables])

    def baselines(self, reference: np.ndarray, reasons: Reasons) -> np.ndarray:
        """For each part, the points below which it counts against a row."""
        order = np.argsort([reasons.by_column[part.column] for part in self.parts], kind="stable")
        return self.by_part(reference) - _TIE_BREAK * np.sqrt(np.argsort(order) + np.pi)

    def attributes(self, part: Part, reasons: Reasons) -> list[Attribute]:
        """The characteristic's bins, divided where the column's values are worded differently."""
        characteristic = self.characteristics[part.characteristic]
        binning = characteristic.rules()
        wording = reasons.rules(part.column)
        columns = list(dict.fromkeys([*(bins.column for bins in characteristic.bins), part.column]))
        grid = product(*(witnesses(name, [*binning, *wording]) for name in columns))
        rows = ColumnBatch.of(dict(zip(columns, map(list, zip(*grid, strict=True)), strict=True)))
        reached = set(zip(first_rule(binning, rows), first_rule(wording, rows), strict=True))
        attributes = []
        for bin_rule, reason_rule in sorted(reached):
            is_last = not any(own == bin_rule and other > reason_rule for own, other in reached)
            tests = binning[bin_rule].tests + (() if is_last else wording[reason_rule].tests)
            cell = binning[bin_rule].target
            attributes.append(Attribute(tests, cell, wording[reason_rule].target))
        return attributes

    def table(self, reasons: Reasons) -> pd.DataFrame:
        """A line for each bin that a value can fall in."""
        tables = []
        for index, characteristic in enumerate(self.characteristics):
            worded: dict[int, dict[int, None]] = {}
            for part in self.parts:
                if part.characteristic == index:
                    for attribute in reversed(self.attributes(part, reasons)):
                        worded.setdefault(attribute.cell, {})[attribute.reason] = None
            table = bin_table(characteristic.name, characteristic.labels(), self.counts[index])
            if len(characteristic.bins) == 1:
                (bins,) = characteristic.bins
                table = table.join(bins.extents())
                table["woe"] = bins.scorecard_woe(self.counts[index])
            table["points"] = self.points[index]
            table = table.loc[sorted(worded)]
            given = [worded[cell] for cell in table.index]
            table["reason"] = [" | ".join(reasons.texts[index] for index in own) for own in given]
            table["reason_code"] = [" | ".join(map(reasons.code, own)) for own in given]
            tables.append(table.rename(columns={"term": "column"}))
        order = ["column", "bin", "lower", "upper", "values", "points", "reason"]
        order += ["reason_code"] if reasons.codes else []
        order += ["rows", "bads", "bad_rate", "woe", "iv", "flag"]
        table = pd.concat(tables, ignore_index=True).reindex(columns=order)
        is_few = table["rows"].between(0, LEAST_LEVEL_ROWS, "neither")
        table.loc[is_few, ["bads", "bad_rate", "iv"]] = np.nan  # They could point to a borrower.
        return table.astype({"points": int}) if (table["points"] % 1 == 0).all() else table
