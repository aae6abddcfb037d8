"""The settings of fair-lending tests."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from obligor.errors import suggest
from obligor.settings.base import Settings

MOST_GROUPS = 25
"""Each costs a column of the rows. The rarer values of a column that has more are pooled."""
REST = "(the rest)"
"""The group of whatever a row's probabilities leave short of 1."""


def band_labels(cuts: tuple[float, ...]) -> list[str]:
    edges = [f"{cut:.10g}" for cut in cuts]
    between = (f"{low} to under {high}" for low, high in pairwise(edges))
    return [f"under {edges[0]}", *between, f"{edges[-1]} and over"]


class ProtectedAttribute(Settings):
    """How one protected attribute divides the rows into groups."""

    cuts: tuple[FiniteFloat, ...] = Field((), max_length=MOST_GROUPS - 1)
    """Where bands of a number start: `[62]` gives `under 62` and `62 and over`."""
    probabilities: dict[str, str] = Field({}, max_length=MOST_GROUPS)
    """Each group's column of probabilities, such as BISG's. A list names groups by column."""
    control: str | None = None
    """The group that the others are compared with. If unset, the one that is approved most."""

    @field_validator("cuts", mode="before")
    @classmethod
    def _one_or_more(cls, given: Any) -> Any:
        return [given] if isinstance(given, int | float) else given

    @field_validator("probabilities", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str) else given
        return {str(name): name for name in given} if isinstance(given, list | tuple) else given

    @field_validator("control", mode="before")
    @classmethod
    def _flag_as_text(cls, given: Any) -> Any:
        return str(given).lower() if isinstance(given, bool) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cuts and self.probabilities:
            raise ValueError("give `cuts` or `probabilities`, not both.")
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("`cuts` must rise.")
        if self.control is not None and (self.cuts or self.probabilities):
            groups = band_labels(self.cuts) if self.cuts else [*self.probabilities, REST]
            if self.control.lower() not in map(str.lower, groups):
                raise ValueError(
                    f"the control {self.control!r} is not a group.{suggest(self.control, groups)} "
                    f"The groups are: {', '.join(groups)}."
                )
        return self

    def columns(self, name: str) -> list[str]:
        return list(self.probabilities.values()) or [name]


def _by_name(given: Any) -> Any:
    """A name by itself takes the defaults."""
    if not isinstance(given, str | dict | list | tuple):
        return given
    attributes: dict[str, Any] = {}
    for item in given if isinstance(given, list | tuple) else [given]:
        attributes |= item if isinstance(item, dict) else {str(item): None}
    return {name: {} if settings is None else settings for name, settings in attributes.items()}


Protected = Annotated[dict[str, ProtectedAttribute], BeforeValidator(_by_name)]


class AlternativeSearch(Settings):
    """The search for models of less disparity, which drops and swaps features."""

    max_changes: int = Field(8, ge=0, le=50)
    """The most drops or swaps in one model. 0 turns the search off."""
    max_auc_loss: float = Field(0.05, gt=0, le=0.5)
    """The most AUC that a model may give up."""
