"""The Params that tell an estimator what to read and write."""

from typing import Literal

from obligor.settings.base import Settings

OUTPUT_SETTINGS = (
    "prediction_col",
    "pd_col",
    "probability_col",
    "raw_prediction_col",
    "score_col",
    "segment_col",
    "output_col",
    "horizons",
    "execution",
)
"""Those that a fitted model still obeys. The rest took effect in the fit."""


class FeatureColumns(Settings):
    features_col: str | tuple[str, ...] = "features"
    """A list of number and text columns, or one vector column."""
    weight_col: str | None = None
    """Frequencies: weight 2 is the row twice."""
    key_col: str | None = None
    """Rows that share a key stay together in folds and samples. If unset, each row is one."""
    execution: Literal["auto", "local", "spark"] = "auto"
    """Where the fit runs. `auto` fits small tables on the driver and others in Spark tasks."""

    @property
    def label(self) -> str:
        raise NotImplementedError

    def numbers_read(self) -> list[str | None]:
        """The columns that a fit reads besides the features; likewise `texts_read`."""
        return [self.label, self.weight_col]

    def texts_read(self) -> list[str | None]:
        return []


class TrainingColumns(FeatureColumns):
    label_col: str = "label"
    """Amounts, or 0/1, Y/N, true/false or good/bad. Rows without one are left out and counted."""

    @property
    def label(self) -> str:
        return self.label_col


class Coding(Settings):
    special_codes: dict[str, tuple[float, ...]] = {}
    """For each column, the values that are codes and not amounts. `"*"` means every number."""
    categorical: tuple[str, ...] = ()
    """Columns whose numbers are categories."""


class CodedColumns(Coding, TrainingColumns):
    pass


class PredictorColumns(CodedColumns):
    prediction_col: str = "prediction"
    """The column that `transform` adds: an amount, or a classifier's likelier class."""


class ClassOutputs(Settings):
    pd_col: str = "pd"
    """A classifier's probability of class 1."""
    probability_col: str = "probability"
    """The vector of both probabilities, as Spark ML's classifiers give it."""
    raw_prediction_col: str = "rawPrediction"
    """The vector of both log odds."""


class ClassifierColumns(ClassOutputs, PredictorColumns):
    pass


class TreeColumns(ClassifierColumns):
    objective: Literal["auto", "regression", "classification"] = "auto"
    """`auto` classifies if the label holds just 0 and 1."""


class LogisticColumns(ClassifierColumns):
    offset_col: str | None = None
    """Log odds that are added with coefficient 1, in training and in scoring."""

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), self.offset_col]


class PointsColumns(ClassifierColumns):
    score_col: str = "score"
    """The column of points."""


class VectorColumns(TrainingColumns):
    output_col: str = "treated"
    """The vector column that `transform` adds."""


class CodedVectorColumns(VectorColumns, CodedColumns):
    pass


class SelectorColumns(CodedVectorColumns):
    offset_col: str | None = None
    """An existing model's score, on the scale of the link: log odds, or a log."""

    def numbers_read(self) -> list[str | None]:
        return [*super().numbers_read(), self.offset_col]
