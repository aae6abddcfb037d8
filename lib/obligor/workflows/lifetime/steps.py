"""The lifetime job, step by step."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.survival.months import Economy
from obligor.core.calendar import month_name
from obligor.core.passes import through, together, total
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.data.population import HASH, PART, SCORABLE, Population, materialised, prepare
from obligor.data.scoring_inputs import ScoringInputs
from obligor.engine.frames import col
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.forecast import oldest_ages
from obligor.lending.scenarios import NO_SCENARIOS
from obligor.workflows.common.exhibits import baseline_table, population_tables
from obligor.workflows.common.funnel import select_features
from obligor.workflows.common.scored_rows import keep_scores
from obligor.workflows.job import TrainingResult
from obligor.workflows.lifetime import backtest
from obligor.workflows.lifetime.allowance import Valuer, add_up
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.curves import Vintages, book_curves
from obligor.workflows.lifetime.fitting import COUNT_ROLES, Fitter, as_counts
from obligor.workflows.lifetime.loans import LoanReader
from obligor.workflows.lifetime.macro import read_macro
from obligor.workflows.lifetime.model import LifetimeModel, LoanColumns
from obligor.workflows.lifetime.roll_forward import OLD_MODEL, OLD_SCENARIOS, Previous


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
        months, book = backtest.past_months(reader), reader.book(reader.as_of)
        frame, rows, origins = _loan_rows(population, reader, [*months, book.month], scratch)
        history, scenarios, inputs = Economy(), NO_SCENARIOS, population.assembled.inputs
        if config.macro:
            history, scenarios, versions = read_macro(
                spark, config.macro, reader.first_month, book.month, scratch
            )
            inputs = [*inputs, *versions]
        previous = Previous.find(config, reader.as_of)
    population = replace(population, frame=frame)
    population, selected, notes = select_features(
        population, config, steps, partial(as_counts, book), *COUNT_ROLES
    )
    fitter, vintages = (
        Fitter(config, population.numbers, population.texts, history),
        Vintages(*origins),
    )

    read = [*population.features, *population.carried, HASH, PART]
    with open_table(frame, read, config.execution) as table:
        with steps("Fitting the hazards"):
            first = {
                "treatments": fitter.treat(book),
                "lgd": fitter.lgd(book),
                "oldest": oldest_ages(book),
                "curves": book_curves(book, vintages),
            }
            treatments, lgd, oldest, tables = table.run(together(first)).values()
            ((name, forecast),) = table.run(
                fitter.forecasts(book, treatments, fitter.champion())
            ).items()
            needed = [*population.features, *config.forecast_columns()]
            preparation = ScoringInputs.of(config, population.assembled, needed)
            model = LifetimeModel(
                preparation,
                treatments,
                LoanColumns.of(config, scoring=True),
                replace(forecast, lgd=lgd),
                scenarios,
                reader.as_of,
                config.discounted,
            )
        with steps("Projecting the open loans"):
            also = previous.steps(model) if previous else {}
            valuer = Valuer(model, book, vintages, config.key, config.cash_flows, also)
            fits = {
                "outlook": valuer.outlook(oldest),
                "counts": through(book.followed, total(treatments.bins.count)),
            }
            (outlook, facts), counts = table.run(together(fits)).values()
            with open_table(frame, [*config.key, *read], config.execution) as keyed:
                scores = valuer.write(keyed, frame, scratch / "valued")
            results, allowance = add_up(scores, config)
            if previous:
                tables["roll_forward"] = previous.roll(scores, config.key, results)
                scores.drop(OLD_MODEL, OLD_SCENARIOS).write.parquet(str(scratch / "scores"))
            keep_scores(
                spark, scratch / ("scores" if previous else "valued"), built / "scores", config
            )

    with steps("Back-testing"):
        share = min(config.backtest.max_rows / rows, 1)
        if share < 1:
            drawn = F.pmod(F.xxhash64(HASH, F.lit("backtest")), F.lit(10**6)) < share * 10**6
            frame = materialised(frame.where(drawn), scratch / "backtest")
        trials = [backtest.Trial.at(reader.book(month)) for month in months] or [
            backtest.Trial.held_out(book)
        ]
        with open_table(frame, read, config.execution) as table:
            tested = table.run(
                together({each.name: backtest.back_test(fitter, each) for each in trials})
            )
            tables |= table.run(backtest.compare_today(fitter, book, scenarios, lgd))

    done = [each for each in tested.values() if isinstance(each, dict)]
    tables |= {
        title: pd.concat([each[title] for each in done]) for title in (done[0] if done else ())
    }
    tables |= outlook | allowance | population_tables(population) | _model_tables(model)
    del tables["samples"]  # The model learns from all of them.
    tables["baseline"] = baseline_table(treatments.bins, counts)
    tables |= selected
    notes += (
        *treatments.notes,
        *forecast.grouped.pooled.notes,
        *_notes(reader, model, previous, share),
    )
    notes += tuple(
        f"No back-test on {date}: {why}" for date, why in tested.items() if isinstance(why, str)
    )
    results |= facts | {
        "as_of": None if reader.as_of is None else month_name(reader.as_of),
        "as_of_month": reader.as_of,
        "key": list(config.key),
        "panel": config.is_panel,
        "selected": population.features,
        "model": name,
        "lgd": lgd,
        "arrears_months": forecast.rules.arrears,
        "previous_run": previous and previous.run.path.name,
        "notes": notes,
        "inputs": inputs,
    }
    return TrainingResult(
        model, {"summary": _summary(results, tables)} | results, tables, population
    )


def _loan_rows(
    population: Population, reader: LoanReader, months: list[float], scratch: StoragePath
) -> tuple[DataFrame, int, tuple[float, float]]:
    """The rows that any step reads, their number, and the first and last months of origination."""
    config = reader.config
    wanted = (col(PART) >= 0) & col(SCORABLE)
    if config.is_panel:
        month, until = col(columns.ORIGIN) + col(columns.START), col(columns.UNTIL)
        current = (
            month.between(-float("inf"), each) & (until.isNull() | (until > each))
            for each in months
        )
        wanted &= F.greatest(col(columns.LANDMARK), col(columns.FIRST), *current)
    frame = population.frame
    if config.is_panel or population.waterfall["removed"].any():
        frame = materialised(frame.where(wanted), scratch / "loans")
    if config.key and not config.is_panel:
        repeated = frame.groupBy(*map(col, config.key)).agg(F.count("*").alias("_obligor_rows"))
        for *key, count in repeated.where("_obligor_rows > 1").limit(1).collect():
            raise ObligorError(
                f"{config.data.label}: {count:,} rows have the key "
                f"{', '.join(map(str, key))}. Give a "
                "key that tells loans apart, or for one row a month set `snapshot`."
            )
    ((rows, first, last),) = frame.agg(
        F.count("*"), F.min(columns.ORIGIN), F.max(columns.ORIGIN)
    ).collect()
    if not config.is_dated:
        return frame, rows, (float("nan"), float("nan"))
    return frame, rows, (first, max(min(last, months[-1]), first))


def _model_tables(model: LifetimeModel) -> dict[str, pd.DataFrame]:
    grouped = model.forecast.grouped
    models = {"all": grouped.pooled} | {
        name: each for name, each in zip(grouped.groups, grouped.models, strict=True) if each
    }
    paths = [
        pd.DataFrame(each.economy.values, columns=list(each.economy.names))
        .rename_axis("_month")
        .melt(var_name="series", ignore_index=False)
        .assign(
            scenario=each.name,
            months_ahead=lambda rows, own=each: rows.index + own.economy.first - model.as_of,
        )
        for each in model.scenarios
        if each.economy.names
    ]
    return {
        "variables": model.treatments.summary(),
        "terms": pd.concat(
            {name: each.summary() for name, each in models.items()}, names=["segment"]
        ).reset_index(),
        "segments": grouped.summary().reset_index(),
        "macro_paths": pd.concat(paths, ignore_index=True) if paths else pd.DataFrame(),
    }


def _notes(
    reader: LoanReader, model: LifetimeModel, previous: Previous | None, share: float
) -> list[str]:
    config, cut_back = reader.config, reader.book(reader.as_of).month < reader.last_month
    notes = []
    if share < 1:
        notes.append(
            f"Back-tests and challengers use a sample of {share:.1%} of the loans. The "
            "allowance uses all."
        )
    if reader.landmark_months > 1:
        notes.append(
            f"Forecasts were learned from one row in {reader.landmark_months} of each loan, "
            "and every month that followed it."
        )
    if cut_back:
        notes.append("The data runs past as_of. Later events were hidden from the model.")
    if cut_back and config.loan.balance and not config.is_panel:
        notes.append("The tape's balances are from after as_of, so scheduled ones stand in.")
    if config.selection:
        notes.append(
            "Columns were selected on all that is known today, which flatters the back-tests."
        )
    if not config.is_dated:
        notes.append(
            "Without dates there can be no back-test at past dates, so loans were held out."
        )
    if previous and not previous.can_score(model):
        notes.append(
            "The previous model cannot score today's columns, so its change is counted under "
            "ageing."
        )
    return notes


def _summary(results: dict[str, Any], tables: dict[str, pd.DataFrame]) -> str:
    when = f" at {results['as_of']}" if results["as_of"] else ""
    text = (
        f"The allowance{when} is {results['allowance']:,.0f} on {results['loans']['open']:,} open "
        "loans"
    )
    text += (
        f", {results['allowance'] / results['balance']:.2%} of their balance."
        if results["balance"]
        else "."
    )
    if "backtest" in tables:
        ratios = (
            tables["backtest"]
            .loc[tables["backtest"]["model"] == results["model"], "ratio"]
            .dropna()
        )
        if len(ratios):
            listed = ", ".join(f"{each:.2f}" for each in ratios)
            text += f" In back-tests the forecast was {listed} times the principal lost."
    return text
