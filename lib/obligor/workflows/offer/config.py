"""The offer job's config."""

from math import prod
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from obligor.settings.base import Settings, Share, require_matches
from obligor.settings.job import JobConfig
from obligor.settings.lending import MAX_LGD, PARTS, Costs, OfferPart, RateUnit, StageSettings
from obligor.settings.loan_book import DateColumns, StatusLabels
from obligor.settings.reasons import AdverseActionSettings, ColumnReason
from obligor.settings.sources import Location, Names

MAX_OFFERS = 10_000  # Each is priced for every applicant.
USUAL_GRID = (12, 4, 20)
"""The most amounts, terms and rates that are tried if none are given: enough to come near each
request, and for notches of rate under a point."""
USUAL_HURDLE = 0.03  # About what a consumer lender earns on its loans before tax.
USUAL_LGD = 0.9  # Unsecured consumer loans recover about a tenth.


class OfferColumns(Settings):
    """The columns of what was offered."""

    amount: str
    """The principal."""
    term: str
    """In months."""
    rate: str
    """Annual."""
    rate_unit: RateUnit = None
    """Needed only if a rate is above 1."""

    def names(self) -> list[str]:
        return [self.amount, self.term, self.rate]


class OfferStages(StageSettings):
    """The staged model."""

    order: tuple[OfferPart, OfferPart, OfferPart] = PARTS  # type: ignore[assignment]
    """The order of the later stages."""

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        if len(set(self.order)) < len(PARTS) or self.signs.keys() - set(PARTS):
            raise ValueError("`order` and `signs` name amount, term and rate, once each.")
        return self


class ApplicationSettings(Settings):
    """Marks the applications in `data` that were not booked, and so have no outcome."""

    status: str
    """The column of each application's fate."""
    booked: Names = ("booked",)
    """Its labels for loans that were made."""
    declined: Names = ("declined",)
    """For those that the lender refused. Their offer may be missing."""
    withdrawn: Names = ("withdrawn",)
    """For those that the applicant refused."""
    filtered_on: Names = ()
    """Columns that the old policy used besides the features, such as its score."""
    correction: Literal["none", "reweighting", "fuzzy", "parcelling"] = "reweighting"
    """The one that the saved model uses. The report compares them all."""
    declined_odds: PositiveFloat = 1.5
    """For the last two: how much worse a declined applicant's odds are than a like booked one's."""
    max_weight: float = Field(20, ge=1)
    """The most applicants that one loan stands for."""
    true_outcome: str | None = None
    """An outcome known for every applicant, as in a simulation. It is only used to judge."""

    def later_columns(self) -> list[str]:
        """Those known only after the decision."""
        return list(filter(None, [self.status, self.true_outcome]))


class GridSettings(Settings):
    """The offers to try: every combination."""

    amounts: tuple[PositiveFloat, ...] = ()
    """If unset, twelve quantiles of the booked loans'."""
    terms: tuple[Annotated[int, Field(ge=1, le=600)], ...] = ()
    """If unset, up to four of theirs."""
    rates: tuple[Annotated[float, Field(ge=0, le=10)], ...] = ()
    """As fractions. If unset, twenty in even steps across theirs."""

    @property
    def axes(self) -> tuple[tuple[float, ...], ...]:
        return self.amounts, self.terms, self.rates

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        offers = prod(len(axis) or usual for axis, usual in zip(self.axes, USUAL_GRID, strict=True))
        if offers > MAX_OFFERS:
            raise ValueError(f"it has {offers:,} offers, and the limit is {MAX_OFFERS:,}.")
        return self


class LimitSettings(Settings):
    """What the best offer must keep to."""

    max_pd: Share | None = None
    """The highest `pd`, which is over the target's window."""
    max_lifetime_pd: Share | None = None
    """The highest PD over the loan's whole term."""
    max_rate: NonNegativeFloat | None = None
    """The highest annual rate, as a fraction."""
    max_payment_to_income: float | None = Field(None, gt=0, le=1)
    """The highest monthly payment, as a share of monthly income."""
    income: str | None = None
    """The column of annual income."""
    max_amount: str | None = None
    """A column of the most that each applicant may be lent."""
    up_to_asked: bool = True
    """Offers nobody more than their own `offer.amount`, where the row has one."""

    @model_validator(mode="after")
    def _has_income(self) -> Self:
        if bool(self.max_payment_to_income) != bool(self.income):
            raise ValueError("`max_payment_to_income` and `income` go together.")
        return self

    def columns(self) -> list[str]:
        return list(filter(None, [self.income, self.max_amount]))


class PricingSettings(Settings):
    """How rates are set."""

    hurdle_rate: float | None = Field(None, ge=0, le=1)
    """The least yearly return on the balance, after costs and losses. If unset, 0.03, or 0 where
    profit is maximised."""
    elasticity: PositiveFloat | None = None
    """The per cent by which take-up falls as the median booked rate rises by one per cent of
    itself. With it, profit is maximised, and this curve replaces any that the data shows."""
    take_up: float = Field(0.5, gt=0, lt=1)
    """With `elasticity`: the share of offers that are taken at that rate."""


class FeeSettings(Settings):
    """What a borrower pays besides interest."""

    share: float = Field(0.0, ge=0, lt=1)
    """Of the amount, when the loan is made."""
    fixed: NonNegativeFloat = 0.0
    """A sum, when the loan is made."""
    monthly: NonNegativeFloat = 0.0
    """A sum for each month that it is open."""


