"""What a job provides. Each job's package builds one `Job`, and `registry` lists them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar

from obligor.settings.job import JobConfig

if TYPE_CHECKING:  # `obligor check` loads this module, and must not wait for Spark or pandas.
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import Column, DataFrame, SparkSession

    from obligor.algorithms.metrics.changes import Share
    from obligor.core.passes import Fit
    from obligor.core.paths import StoragePath
    from obligor.core.progress import Steps
    from obligor.data.population import Population
    from obligor.runs.folder import Run
    from obligor.workflows.common.alerts import Accuracy

C = TypeVar("C", bound=JobConfig)
TableMaker: TypeAlias = "Callable[[str, int, int, int], pa.RecordBatch]"
"""(table, first row, rows, seed). A chunk depends on nothing else, such as the cluster."""


@dataclass(frozen=True)
class TrainingResult:
    model: object
    """A `stored` dataclass: a `ScoringModel`, unless the job scores nothing."""
    results: dict[str, Any]
    """With `summary`, a sentence."""
    tables: dict[str, pd.DataFrame]
    population: Population
    """The prepared rows and their sources."""


@dataclass(frozen=True)
class Simulation:
    """How `obligor simulate` makes a job's raw tables."""

    tables: tuple[str, ...]
    chunk_rows: int
    make_table: TableMaker
    small_files: Callable[[], dict[str, str]] = field(default=dict)
    """The text of any files besides the tables and the config, by name."""
    with_columns: Callable[[int], TableMaker] | None = None
    """Takes the user's number of attributes. Unset where the tables have a fixed width."""


class Monitor(Protocol):
    """What `monitor` and `compare` measure of a job. The job's `monitor` module is one."""

    SCORE: str
    """The output whose drift is measured."""
    COMPARED: tuple[str, ...]
    """The outputs on which two runs are compared."""
    FOLLOWS_OWN_ROWS: bool
    """The model learns from every row, and is judged by what becomes of those rows later."""

    def outcomes(self, rows: DataFrame, run: Run) -> dict[str, Column]:
        """The columns that `accuracy` needs besides the scores, among them `paired.ACTUAL`."""

    def watched(self, scored: DataFrame) -> DataFrame:
        """The rows whose drift is measured."""

    def accuracy(
        self, scored: DataFrame, earlier: DataFrame, run: Run, month: float | None
    ) -> Accuracy:
        """`earlier` is the run's own scores, and `month` the input's, if the user gave it."""

    def as_tested(self, run: Run) -> dict[str, Any]:
        """The same figures when the run was validated."""

    def scorable_in_training(self, run: Run) -> Share:
        """Of rows like those that are `watched`."""

    def compare(self, first: Run, second: Run) -> Fit[dict[str, Any]]:
        """The `tests`, `swap_sets` and `differences`, from the columns that `paired` names."""


@dataclass(frozen=True)
class JobParts(Generic[C]):
    train: Callable[[SparkSession, C, Steps, StoragePath, StoragePath], TrainingResult]
    """Takes the session, config and log of steps, then the run's folder and a scratch folder."""
    page: Callable[[Mapping[str, Any], Mapping[str, pd.DataFrame], Mapping[str, Any]], str]
    """The report's HTML, from the results, tables and config."""
    simulation: Simulation
    monitor: Monitor | None = None


@dataclass(frozen=True)
class Job(Generic[C]):
    """A job's config loads quickly. Its other parts need Spark, so they load on first use."""

    name: str
    """Also the name of its package."""
    config: type[C]
    load_parts: Callable[[], JobParts[C]]

    @cached_property
    def parts(self) -> JobParts[C]:
        return self.load_parts()

    def read_file(self, name: str) -> str:
        """The text of a file in the job's package, such as `example.yaml`."""
        return (files(f"obligor.workflows.{self.name}") / name).read_text("utf-8")

    def read_model(self, run: Run, part: str = "model") -> Any:
        """A run's saved model. Loading the parts registers the classes that its file names."""
        from obligor.runs.writing import read_model

        self.load_parts()
        return read_model(run, part)
