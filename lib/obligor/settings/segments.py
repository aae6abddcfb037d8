"""The settings of a segmented model and of the candidates that compete in it."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, model_validator

from obligor.errors import ObligorError, suggest
from obligor.settings.base import Seed, Settings, Share, validated
from obligor.settings.features import TreatmentSettings
from obligor.settings.learners import BinEdits, TreeSettings
from obligor.settings.registry import SparkPreset, complexity_of, learners_for, presets_for


class SparkLearner(Settings):
    """A `pyspark.ml` estimator: a class under `pyspark.ml` with Params, or an instance."""

    class_path: str
    params: dict[str, Any]
    instance: Any = Field(None, exclude=True)


class Candidate(Settings):
    """Written as a learner's name, as `{learner: name, setting: value}`, or as an estimator."""

    own: ClassVar[dict[str, type[Settings]]] = learners_for("amount")
    spark: ClassVar[dict[str, SparkPreset]] = presets_for("amount")

    name: str
    learner: str
    settings: Any
    in_folds: "Candidate | None" = None
    """What folds fit in its place, if its bins came from a run that may have seen their rows."""

    @classmethod
    def parse(cls, written: Any) -> "Candidate":
        if isinstance(written, Candidate):
            return written
        if hasattr(written, "fit") and hasattr(written, "extractParamMap"):
            return cls._of_estimator(written)
        if not isinstance(written, str | dict):
            raise ValueError("give a learner's name, or {learner: name, ...} with its settings.")
        options = {"learner": written} if isinstance(written, str) else dict(written)
        learner = str(options.pop("learner", "")).lower()
        name = str(options.pop("name", learner))
        known = [*cls.own, *cls.spark]
        if learner not in known:
            raise ObligorError(
                f"{learner!r} is not a learner.{suggest(learner, known)} "
                f"The learners are {', '.join(known)}."
            )
        if preset := cls.spark.get(learner):
            params = {**preset.params, **options}
            settings: Settings = SparkLearner(class_path=preset.class_path, params=params)
        else:
            settings = validated(cls.own[learner], options, learner)
        return cls(name=name, learner=learner, settings=settings)

    @classmethod
    def _of_estimator(cls, estimator: Any) -> "Candidate":
        for learner, kind in cls.own.items():
            if getattr(estimator, "Settings", None) is kind:  # Spark's own estimators have none.
                return cls(name=learner, learner=learner, settings=estimator.settings)
        name = type(estimator).__name__
        params = {param.name: value for param, value in estimator.extractParamMap().items()}
        settings = SparkLearner(class_path=name, params=params, instance=estimator)
        return cls(name=name, learner=name, settings=settings)

    def unobeyed(self, prefix: str = "") -> Iterator[str]:
        return self.settings.unobeyed(f"{prefix}{self.name}.")

    @property
    def complexity(self) -> int:
        if isinstance(self.settings, SparkLearner):
            return complexity_of(self.settings, self.settings.class_path.rpartition(".")[2])
        return complexity_of(self.settings)

    def constrained_columns(self) -> set[str]:
        """Those whose direction or bins the modeller has set."""
        names = set(self.settings.monotone) if isinstance(self.settings, TreeSettings) else set()
        if isinstance(self.settings, BinEdits):
            names = names.union(self.settings.leave_out, *self.settings.edits().values())
        return names

    def without(self, columns: Collection[str]) -> "Candidate":
        """Forgets the constraints and edits of columns that selection has dropped."""
        kept: dict[str, object] = {
            setting: {name: each for name, each in by_column.items() if name not in columns}
            for setting, by_column in self.settings
            if isinstance(by_column, dict) and not isinstance(self.settings, SparkLearner)
        }
        if isinstance(self.settings, BinEdits):
            kept["leave_out"] = tuple(set(self.settings.leave_out).difference(columns))
        in_folds = self.in_folds and self.in_folds.without(columns)
        settings = self.settings.model_copy(update=kept)
        return self.model_copy(update={"settings": settings, "in_folds": in_folds})

    def written(self) -> dict[str, Any]:
        if isinstance(self.settings, SparkLearner):
            plain = str | int | float | bool | list | None
            options = {
                k: v if isinstance(v, plain) else str(v) for k, v in self.settings.params.items()
            }
        else:
            options = self.settings.model_dump(mode="json")
        return {"learner": self.learner, "name": self.name, **options}


class ClassifierCandidate(Candidate):
    own: ClassVar = learners_for("flag")
    spark: ClassVar = presets_for("flag")