class OutcomeSettings(Settings):
    """How and when each booked loan ended, in the lifetime job's terms."""

    status: str
    """The column of each loan's status."""
    statuses: StatusLabels = StatusLabels()
    """Its labels."""
    duration: str | None = None
    """The column of each loan's age in months when it ended or was last seen."""
    dates: DateColumns | None = None
    """In place of `duration`. Open loans are aged to the latest month that these show."""
    default_lag: int = Field(1, ge=0, le=24)
    """Months from the last payment to charge-off. 0 counts as 1."""
    charged_off: str | None = None
    """The column of principal charged off. If unset, the scheduled balance."""
    recovered: str | None = None
    """The column of all that was recovered after charge-off, net of the costs of collection."""
    interest: str | None = None
    """The column of interest and late fees received. If unset, the scheduled interest."""

    @model_validator(mode="after")
    def _has_ages(self) -> Self:
        dates = self.dates
        if bool(self.duration) == bool(dates) or (dates and not (dates.end or dates.last_payment)):
            raise ValueError("give either `duration`, or `dates` with `end` or `last_payment`.")
        if dates and dates.entry:
            raise ValueError("loans are followed from origination here, so `dates` has no `entry`.")
        return self

    @property
    def lag(self) -> int:
        return max(self.default_lag, 1)

    def later_columns(self) -> dict[str, str]:
        """Those known only after the loan is made, each with its kind."""
        numbers = [self.duration, self.charged_off, self.recovered, self.interest]
        times = [self.dates.end, self.dates.last_payment] if self.dates else []
        kinds = dict.fromkeys(filter(None, numbers), "number")
        return kinds | dict.fromkeys(filter(None, times), "time") | {self.status: "text"}

    def columns(self) -> dict[str, str]:
        return self.later_columns() | ({self.dates.origination: "time"} if self.dates else {})


class OfferConfig(JobConfig):
    """The offer job's own keys."""

    scores_blank_rows: ClassVar[bool] = True

    offer: OfferColumns
    """Amount, term and rate."""
    stages: OfferStages = Field(default_factory=OfferStages)
    """The risk model."""
    applications: ApplicationSettings | None = None
    """If `data` has declined and withdrawn applications too."""
    grid: GridSettings = GridSettings()
    """The offers that are priced."""
    limits: LimitSettings = LimitSettings()
    """On the best offer."""
    pricing: PricingSettings = PricingSettings()
    """The rule that sets rates."""
    fees: FeeSettings = FeeSettings()
    """They add to profit and to the return."""
    outcomes: OutcomeSettings | None = None
    """With these, prepayment and the timing of default are learned, and profit is back-tested."""
    reasons: dict[str, ColumnReason] = {}
    """What a declined applicant is told of a column or pattern, as in the bad-account job."""
    adverse_action: AdverseActionSettings = AdverseActionSettings()
    """Its `reference` must be `mean` here."""
    lgd: float | None = Field(None, ge=0, le=MAX_LGD)
    """Loss given default. If unset, the `lifetime` run's, that of `outcomes.recovered`, or 0.9."""
    outcome_months: int | None = Field(None, ge=1)
    """The target's window, whose hazard then runs for the whole term. If unset, the loan's life."""
    costs: Costs | None = None
    """For expected profit. If unset, the `lifetime` run's, or else none."""
    lifetime: Location | None = None
    """A lifetime run, whose hazards and scenarios then price the offers."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.benchmark:
            raise ValueError("this job takes no `benchmark`.")
        rates = {"grid.rates": self.grid.rates, "limits.max_rate": [self.limits.max_rate or 0]}
        for name, values in rates.items():
            if max(values, default=0) > 1 and self.offer.rate_unit != "fraction":
                raise ValueError(
                    f"{name}: rates here are fractions, such as 0.135. If these are, set "
                    "`offer.rate_unit`."
                )
        self.refuse_barred(self.features)
        return self

    def idle_settings(self) -> dict[str, str]:
        idle = {"adverse_action.reference": "in the offer job, which has no points"}
        if not self.pricing.elasticity:
            idle["pricing.take_up"] = "without `pricing.elasticity`"
        return super().idle_settings() | idle

    def with_features(self, features: list[str]) -> Self:
        require_matches("reasons", self.reasons, features, "feature")
        require_matches("adverse_action", self.adverse_action.inquiries, features, "feature")
        return super().with_features(features)

    def barred(self) -> dict[str, str]:
        applications = self.applications
        later = applications.later_columns() if applications else []
        later += self.outcomes.later_columns() if self.outcomes else ()
        offered = dict.fromkeys(self.offer.names(), "part of the offer, which has its own stage")
        return super().barred() | dict.fromkeys(later, "known only after the decision") | offered

    def training_columns(self) -> list[str]:
        applications = self.applications
        more = [*applications.later_columns(), *applications.filtered_on] if applications else []
        more += self.outcomes.columns() if self.outcomes else ()
        return [*super().training_columns(), *self.offer.names(), *self.limits.columns(), *more]

    def reserved_columns(self) -> list[str]:
        """Income may be a feature as well."""
        return [name for name in super().reserved_columns() if name != self.limits.income]

    def expected_kinds(self) -> dict[str, str]:
        applications = self.applications
        texts = [self.target, *(applications.later_columns() if applications else ())]
        numbers = [*self.offer.names(), *self.limits.columns()]
        numbers += applications.filtered_on if applications else ()
        kinds = dict.fromkeys(numbers, "number") | dict.fromkeys(texts, "text")
        outcomes = self.outcomes.columns() if self.outcomes else {}
        return outcomes | super().expected_kinds() | kinds
