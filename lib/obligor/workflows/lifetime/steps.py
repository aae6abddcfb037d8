"""The lifetime job, step by step."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.engine.table import open_table
from obligor.workflows.common.exhibits import population_tables
from obligor.workflows.common.funnel import select_features
from obligor.workflows.job import TrainingResult
from obligor.workflows.lifetime import filing
from obligor.workflows.lifetime.approved import ApprovedRun
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.findings import assurance, model_findings
from obligor.workflows.lifetime.fitting import CHARGE_OFF_FLAG, LOG_MONTHS, as_counts
from obligor.workflows.lifetime.losses_report import loss_tables
from obligor.workflows.lifetime.measuring import measure
from obligor.workflows.lifetime.model import LifetimeModel
from obligor.workflows.lifetime.prepared import PreparedBook, read_book
from obligor.workflows.lifetime.training import back_test_model, fit_model


def train(
    spark: SparkSession,
    config: LifetimeConfig,
    steps: Steps,
    built: StoragePath,
    scratch: StoragePath,
) -> TrainingResult:
    if approved := ApprovedRun.open(config):
        config = approved.adopted(config)
    with steps("Reading the loans"):
        prepared = read_book(spark, config, scratch)
    population = prepared.population
    selected: dict[str, pd.DataFrame] = {}
    notes: tuple[str, ...] = ()
    if not approved:
        counts = partial(as_counts, prepared.book)
        population, selected, notes = select_features(
            population, config, steps, counts, CHARGE_OFF_FLAG, None, LOG_MONTHS
        )
        prepared = replace(prepared, population=population)

    with open_table(population.frame, prepared.columns, config.execution) as table:
        if approved:
            fitted = approved.fitted(prepared)
        else:
            with steps("Fitting the hazards"):
                fitted = fit_model(table, prepared)
        model = fitted.model
        with steps("Projecting the open loans"):
            results, tables = measure(table, prepared, model, fitted.oldest_ages, built, scratch)
    tested: dict[str, pd.DataFrame] = {}
    test_notes: list[str] = []
    if approved:
        results |= approved.record(results["findings"])
    else:
        with steps("Back-testing"):
            tested, test_notes = back_test_model(prepared, model, scratch)
    (built / filing.WORKBOOK).write_bytes(filing.workbook(results, tables))

    tables |= fitted.tables | tested | selected
    tables |= population_tables(population) | _model_tables(model) | loss_tables(model.forecast)
    del tables["samples"]  # The model learns from all of them.
    results |= {
        "selected": population.features,
        "model": fitted.name,
        "lgd": model.forecast.mean_lgd,
        "arrears_months": model.forecast.rules.arrears,
        "stated_arrears_months": model.forecast.rules.stated_arrears,
        "notes": [*notes, *fitted.notes, *_notes(prepared, model), *test_notes],
        "inputs": prepared.inputs,
    }
    if not approved:
        results["findings"] += [*model_findings(model, results, tables), *fitted.findings]
    results = {"summary": _summary(results, tables)} | results
    return TrainingResult(model, results, tables, population)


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


def _notes(prepared: PreparedBook, model: LifetimeModel) -> list[str]:
    config = prepared.config
    previous = prepared.previous
    cut_back = prepared.book.month < prepared.book.last_month
    applies = {
        "The data moves by quarter. Each ending was spread at random over its quarter's months.": (
            config.step > 1
        ),
        "The data runs past as_of. Later events were hidden from the model.": cut_back,
        "The tape's balances are from after as_of, so scheduled ones stand in.": (
            cut_back and config.loan.balance and not config.is_panel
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
    if results["what_if"]:
        text = f"This is a what-if run, not to be booked. {text}"
    if results["unscorable_loans"]:
        text += (
            f" Of that, {results['unscorable_allowance']:,.0f} is for "
            f"{results['unscorable_loans']:,} unscorable loans, at their pools' rates."
        )
    if results["excluded_balance"]:
        text += f" A further balance of {results['excluded_balance']:,.0f} is excluded."
    if "model_run" in results:
        text += f" Nothing was fitted: the model is that of run {results['model_run']}."
    return text + assurance(results, tables)
