"""The narrow table of every row's raw score, on which a job calibrates and measures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from obligor.algorithms.ensemble.competition import Ensemble, Option
from obligor.core.columns import ColumnBatch
from obligor.core.moving import move
from obligor.core.passes import Fit
from obligor.core.paths import StoragePath, spark_address
from obligor.data.population import BENCHMARK, DEVELOPMENT, IN_TIME, PART, TARGET, Population
from obligor.data.readers.tables import ROW
from obligor.data.samples import is_drawn
from obligor.data.scoring_inputs import REASON
from obligor.data.writers.delta import delta_writer
from obligor.data.writers.target import ROW_NUMBER
from obligor.engine.compat import to_arrow_type
from obligor.engine.frames import field, literal_path
from obligor.engine.table import Derivation, SparkTable, Table, open_table
from obligor.engine.transfer import read_scratch
from obligor.runs.folder import SCORES, Run
from obligor.settings.job import JobConfig

T = TypeVar("T")
SEGMENT = "_obligor_segment"
SCORE = "_obligor_score"
SAMPLE_WEIGHT = "sample_weight"
"""In the scores of a run that was trained with weights."""
_RIVALLED_ROWS = 500_000
"""Development rows only set a challenger's level, and it scores no more of them than this."""


def option_score(index: int) -> str:
    return f"_obligor_option_{index}"


def _out_of_fold(name: str) -> str:
    return f"{name}_out_of_fold"


def _held_out(folded: Sequence[str], rows: ColumnBatch) -> ColumnBatch:
    for name in folded:
        rows = rows.with_alias(name, _out_of_fold(name))
    is_held_out = np.isin(rows.integer(PART), (DEVELOPMENT, IN_TIME) if folded else IN_TIME)
    return rows.take(is_held_out & ~np.isnan(rows.number(SCORE)))


def of_segment(segment: int, rows: ColumnBatch) -> ColumnBatch:
    """With the unscorable rows that the trees route there."""
    return rows.take(rows.integer(SEGMENT) == segment)


def _identifiers(config: JobConfig) -> list[str]:
    return config.identifiers() if config.key else [ROW, *config.identifiers()]


def carried_columns(config: JobConfig, population: Population) -> list[str]:
    return [*_identifiers(config), *population.carried, PART, TARGET, BENCHMARK, REASON]


@dataclass(frozen=True)
class ScoredRows:
    """The population without its excluded rows. An unscorable row's scores are missing."""

    frame: DataFrame
    config: JobConfig
    scratch: StoragePath
    folded: tuple[str, ...] = ()
    """The columns of scores that have out-of-fold twins."""

    @property
    def held_out(self) -> Callable[[ColumnBatch], ColumnBatch]:
        """A view of the training rows that have scores from models that never saw them."""
        return partial(_held_out, self.folded)

    def run(self, fit: Fit[T]) -> T:
        measured = [name for name in self.frame.columns if name.startswith("_obligor")]
        with open_table(self.frame, measured, self.config.execution) as table:
            return table.run(fit)

    def publish(
        self, outputs: Callable[[ColumnBatch], ColumnBatch], schema: pa.Schema, path: StoragePath
    ) -> None:
        """`outputs` adds the numbers that `schema` names."""

        def numbers(rows: ColumnBatch) -> dict[str, np.ndarray]:
            scored = outputs(rows)
            return {name: scored.number(name) for name in schema.names}

        write_scores(
            self.frame, self.frame.columns, numbers, schema, self.config, self.scratch, path
        )


