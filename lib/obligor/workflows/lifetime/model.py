"""The saved lifetime model."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.core.calendar import month_indexes
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.data import loan_terms
from obligor.data.loan_terms import annual_rates, number, unless
from obligor.data.months import month_number
from obligor.data.scoring_inputs import REASON
from obligor.engine.frames import readable
from obligor.lending import book
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.lifetime.config import LifetimeConfig

SCORES = ("lifetime_pd", "expected_loss", "lifetime_value")
OUTPUTS: dict[str, T.DataType] = dict.fromkeys(SCORES, T.DoubleType()) | {REASON: T.StringType()}


def whole_month(frame: DataFrame, name: str | None) -> Column:
    if name is None:
        return F.lit(None).cast("double")
    return F.floor(month_number(frame, name, f"Column {name!r}")).cast("double")


@stored("loan_columns")
@dataclass(frozen=True)
class LoanColumns:
    """The raw columns of a forecast."""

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

    def read(self, frame: DataFrame) -> dict[str, Column]:
        month = whole_month(frame, self.month)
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
class LifetimeModel(ScoringModel):
    outputs: ClassVar = OUTPUTS

    treatments: FittedTreatments
    columns: LoanColumns
    forecast: Forecast
    scenarios: tuple[Scenario, ...]
    as_of: float | None
    discounted: bool

    @property
    def times(self) -> tuple[str, ...]:
        names = self.columns
        return tuple(filter(None, [names.duration, names.origination, names.month]))

    def in_month(self, month: float) -> "LifetimeModel":
        return replace(self, as_of=month)

    def _months(self, rows: ColumnBatch, name: str | None) -> np.ndarray:
        if name is None:
            return np.full(len(rows), np.nan)
        return month_indexes(rows.number(name), self.preparation.features[name] == "date")

    def score(self, rows: ColumnBatch) -> dict[str, Any]:
        """From raw columns. A row that cannot be valued gets the reason."""
        names, count = self.columns, len(rows)
        amount, term, balance, lgd, duration = (
            rows.number(name) if name else np.full(count, np.nan)
            for name in (names.amount, names.term, names.balance, names.lgd, names.duration)
        )
        rate, origin = (
            annual_rates(rows, names.rate, names.rate_unit, "loan"),
            self._months(rows, names.origination),
        )
        month = (
            self._months(rows, names.month) if names.month else np.full(count, self.as_of, float)
        )
        age = np.floor(duration + 0.5) if names.duration else month - origin
        origin = month - age if names.month else origin
        sound = {
            f"has no positive {names.amount!r}": amount > 0,
            f"has a missing or negative {names.rate!r}": rate >= 0,
            f"has no usable {names.term or names.balance!r}": np.where(
                term > 0, term <= loan_terms.MAX_TERM, names.revolving & ~np.isnan(balance)
            ),
            f"has {names.lgd!r} missing or outside 0 to 1.5": (not names.lgd)
            | ((lgd >= 0) & (lgd <= 1.5)),
            "has no age from 0 on": (age >= 0) & (age <= MAX_MONTHS),
            "has no date": (not self.scenarios[0].economy.names) | ~np.isnan(origin),
        }
        usable = np.all(list(sound.values()), axis=0)
        made = {book.AGE: age, book.AMOUNT: amount, book.RATE: rate, book.TERM: term}
        made |= {book.BALANCE: balance, book.LGD: lgd, book.ORIGIN: origin}
        loans = rows.with_numbers(**made).with_alias(book.GROUP, names.segment or "").take(usable)
        scores: dict[str, Any] = {name: np.full(count, np.nan) for name in SCORES}
        totals = self.forecast.totals(loans, self.scenarios)
        for name in SCORES:
            scores[name][usable] = totals[name]
        reasons = np.array([*sound, None], object)[
            np.argmin([*sound.values(), np.zeros(count, bool)], axis=0)
        ]
        return scores | {REASON: reasons}

    def allowance(self, totals: dict[str, np.ndarray]) -> np.ndarray:
        return totals["discounted_loss" if self.discounted else "expected_loss"].round(2)
