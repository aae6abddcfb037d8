"""A fitted forecaster with its cash rules: from raw rows of open loans to their expected money."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.preprocessing.design import Design, sources
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.grid import share
from obligor.algorithms.survival.groups import Grouped, fit_groups
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.reading import categories
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, loans_of, spells_of
from obligor.lending.card_exposure import Accounts, CardExposure
from obligor.lending.cards import PaymentRates
from obligor.lending.cash_flows import CashRules, Flows, Loans, Totals
from obligor.lending.forecasters import HazardFitter, Hazards
from obligor.lending.lgd import LgdModel
from obligor.lending.moving import MovingFeature, episodes, months_ahead
from obligor.lending.registry import FORECASTERS
from obligor.lending.roll_rates import RollRates, owing, payments_behind
from obligor.lending.scenario_effects import ScenarioEffects, fit_scenario_effects
from obligor.lending.scenarios import Scenario
from obligor.lending.series import LaggedSeries, lagged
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
    """The loans as the hazards read them, as the next is the scenario. With moving features,
    each month of each loan is a row."""
    economy: MacroSeries
    lgd: np.ndarray
    """Loans by months, or by one if it does not move. `loans.lgd` is each one's mean."""


@stored("forecast")
@dataclass(frozen=True)
class Forecast:
    design: Design
    grouped: Grouped
    rules: CashRules
    lgd: float | LgdModel | None = 1.0
    """None where each row has its own."""
    roll_rates: RollRates | None = None
    series: tuple[LaggedSeries, ...] | None = None
    """What the hazard model reads of a scenario. None is every series as it is."""
    moving: tuple[MovingFeature, ...] = ()
    """The hazard model's last columns."""
    effects: ScenarioEffects | None = None
    payment_rates: PaymentRates | None = None
    exposure: CardExposure | None = None

    @property
    def mean_lgd(self) -> float | None:
        return self.lgd.mean if isinstance(self.lgd, LgdModel) else self.lgd

    def with_drawings(self) -> "Forecast":
        """The same, but counting what revolving accounts go on to draw, if that was learned."""
        return replace(self, exposure=self.exposure and replace(self.exposure, run_off=None))

    def raw_columns(self) -> set[str]:
        """All that it reads of an instalment loan, besides its terms and segment."""
        moving = self.effects.columns.moving if self.effects else self.moving
        names = {name for term in self.design.terms for name in sources(term)}
        names |= {feature.measured.column for feature in moving}
        names |= self.lgd.columns.raw if isinstance(self.lgd, LgdModel) else set()
        return names - {columns.BALANCE}

    def loss_columns(self) -> set[str]:
        """Those that LGD and the payment rates read."""
        names = self.lgd.columns.raw if isinstance(self.lgd, LgdModel) else set()
        column = self.payment_rates.column if self.payment_rates else None
        return names | {column} if column else names

    def loans(self, rows: ColumnBatch) -> Loans:
        loans = loans_of(rows, self.mean_lgd)
        if self.payment_rates and np.isinf(loans.term).any():
            return replace(loans, paydown=self.payment_rates.of(rows))
        return loans

    def months_left(self, loans: Loans, horizon: int | None = None) -> np.ndarray:
        if self.exposure and self.payment_rates and loans.paydown is not None:
            # An account that pays in full can still draw and fail, so it lasts as long as most.
            loans = replace(loans, paydown=np.minimum(loans.paydown, self.payment_rates.usual))
        months = self.rules.months_left(loans)
        if horizon and self.exposure:  # A back-test counts all that an account goes on to lose.
            months[np.isinf(loans.term)] = horizon
        return np.minimum(months, horizon) if horizon else months

    def _spells(self, rows: ColumnBatch) -> Spells:
        """Of open loans, from their present age."""
        return Spells.of(
            self.design.matrix(rows),
            start=rows.number(columns.AGE),
            term=columns.term_of(rows),
            origin=rows.number(columns.ORIGIN),
        )

    def _for_hazards(
        self, rows: ColumnBatch, spells: Spells, months: int, economy: MacroSeries
    ) -> Spells:
        return months_ahead(self.moving, economy, rows, spells, months) if self.moving else spells

    def _adjusted(
        self, probabilities: np.ndarray, rows: ColumnBatch, spells: Spells, economy: MacroSeries
    ) -> np.ndarray:
        if self.effects:
            probabilities = self.effects.applied(probabilities, rows, spells, economy)
        if self.roll_rates:
            probabilities = self.roll_rates.applied(probabilities, payments_behind(rows))
        return np.ascontiguousarray(probabilities)

    def _exposure(self, loans: Loans, months: int) -> np.ndarray | None:
        if not self.exposure or loans.paydown is None:
            return None
        accounts = Accounts(loans.owed(), loans.amount, loans.paydown)
        exposure = self.exposure.predict(accounts, months, self.rules.lag)
        return np.where(np.isinf(loans.term)[:, None], exposure, np.nan)

    def parts(
        self, rows: ColumnBatch, scenarios: Sequence[Scenario], horizon: int | None = None
    ) -> Iterator[ProjectedLoans]:
        """In chunks of loans with about as long to run, so no array is rows by months."""
        if self.roll_rates:
            rows = owing(rows, payments_behind(rows))
        all_loans = self.loans(rows)
        all_spells = self._spells(rows)
        months = self.months_left(all_loans, horizon)
        for chunk, model, longest in _chunks(self.grouped, rows, months):
            own = rows.at(chunk)
            spells = all_spells.take(chunk)
            loans = all_loans.take(chunk)
            exposure = self._exposure(loans, longest)
            lgd = loans.lgd[:, None]
            for scenario in scenarios:
                economy = scenario.economy
                series = lagged(economy, self.series)
                read = self._for_hazards(own, spells, longest, economy)
                probabilities = model.probabilities(read, 1 if self.moving else longest, series)
                probabilities = probabilities.reshape(-1, len(chunk), longest)
                probabilities = self._adjusted(probabilities, own, spells, economy)
                if isinstance(self.lgd, LgdModel):
                    lgd = self.lgd.predict(own, loans.age, longest, economy)
                totals, flows = self.rules.project(
                    loans, probabilities, months[chunk], lgd, exposure
                )
                if isinstance(self.lgd, LgdModel):
                    charged_off = flows.charge_off.sum(axis=1)
                    loans = replace(loans, lgd=share(totals.expected_loss, charged_off))
                yield ProjectedLoans(chunk, loans, scenario, totals, flows, read, series, lgd)

    def totals(self, rows: ColumnBatch, scenarios: Sequence[Scenario]) -> dict[str, np.ndarray]:
        """`Totals` by name. The scenarios' losses are weighted, not their inputs."""
        totals = np.zeros((len(Totals._fields), len(rows)))
        for part in self.parts(rows, scenarios):
            totals[:, part.rows] += part.scenario.weight * np.array(part.totals)
        return Totals(*totals)._asdict()


