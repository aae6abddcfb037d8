"""Measures today's book with a model, whether this run fitted it or an earlier one did."""

from typing import Any

import pandas as pd
from pyspark.sql import functions as F

from obligor.core.calendar import month_name
from obligor.core.passes import through, together, total
from obligor.core.paths import StoragePath, spark_address
from obligor.engine.table import Table
from obligor.workflows.common.exhibits import baseline_table
from obligor.workflows.common.scored_rows import keep_scores
from obligor.workflows.lifetime.allowance import add_up, reserve_unscorable
from obligor.workflows.lifetime.loans import EXCLUDED, LoanReader
from obligor.workflows.lifetime.model import LifetimeModel
from obligor.workflows.lifetime.prepared import PreparedBook
from obligor.workflows.lifetime.roll_forward import OLD_MODEL, OLD_SCENARIOS
from obligor.workflows.lifetime.valuation import Valuation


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
    also = previous.steps(model) if previous else {}
    valuation = Valuation(model, book, prepared.rows.vintages, config.key, config.cash_flows, also)
    fits = {
        "outlook": valuation.outlook(oldest_ages),
        "counts": through(book.followed, total(bins.count)),
    }
    outlook, counts = table.run(together(fits)).values()
    results, tables = _book_allowance(valuation, prepared, built, scratch)
    tables |= {
        "projection": outlook.projection,
        "scenarios": outlook.scenarios,
        "baseline": baseline_table(bins, counts),
    }
    results |= _dating(prepared.reader) | {
        "share_beyond_observed_ages": outlook.share_beyond_observed_ages,
        "overdue_loans": outlook.overdue_loans,
        "previous_run": previous and previous.run.path.name,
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
