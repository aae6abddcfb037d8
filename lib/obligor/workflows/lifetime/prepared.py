"""Reads what a run both fits on and measures: the loans, the economy and the previous run."""

from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import SparkSession

from obligor.algorithms.survival.months import MacroSeries
from obligor.core.paths import StoragePath
from obligor.data.population import HASH, PART, Population, prepare
from obligor.errors import ObligorError
from obligor.lending.book import BookAsOf
from obligor.lending.scenarios import NO_SCENARIOS, Scenario
from obligor.workflows.lifetime import backtest
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.loans import AFTER_END, EXCLUDED, LEFT_OUT, LoanReader
from obligor.workflows.lifetime.macro import read_macro
from obligor.workflows.lifetime.roll_forward import PreviousRun
from obligor.workflows.lifetime.rows import BookRows, divide_rows


@dataclass(frozen=True)
class PreparedBook:
    config: LifetimeConfig
    reader: LoanReader
    population: Population
    """Its frame is the measured rows."""
    rows: BookRows
    test_months: list[float]
    history: MacroSeries
    scenarios: tuple[Scenario, ...]
    previous: PreviousRun | None
    inputs: list[dict[str, Any]]
    """The version of each table that was read."""

    @property
    def book(self) -> BookAsOf:
        return self.reader.book(self.reader.as_of)

    @property
    def columns(self) -> list[str]:
        """Those that fits and forecasts read."""
        population = self.population
        unread = LEFT_OUT, EXCLUDED, AFTER_END
        carried = [name for name in population.carried if name not in unread]
        config = self.config
        names = [*population.features, *config.loss_columns(), *config.loss_outcomes()]
        return [*dict.fromkeys(names), *carried, HASH, PART]


def read_book(spark: SparkSession, config: LifetimeConfig, scratch: StoragePath) -> PreparedBook:
    reader = LoanReader(config)
    population = prepare(spark, config, reader.label, scratch)
    book = reader.book(reader.as_of)
    if config.loan.days_past_due and book.month < book.last_month and not book.panel:
        raise ObligorError(
            f"loan.days_past_due: the tape runs past `as_of`, so {config.loan.days_past_due!r} "
            "comes from the future. Use the tape of that date, or leave it out."
        )
    previous = PreviousRun.find(config, reader.as_of)
    test_months = backtest.past_months(reader) if config.backtest.enabled else []
    rows = divide_rows(population, reader, test_months, scratch)
    history = MacroSeries()
    scenarios = NO_SCENARIOS
    inputs = population.assembled.inputs
    if config.macro:
        months = reader.first_month, book.month, config.step
        history, scenarios, versions = read_macro(
            spark, config.macro, config.index_series, *months, scratch
        )
        inputs = [*inputs, *versions]
    population = replace(population, frame=rows.measured)
    return PreparedBook(
        config, reader, population, rows, test_months, history, scenarios, previous, inputs
    )
