"""The settings of each learning algorithm."""

from collections.abc import Collection
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from obligor.settings.base import Fraction, Seed, Settings, Share

Trend: TypeAlias = Literal[-1, 0, 1, "peak", "valley"]


class LinearSettings(Settings):
    """Ordinary least squares."""


class LassoSettings(Settings):
    """The LASSO and elastic-net path."""

    penalty: NonNegativeFloat | None = None
    """glmnet's lambda. If unset, cross-validation chooses it."""
    l1_ratio: float = Field(1.0, ge=0, le=1)
    """glmnet's alpha: 1 is the LASSO and 0 is ridge."""
    folds: int = Field(10, ge=2, le=100)
    """Cross-validation folds."""
    path_length: int = Field(100, ge=2, le=1000)
    """Penalties on the path."""
    rule: Literal["min", "one_se"] = "min"
    """Take the least error, or the largest penalty within one standard error of it."""
    seed: Seed = 0
    """Changes the folds."""

    def idle_settings(self) -> dict[str, str]:
        if self.penalty is None:
            return {}
        return dict.fromkeys(["folds", "rule"], "beside `penalty`, which it is there to choose")


class MLPSettings(Settings):
    """A multilayer perceptron."""

    layers: tuple[PositiveInt, ...] = Field((10, 5), min_length=1)
    """Units in each hidden layer."""
    activation: Literal["tanh", "relu"] = "tanh"
    """The hidden layers' activation."""
    starts: PositiveInt = 5
    """Random starting points. The best on held-out rows is kept."""
    max_epochs: PositiveInt = 200
    """The most mini-batch epochs."""
    patience: PositiveInt = 3
    """Epochs without a held-out gain before the step is cut. The third cut stops training."""
    learning_rate: PositiveFloat = 0.01
    """Adam's first step size."""
    weight_decay: NonNegativeFloat = 10.0
    """The squared weights are added to the summed loss, times this."""
    validation_share: Share = 0.1
    """Rows held out for early stopping."""
    start_rows: PositiveInt = 200_000
    """On a larger table, the mini-batch epochs use a sample of this size."""
    full_passes: int = Field(6, ge=0)
    """The most passes over all rows after those epochs."""
    seed: Seed = 0
    """Changes the starts, batches and held-out rows."""


class MARSSettings(Settings):
    """Multivariate adaptive regression splines."""

    degree: int = Field(2, ge=1, le=4)
    """The most hinges multiplied in one term."""
    max_terms: int | None = Field(None, ge=2, le=201)
    """The most terms before pruning, with the intercept. If unset, 2 x columns + 1 in 21 to 61."""
    min_gain: NonNegativeFloat = 0.0002
    """The search stops when a step adds less than this to R2. R's earth stops at 0.001."""
    knot_penalty: NonNegativeFloat | None = None
    """GCV's cost of a knot. If unset, 2 at degree 1 and 3 above."""
    max_knots: int = Field(64, ge=2, le=250)
    """Candidate knots for each column."""
    search_rows: PositiveInt | None = 200_000
    """Knots are searched on a sample of this size (null: all rows). The fit uses all rows."""
    seed: Seed = 0
    """Changes the sample."""


class TreeSettings(Settings):
    min_leaf: NonNegativeFloat = 20
    """The least weight of rows in a leaf."""
    monotone: dict[str, Literal[-1, 1]] = {}
    """Columns in which the prediction may only rise (1) or only fall (-1)."""
    max_rows: PositiveInt | None = None
    """Train on a sample of this size. If unset, on all rows."""
    seed: Seed = 0
    """Changes the sampling of rows and columns."""


class BoostedTreesSettings(TreeSettings):
    """Gradient-boosted trees, through XGBoost."""

    trees: PositiveInt | None = None
    """Boosting rounds. If unset, early stopping chooses."""
    max_depth: int | None = Field(None, ge=1, le=16)
    """If unset, the better of 3 and 6 on held-out rows; 6 past 50,000 rows or with `trees`."""
    learning_rate: Fraction | None = None
    """If unset, 0.05; 0.1 past 50,000 rows, or with `trees`; else 0.2 past 500,000."""
    row_share: Fraction | None = None
    """Rows drawn for each tree. If unset, 0.7, or 1 past 50,000 rows."""
    shrinkage: NonNegativeFloat | None = None
    """XGBoost's lambda, which shrinks leaves. If unset, 5; more if a depth of 6 is tuned."""
    column_share: Fraction = 0.6
    """Columns drawn for each split."""


class RandomForestSettings(TreeSettings):
    """A random forest, through XGBoost."""

    trees: PositiveInt = 100
    """Trees in the forest."""
    max_depth: int = Field(10, ge=1, le=20)
    """The depth of each tree."""
    row_share: Fraction = 0.632
    """Rows drawn for each tree, without replacement."""
    column_share: Fraction = 0.4
    """Columns drawn for each split."""


class LogisticSettings(Settings):
    """Logistic regression."""

    penalty: NonNegativeFloat = 0.0
    """glmnet's lambda, on standardised columns. A penalised fit has no standard errors."""
    l1_ratio: float = Field(0.0, ge=0, le=1)
    """glmnet's alpha: 1 is the LASSO and 0 is ridge."""
    max_passes: PositiveInt = 20
    """The most Newton steps."""

    def idle_settings(self) -> dict[str, str]:
        return {} if self.penalty else {"l1_ratio": "without a `penalty`"}