def distinct_names(candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    names = [candidate.name for candidate in candidates]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two candidates are called {name!r}. Give one a `name`.")
    return candidates


Regressor = Annotated[
    Candidate, PlainValidator(Candidate.parse), PlainSerializer(Candidate.written)
]

Classifier = Annotated[
    Candidate, PlainValidator(ClassifierCandidate.parse), PlainSerializer(Candidate.written)
]

_FOLDED_ROWS = 50_000
"""With more, the rows that are held back would add too little to pay for fitting each fold."""
_FOLDS = 3
"""Every training row is then judged, and the folds together cost two more fits."""

DEFAULT_CLASSIFIERS = (
    "logistic",
    "scorecard",
    {"learner": "boosted_scorecard", "max_rows": 2_000_000},
    {"learner": "boosted_trees", "max_rows": 2_000_000},
    {"learner": "random_forest", "max_rows": 200_000},
    {"learner": "svm", "full_passes": 0},
    {"learner": "mlp", "full_passes": 3},
)
DEFAULT_REGRESSORS = (
    "linear",
    "lasso",
    {"learner": "mlp", "full_passes": 3},
    "mars",
    {"learner": "boosted_trees", "max_rows": 1_000_000},
    {"learner": "random_forest", "max_rows": 50_000},
)


class SegmentSettings(Settings):
    """Two layers of trees that divide the rows."""

    first_layer: int = Field(2, ge=1, le=8)
    """Leaves of the tree on the target."""
    second_layer: int = Field(2, ge=1, le=8)
    """Leaves of the tree on the out-of-fold absolute error, within each of those."""
    min_share: float = Field(0.05, ge=0, le=0.5)
    """The least share of rows in a segment."""
    min_rows: int = Field(250, ge=20)
    """The fewest development rows in a segment."""
    seed: Seed = 0
    """Changes the folds."""


class CompetitionSettings(SegmentSettings):
    """Segments, and the learners that compete in them."""

    binary: ClassVar[bool] = False

    candidates: Annotated[tuple[Regressor, ...], AfterValidator(distinct_names)] = Field(
        DEFAULT_REGRESSORS, min_length=1, validate_default=True
    )
    """Fitted on all rows and, unless they are trees, in each segment."""
    learners: tuple[Regressor, ...] | None = None
    """One learner for each segment, from the lowest target up. These then face no competition."""
    blend: bool = True
    """Let a weighted average of up to three candidates compete too."""
    ratios: Annotated[int, Field(ge=0, le=50)] | tuple[str, ...] = 12
    """The most ratios and differences to search for, or a list such as `[balance / limit]`."""
    folds: int | None = Field(None, ge=0, le=10)
    """Choose out of so many folds; 0 holds rows back. If unset, 3 up to 50,000 rows, else 0."""

    @property
    def entered(self) -> tuple[Candidate, ...]:
        return *self.candidates, *(self.learners or ())

    def constrained_columns(self) -> set[str]:
        """A ratio would let such a column act by another path, so the search leaves them out."""
        return {name for candidate in self.entered for name in candidate.constrained_columns()}

    def folds_for(self, rows: int, holds_back: bool) -> int:
        """`holds_back` is true where the user has set the share of rows to hold back."""
        if self.folds is not None:
            return self.folds
        return 0 if holds_back or self._has_spark_learner() or rows > _FOLDED_ROWS else _FOLDS

    def _has_spark_learner(self) -> bool:
        return any(isinstance(candidate.settings, SparkLearner) for candidate in self.entered)

    @model_validator(mode="after")
    def _foldable(self) -> Self:
        if self.folds == 1:
            raise ValueError("`folds` is 2 or more, or 0 to hold rows back.")
        if self.folds and self._has_spark_learner():
            raise ValueError("Spark ML's learners are chosen on held-back rows. Leave out `folds`.")
        return self

    @model_validator(mode="after")
    def _one_for_each(self) -> Self:
        count = self.first_layer * self.second_layer
        if self.learners is not None and len(self.learners) != count:
            raise ValueError(f"`learners` must name one learner for each of the {count} segments.")
        return self


class ClassifierCompetitionSettings(CompetitionSettings):
    """The same for a 0/1 target, with one segment unless more are asked for."""

    binary: ClassVar[bool] = True

    first_layer: int = Field(1, ge=1, le=8)
    """Leaves of the tree on the target."""
    second_layer: int = Field(1, ge=1, le=8)
    """Leaves of the tree on the out-of-fold absolute error, within each of those."""
    candidates: Annotated[tuple[Classifier, ...], AfterValidator(distinct_names)] = Field(
        DEFAULT_CLASSIFIERS, min_length=1, validate_default=True
    )
    """Fitted on all rows and, unless they are trees, in each segment."""
    learners: tuple[Classifier, ...] | None = None
    """One learner for each segment, from the lowest risk up. These then face no competition."""


class _StageSettings(TreatmentSettings, CompetitionSettings):
    validation_share: Share = 0.2
    """Rows held out to choose each segment's model, where there are no folds."""

    def idle_settings(self) -> dict[str, str]:
        return {"validation_share": "beside `folds`"} if self.folds else {}


class SegmentedSettings(_StageSettings):
    """Treatments, segments and a regressor for each, in one estimator."""


class SegmentedClassifierSettings(ClassifierCompetitionSettings, _StageSettings):
    """Treatments, segments and a classifier for each, in one estimator."""

    first_layer: int = Field(2, ge=1, le=8)
    """Leaves of the tree on the target."""
