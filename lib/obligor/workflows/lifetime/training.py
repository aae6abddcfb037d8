"""Fits the model that sets the allowance, and tests it. A run with `model_from` does neither."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.hazard_model import CAUSES, LogisticHazards
from obligor.core.passes import Fit, together
from obligor.core.paths import StoragePath
from obligor.data.population import materialised
from obligor.data.samples import draw
from obligor.data.scoring_inputs import ScoringInputs
from obligor.engine.table import Table, open_table
from obligor.lending.forecast import Forecast, oldest_ages
from obligor.lending.roll_rates import RollRates, learn_roll_rates
from obligor.workflows.lifetime import backtest
from obligor.workflows.lifetime.backtest_views import further_tests
from obligor.workflows.lifetime.curves import book_curves
from obligor.workflows.lifetime.findings import thin_history
from obligor.workflows.lifetime.fitting import ForecastTrainer
from obligor.workflows.lifetime.interval import logistic_models
from obligor.workflows.lifetime.model import LifetimeModel, LoanColumns
from obligor.workflows.lifetime.prepared import PreparedBook

_MONTHS_SHOWN = 36  # Of the forecast effects of time, which have by then mostly reverted.


@dataclass(frozen=True)
class FittedModel:
    model: LifetimeModel
    name: str
    oldest_ages: dict[float, float]
    """For each term, the greatest age that the model has seen."""
    tables: dict[str, pd.DataFrame]
    notes: tuple[str, ...]
    findings: tuple[str, ...] = ()


def _trainer(prepared: PreparedBook) -> ForecastTrainer:
    population = prepared.population
    return ForecastTrainer(prepared.config, population.numbers, population.texts, prepared.history)


def fit_model(table: Table, prepared: PreparedBook) -> FittedModel:
    fitter = _trainer(prepared)
    book = prepared.book
    first: dict[str, Fit[Any]] = {
        "treatments": fitter.treat(book),
        "lgd": fitter.lgd(book),
        "oldest": oldest_ages(book),
        "curves": book_curves(book, prepared.rows.vintages),
        "thin": thin_history(book, prepared.reader.first_month),
    }
    if book.panel and prepared.config.needs_roll_rates(prepared.population.features):
        first["roll_rates"] = learn_roll_rates(book)
    answers = table.run(together(first))
    roll_rates = answers.pop("roll_rates", None)
    findings = answers.pop("thin")
    treatments, lgd, oldest, tables = answers.values()
    fitting = fitter.forecasts(book, treatments, fitter.champion())
    ((name, forecast),) = table.run(fitting).items()
    assert isinstance(forecast, Forecast)  # Only a challenger fails without an error.
    model = model_of(prepared, treatments, replace(forecast, lgd=lgd, roll_rates=roll_rates))
    notes = (*treatments.notes, *forecast.grouped.pooled.notes, *_notes(prepared))
    model = _without_segments_uncertainty(model)
    tables["time_effects"] = _time_effects(forecast, min(book.month, book.last_month))
    return FittedModel(model, name, oldest, tables, notes, tuple(findings))


def _without_segments_uncertainty(model: LifetimeModel) -> LifetimeModel:
    """Only the pooled model's is used, and each is large."""
    grouped = model.forecast.grouped
    segments = tuple(
        replace(hazards, uncertainty={}) if isinstance(hazards, LogisticHazards) else hazards
        for hazards in grouped.models
    )
    forecast = replace(model.forecast, grouped=replace(grouped, models=segments))
    return replace(model, forecast=forecast)


def _time_effects(forecast: Forecast, month: float) -> pd.DataFrame:
    lines = [
        (kind, CAUSES[cause], knot - month, np.exp(value), knot > path.last_seen)
        for cause, hazards in logistic_models(forecast).items()
        for kind, paths in (("vintage", hazards.vintage), ("calendar", hazards.calendar))
        if (path := paths.get(cause))
        for knot, value in zip(path.knots, path.values, strict=True)
        if knot <= month + _MONTHS_SHOWN
    ]
    columns = ["effect", "cause", "months_ahead", "odds_ratio", "forecast"]
    return pd.DataFrame(lines, columns=columns)


def model_of(
    prepared: PreparedBook, treatments: FittedTreatments, forecast: Forecast
) -> LifetimeModel:
    config = prepared.config
    population = prepared.population
    if config.needs_roll_rates(population.features) and (
        config.roll_rates or not forecast.roll_rates
    ):
        forecast = replace(forecast, roll_rates=RollRates.of(config.roll_rates, config.lag))
    columns = LoanColumns.of(config, scoring=True)
    needed = [*population.features, *config.forecast_columns(), *columns.if_present]
    inputs = ScoringInputs.of(config, population.assembled, needed)
    measurement = prepared.scenarios, prepared.reader.as_of, config.discounted
    return LifetimeModel(inputs, treatments, columns, forecast, *measurement)


def _notes(prepared: PreparedBook) -> list[str]:
    config = prepared.config
    spacing = prepared.reader.landmark_months
    spaced = f"Forecasts were learned from one row in {spacing} of each loan"
    applies = {
        f"{spaced}, and every month that followed it.": spacing > 1,
        "Columns were selected on all that is known today, which flatters the back-tests.": (
            config.selection
        ),
        "Without dates there can be no back-test at past dates, so loans were held out.": (
            not config.is_dated and config.backtest.enabled
        ),
    }
    return [note for note, holds in applies.items() if holds]


def back_test_model(
    prepared: PreparedBook, model: LifetimeModel, scratch: StoragePath
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables of the back-tests and challengers, and notes on them."""
    config = prepared.config
    fitter = _trainer(prepared)
    book = prepared.book
    share = min(config.backtest.max_rows / prepared.rows.count, 1)
    past_books = map(prepared.reader.book, prepared.test_months)
    trials = [backtest.BacktestTrial.at(past, config.step) for past in past_books]
    if config.backtest.enabled and not trials:
        trials = [backtest.BacktestTrial.held_out(book)]
    sample = _sampled(prepared.rows.measured, share, scratch)
    with open_table(sample, prepared.columns, config.execution) as table:
        tested, notes = table.run(backtest.back_test_all(fitter, trials))
        tables = backtest.stacked([trial.tables for trial in tested])
        comparing = backtest.compare_today(fitter, book, prepared.scenarios, model.forecast.lgd)
        fits = {"further": further_tests(fitter, tested, book.month), "today": comparing}
        for more in table.run(together(fits)).values():
            tables |= more
    if share < 1:
        sampled = f"Back-tests and challengers use a sample of {share:.1%} of the loans."
        notes = [f"{sampled} The allowance uses all.", *notes]
    return tables, notes


def _sampled(rows: DataFrame, share: float, scratch: StoragePath) -> DataFrame:
    """All the rows of this share of the loans."""
    if share >= 1:
        return rows
    return materialised(rows.where(draw("backtest") < share), scratch / "backtest")
