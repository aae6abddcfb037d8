"""The lifetime job, step by step."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.calendar import month_name
from obligor.core.passes import through, together, total
from obligor.core.paths import StoragePath, spark_address
from obligor.core.progress import Steps
from obligor.data.population import HASH, PART, Population, materialised, prepare
from obligor.data.samples import draw
from obligor.data.scoring_inputs import ScoringInputs
from obligor.engine.table import open_table
from obligor.lending.forecast import Forecast, oldest_ages
from obligor.lending.scenarios import NO_SCENARIOS, Scenario
from obligor.workflows.common.exhibits import baseline_table, population_tables
from obligor.workflows.common.funnel import select_features
from obligor.workflows.common.scored_rows import keep_scores
from obligor.workflows.job import TrainingResult
from obligor.workflows.lifetime import backtest
from obligor.workflows.lifetime.allowance import add_up, reserve_unscorable
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.curves import book_curves
from obligor.workflows.lifetime.fitting import (
    CHARGE_OFF_FLAG,
    LOG_MONTHS,
    ForecastTrainer,
    as_counts,
)
from obligor.workflows.lifetime.loans import AFTER_END, EXCLUDED, LEFT_OUT, LoanReader
from obligor.workflows.lifetime.macro import read_macro
from obligor.workflows.lifetime.model import LifetimeModel, LoanColumns
from obligor.workflows.lifetime.roll_forward import OLD_MODEL, OLD_SCENARIOS, PreviousRun
from obligor.workflows.lifetime.rows import BookRows, divide_rows
from obligor.workflows.lifetime.valuation import Valuation


def train(
    spark: SparkSession,
    config: LifetimeConfig,
    steps: Steps,
    built: StoragePath,
    scratch: StoragePath,
) -> TrainingResult:
    with steps("Reading the loans"):
        reader = LoanReader(config)
        population = prepare(spark, config, reader.label, scratch)
        book = reader.book(reader.as_of)
        test_months = backtest.past_months(reader)
        rows = divide_rows(population, reader, test_months, scratch)
        history = MacroSeries()
        scenarios = NO_SCENARIOS
        inputs = population.assembled.inputs
        if config.macro:
            months = reader.first_month, book.month
            history, scenarios, versions = read_macro(spark, config.macro, *months, scratch)
            inputs = [*inputs, *versions]
        previous = PreviousRun.find(config, reader.as_of)
    population = replace(population, frame=rows.measured)
    population, selected, notes = select_features(
        population, config, steps, partial(as_counts, book), CHARGE_OFF_FLAG, None, LOG_MONTHS
    )
    fitter = ForecastTrainer(config, population.numbers, population.texts, history)

    carried = [name for name in population.carried if name not in (LEFT_OUT, EXCLUDED, AFTER_END)]
    read = [*population.features, *carried, HASH, PART]
    with open_table(rows.measured, read, config.execution) as table:
        with steps("Fitting the hazards"):
            first = {
                "treatments": fitter.treat(book),
                "lgd": fitter.lgd(book),
                "oldest": oldest_ages(book),
                "curves": book_curves(book, rows.vintages),
            }
            treatments, lgd, oldest, tables = table.run(together(first)).values()
            fitting = fitter.forecasts(book, treatments, fitter.champion())
            ((name, forecast),) = table.run(fitting).items()
            assert isinstance(forecast, Forecast)  # Only a challenger fails without an error.
            model = _model(population, reader, treatments, replace(forecast, lgd=lgd), scenarios)
        with steps("Projecting the open loans"):
            also = previous.steps(model) if previous else {}
            valuation = Valuation(model, book, rows.vintages, config.key, config.cash_flows, also)
            counting = through(book.followed, total(treatments.bins.count))
            fits = {"outlook": valuation.outlook(oldest), "counts": counting}
            outlook, counts = table.run(together(fits)).values()
            results, money = _book_allowance(
                valuation, rows, read, previous, config, built, scratch
            )

    with steps("Back-testing"):
        share = min(config.backtest.max_rows / rows.count, 1)
        trials = [backtest.BacktestTrial.at(reader.book(month)) for month in test_months]
        with open_table(_sampled(rows.measured, share, scratch), read, config.execution) as table:
            testing = backtest.back_test_all(
                fitter, trials or [backtest.BacktestTrial.held_out(book)]
            )
            tested, untested = table.run(testing)
            tables |= tested | table.run(backtest.compare_today(fitter, book, scenarios, lgd))

    tables |= {"projection": outlook.projection, "scenarios": outlook.scenarios}
    tables |= money | population_tables(population) | _model_tables(model)
    del tables["samples"]  # The model learns from all of them.
    tables["baseline"] = baseline_table(treatments.bins, counts)
    tables |= selected
    notes += (*treatments.notes, *forecast.grouped.pooled.notes)
    notes += (*_notes(reader, model, previous, share), *untested)
    results |= _dating(reader) | {
        "share_beyond_observed_ages": outlook.share_beyond_observed_ages,
        "overdue_loans": outlook.overdue_loans,
        "selected": population.features,
        "model": name,
        "lgd": lgd,
        "arrears_months": forecast.rules.arrears,
        "stated_arrears_months": forecast.rules.stated_arrears,
        "previous_run": previous and previous.run.path.name,
        "notes": notes,
        "inputs": inputs,
    }
    results = {"summary": _summary(results, tables)} | results
    return TrainingResult(model, results, tables, population)


def _model(
    population: Population,
    reader: LoanReader,
    treatments: FittedTreatments,
    forecast: Forecast,
    scenarios: tuple[Scenario, ...],
) -> LifetimeModel:
    config = reader.config
    needed = [*population.features, *config.forecast_columns()]
    inputs = ScoringInputs.of(config, population.assembled, needed)
    columns = LoanColumns.of(config, scoring=True)
    measurement = scenarios, reader.as_of, config.discounted
    return LifetimeModel(inputs, treatments, columns, forecast, *measurement)


def _book_allowance(
    valuation: Valuation,
    rows: BookRows,
    read: list[str],
    previous: PreviousRun | None,
    config: LifetimeConfig,
    built: StoragePath,
    scratch: StoragePath,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Values every loan, keeps the run's scores, and adds them up."""
    folder = scratch / "valued"
    scores = valuation.write_measured(rows.measured, read, config, folder)
    excluded = None
    if rows.unmeasured is not None:
        unmeasured = valuation.write_unmeasured(rows.unmeasured, read, config, scratch / "unvalued")
        excluded = unmeasured.where(F.col(EXCLUDED))
        reserved = reserve_unscorable(scores, unmeasured, config)
        scores = scores.unionByName(reserved, allowMissingColumns=True)
    results, tables = add_up(scores, excluded, config)
    if previous:
        tables["roll_forward"] = previous.roll(scores, excluded, config.key, results)
    if previous or rows.unmeasured is not None:
        folder = scratch / "scores"
        scores.drop(OLD_MODEL, OLD_SCENARIOS).write.parquet(spark_address(folder))
    keep_scores(scores.sparkSession, folder, built / "scores", config)
    return results, tables


