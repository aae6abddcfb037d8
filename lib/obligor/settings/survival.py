"""The settings of the survival estimators."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from obligor.settings.base import Fraction, Seed, Settings, Share
from obligor.settings.columns import Coding, FeatureColumns


class CurveSettings(Settings):
    """Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves."""

    confidence: Share = 0.95
    """The level of the bands."""
    band: Literal["log", "log_log", "plain"] = "log"
    """The scale of the survival band. R uses `log`, and lifelines `log_log`."""


class CoxSettings(Settings):
    """Cox regression."""

    cause: Literal[1, 2] = 1
    """The event that is modelled."""
    ties: Literal["efron", "breslow"] = "efron"
    """How events at one time are handled."""
    penalty: NonNegativeFloat = 0.0
    """glmnet's lambda, on standardised columns. A penalised fit has no standard errors."""
    l1_ratio: float = Field(0.0, ge=0, le=1)
    """glmnet's alpha: 1 is the LASSO and 0 is ridge."""
    robust: bool = False
    """Add sandwich errors, clustered by `key_col` if there is one."""
    max_passes: PositiveInt = 50
    """The most Newton steps."""

    def idle_settings(self) -> dict[str, str]:
        if self.penalty:
            return {"robust": "under a `penalty`, which leaves no standard errors"}
        return {"l1_ratio": "without a `penalty`"}


class FineGraySettings(CoxSettings):
    """Fine and Gray's regression of one cause's cumulative incidence."""


class LogisticHazardSettings(Settings):
    """Monthly logistic hazards, with a smoothed curve by age for each term."""

    smoothing: PositiveFloat = 1.0
    """Scales the penalty on changes from one age to the next."""
    shrinkage: PositiveFloat = 1.0
    """Scales a weak ridge penalty, which keeps rare categories finite."""
    robust: bool = True
    """Cluster the standard errors by key."""


class BookHazardSettings(LogisticHazardSettings):
    """Monthly logistic hazards of a book of loans, by age, vintage and calendar month."""

    vintage_effects: bool = True
    """Let loans made in different quarters differ beyond their features."""
    calendar_effects: bool = True
    """Let calendar quarters differ beyond the macro series."""


class BoostedHazardSettings(Settings):
    """Monthly hazards by boosted trees."""

    trees: PositiveInt = 100
    """Boosting rounds for each cause."""
    max_depth: int = Field(3, ge=1, le=16)
    """The depth of each tree."""
    learning_rate: Fraction = 0.15
    """The share of each round's step that is taken."""
    max_months: PositiveInt | None = 1_000_000
    """Months without an event are sampled down to this many, and weighted back."""
    seed: Seed = 0
    """Changes the sampled months and columns."""


class SurvivalForestSettings(Settings):
    """A random survival forest."""

    trees: int = Field(100, ge=1, le=2000)
    """Trees in the forest."""
    max_depth: int = Field(12, ge=1, le=20)
    """The greatest depth of a tree."""
    min_leaf: PositiveFloat | None = None
    """The least weight of rows in a leaf. If unset, 10, or a thousandth of the weight if more."""
    row_share: Fraction = 0.632
    """Keys drawn for each tree, without replacement."""
    column_share: Fraction | None = None
    """Columns drawn for each split. If unset, the square root of their number."""
    bins: int = Field(32, ge=2, le=254)
    """The most bins of a column."""
    time_bins: int = Field(24, ge=1, le=500)
    """The most intervals of time."""
    cause_weights: tuple[NonNegativeFloat, NonNegativeFloat] = (1, 1)
    """What each cause's log-rank statistic counts for in a split."""
    oob_rows: int = Field(10_000, ge=0, le=200_000)
    """The rows on which out-of-bag error and importance are measured. 0 skips them."""
    seed: Seed = 0
    """Changes the rows and columns that are drawn."""


class SurvivalColumns(Coding, FeatureColumns):
    duration_col: str = "duration"
    """When the row ended or was last seen. It is at risk at t if entry < t <= duration."""
    event_col: str = "event"
    """0 for censored, 1 for the event, 2 for a competing one."""
    entry_col: str | None = None
    """When the row came under observation."""
    group_col: str | None = None
    """Fits a model for each of this column's values, and a pooled one to fall back on."""
    min_group_events: int = Field(10, ge=1)
    """A group with fewer events of cause 1 takes the pooled model."""
    prediction_col: str = "prediction"
    """The risk score that `transform` adds. Higher means sooner."""
    horizons: tuple[PositiveFloat, ...] = ()
    """For each time, `transform` adds the probability of the event by then, as `pd_12`."""

    @property
    def label(self) -> str:
        return self.event_col

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), self.duration_col, self.entry_col]

    def texts_read(self) -> list[str | None]:
        return [self.group_col]


class CurveColumns(SurvivalColumns):
    features_col: tuple[()] = ()
    """Curves take no features: use `group_col`."""


class CoxColumns(SurvivalColumns):
    strata_col: str | None = None
    """Each of this column's values has a baseline hazard of its own."""
    offset_col: str | None = None
    """Added to the log hazard with coefficient 1, in training and in scoring."""

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), self.offset_col]

    def texts_read(self) -> list[str | None]:
        return [self.group_col, self.strata_col]


class HazardColumns(SurvivalColumns):
    term_col: str | None = None
    """The contractual term in months, around which hazards change sharply."""

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), self.term_col]
