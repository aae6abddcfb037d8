"""The saved lifetime model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.data import loan_terms
from obligor.data.assembly import first_that_holds
from obligor.data.loan_terms import number, unless
from obligor.data.months import month_number
from obligor.data.preparation import REASON, Preparation
from obligor.engine.frames import col, readable
from obligor.lending import book
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.maths.columns import Columns
from obligor.maths.stored import stored
from obligor.maths.survival.months import MAX_MONTHS
from obligor.maths.treatments import FittedTreatments
from obligor.settings.lifetime import LifetimeConfig

SCORES = ("lifetime_pd", "expected_loss", "lifetime_value")
OUTPUTS: dict[str, T.DataType] = dict.fromkeys(SCORES, T.DoubleType()) | {REASON: T.StringType()}
_READ = (
    book.AGE,
    book.AMOUNT,
    book.RATE,
    book.TERM,
    book.BALANCE,
    book.LGD,
    book.ORIGIN,
    book.GROUP,
)


def whole_month(frame: DataFrame, name: str | None) -> Column:
    if name is None:
        return F.lit(None).cast("double")
    return F.floor(month_number(frame, name, f"Column {name!r}")).cast("double")


@stored("loan_columns")
@dataclass(frozen=True)
class LoanColumns:
    """The raw columns of a forecast, read in the same way for training and for scoring."""

    amount: str
    rate: str
    term: str | None
    balance: str | None
    rate_unit: str | None
    revolving: bool
    duration: str | None
    origination: str | None
    month: str | None
    lgd: str | None
    segment: str | None

    @staticmethod
    def of(config: LifetimeConfig, scoring: bool = False) -> "LoanColumns":
        loan, origination = config.loan, config.dates.origination if config.dates else None
        return LoanColumns(
            *(loan.amount, loan.rate, loan.term, loan.balance, loan.rate_unit, bool(loan.paydown)),
            config.duration,
            None if scoring and origination not in config.forecast_columns() else origination,
            config.snapshot.date if config.snapshot and config.is_panel else None,
            config.lgd_column,
            config.segment,
        )

    def read(self, frame: DataFrame, as_of: float | None) -> dict[str, Column]:
        month = whole_month(frame, self.month) if self.month else F.lit(as_of).cast("double")
        origin = whole_month(frame, self.origination)
        age = F.round(number(frame, self.duration)) if self.duration else month - origin
        return {
            book.AGE: age,
            book.AMOUNT: number(frame, self.amount),
            book.RATE: loan_terms.annual_rate(frame, self.rate, self.rate_unit),
            book.TERM: number(frame, self.term),
            book.BALANCE: number(frame, self.balance),
            book.LGD: number(frame, self.lgd),
            book.ORIGIN: month - age if self.month and self.duration else origin,
            book.GROUP: readable(frame, self.segment) if self.segment else F.lit(""),
        }

    def faults(self, frame: DataFrame, is_open: Column) -> dict[str, Column]:
        faults = loan_terms.unusable_terms(frame, self.amount, self.rate, self.term, self.revolving)
        if self.lgd:
            usable = number(frame, self.lgd).between(0, 1.5)
            faults[f"have {self.lgd!r} missing or outside 0 to 1.5"] = is_open & unless(usable)
        if self.revolving:
            owes = (number(frame, self.term) > 0) | number(frame, self.balance).isNotNull()
            faults[f"are revolving and have no {self.balance!r}"] = is_open & unless(owes)
        return faults

    def unclear(self, frame: DataFrame) -> dict[str, Column]:
        return loan_terms.unclear_rates(frame, self.rate, self.rate_unit, "loan")


@stored("lifetime")
@dataclass(frozen=True)
class LifetimeModel:
    preparation: Preparation
    treatments: FittedTreatments
    columns: LoanColumns
    forecast: Forecast
    scenarios: tuple[Scenario, ...]
    as_of: float | None
    discounted: bool

    def ready(self, rows: DataFrame, as_of: float | None) -> tuple[DataFrame, list[str]]:
        loan_terms.refuse_unclear_rates(rows, self.columns.rate, self.columns.rate_unit, "loan")
        made = self.columns.read(rows, self.as_of if as_of is None else as_of)
        faults = self.columns.faults(rows, F.lit(True))
        faults["have no age from 0 on"] = unless(made[book.AGE].between(0, MAX_MONTHS))
        if self.scenarios[0].economy.names:
            faults["have no date"] = made[book.ORIGIN].isNull()
        reasons = [
            (text.replace("have", "has").replace("are ", "is "), it) for text, it in faults.items()
        ]
        reason = F.coalesce(col(REASON), first_that_holds(reasons))
        # A row that will get no score is given a harmless life of no months.
        made[book.AGE] = F.when(reason.isNull(), made[book.AGE]).otherwise(float(MAX_MONTHS))
        made[book.TERM] = F.when(reason.isNull(), made[book.TERM]).otherwise(1.0)
        return rows.withColumns(made | {REASON: reason}), list(_READ)

    def score(self, rows: Columns) -> dict[str, Any]:
        return self.forecast.totals(rows, self.scenarios)

    def allowance(self, totals: dict[str, np.ndarray]) -> np.ndarray:
        return totals["discounted_loss" if self.discounted else "expected_loss"].round(2)
