"""The settings of a loan's money and terms, which jobs and estimators share."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from obligor.settings.base import Settings
from obligor.settings.segments import Classifier, SparkLearner

OfferPart = Literal["amount", "term", "rate"]

PARTS: tuple[OfferPart, ...] = ("amount", "term", "rate")
MAX_LGD = 1.5  # The costs of collection can take a loss past the balance, but not far.
DAYS_A_PAYMENT = 30
LATE_DAYS = (30, 60, 90, 120, 150, 180)
"""The first day of each bucket of arrears. Cards, the last to be charged off, go at 180."""


class StageSettings(Settings):
    """The staged model."""

    first: Classifier = Field("logistic", validate_default=True)  # type: ignore[assignment]
    """Stage I's classifier, on the personal features."""
    recipe: Literal["staged", "joint", "literal"] | None = None
    """One pass of stages; the stages cycled to convergence; or the source's residual recipe. If
    unset, `joint` for a logistic Stage I, and else `staged`."""
    signs: dict[str, Literal[-1, 1]] = {}
    """Stages whose effect on risk may only rise (1) or only fall (-1)."""

    @model_validator(mode="after")
    def _our_own(self) -> Self:
        if isinstance(self.first.settings, SparkLearner):
            raise ValueError("`first` must be one of obligor's own classifiers.")
        if self.signs and self.recipe == "literal":
            raise ValueError("the literal recipe takes no `signs`.")
        if self.recipe == "joint" and self.first.learner != "logistic":
            raise ValueError("the joint fit is logistic, so it takes no other `first`.")
        return self

    @property
    def chosen(self) -> str:
        return self.recipe or ("joint" if self.first.learner == "logistic" else "staged")


RateUnit = Literal["fraction", "percent"] | None


class Costs(Settings):
    """What lifetime value takes off interest, besides losses."""

    servicing: NonNegativeFloat = 0.0
    """For each open loan and month."""
    funding_rate: float = Field(0.0, ge=0, le=1)
    """Annual, on the balance."""
    discount_rate: float = Field(0.0, ge=0, le=1)
    """Annual."""