def _dating(reader: LoanReader) -> dict[str, Any]:
    """What a later run needs to roll forward from this one, or to monitor it."""
    name = None if reader.as_of is None else month_name(reader.as_of)
    month = {"as_of": name, "as_of_month": reader.as_of}
    return month | {"key": list(reader.config.key), "panel": reader.config.is_panel}


def _sampled(rows: DataFrame, share: float, scratch: StoragePath) -> DataFrame:
    """All the rows of this share of the loans."""
    if share >= 1:
        return rows
    return materialised(rows.where(draw("backtest") < share), scratch / "backtest")


def _model_tables(model: LifetimeModel) -> dict[str, pd.DataFrame]:
    grouped = model.forecast.grouped
    segments = zip(grouped.groups, grouped.models, strict=True)
    terms = {"all": grouped.pooled.summary()}
    terms |= {name: hazards.summary() for name, hazards in segments if hazards}
    paths = []
    for scenario in model.scenarios:
        if (economy := scenario.economy).names:
            values = pd.DataFrame(economy.values, columns=list(economy.names))
            path = values.melt(var_name="series", ignore_index=False)
            ahead = path.index + economy.first - model.as_of
            paths.append(path.assign(scenario=scenario.name, months_ahead=ahead))
    return {
        "variables": model.treatments.summary(),
        "terms": pd.concat(terms, names=["segment"]).reset_index(),
        "segments": grouped.summary().reset_index(),
        "macro_paths": pd.concat(paths, ignore_index=True) if paths else pd.DataFrame(),
    }


def _notes(
    reader: LoanReader, model: LifetimeModel, previous: PreviousRun | None, share: float
) -> list[str]:
    config = reader.config
    cut_back = reader.book(reader.as_of).month < reader.last_month
    sampled = f"Back-tests and challengers use a sample of {share:.1%} of the loans."
    spaced = f"Forecasts were learned from one row in {reader.landmark_months} of each loan"
    applies = {
        f"{sampled} The allowance uses all.": share < 1,
        f"{spaced}, and every month that followed it.": reader.landmark_months > 1,
        "The data runs past as_of. Later events were hidden from the model.": cut_back,
        "The tape's balances are from after as_of, so scheduled ones stand in.": (
            cut_back and config.loan.balance and not config.is_panel
        ),
        "Columns were selected on all that is known today, which flatters the back-tests.": (
            config.selection
        ),
        "Without dates there can be no back-test at past dates, so loans were held out.": (
            not config.is_dated
        ),
        "The previous model cannot score today's columns, so its change counts as ageing.": (
            previous and not previous.can_score(model)
        ),
    }
    return [note for note, holds in applies.items() if holds]


def _summary(results: dict[str, Any], tables: dict[str, pd.DataFrame]) -> str:
    when = f" at {results['as_of']}" if results["as_of"] else ""
    allowance = results["allowance"]
    text = f"The allowance{when} is {allowance:,.0f} on {results['loans']['open']:,} open loans"
    text += (
        f", {allowance / results['balance']:.2%} of their balance." if results["balance"] else "."
    )
    if results["unscorable_loans"]:
        text += (
            f" Of that, {results['unscorable_allowance']:,.0f} is for "
            f"{results['unscorable_loans']:,} unscorable loans, at their pools' rates."
        )
    if results["excluded_balance"]:
        text += f" A further balance of {results['excluded_balance']:,.0f} is excluded."
    if "backtest" in tables:
        tested = tables["backtest"]
        ratios = tested.loc[tested["model"] == results["model"], "ratio"].dropna()
        if len(ratios):
            listed = ", ".join(f"{ratio:.2f}" for ratio in ratios)
            text += f" In back-tests the forecast was {listed} times the principal lost."
    return text
