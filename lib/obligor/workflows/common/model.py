"""What scoring, monitoring and the exports need of a job's saved model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pyspark.sql import types as T

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.learners.final_points import FinalPoints
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.core.columns import ColumnBatch
from obligor.data.input_checks import InputBaseline
from obligor.data.scoring_inputs import ScoringInputs
from obligor.errors import ObligorError
from obligor.export.models import ensemble_sql
from obligor.export.points import Policy
from obligor.export.terms import RawColumns


@dataclass(frozen=True)
class ScoreGrid:
    """Several lines of scores for each row."""

    outputs: Mapping[str, T.DataType]
    lines: Callable[[ColumnBatch], Iterator[Mapping[str, Any]]]


@dataclass(frozen=True)
class ScoringModel(ABC):
    """A job's model overrides what it can do. The rest is refused with the reason."""

    outputs: ClassVar[Mapping[str, T.DataType]]
    """The columns that `score` gives, in the order in which they are written."""

    preparation: ScoringInputs
    input_baseline: InputBaseline = field(default_factory=InputBaseline, kw_only=True)

    if TYPE_CHECKING:  # A field of some models, and a property of others.

        @property
        def treatments(self) -> FittedTreatments: ...

    @abstractmethod
    def score(self, rows: ColumnBatch) -> dict[str, Any]:
        """An array for each output, from raw and derived columns."""

    @property
    def optional(self) -> tuple[str, ...]:
        """The columns that an input may lack."""
        return self.if_present

    @property
    def if_present(self) -> tuple[str, ...]:
        """Those of them that are no part of the model's stated inputs."""
        return ()

    @property
    def times(self) -> tuple[str, ...]:
        """The numbers that move on each month, so that no range is expected of them."""
        return ()

    @property
    def scorecard(self) -> FinalPoints | None:
        """The table of points, if the model is one."""
        return None

    def effects(self, row: ColumnBatch) -> dict[str, dict[str, object]]:
        """For `obligor explain`: what each column did to one row's score, the worst first."""
        return {}

    def in_month(self, month: float) -> Self:
        """The model as it scores rows of this month."""
        return self

    def challenger(self, name: str) -> Self:
        raise ObligorError("This job's run keeps only its chosen model.")

    def grid(self) -> ScoreGrid:
        raise ObligorError("Only a run of the offer job has a grid.")


@dataclass(frozen=True)
class EnsembleModel(ScoringModel):
    """A model that won a competition of learners. It may hold Spark ML's, and has a SQL form."""

    ensemble: Ensemble

    @property
    def treatments(self) -> FittedTreatments:
        return self.ensemble.treatments

    def effects(self, row: ColumnBatch) -> dict[str, dict[str, object]]:
        (contributions,) = self.ensemble.contributions(row)
        pairs = zip(self.treatments.inputs.names, contributions, strict=True)
        return {name: {"contribution": own} for name, own in sorted(pairs, key=lambda p: -p[1])}

    def sql(self, columns: RawColumns) -> dict[str, str]:
        """The SQL of each output. Adds steps to the columns' query."""
        return self.outputs_sql(*ensemble_sql(columns, self.ensemble))

    def policy(self) -> Policy | None:
        """The points, reasons and cut-off, if the model is one table of points."""
        return None

    @abstractmethod
    def outputs_sql(self, segment: str, score: str) -> dict[str, str]:
        """The SQL of each output, from that of the ensemble's segment and raw score."""
