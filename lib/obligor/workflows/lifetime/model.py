"""The saved lifetime model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
from obligor.core.words import code_of
from obligor.data import loan_terms
from obligor.data.loan_terms import MISSING, Fault, Values, number, per_unit
from obligor.data.months import month_number
from obligor.data.scoring_inputs import REASON
from obligor.engine.frames import readable
from obligor.lending import book
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.settings.lending import MAX_LGD
from obligor.workflows.common.model import ScoringModel
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.periods import column_in_months, in_months

SCORES = ("lifetime_pd", "expected_loss", "lifetime_value")
OUTPUTS: dict[str, T.DataType] = dict.fromkeys(SCORES, T.DoubleType()) | {REASON: T.StringType()}


def whole_month(frame: DataFrame, name: str | None, step: int = 1) -> Column:
    if name is None:
        return F.lit(None).cast("double")
    month = F.floor(month_number(frame, name, f"Column {name!r}")).cast("double")
    return column_in_months(month, step)


def spread_over(chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The values in the chosen rows, and NaN in the others."""
    spread = np.full(len(chosen), np.nan)
    spread[chosen] = values
    return spread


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
    days_past_due: str | None = None
    step: int = 1
    """The months in one unit of `duration`, and of dates that are plain counts."""
    status: str | None = None
    statuses: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """The labels of each code, in the order in which they are tried."""
    if_present: tuple[str, ...] = ()
    """The columns that scoring can do without."""

    @staticmethod
    def of(config: LifetimeConfig, scoring: bool = False) -> "LoanColumns":
        loan = config.loan
        origination = config.dates.origination if config.dates else None
        needed = not (scoring and config.is_panel) or origination in config.forecast_columns()
        required = [*config.features, *config.forecast_columns()]
        optional = [config.status, origination if needed else None]
        return LoanColumns(
            **loan.model_dump(include={"amount", "rate", "term", "balance", "rate_unit"}),
            revolving=bool(loan.paydown),
            duration=config.duration,
            origination=origination if needed else None,
            month=config.snapshot.date if config.snapshot and config.is_panel else None,
            lgd=config.lgd_column,
            segment=config.segment,
            days_past_due=loan.days_past_due,
            step=config.step,
            status=config.status,
            statuses=config.statuses.by_code(),
            if_present=tuple(name for name in optional if name and name not in required),
        )

    def read(self, frame: DataFrame) -> dict[str, Column]:
        month = whole_month(frame, self.month, self.step)
        origin = whole_month(frame, self.origination, self.step)
        age = F.round(number(frame, self.duration) * self.step) if self.duration else month - origin
        late = {book.DAYS_PAST_DUE: number(frame, self.days_past_due)} if self.days_past_due else {}
        return late | {
            book.AGE: age,
            book.AMOUNT: number(frame, self.amount),
            book.RATE: number(frame, self.rate) / per_unit(self.rate_unit),
            book.TERM: number(frame, self.term),
            book.BALANCE: number(frame, self.balance),
            book.LGD: number(frame, self.lgd),
            book.ORIGIN: month - age if self.month and self.duration else origin,
            book.GROUP: readable(frame, self.segment) if self.segment else F.lit(""),
        }

    def has_ended(self, rows: ColumnBatch) -> np.ndarray:
        """A row whose status is absent, blank or unknown is taken to be open."""
        if self.status is None:
            return np.zeros(len(rows), bool)
        labels = rows.text(self.status)
        codes = np.array([code_of(label, self.statuses) for label in labels.levels], float)
        return codes[labels.codes] > book.OPEN

    def faults(
        self, read: Callable[[str | None], Values], age: Values, is_open: Values
    ) -> list[Fault[Values]]:
        """What keeps a loan from being valued."""
        remedy = ", or for revolving accounts give `loan.paydown`"
        terms = self.amount, self.rate, self.term
        faults = loan_terms.unit_faults(read, self.rate, self.rate_unit, "loan")
        faults += loan_terms.term_faults(read, *terms, self.revolving, remedy)
        if self.revolving:
            unknown = is_open & (read(self.term) <= 0) & (read(self.balance) == MISSING)
            faults.append(Fault(f"no {self.balance!r}, which a revolving account needs", unknown))
        if self.lgd:
            outside = is_open & ((read(self.lgd) < 0) | (read(self.lgd) > MAX_LGD))
            faults.append(Fault(f"{self.lgd!r} missing or outside 0 to {MAX_LGD}", outside))
        faults.append(Fault("no age from 0 on", age < 0))
        faults.append(Fault(f"an age above {MAX_MONTHS:,} months", age > MAX_MONTHS))
        return faults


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
        return tuple(filter(None, [names.duration, names.origination, names.month, names.status]))

    @property
    def if_present(self) -> tuple[str, ...]:
        return self.columns.if_present

    def in_month(self, month: float) -> "LifetimeModel":
        return replace(self, as_of=float(in_months(month, self.columns.step)))

    def _months(self, rows: ColumnBatch, name: str | None) -> np.ndarray:
        if name is None:
            return np.full(len(rows), np.nan)
        months = month_indexes(rows.number(name), self.preparation.features[name] == "date")
        return in_months(months, self.columns.step)

    def _as_loans(self, rows: ColumnBatch) -> ColumnBatch:
        """With the columns of `lending.book`, as `LoanColumns.read` makes them in training."""
        names = self.columns

        def optional(name: str | None) -> np.ndarray:
            return rows.number(name) if name else np.full(len(rows), np.nan)

        origin = self._months(rows, names.origination)
        month = self._months(rows, names.month) if names.month else np.array(self.as_of, float)
        age = (
            np.floor(optional(names.duration) * names.step + 0.5)
            if names.duration
            else month - origin
        )
        if names.origination in names.if_present:
            origin = np.where(np.isnan(origin), month - age, origin)
        columns = {
            book.AGE: age,
            book.AMOUNT: rows.number(names.amount),
            book.RATE: rows.number(names.rate) / per_unit(names.rate_unit),
            book.TERM: optional(names.term),
            book.BALANCE: optional(names.balance),
            book.LGD: optional(names.lgd),
            book.DAYS_PAST_DUE: optional(names.days_past_due),
            book.ORIGIN: month - age if names.month else origin,
        }
        return rows.with_numbers(**columns).with_alias(book.GROUP, names.segment or "")

    def score(self, rows: ColumnBatch) -> dict[str, Any]:
        """From raw columns. A row that cannot be valued gets the reason."""
        loans = self._as_loans(rows)
        read = loan_terms.batch_reader(loans)
        faults = self.columns.faults(read, read(book.AGE), np.ones(len(rows), bool))
        if self.scenarios[0].economy.names:
            faults.append(Fault("no date", read(book.ORIGIN) == MISSING))
        faults.insert(0, Fault("ended", self.columns.has_ended(rows)))
        usable = ~np.any([fault.rows for fault in faults], axis=0)
        totals = self.forecast.totals(loans.take(usable), self.scenarios)
        scores = {name: spread_over(usable, totals[name]) for name in SCORES}
        return scores | {REASON: loan_terms.as_reasons(faults)}

    def allowance(self, totals: dict[str, np.ndarray]) -> np.ndarray:
        return totals["discounted_loss" if self.discounted else "expected_loss"].round(2)
