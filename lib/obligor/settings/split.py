"""The settings of a job's samples."""

from typing import Self

from pydantic import model_validator

from obligor.settings.base import Seed, Settings, Share
from obligor.settings.histories import Month


class Split(Settings):
    """How rows are divided into development, in-time validation and test samples."""

    date: str | None = None
    """The column that dates each row. With it, the test sample is out of time."""
    out_of_time_from: Month | None = None
    """The first date of the test sample."""
    in_time: Share = 0.15
    """The share of the keys outside the test on which models are chosen and calibrated."""
    test: Share = 0.15
    """The share of keys in the test sample. With a date, it counts only if keys recur."""
    seed: Seed = 0
    """Changes which keys go where."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.date is None) != (self.out_of_time_from is None):
            raise ValueError("`date` and `out_of_time_from` go together.")
        return self

    @property
    def samples(self) -> tuple[str, str, str]:
        return "development", "in_time", "out_of_time" if self.date else "test"
