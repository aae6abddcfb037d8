"""The Params that tell an estimator what to read and write."""

from typing import Literal

from obligor.settings.base import Settings


class TrainingColumns(Settings):
    features_col: str | tuple[str, ...] = "features"
    """A list of number and text columns, or one vector column."""
    label_col: str = "label"
    """Rows where it is missing are left out and counted."""
    weight_col: str | None = None
    """Frequencies: weight 2 is the row twice."""
    key_col: str | None = None
    """Rows that share a key stay together in folds and samples. If unset, the row is its own key."""
    execution: Literal["auto", "local", "spark"] = "auto"
    """Where the fit runs. `auto` fits small tables on the driver and others in Spark tasks."""


class PredictorColumns(TrainingColumns):
    prediction_col: str = "prediction"
    """The column that `transform` adds."""


class VectorColumns(TrainingColumns):
    output_col: str = "treated"
    """The vector column that `transform` adds."""
