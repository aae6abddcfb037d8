"""The settings of the evaluators. The metric functions take their help from these too."""

from typing import Literal

from pydantic import PositiveFloat

from obligor.settings.base import Settings


class IncomeMetricSettings(Settings):
    label_col: str = "label"
    """The actual amounts."""
    prediction_col: str = "prediction"
    """The estimated amounts."""
    metric: Literal[
        "wpe",
        "one_tail_accuracy",
        "capture_rate",
        "classification_accuracy",
        "classification_area",
        "concordance",
    ] = "wpe"
    """Larger is better for all."""
    window: PositiveFloat = 20
    """WPE's window, in percent."""
    threshold: float = 60_000
    """The amount for one-tail accuracy, capture rate and classification accuracy."""


class RiskMetricSettings(Settings):
    label_col: str = "label"
    """0/1, Y/N, true/false or good/bad, where 1 is bad."""
    score_col: str = "pd"
    """A number, or a vector of both probabilities. A higher score means more risk."""
    weight_col: str | None = None
    """The rows' weights."""
    metric: Literal["auc", "gini", "ks"] = "auc"
    """Larger is better for all."""


class SurvivalMetricSettings(Settings):
    duration_col: str = "duration"
    """When the row ended or was last seen."""
    event_col: str = "event"
    """0 for censored, 1 for the event, 2 for a competing one; or open, charged off, paid off."""
    score_col: str = "prediction"
    """A higher score means more risk. For the Brier score, the probability by the horizon."""
    weight_col: str | None = None
    """The rows' weights."""
    metric: Literal["harrell", "uno", "auc", "brier"] = "harrell"
    """Larger is better for all but the Brier score."""
    horizon: PositiveFloat | None = None
    """The time up to which events count. The AUC and the Brier score need one."""

    def idle_settings(self) -> dict[str, str]:
        if self.metric != "harrell":
            return {}
        return {"horizon": "on Harrell's concordance, though it has on Uno's"}