class SVMSettings(Settings):
    """A support vector machine with a Gaussian kernel."""

    landmarks: int = Field(200, ge=1, le=2000)
    """Cluster centres that stand in for the rows. Those of under five rows are dropped."""
    gamma: PositiveFloat | None = None
    """Of exp(-gamma * distance^2), on standardised columns. If unset, 1 / (2 x columns)."""
    cost: PositiveFloat = 1.0
    """C, the weight of the squared hinge loss against the margin."""
    start_rows: PositiveInt = 100_000
    """On a larger table, the fit starts on a sample of this size."""
    full_passes: int = Field(4, ge=0)
    """The most Newton steps on all rows after that."""
    seed: Seed = 0
    """Changes the landmarks and the held-out rows."""


class PointsSettings(Settings):
    """The scale of a score. More points mean less risk."""

    base_score: float = 600
    """The score at `base_odds`."""
    base_odds: PositiveFloat = 50
    """Goods for each bad."""
    pdo: PositiveFloat = 20
    """Points that double the odds."""


class ScoreSettings(PointsSettings):
    """The scale of a job's score, and the last edits to its points."""

    round: bool = False
    """Give each bin whole points. `score` is then their sum, and `pd` follows from it."""
    set: dict[str, dict[str, FiniteFloat]] = {}
    """Your own points for some bins of the champion, by a bin's label or a value in it."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for name, by_bin in self.set.items():
            if self.round and any(points % 1 for points in by_bin.values()):
                raise ValueError(f"with `round`, the points that are set for {name} must be whole.")
        return self


class BinEdits(Settings):
    """A modeller's own choices for some columns' bins."""

    cuts: dict[str, Annotated[tuple[FiniteFloat, ...], Field(max_length=100)]] = {}
    """Your own cuts for some columns. A value on a cut belongs to the bin above."""
    groups: dict[str, tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...]] = {}
    """Lists of categories that each form a bin. `(other)` in one stands for all the unlisted."""
    codes: dict[str, Annotated[tuple[FiniteFloat, ...], Field(max_length=100)]] = {}
    """Values that get bins of their own, in place of those that look like undeclared codes."""
    merge: dict[str, dict[str, str]] = {}
    """For a special code or `missing`, a value whose bin it shares, as in `{age: {-9: 30}}`."""
    valid: dict[str, tuple[float, float]] = {}
    """The least and the greatest true value. Others, but for codes, share a bin of their own."""
    leave_out: tuple[str, ...] = ()
    """Columns that get no bins."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for name, (low, high) in self.valid.items():
            if not low < high:
                raise ValueError(f"valid: {name}'s range must run from low to high.")
            if not all(low < cut <= high for cut in self.cuts.get(name, ())):
                raise ValueError(f"cuts: some of {name}'s are outside its valid range.")
        for name, groups in self.groups.items():
            listed = [category.lower() for group in groups for category in group]
            if len(listed) > len(set(listed)):
                raise ValueError(f"groups: a category of {name} is listed twice.")
        return self

    def edits(self) -> dict[str, dict]:
        """Each setting that is given by column."""
        return {name: by_column for name, by_column in self if isinstance(by_column, dict)}

    def only(self, columns: Collection[str]) -> Self:
        """Without the edits of any other column."""
        kept = {
            setting: {name: edit for name, edit in by_column.items() if name in columns}
            for setting, by_column in self.edits().items()
        }
        leave_out = tuple(name for name in self.leave_out if name in columns)
        return self.model_copy(update=kept | {"leave_out": leave_out})


class BinningSettings(BinEdits):
    """Optimal monotone bins."""

    max_bins: int = Field(10, ge=2, le=50)
    """The most bins of a column, besides special codes and missing."""
    min_bin_share: float = Field(0.02, ge=0, le=0.5)
    """The least share of rows in such a bin."""
    min_bin_bads: NonNegativeFloat = 0
    """The fewest bads in such a bin, by weight."""
    fine_bins: int = Field(40, ge=2, le=100)
    """The cuts are chosen among this many quantiles."""
    monotone: dict[str, Literal[-1, 0, 1, "peak", "valley", "auto"]] = {}
    """Where risk must rise (1), must fall (-1), may turn once or is free (0). Others are `auto`."""


class ScorecardSettings(PointsSettings, BinningSettings):
    """A points scorecard on weights of evidence."""

    min_iv: NonNegativeFloat = 0.005
    """Columns of less information value are dropped."""
    check_signs: bool = True
    """Drop columns whose points would run against their bins' bad rates."""
    penalty: NonNegativeFloat = 0.0
    """A ridge penalty on the regression."""
    max_p_value: Share | None = None
    """Columns go, worst first, until no coefficient's p-value is above this."""
    max_characteristics: PositiveInt | None = None
    """Columns go, least significant first, until no more than this many are left."""

    @model_validator(mode="after")
    def _has_p_values(self) -> Self:
        if self.penalty and (self.max_p_value or self.max_characteristics):
            raise ValueError("under a `penalty` there are no p-values by which to drop columns.")
        return self


class BoostedScorecardSettings(PointsSettings, TreeSettings, BinEdits):
    """Boosted logistic regression: additive, with a few pairs."""

    max_bins: int = Field(20, ge=2, le=100)
    """The most bins of a column, besides special codes and missing."""
    pairs: int = Field(6, ge=0, le=50)
    """The most two-column tables."""
    pair_bins: int = Field(6, ge=2, le=12)
    """The most bins along each side of such a table."""
    trees: PositiveInt | None = None
    """Boosting rounds. If unset, early stopping chooses."""
    learning_rate: Fraction = 0.1
    """The share of each round's step that is taken."""

    def idle_settings(self) -> dict[str, str]:
        return {} if self.pairs else {"pair_bins": "without `pairs`"}
