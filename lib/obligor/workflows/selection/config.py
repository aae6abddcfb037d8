"""The selection job's config."""

from typing import ClassVar

from obligor.settings.job import JobConfig
from obligor.settings.selection import FunnelSettings

_OF_A_MODEL = (
    "benchmark",
    "refit",
    "output.table",
    "mlflow.registered_model",
    "selection.from_columns",
    "treatments.cap_share",
    "treatments.transforms",
    "treatments.interactions",
    "treatments.max_correlation",
    "treatments.max_vif",
    "treatments.sample_rows",
    "treatments.seed",
)
"""The settings that only a job which fits and scores a model reads."""


class SelectionConfig(JobConfig):
    """The selection job's own keys."""

    scores_blank_rows: ClassVar[bool] = True

    selection: FunnelSettings = FunnelSettings()
    """The funnel."""
    weight: str | None = None
    """The column of weights, which are frequencies."""
    offset: str | None = None
    """The column of an existing model's score, on the scale of the link: log odds, or a log."""

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | dict.fromkeys(_OF_A_MODEL, "in the selection job")

    def training_columns(self) -> list[str]:
        return [*super().training_columns(), *filter(None, [self.weight, self.offset])]

    def expected_kinds(self) -> dict[str, str]:
        """The target may be an amount or Y/N, so its kind is left open."""
        kinds = {
            name: kind for name, kind in super().expected_kinds().items() if name != self.target
        }
        return kinds | dict.fromkeys(filter(None, [self.weight, self.offset]), "number")
