"""A fitted forecaster with its cash rules: from raw rows of open loans to their expected money."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.groups import Grouped, fit_groups
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.reading import categories
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, loans_of, spells_of
from obligor.lending.cash_flows import CashRules, Flows, Loans, Totals
from obligor.lending.forecasters import HazardFitter, Hazards
from obligor.lending.registry import FORECASTERS
from obligor.lending.roll_rates import RollRates, owing, payments_behind
from obligor.lending.scenarios import Scenario
from obligor.settings.segments import Candidate

_CHUNK_MONTHS = 100_000  # Loans by months, so that a chunk's arrays stay in the processor's cache.
_LEAST_SEGMENT_EVENTS = 30  # With fewer charge-offs, a segment's own level is off by over a sixth.


@dataclass(frozen=True)
class ProjectedLoans:
    """Some loans under one scenario."""

    rows: np.ndarray
    loans: Loans
    scenario: Scenario
    totals: Totals
    flows: Flows
    spells: Spells
    """The loans as the hazards read them, as the next is the scenario."""
    economy: MacroSeries


@stored("forecast")
@dataclass(frozen=True)
class Forecast:
    design: Design
    grouped: Grouped
    rules: CashRules
    lgd: float | None = 1.0
    """None where each row has its own."""
    roll_rates: RollRates | None = None

    def parts(
        self, rows: ColumnBatch, scenarios: Sequence[Scenario], horizon: int | None = None
    ) -> Iterator[ProjectedLoans]:
        """In chunks of loans with about as long to run, so no array is rows by months."""
        if self.roll_rates:
            behind = payments_behind(rows)
            rows = owing(rows, behind)
        loans = loans_of(rows, self.lgd)
        spells = Spells.of(
            self.design.matrix(rows),
            start=loans.age,
            term=loans.term,
            origin=rows.number(columns.ORIGIN),
        )
        months = np.minimum(self.rules.months_left(loans), horizon or np.inf).astype(int)
        for index, model in self.grouped.split(rows):
            index = index[np.argsort(-months[index], kind="stable")]
            while len(index):
                longest = max(months[index[0]], 1)
                chunk, index = np.split(index, [_CHUNK_MONTHS // longest + 1])
                chunk_spells = spells.take(chunk)
                chunk_loans = loans.take(chunk)
                for scenario in scenarios:
                    probabilities = model.probabilities(chunk_spells, longest, scenario.economy)
                    if self.roll_rates:
                        probabilities = self.roll_rates.applied(probabilities, behind[chunk])
                    projection = self.rules.project(
                        chunk_loans, np.ascontiguousarray(probabilities)
                    )
                    yield ProjectedLoans(
                        chunk, chunk_loans, scenario, *projection, chunk_spells, scenario.economy
                    )

    def totals(self, rows: ColumnBatch, scenarios: Sequence[Scenario]) -> dict[str, np.ndarray]:
        """`Totals` by name. The scenarios' losses are weighted, not their inputs."""
        totals = np.zeros((len(Totals._fields), len(rows)))
        for part in self.parts(rows, scenarios):
            totals[:, part.rows] += part.scenario.weight * np.array(part.totals)
        return Totals(*totals)._asdict()


def fit_forecast(
    treatments: FittedTreatments,
    candidate: Candidate,
    fitter: HazardFitter,
    rules: CashRules,
    segmented: bool,
) -> Fit[Forecast]:
    """Runs on the rows of `BookAsOf.seen`."""
    forecaster = FORECASTERS[candidate.learner]
    design = treatments.raw if forecaster.reads_raw_columns else treatments.treated
    column = columns.GROUP if segmented else None

    def fit(rows: int) -> Fit[Hazards]:
        return forecaster.fit(fitter, TrainingSchema(design.names, rows), candidate.settings)

    segments = yield from categories(column)
    reading = partial(spells_of, design)
    grouped = yield from fit_groups(column, segments, reading, fit, _LEAST_SEGMENT_EVENTS)
    return Forecast(design, grouped, rules)


def oldest_ages(book: BookAsOf) -> Fit[dict[float, float]]:
    """For each term, the greatest age that any loan had reached."""

    def ages(rows: ColumnBatch) -> dict[tuple[float, float], int]:
        pairs = np.column_stack([columns.term_of(rows), rows.number(columns.STOP)])
        return dict.fromkeys(map(tuple, np.unique(pairs, axis=0).tolist()), 1)

    return dict(sorted((yield from through(book.histories, total(ages))) or ()))
