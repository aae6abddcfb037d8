"""What `obligor monitor` measures of a lifetime run: its own open loans, some months on."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor import metrics
from obligor.engine.frames import col
from obligor.lending import book
from obligor.runs.folder import Run
from obligor.workflows.lifetime.config import StatusLabels
from obligor.workflows.lifetime.loans import status_code
from obligor.workflows.lifetime.model import whole_month

SCORE = "lifetime_pd"
_MONTH = "_obligor_month"


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    config = run.config
    usual = StatusLabels().model_dump()
    stated = config["statuses"].items()
    statuses = StatusLabels(
        **{name: labels for name, labels in stated if tuple(labels) != usual[name]}
    )
    columns = {book.STATUS: status_code(config["status"], statuses)[0]}
    if config["duration"]:
        columns[book.AGE] = col(config["duration"]).cast("double")
    if run.results["panel"]:
        columns[_MONTH] = whole_month(rows, config["snapshot"]["date"])
    return columns


def watched(scored: DataFrame) -> DataFrame:
    """The open loans, in a panel's last month."""
    if _MONTH in scored.columns:
        scored = scored.where(F.col(_MONTH) == scored.agg(F.max(_MONTH)).collect()[0][0])
    return (
        scored.where(F.col(book.STATUS) == book.OPEN) if book.STATUS in scored.columns else scored
    )


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run) -> dict[str, float]:
    """The run's forecast for the months since, against the charge-offs among its loans."""
    key = run.results["key"]
    if not key:
        return {}

    def keys(frame: DataFrame) -> list[Column]:
        return [col(name).cast("string").alias(f"key_{index}") for index, name in enumerate(key)]

    latest = [F.max(name).alias(name) for name in (book.AGE, _MONTH) if name in scored.columns]
    lost = F.max((F.col(book.STATUS) == book.CHARGED_OFF).cast("double")).alias("lost")
    now = scored.groupBy(*keys(scored)).agg(lost, *latest)
    then = earlier.where(F.col(SCORE).isNotNull()).select(*keys(earlier), "age", SCORE)
    both = then.join(now, then.columns[: len(key)], "inner")
    passed = F.lit(None).cast("double")
    if _MONTH in both.columns:
        passed = F.col(_MONTH) - run.results["as_of_month"]
    elif book.AGE in both.columns:
        passed = F.col(book.AGE) - F.col("age")
    ((rows, actual, months),) = both.agg(F.count("*"), F.sum("lost"), F.max(passed)).collect()
    if not rows or not (actual or months):
        return {}
    figures = {"rows": rows, "charge_offs": actual, "auc": metrics.auc(both, "lost", SCORE)}
    if months:
        forecast = run.tables["projection"].query("month <= @months")["defaults"].sum()
        measured = run.results["loans"]["open"] - run.results.get("unscorable_loans", 0)
        figures |= {"months": months, "forecast_charge_offs": forecast * rows / measured}
    return figures


def as_tested(run: Run) -> dict[str, Any]:
    return {}
