"""The income job's config."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_validator

from obligor.settings.job import JobConfig
from obligor.settings.segments import CompetitionSettings


class IncomeConfig(JobConfig):
    """The income job's own keys."""

    target_transform: Literal["log", "box_cox"] | Annotated[float, Field(ge=-1, le=2)] = "log"
    """`box_cox` finds the most likely power; a number is the power itself."""
    model: CompetitionSettings = Field(default_factory=CompetitionSettings)
    """Segments and learners."""
    windows: tuple[PositiveFloat, ...] = (10, 20, 30)
    """WPE windows, in percent. 20 is always reported."""
    income_range: tuple[PositiveFloat, PositiveFloat] = (20_000, 300_000)
    """The range of thresholds for one-tail and classification accuracy."""

    @field_validator("target_transform", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, validate: Any) -> Any:
        try:
            return validate(given)
        except ValueError:
            raise ValueError(
                f"give log, box_cox or a power from -1 to 2 (got {given!r})."
            ) from None

    @field_validator("income_range")
    @classmethod
    def _rising(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] >= ends[1]:
            raise ValueError("the lower end comes first.")
        return ends
