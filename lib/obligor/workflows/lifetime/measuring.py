"""Measures today's book with a model, whether this run fitted it or an earlier one did."""

from typing import Any

import pandas as pd
from pyspark.sql import functions as F

from obligor.core.passes import Fit, through, together, total
from obligor.core.paths import StoragePath, spark_address
from obligor.engine.table import Table
from obligor.lending.forecast import oldest_ages as find_oldest_ages
from obligor.lending.roll_rates import ASSUMED
from obligor.report.layout import listing
from obligor.settings.lending import DAYS_A_PAYMENT
from obligor.workflows.common.exhibits import baseline_table
from obligor.workflows.common.scored_rows import keep_scores
from obligor.workflows.lifetime.allowance import add_up, reserve_unscorable, sum_cells
from obligor.workflows.lifetime.disclosures import disclosure_tables
from obligor.workflows.lifetime.downside import refuse_cheaper_downside
from obligor.workflows.lifetime.drawing import drawing_finding
from obligor.workflows.lifetime.interval import interval, loss_spread
from obligor.workflows.lifetime.loans import EXCLUDED, LoanReader
from obligor.workflows.lifetime.model import LifetimeModel
from obligor.workflows.lifetime.overlays import allocated
from obligor.workflows.lifetime.periods import period_name
from obligor.workflows.lifetime.prepared import PreparedBook
from obligor.workflows.lifetime.valuation import STAGES, Valuation, optional_columns


def measure(
    table: Table,
    prepared: PreparedBook,
    model: LifetimeModel,
    oldest_ages: dict[float, float],
    built: StoragePath,
    scratch: StoragePath,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The allowance's results and tables. It also keeps the run's scores."""
    config = prepared.config
    book = prepared.book
    previous = prepared.previous
    bins = model.treatments.bins
    valuation = Valuation(
        model,
        book,
        prepared.rows.vintages,
        config.key,
        config.cash_flows,
        optional_columns(config),
        previous.revaluation(model) if previous else None,
    )
    # A run of format 1 did not record them, so today's book stands in.
    oldest_ages = oldest_ages or table.run(find_oldest_ages(book)) or {float("inf"): 0.0}
    baseline = model.input_baseline.only(model.treatments.inputs.names)
    fits: dict[str, Fit[Any]] = {
        "outlook": valuation.outlook(oldest_ages),
        "counts": through(book.followed, total(bins.count)),
        "spread": loss_spread(model.forecast, book, model.scenarios, prepared.rows.count),
    }
    if baseline.columns:  # Only an approved model has one yet.
        fits["inputs"] = total(baseline.count)
    if model.forecast.exposure and model.forecast.exposure.run_off:
        fits["drawing"] = drawing_finding(model, book)
    answers = table.run(together(fits))
    outlook = answers["outlook"]
    if config.macro:
        losses = outlook.scenarios, config.macro.downside
        table.run(refuse_cheaper_downside(model.forecast, book, model.scenarios, *losses))
    breaks = [] if answers.get("inputs") is None else baseline.breaks(answers["inputs"])
    findings = [f"The book is unlike the approved model's. {fault.message}" for fault in breaks]
    findings += answers.get("drawing", [])
    results, tables = _book_allowance(valuation, prepared, built, scratch)
    tables |= {
        "projection": outlook.projection,
        "scenarios": outlook.scenarios,
        "baseline": baseline_table(bins, answers["counts"]),
    }
    if model.forecast.roll_rates:
        tables["roll_rates"] = model.forecast.roll_rates.summary()
        findings += _assumed_rates(tables["roll_rates"], book.lag)
    low, high = interval(results["modelled_allowance"], answers["spread"])
    results |= {
        "allowance_low": round(low + results["overlays"], 2),
        "allowance_high": round(high + results["overlays"], 2),
        "share_beyond_observed_ages": outlook.share_beyond_observed_ages,
        "overdue_loans": outlook.overdue_loans,
        "previous_run": previous and previous.run.path.name,
        "what_if": config.what_if,
        "oldest_ages": list(oldest_ages.items()),
        "findings": findings,
    }
    return results, tables


def _book_allowance(
    valuation: Valuation, prepared: PreparedBook, built: StoragePath, scratch: StoragePath
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Values every loan, keeps the run's scores, and adds them up."""
    config = prepared.config
    rows = prepared.rows
    read = prepared.columns
    previous = prepared.previous
    folder = scratch / "valued"
    scores = valuation.write_measured(rows.measured, read, config, folder)
    excluded = None
    if rows.unmeasured is not None:
        unmeasured = valuation.write_unmeasured(rows.unmeasured, read, config, scratch / "unvalued")
        excluded = unmeasured.where(F.col(EXCLUDED))
        reserved = reserve_unscorable(scores, unmeasured, config)
        scores = scores.unionByName(reserved, allowMissingColumns=True)
    cells = sum_cells(scores, config)
    results, tables = add_up(cells, excluded, config)
    results |= _dating(prepared.reader)
    pools = tables["pools"]
    overlays = allocated(tables["overlays"], pools)
    movements = None
    if previous:
        model = valuation.model
        movements = previous.roll(scores, excluded, config, model, overlays, pools, results)
        tables["roll_forward"] = movements.lines()
        results |= movements.headlines()
    tables |= disclosure_tables(
        cells, overlays, tables["reconciliation"], movements, rows.vintages.names, results
    )
    if previous or rows.unmeasured is not None:
        folder = scratch / "scores"
        scores.drop(*STAGES).write.parquet(spark_address(folder))
    keep_scores(scores.sparkSession, folder, built / "scores", config)
    return results, tables


def _assumed_rates(rates: pd.DataFrame, lag: int) -> list[str]:
    """A finding. Loans are charged off `lag` payments behind, so a panel need not show more."""
    assumed = rates[rates["source"] == ASSUMED]
    if len(assumed) < len(rates):
        assumed = assumed[assumed["from_days"] < lag * DAYS_A_PAYMENT]
    rolls = assumed.drop_duplicates("roll_rate").to_dict("records")
    named = [f"{roll['roll_rate']:.0%} from {roll['from_days']} days" for roll in rolls]
    finding = (
        f"The roll rates of late loans are assumptions: {listing(named)}. They are round figures, "
        "measured on neither this book nor any other. Before booking, give `roll_rates`, or learn "
        "them from a panel."
    )
    return [finding] if named else []


def _dating(reader: LoanReader) -> dict[str, Any]:
    """What a later run needs to roll forward from this one, or to monitor it."""
    name = None if reader.as_of is None else period_name(reader.as_of, reader.config.step)
    month = {"as_of": name, "as_of_month": reader.as_of}
    return month | {"key": list(reader.config.key), "panel": reader.config.is_panel}