def _chunks(
    grouped: Grouped, rows: ColumnBatch, months: np.ndarray
) -> Iterator[tuple[np.ndarray, Hazards, int]]:
    """Row numbers, the model that serves them, and the most months that any of them needs."""
    for index, model in grouped.split(rows):
        index = index[np.argsort(-months[index], kind="stable")]
        while len(index):
            longest = max(months[index[0]], 1)
            chunk, index = np.split(index, [_CHUNK_MONTHS // longest + 1])
            yield chunk, model, longest


def _without_scenarios(
    design: Design, grouped: Grouped, rows: ColumnBatch, months: np.ndarray
) -> Iterator[tuple[np.ndarray, Spells, np.ndarray]]:
    all_spells = spells_of(design, rows)
    for chunk, model, longest in _chunks(grouped, rows, months):
        spells = all_spells.take(chunk)
        yield chunk, spells, model.probabilities(spells, longest, MacroSeries())


def fit_forecast(
    treatments: FittedTreatments,
    candidate: Candidate,
    fitter: HazardFitter,
    rules: CashRules,
    segmented: bool,
    series: tuple[LaggedSeries, ...] | None = None,
    moving: tuple[MovingFeature, ...] = (),
) -> Fit[Forecast]:
    """Runs on the rows of `BookAsOf.seen`.

    A monthly model takes `series` and `moving` in. Any other has their effects added to it.
    """
    forecaster = FORECASTERS[candidate.learner]
    design = treatments.raw if forecaster.reads_raw_columns else treatments.treated
    column = columns.GROUP if segmented else None
    economy = fitter.economy
    fitter = replace(fitter, economy=lagged(economy, series))
    within = moving if forecaster.monthly else ()
    if within and fitter.payoffs_alive:
        raise ObligorError("A loan that was paid off has no moving features to keep it alive with.")
    names = (*design.names, *(feature.name for feature in within))

    def reading(rows: ColumnBatch) -> Spells:
        spells = spells_of(design, rows)
        return episodes(within, economy, rows, spells) if within else spells

    def fit(rows: int) -> Fit[Hazards]:
        return forecaster.fit(fitter, TrainingSchema(names, rows), candidate.settings)

    segments = yield from categories(column)
    grouped = yield from fit_groups(column, segments, reading, fit, _LEAST_SEGMENT_EVENTS)
    forecast = Forecast(design, grouped, rules, series=series, moving=within)
    if forecaster.monthly or not (series or moving):
        return forecast
    base = partial(_without_scenarios, design, grouped)
    fitting = fit_scenario_effects(base, series or (), moving, economy, fitter.from_snapshots)
    return replace(forecast, effects=(yield from fitting))


def oldest_ages(book: BookAsOf) -> Fit[dict[float, float]]:
    """For each term, the greatest age that any loan had reached."""

    def ages(rows: ColumnBatch) -> dict[tuple[float, float], int]:
        pairs = np.column_stack([columns.term_of(rows), rows.number(columns.STOP)])
        return dict.fromkeys(map(tuple, np.unique(pairs, axis=0).tolist()), 1)

    return dict(sorted((yield from through(book.histories, total(ages))) or ()))
