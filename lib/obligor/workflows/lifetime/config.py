"""The lifetime job's config."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    field_validator,
    model_validator,
)

from obligor.lending.registry import FORECASTERS
from obligor.settings.expressions import is_made_from
from obligor.settings.features import TreatmentSettings
from obligor.settings.histories import Month
from obligor.settings.job import JobConfig
from obligor.settings.lending import LATE_DAYS, Costs
from obligor.settings.loan_book import (
    BacktestSettings,
    DateColumns,
    LoanSettings,
    MacroSettings,
    Overlay,
    StatusLabels,
)
from obligor.settings.losses import (
    LgdChoice,
    LgdSettings,
    MovingFeatureSettings,
)
from obligor.settings.segments import Candidate, distinct_names
from obligor.settings.sources import Location
from obligor.workflows.lifetime.loss_rules import loss_mistakes

# Smaller than the estimators' own defaults, since each is fitted again for every back-test.
DEFAULT_CHALLENGERS = (
    {"learner": "boosted_hazards", "trees": 50, "learning_rate": 0.25, "max_months": 30_000},
    "cox",
    "fine_gray",
    {"learner": "survival_forest", "trees": 30, "max_depth": 7, "min_leaf": 50, "oob_rows": 3000},
)
# Searches see only whether a loan has failed, so columns that differ by vintage mislead them.
_TREATMENTS: dict[str, Any] = {"transforms": False, "interactions": 0, "max_vif": None}
LGD_FROM_RECOVERIES = "recoveries"


class ForecasterCandidate(Candidate):
    own: ClassVar = {name: forecaster.settings for name, forecaster in FORECASTERS.items()}
    spark: ClassVar = {}


ForecasterChoice = Annotated[
    Candidate, PlainValidator(ForecasterCandidate.parse), PlainSerializer(Candidate.written)
]


class LifetimeConfig(JobConfig):
    """The lifetime job's own keys."""

    scores_blank_rows: ClassVar[bool] = True
    needs_features: ClassVar[bool] = False

    target: Literal["loan status"] = "loan status"
    """Not used: see `status`."""
    treatments: TreatmentSettings = TreatmentSettings(**_TREATMENTS)
    """How raw columns become model inputs. By default with no searches and no VIF limit."""
    status: str
    """The column of each loan's status, or in a panel of its status that month."""
    statuses: StatusLabels = StatusLabels()
    """What its values mean."""
    duration: str | None = None
    """Age in months when the loan ended or was last seen; in a panel, its age that month."""
    entry: str | None = None
    """Age in months when the loan was first seen."""
    dates: DateColumns | None = None
    """Needed for back-tests at past dates, vintages and scenarios, unless this is a panel."""
    panel: bool | None = None
    """One row for each loan and month. If unset, true if `snapshot` is not the origination date."""
    period: Literal["month", "quarter"] = "month"
    """One step of a panel, `duration` and `entry`. The term and other settings stay in months."""
    as_of: Month | None = None
    """The month of the allowance. Nothing later is learned from. If unset, the data's last."""
    loan: LoanSettings
    """Amount, rate and term."""
    loan_features: bool = True
    """Use amount, rate and term as features too."""
    moving_features: dict[str, MovingFeatureSettings] = {}
    """Further features that follow the schedule and the scenario, such as loan to value."""
    lgd: LgdChoice
    """Loss given default: a number, a column, `recoveries` to estimate it, or a model of it."""
    recovery_months: int = Field(12, ge=0)
    """With dates, how long a workout takes. Younger charge-offs are taken as unfinished."""
    default_lag: int = Field(1, ge=0, le=24)
    """Months from the last payment to charge-off. 0 counts as 1."""
    model: ForecasterChoice = Field("logistic_hazards", validate_default=True)  # type: ignore[assignment]
    """The forecaster that sets the allowance."""
    payoffs: Literal["competing", "alive"] = "competing"
    """`alive` keeps paid-off loans at risk of charge-off until `as_of` or maturity."""
    challengers: Annotated[tuple[ForecasterChoice, ...], AfterValidator(distinct_names)] = Field(
        DEFAULT_CHALLENGERS, validate_default=True
    )
    """Back-tested beside the model and the other treatment of payoffs."""
    segment: str | None = None
    """A model is fitted for each of this column's values."""
    pool: str | None = None
    """The allowance is reported by this column. If unset, by `segment`."""
    landmark_months: int | None = Field(None, ge=1, le=60)
    """In a panel, forecasts are learned from every nth row of a loan. If unset, 1 to 12 by size."""
    macro: MacroSettings | None = None
    """Scenarios."""
    costs: Costs = Costs()
    """For lifetime value."""
    discounted: bool = False
    """Discount the allowance at each loan's own rate."""
    overlays: tuple[Overlay, ...] = ()
    """Added to the allowance."""
    backtest: BacktestSettings = BacktestSettings()
    """Its dates and size, or `false` for none."""
    model_from: Location | None = None
    """An approved run. Its model measures this book, and nothing is fitted."""
    previous: Location | None = None
    """The run to roll forward from. If unset, the output's of the latest earlier `as_of`."""
    what_if: bool = False
    """This run will not be booked, so no later one opens from it or takes its model."""
    roll_rates: dict[int, Annotated[float, Field(ge=0, le=1)]] = {}
    """From each number of days past due on, the share that is charged off without catching up."""
    credit_quality: str | None = None
    """The column of grades for the filing. If unset, bands of arrears, or else of lifetime PD."""
    cash_flows: bool = False
    """Add each open loan's monthly charge-off, payoff and balance to the run's scores."""

    @model_validator(mode="before")
    @classmethod
    def _own_defaults(cls, given: Any) -> Any:
        """Selection sees charge-offs as a rate for each month at risk."""
        given = given | ({"selection": {}} if given.get("selection") is True else {})
        defaults = {
            "treatments": _TREATMENTS,
            "selection": {"family": "poisson", "overdispersion": False},
        }
        return given | {
            name: usual | given[name]
            for name, usual in defaults.items()
            if isinstance(given.get(name), dict)
        }

    @field_validator("roll_rates")
    @classmethod
    def _by_bucket(cls, rates: dict[int, float]) -> dict[int, float]:
        if rates and (LATE_DAYS[0] not in rates or rates.keys() - set(LATE_DAYS)):
            raise ValueError("give a rate for 30 days, and any for 60, 90, 120, 150 and 180.")
        return rates

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        dates = self.dates
        monthly = FORECASTERS[self.model.learner].monthly
        causes = {dict(model.settings).get("cause", 1) for model in (self.model, *self.challengers)}
        ends = bool(dates and (dates.end or dates.last_payment))
        panel = self.is_panel
        dated = self.is_dated
        enters = self.entry or (dates and dates.entry)
        aged = self.duration or ends or (dates and panel)
        needs_dates = self.macro or self.backtest.dates
        lacks_recoveries = self.lgd == LGD_FROM_RECOVERIES and not self.loan.recovered
        lgd_digits = (self.lgd_column or "").replace(".", "").replace("-", "").rstrip("%")
        tested = self.split.date or self.benchmark
        published = self.output.table or (self.mlflow and self.mlflow.registered_model)
        rules = {
            "a `what_if` run may not replace `output.table`, or register its model.": (
                self.what_if and published
            ),
            "give `duration`, or `dates` with `end` or `last_payment`.": not aged,
            "give `duration` or an end date, not both.": self.duration and ends,
            "`as_of` is needed, to give the open loans their age.": ends and self.as_of is None,
            "a panel needs `key` and `snapshot`.": panel and not (self.key and self.snapshot),
            "a panel's rows say when each loan entered and ended.": panel and (ends or enters),
            "`macro` and `backtest.dates` need `dates` or a panel.": needs_dates and not dated,
            "`snapshot` on one row a loan needs `dates`.": self.snapshot and not dated,
            "`payoffs: alive` needs monthly hazards.": self.payoffs == "alive" and not monthly,
            "`lgd: recoveries` needs `loan.recovered`.": lacks_recoveries,
            "a forecaster models both causes, and takes no `cause`.": causes != {1},
            "lgd is a share, such as 0.9.": lgd_digits.isdigit(),
            "this job is tested by `backtest`, and takes no `split.date` or `benchmark`.": tested,
        }
        broken = [message for message, is_broken in rules.items() if is_broken]
        if broken := [*broken, *loss_mistakes(self)]:
            raise ValueError(" Also, ".join(broken))
        self.refuse_barred([*self.features, *filter(None, [self.segment]), *self.lgd_features()])
        return self

    @property
    def is_panel(self) -> bool:
        if self.panel is not None:
            return self.panel
        origination = self.dates and self.dates.origination
        return self.snapshot is not None and self.snapshot.date != origination

    @property
    def is_dated(self) -> bool:
        return self.is_panel or self.dates is not None

    @property
    def step(self) -> int:
        """The months of a period."""
        return 3 if self.period == "quarter" else 1

    def needs_roll_rates(self, features: Sequence[str]) -> bool:
        """A model that has the arrears among its features has already allowed for them."""
        days = self.loan.days_past_due
        return days is not None and not is_made_from(features, days, self.derive)

    @property
    def lag(self) -> int:
        return max(self.default_lag, 1)

    @property
    def lgd_column(self) -> str | None:
        return self.lgd if isinstance(self.lgd, str) and self.lgd != LGD_FROM_RECOVERIES else None

    @property
    def lgd_model(self) -> LgdSettings | None:
        return self.lgd if isinstance(self.lgd, LgdSettings) else None

    @property
    def index_series(self) -> tuple[str, ...]:
        indexes = (feature.index for feature in self.moving_features.values())
        return tuple(dict.fromkeys(filter(None, indexes)))

    def lgd_features(self) -> list[str]:
        """Those that are columns."""
        listed = self.lgd_model.features if self.lgd_model else ()
        return [name for name in listed if name not in self.moving_features]

    def loss_columns(self) -> list[str]:
        """Those that LGD and payment rates are forecast from, which need not be features."""
        paydown = self.loan.by_segment.by if self.loan.by_segment else self.loan.paydown
        return [*self.lgd_features(), *([paydown] if isinstance(paydown, str) else [])]

    def loss_outcomes(self) -> list[str]:
        """Those that they are learned from."""
        realised = self.lgd_model.realised if self.lgd_model else None
        paid = self.loan.by_segment.paid if self.loan.by_segment else None
        return [] if self.model_from else list(filter(None, [realised, paid]))

    def reserved_columns(self) -> list[str]:
        """A feature of LGD may be one of the hazards too."""
        return [name for name in super().reserved_columns() if name not in self.lgd_features()]

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if not self.backtest.enabled:
            idle["backtest.dates"] = "with back-tests turned off"
        if not self.is_panel:
            idle["landmark_months"] = "without a panel"
        if not (self.lgd == LGD_FROM_RECOVERIES or self.lgd_model) or not self.is_dated:
            idle["recovery_months"] = "without `lgd: recoveries` or a model of LGD, and dates"
        if not self.loan.paydown:
            idle["loan.exposure"] = "without `loan.paydown`"
        if not self.needs_roll_rates(self.features):
            idle["roll_rates"] = "unless `loan.days_past_due` is set, and is not a feature"
        return idle

    def implied_features(self) -> list[str]:
        loan = self.loan
        terms = [loan.amount, loan.rate, loan.term] if self.loan_features else []
        return [*filter(None, terms), *(own.column for own in self.moving_features.values())]

    def barred(self) -> dict[str, str]:
        """A panel's row is known in its month. On one row a loan, these come from later."""
        if self.model_from:  # Nothing is learned, and a panel's model may measure a tape.
            return {}
        later = [self.loan.individual_allowance, self.loan.charged_off, self.loan.recovered]
        later.append(self.lgd_model.realised if self.lgd_model else None)
        if not self.is_panel:
            later += [self.status, self.duration, self.loan.balance, self.loan.days_past_due]
            later += [self.dates.end, self.dates.last_payment] if self.dates else []
        return dict.fromkeys(filter(None, later), "known only later in the loan's life")

    def decision_date(self) -> str | None:
        first_seen = self.dates.entry or self.dates.origination if self.dates else None
        return super().decision_date() or first_seen

    def outcome_columns(self) -> list[str]:
        return [self.status]

    def forecast_columns(self) -> list[str]:
        """Those that scoring reads besides the features."""
        origination = self.dates.origination if self.dates else None
        needed = origination if self.macro or not self.duration else None
        month = self.snapshot.date if self.snapshot and self.is_panel else None
        others = [self.duration, needed, month, self.lgd_column, self.segment]
        return [*self.loan.columns(), *filter(None, others), *self.loss_columns()]

    def training_columns(self) -> list[str]:
        dates = self.dates.model_dump().values() if self.dates else ()
        own = [self.status, self.entry, self.pool, self.loan.charged_off, self.loan.recovered]
        own += [self.credit_quality, self.loan.individual_allowance, *self.loss_outcomes()]
        shared = [name for name in super().training_columns() if name != self.target]
        return [*shared, *self.forecast_columns(), *filter(None, [*own, *dates])]

    def expected_kinds(self) -> dict[str, str]:
        loan = self.loan
        numbers = [*loan.columns(), loan.charged_off, loan.recovered, self.duration, self.entry]
        numbers += [loan.individual_allowance, *self.loss_outcomes()]
        kinds = dict.fromkeys([*self.text_columns(), self.status], "text")
        dates = self.dates.model_dump().values() if self.dates else ()
        kinds |= dict.fromkeys(filter(None, dates), "time")
        return kinds | dict.fromkeys(filter(None, [*numbers, self.lgd_column]), "number")
