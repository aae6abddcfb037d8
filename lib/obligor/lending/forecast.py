"""A fitted forecaster with its cash rules: from raw rows of open loans to their expected money."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.groups import Grouped, fit_groups
from obligor.algorithms.survival.reading import categories
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.lending.book import (
    AMOUNT,
    CHARGED_OFF,
    GROUP,
    LOST,
    ORIGIN,
    RATE,
    STATUS,
    STOP,
    Book,
    loans_of,
    spells_of,
    term_of,
)
from obligor.lending.cash_flows import TOTALS, CashRules, Loans, payment
from obligor.lending.forecasters import Setting, fit_forecaster
from obligor.lending.scenarios import Scenario
from obligor.settings.segments import Candidate

_CHUNK_MONTHS = 100_000
_LEAST_GROUP_EVENTS, _LEAST_EXPOSURE_LOANS = 30, 30


@dataclass(frozen=True)
class Projected:
    """Some loans under one scenario."""

    rows: np.ndarray
    loans: Loans
    scenario: Scenario
    totals: np.ndarray
    flows: np.ndarray


@stored("forecast")
@dataclass(frozen=True)
class Forecast:
    design: Design
    grouped: Grouped
    rules: CashRules
    lgd: float | None = 1.0
    """None where each row has its own."""

    def parts(
        self, rows: ColumnBatch, scenarios: Sequence[Scenario], horizon: int | None = None
    ) -> Iterator[Projected]:
        """In chunks of loans with about as long to run, so no array is rows by months."""
        loans = loans_of(rows, self.lgd)
        spells = Spells.of(
            self.design.matrix(rows), start=loans.age, term=loans.term, origin=rows.number(ORIGIN)
        )
        months = np.minimum(self.rules.months_left(loans), horizon or np.inf).astype(int)
        for index, model in self.grouped.split(rows):
            index = index[np.argsort(-months[index], kind="stable")]
            while len(index):
                longest = max(months[index[0]], 1)
                chunk, index = np.split(index, [_CHUNK_MONTHS // longest + 1])
                own_spells, own_loans = spells.take(chunk), loans.take(chunk)
                for scenario in scenarios:
                    chances = model.chances(own_spells, longest, scenario.economy)
                    money = self.rules.project(own_loans, np.ascontiguousarray(chances))
                    yield Projected(chunk, own_loans, scenario, *money)

    def totals(self, rows: ColumnBatch, scenarios: Sequence[Scenario]) -> dict[str, np.ndarray]:
        """The scenarios' losses are weighted, not their inputs."""
        totals = np.zeros((len(TOTALS), len(rows)))
        for part in self.parts(rows, scenarios):
            totals[:, part.rows] += part.scenario.weight * part.totals
        return dict(zip(TOTALS, totals, strict=True))


def fit_forecast(
    treatments: FittedTreatments,
    candidate: Candidate,
    setting: Setting,
    rules: CashRules,
    segmented: bool,
    alive: bool,
) -> Fit[Forecast]:
    """Runs on the rows of `Book.seen`."""
    trees = candidate.learner in ("boosted_hazards", "survival_forest")
    design, column = treatments.raw if trees else treatments.treated, GROUP if segmented else None

    def fit(rows: int) -> Fit[object]:
        return fit_forecaster(
            TrainingSchema(design.names, rows), candidate.settings, setting, alive
        )

    groups = yield from categories(column)
    reading = partial(spells_of, design)
    return Forecast(
        design, (yield from fit_groups(column, groups, reading, fit, _LEAST_GROUP_EVENTS)), rules
    )


def with_arrears(book: Book, rules: CashRules) -> Fit[CashRules]:
    """Borrowers who fail have often fallen behind first, so they owe more than the schedule."""

    def sums(rows: ColumnBatch) -> np.ndarray:
        known = (rows.number(STATUS) == CHARGED_OFF) & ~np.isnan(rows.number(LOST))
        rows = rows.take(known & np.isfinite(term_of(rows)))
        owed, rate = book.scheduled_loss(rows), rows.number(RATE)
        month_before = (owed + payment(rows.number(AMOUNT), rate, term_of(rows))) / (1 + rate / 12)
        return np.array([len(rows), (rows.number(LOST) - owed).sum(), (month_before - owed).sum()])

    found = yield from through(book.histories, total(sums))
    if found is None or found[0] < _LEAST_EXPOSURE_LOANS or not found[2]:
        return rules
    return replace(rules, arrears=float(found[1] / found[2]))


def oldest_ages(book: Book) -> Fit[dict[float, float]]:
    """For each term, the greatest age that any loan had reached."""

    def ages(rows: ColumnBatch) -> dict[tuple[float, float], int]:
        pairs = np.unique(np.column_stack([term_of(rows), rows.number(STOP)]), axis=0)
        return dict.fromkeys(map(tuple, pairs.tolist()), 1)

    return dict(sorted((yield from through(book.histories, total(ages))) or ()))
