"""The sections of a lifetime config: loans, statuses, dates, the economy, overlays and tests."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    field_validator,
    model_validator,
)

from obligor.core import words
from obligor.settings.base import Settings
from obligor.settings.histories import Month
from obligor.settings.lending import RateUnit
from obligor.settings.losses import (
    Lags,
    PaydownChoice,
    PaydownSettings,
)
from obligor.settings.sources import Names, Source


class LoanSettings(Settings):
    """The columns that describe each loan."""

    amount: str
    """The principal lent, or a revolving account's limit."""
    rate: str
    """The annual rate."""
    term: str | None = None
    """The months of level payments. An account without one is revolving."""
    balance: str | None = None
    """The principal now owed. If unset, the scheduled balance."""
    charged_off: str | None = None
    """The principal that was charged off. With it, exposure includes the usual arrears."""
    recovered: str | None = None
    """All that has been recovered since charge-off."""
    days_past_due: str | None = None
    """The present arrears. Late loans then lose more, by `roll_rates`."""
    individual_allowance: str | None = None
    """Where it is not blank, the loan was assessed on its own, and this is its allowance."""
    paydown: PaydownChoice | None = None
    """The share of a revolving balance repaid each month: a number, a column, or by segment."""
    exposure: Literal["learned", "drawn", "paydown"] = "learned"
    """What is at risk on a card: today's balance as failing accounts pay it down (CECL), that and
    future drawings (IFRS 9), or what `paydown` leaves. The first two are learned from a panel."""
    rate_unit: RateUnit = None
    """Needed only if a rate is above 1."""

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if not self.term and not self.paydown:
            raise ValueError("give `term`, or for revolving accounts a `paydown` rule.")
        if self.paydown and not self.balance:
            raise ValueError("`paydown` needs `balance`.")
        return self

    def columns(self) -> list[str]:
        """Those that a forecast needs."""
        terms = self.amount, self.rate, self.term, self.balance
        paydown = self.paydown if isinstance(self.paydown, str) else None
        return list(filter(None, [*terms, self.days_past_due, paydown]))

    @property
    def by_segment(self) -> PaydownSettings | None:
        return self.paydown if isinstance(self.paydown, PaydownSettings) else None


class StatusLabels(Settings):
    """The labels of each status, in any letter case. `*` is any text, and `""` a blank."""

    open: Names = words.OPEN
    """Still on the book."""
    charged_off: Names = words.CHARGED_OFF
    """The event."""
    paid_off: Names = words.PAID_OFF
    """Early or at maturity."""
    sold: Names = words.SOLD
    """Left the book with its outcome unknown."""

    def by_code(self) -> dict[int, tuple[str, ...]]:
        """The user's own labels come first, so that they can take over a default one."""
        labels = self.model_dump()
        names = sorted(labels, key=lambda name: name not in self.model_fields_set)
        return {list(labels).index(name): tuple(labels[name]) for name in names}


class DateColumns(Settings):
    """Columns of dates or month numbers. Only their months count."""

    origination: str
    """Age 0."""
    end: str | None = None
    """When the loan ended, in place of `duration`. Ignored for an open loan."""
    last_payment: str | None = None
    """In place of `end`: a charge-off then comes `default_lag` months later."""
    entry: str | None = None
    """When the loan was first seen, in place of `entry`."""

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if self.end and self.last_payment:
            raise ValueError("give `end` or `last_payment`, not both.")
        return self


class MacroSettings(Settings):
    """Economic series, and their paths under weighted scenarios."""

    history: Source
    """One row for each month."""
    scenarios: Source
    """One row for each scenario and future month, with the name in a column `scenario`."""
    date: str = "month"
    """The column of dates in both."""
    columns: Names = Field(min_length=1)
    """The series."""
    weights: dict[str, NonNegativeFloat] = {}
    """Each scenario's weight. They sum to 1. Needed if there are several."""
    supportable_months: int = Field(24, ge=0, le=360)
    """How long the scenarios are believed."""
    reversion_months: int = Field(12, ge=0, le=360)
    """Each series then moves in a line to its historical mean."""
    signs: dict[str, Literal[-1, 1]] = {}
    """Series that may only raise (1) or only lower (-1) charge-offs."""
    lags: dict[str, Lags] = {}
    """For a series that acts late, the months by which it does. List 0 to keep the present too."""
    downside: Names | None = None
    """Scenarios that must not cost less than the base. If unset, those named like `adverse`."""

    @field_validator("weights")
    @classmethod
    def _sum_to_one(cls, weights: dict[str, float]) -> dict[str, float]:
        if weights and abs(sum(weights.values()) - 1) > 1e-6:
            raise ValueError(f"they sum to {sum(weights.values()):g}, not 1.")
        return weights


class Overlay(Settings):
    """A judgement that is added to the modelled allowance, and logged."""

    name: str
    """For the report."""
    reason: str
    """Why the model is not enough."""
    amount: float | None = None
    """A sum to add."""
    share: float | None = None
    """Or a share of the modelled allowance."""
    pool: str | None = None
    """If unset, the whole book."""
    approved_by: str | None = None
    """For the report."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.amount is None) == (self.share is None):
            raise ValueError("give either `amount` or `share`.")
        return self


class BacktestSettings(Settings):
    """Forecasts made with only what was known at past dates."""

    enabled: bool = True
    """`backtest: false` is short for turning this off."""
    dates: tuple[Month, ...] | None = None
    """If unset, up to three, a year apart or closer in a short history."""
    max_rows: int = Field(100_000, ge=1000, le=2_000_000)
    """Every model is tested on the same sample of loans, of about this many rows."""

    @model_validator(mode="before")
    @classmethod
    def _from_switch(cls, given: Any) -> Any:
        return {"enabled": given} if isinstance(given, bool) else given
