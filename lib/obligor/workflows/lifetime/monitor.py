"""What `monitor` and `compare` measure of a lifetime run: its own open loans, some months on."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor import metrics
from obligor.algorithms.metrics.changes import Estimate, Share, auc_error, events_change
from obligor.algorithms.metrics.paired import ACTUAL, compare_risks
from obligor.core.passes import Fit
from obligor.engine.frames import col
from obligor.lending import book
from obligor.runs.folder import Run
from obligor.runs.writing import read_model
from obligor.settings.loan_book import StatusLabels
from obligor.workflows.common import alerts
from obligor.workflows.common.alerts import Accuracy, Check
from obligor.workflows.lifetime.loans import status_code
from obligor.workflows.lifetime.model import whole_month
from obligor.workflows.lifetime.periods import in_months

SCORE = "lifetime_pd"
COMPARED: tuple[str, ...] = (SCORE, "expected_loss")
FOLLOWS_OWN_ROWS = True
_MONTH = "_obligor_month"
_GINI_TOLERANCE = 0.5
"""Of the back-test's. A PD for a loan's whole life ranks a few months' charge-offs less well."""


def _step(run: Run) -> int:
    """The months of a period."""
    return read_model(run).columns.step


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    config = run.config
    usual = StatusLabels().model_dump()
    stated = config["statuses"].items()
    statuses = StatusLabels(
        **{name: labels for name, labels in stated if tuple(labels) != usual[name]}
    )
    status, _ = status_code(config["status"], statuses)
    columns = {book.STATUS: status, ACTUAL: (status == book.CHARGED_OFF).cast("double")}
    if config["duration"]:
        columns[book.AGE] = col(config["duration"]).cast("double") * _step(run)
    if run.results["panel"]:
        columns[_MONTH] = whole_month(rows, config["snapshot"]["date"], _step(run))
    return columns


def watched(scored: DataFrame) -> DataFrame:
    """The open loans, in a panel's last month."""
    if _MONTH in scored.columns:
        scored = scored.where(F.col(_MONTH) == scored.agg(F.max(_MONTH)).collect()[0][0])
    return (
        scored.where(F.col(book.STATUS) == book.OPEN) if book.STATUS in scored.columns else scored
    )


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run, month: float | None) -> Accuracy:
    """The run's forecast for the months since, against the charge-offs among its loans."""
    key = run.results["key"]
    if not key:
        return Accuracy(why_none="the run has no `key`, by which to find its loans again")

    def keys(frame: DataFrame) -> list[Column]:
        return [col(name).cast("string").alias(f"key_{index}") for index, name in enumerate(key)]

    latest = [
        F.max(name).alias(name) for name in (ACTUAL, book.AGE, _MONTH) if name in scored.columns
    ]
    now = scored.groupBy(*keys(scored)).agg(*latest)
    then = earlier.where(F.col(SCORE).isNotNull()).select(*keys(earlier), "age", SCORE)
    both = then.join(now, then.columns[: len(key)], "inner").where(F.col(ACTUAL).isNotNull())
    (sums,) = both.agg(
        F.count("*").alias("rows"),
        F.sum(ACTUAL).alias("charge_offs"),
        F.sum(SCORE).alias("lifetime_charge_offs"),
        F.max(_months_passed(both, run, month)).alias("months"),
    ).collect()
    if not sums.rows or not (sums.charge_offs or sums.months):
        return Accuracy()
    ranking = metrics.delong(both, ACTUAL, SCORE)
    figures = {"rows": sums.rows, "charge_offs": sums.charge_offs, "auc": ranking.auc}
    if (sums.months or 0) > 0:
        projection = run.tables["projection"]
        by_now = projection.loc[projection["month"] <= sums.months, "defaults"].sum()
        # The loans that were found may be riskier or safer than the whole book.
        forecast = sums.lifetime_charge_offs * by_now / (projection["defaults"].sum() or np.nan)
        figures |= {
            "months": sums.months,
            "forecast_charge_offs": forecast,
            "actual_to_expected": sums.charge_offs / (forecast or np.nan),
        }
    return Accuracy(figures, list(checks(figures, ranking.standard_error, run.results)))


def _months_passed(loans: DataFrame, run: Run, month: float | None) -> Column:
    """By a panel's months, the loans' ages, or else the month that was given for the input."""
    as_of = run.results["as_of_month"]
    if _MONTH in loans.columns:
        return F.col(_MONTH) - as_of
    if book.AGE in loans.columns:
        return F.col(book.AGE) - F.col("age")
    if month is None or as_of is None:
        return F.lit(None).cast("double")
    return F.lit(float(in_months(month, _step(run)) - as_of))


def checks(
    figures: Mapping[str, float], error_of_auc: float, results: Mapping[str, Any]
) -> Iterator[Check]:
    charge_offs = figures["charge_offs"]
    trials = [
        trial
        for trial in results["tables"].get("backtest", ())
        if trial["model"] == results["model"] and trial["auc"]
    ]
    if trials:
        worst = min(trials, key=lambda trial: trial["auc"])
        events = worst["actual_events"]
        error = auc_error(worst["auc"], max(events, 1), max(worst["loans"] - events, 1))
        yield alerts.auc_check(
            Estimate(worst["auc"], error),
            Estimate(figures["auc"], error_of_auc),
            charge_offs,
            figures["rows"] - charge_offs,
            max(_GINI_TOLERANCE * (worst["auc"] - 0.5), alerts.RANKING_TOLERANCE),
            "in the weakest back-test",
        )
    if "forecast_charge_offs" in figures:
        forecast = figures["forecast_charge_offs"]
        expected = Estimate(forecast, np.sqrt(forecast))
        learned_from = results["loans"]["charged off"]
        yield Check(
            "actual_to_expected",
            events_change(charge_offs, expected, learned_from, alerts.EVENTS_TOLERANCE),
            f"{charge_offs:,.0f} loans have been charged off by month {figures['months']:g}, "
            f"against a forecast of {forecast:,.1f}.",
        )


def as_tested(run: Run) -> dict[str, Any]:
    return {}


def scorable_in_training(run: Run) -> Share:
    """The lesser of all rows' share and the open loans', since an input may hold either."""
    of_rows = alerts.scorable_in_training(run)
    open_loans = run.results["loans"]["open"]
    unscorable = run.results.get("unscorable_loans", 0)
    return min(of_rows, Share(1 - unscorable / open_loans, open_loans)) if unscorable else of_rows


def compare(first: Run, second: Run) -> Fit[dict[str, Any]]:
    return compare_risks(COMPARED, brier=False)
