"""Divides the prepared rows into those that the model reads and the rest, and checks the book."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.core.paths import StoragePath
from obligor.data.population import PART, SCORABLE, Population, materialised
from obligor.engine.frames import col
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.curves import Vintages
from obligor.workflows.lifetime.loans import AFTER_END, EXCLUDED, LoanReader

_MOST_OUTLIVING = 0.25
"""Of the loans that did not fail. Extensions take a few past their term, and a wrong unit most."""


@dataclass(frozen=True)
class BookRows:
    measured: DataFrame
    """The rows that fits and forecasts read."""
    count: int
    unmeasured: DataFrame | None
    """The excluded and unscorable rows, if there are any."""
    vintages: Vintages


def _is_latest_in(month: float) -> Column:
    until = col(columns.UNTIL)
    seen = col(columns.ORIGIN) + col(columns.START) <= month
    return seen & (until.isNull() | (until > month))


def divide_rows(
    population: Population, reader: LoanReader, test_months: Sequence[float], scratch: StoragePath
) -> BookRows:
    config = reader.config
    month = reader.book(reader.as_of).month
    measured = population.frame
    usable = (col(PART) >= 0) & col(SCORABLE)
    unmeasured = None
    if population.waterfall["removed"].any():
        unmeasured = population.frame.where(~usable & ~col(AFTER_END))
    if config.is_panel:
        latest = map(_is_latest_in, [*test_months, month])
        usable &= F.greatest(col(columns.LANDMARK), col(columns.FIRST), *latest)
    elif config.key:
        _refuse_repeated_keys(population.frame.where(~col(EXCLUDED)), config)
    if config.is_panel or unmeasured is not None:
        measured = materialised(measured.where(usable), scratch / "loans")

    term = col(columns.TERM)
    status = col(columns.STATUS)
    repays = col(columns.FIRST) & (term > 0) & (status != columns.CHARGED_OFF)
    (book,) = measured.agg(
        F.count("*").alias("rows"),
        F.count_if(status == columns.OPEN).alias("open"),
        F.count_if(repays).alias("repaying"),
        F.count_if(repays & (col(columns.STOP) > term + config.lag)).alias("outliving"),
        F.min(columns.ORIGIN).alias("earliest"),
        F.max(columns.ORIGIN).alias("latest"),
    ).collect()
    if book.outliving > _MOST_OUTLIVING * book.repaying:
        raise ObligorError(
            f"{config.data.label}: {book.outliving:,} of {book.repaying:,} loans that did not fail "
            f"have outlived their term, {config.loan.term!r}. It must be the original term in "
            "months, and ages must be months too. Multiply a term in years by 12 under `derive`."
        )
    waterfall = population.waterfall
    blank = waterfall.loc[waterfall["step"] == reader.missing_status, "removed"].sum()
    if blank > book.open * reader.landmark_months:
        raise ObligorError(
            f"{config.data.label}: {blank:,} rows have a blank {config.status!r}, which is more "
            'than are open. If blank means open, list "" under `statuses.open`; else exclude them.'
        )
    vintages = Vintages(float("nan"), float("nan"))
    if config.is_dated:
        vintages = Vintages(book.earliest, max(min(book.latest, month), book.earliest), config.step)
    return BookRows(measured, book.rows, unmeasured, vintages)


def _refuse_repeated_keys(loans: DataFrame, config: LifetimeConfig) -> None:
    counts = loans.groupBy(*map(col, config.key)).agg(F.count("*").alias("_obligor_rows"))
    for *key, count in counts.where("_obligor_rows > 1").limit(1).collect():
        raise ObligorError(
            f"{config.data.label}: {count:,} rows have the key {', '.join(map(str, key))}. "
            "Give a key that tells loans apart, or for one row a month set `snapshot`."
        )