def write_scores(
    frame: DataFrame,
    read: Sequence[str],
    outputs: Derivation,
    schema: pa.Schema,
    config: JobConfig,
    scratch: StoragePath,
    path: StoragePath,
) -> None:
    """Writes the key, sample, actual target and `outputs` of each row that is not excluded."""
    identifiers = _identifiers(config)
    samples = pa.array(config.split.samples)

    def derive(rows: ColumnBatch) -> dict[str, Any]:
        rows = rows.take(rows.integer(PART) >= 0)
        return {
            **{name: rows.arrow(name) for name in (*identifiers, REASON)},
            "sample": samples.take(rows.integer(PART)),
            "actual": rows.arrow(TARGET),
            **outputs(rows),
        }

    fields = [
        *arrow_fields(frame, identifiers),
        ("sample", pa.string()),
        ("actual", pa.float64()),
        *schema,
        (REASON, pa.string()),
    ]
    with open_table(frame, [*identifiers, *read], config.execution) as table:
        if isinstance(table, SparkTable) and config.key and config.output.format == "delta":
            delta_writer(table.derived(derive, pa.schema(fields))).save(spark_address(path))
            return
        table.derive(derive, pa.schema(fields), scratch / SCORES)
    keep_scores(frame.sparkSession, scratch / SCORES, path, config)


def keep_scores(
    spark: SparkSession, parquet: StoragePath, path: StoragePath, config: JobConfig
) -> None:
    """Into the run. They are not marked as `obligor score`'s own, so nothing replaces them."""
    is_delta = config.output.format == "delta"
    if config.key and not is_delta:
        move(parquet, path)
        return
    scores = read_scratch(spark, parquet)
    if ROW in scores.columns:
        scores = scores.orderBy(ROW).withColumnRenamed(ROW, ROW_NUMBER)
    writer = delta_writer(scores) if is_delta else scores.write.format("parquet")
    writer.save(spark_address(path))


def read_scores(spark: SparkSession, run: Run) -> DataFrame:
    path = run.path / SCORES
    if (path / "_delta_log").exists():
        return spark.read.format("delta").load(spark_address(path))
    return spark.read.parquet(literal_path(path))


def arrow_fields(frame: DataFrame, names: Sequence[str]) -> list[tuple[str, pa.DataType]]:
    return [(name, to_arrow_type(field(frame, name).dataType)) for name in names]


def score_rows(
    table: Table,
    population: Population,
    ensemble: Ensemble,
    also: Sequence[Option],
    out_of_fold: Ensemble | None,
    config: JobConfig,
    scratch: StoragePath,
) -> ScoredRows:
    carried = carried_columns(config, population)
    names = [SCORE, *map(option_score, range(len(also)))]
    rivalled_share = _RIVALLED_ROWS / population.scorable_rows(DEVELOPMENT) if len(also) > 1 else 1
    folded = tuple(names) if out_of_fold else ()
    names += map(_out_of_fold, folded)

    def derive(rows: ColumnBatch) -> dict[str, Any]:
        rows = rows.take(rows.integer(PART) >= 0)
        is_rivalled = (rows.integer(PART) != DEVELOPMENT) | is_drawn(rivalled_share, rows)
        segment = np.zeros(len(rows), np.int32)
        scores = np.full((1 + len(also), len(rows)), np.nan)
        for inside, rivals in ((is_rivalled, also), (~is_rivalled, [])):
            segment[inside], scores[: 1 + len(rivals), inside] = ensemble.predict(
                rows.take(inside), rivals
            )
        for number, option in enumerate(also, 1):
            if all(own.weights == option.weights for own in ensemble.chosen):
                scores[number] = scores[0]
        if out_of_fold:
            twins = np.full(scores.shape, np.nan)
            is_fitted = np.isin(rows.integer(PART), (DEVELOPMENT, IN_TIME))
            rivals = out_of_fold.global_options[: len(also)]
            _, twins[:, is_fitted] = out_of_fold.predict(rows.take(is_fitted), rivals)
            scores = np.vstack([scores, twins])
        scores[:, ~rows.text(REASON).among([""])] = np.nan
        predicted = {SEGMENT: segment} | dict(zip(names, scores, strict=True))
        return {name: rows.arrow(name) for name in carried} | predicted

    fields = [*arrow_fields(population.frame, carried), (SEGMENT, pa.int32())]
    fields += [(name, pa.float64()) for name in names]
    folder = scratch / "scored"
    table.derive(derive, pa.schema(fields), folder)
    return ScoredRows(read_scratch(population.frame.sparkSession, folder), config, scratch, folded)
