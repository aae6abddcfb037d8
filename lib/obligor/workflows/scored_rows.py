"""The narrow table of every row's raw score, on which a job calibrates and measures."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type

from obligor.data.population import BENCHMARK, PART, TARGET, Population
from obligor.data.preparation import REASON
from obligor.engine.frames import field, literal_path
from obligor.engine.table import Table, open_table
from obligor.maths.columns import Columns
from obligor.maths.ensemble import Ensemble
from obligor.maths.passes import Fit
from obligor.settings.job import JobConfig

T = TypeVar("T")
SEGMENT, SCORE, GLOBAL_SCORE = (f"_obligor_{name}" for name in ("segment", "score", "global_score"))
_MEASURED = [PART, TARGET, BENCHMARK, SEGMENT, SCORE, GLOBAL_SCORE]


@dataclass(frozen=True)
class ScoredRows:
    """The population without its excluded rows. An unscorable row's scores are missing."""

    frame: DataFrame
    config: JobConfig
    scratch: Path

    @staticmethod
    def carried(config: JobConfig) -> list[str]:
        return [*config.key, PART, TARGET, BENCHMARK, REASON]

    def run(self, fit: Fit[T]) -> T:
        with open_table(self.frame, _MEASURED, self.config.execution) as table:
            return table.run(fit)

    def publish(self, outputs: Callable[[Columns], Columns], schema: pa.Schema, path: Path) -> None:
        """Writes the key, the sample, the actual target and the job's outputs."""
        config, samples = self.config, pa.array(self.config.split.samples)

        def derive(rows: Columns) -> dict[str, Any]:
            made = outputs(rows)
            return (
                {name: rows.arrow(name) for name in (*config.key, REASON)}
                | {"sample": samples.take(rows.integer(PART)), "actual": rows.arrow(TARGET)}
                | {name: made.number(name) for name in schema.names}
            )

        described = [("sample", pa.string()), ("actual", pa.float64())]
        whole = pa.schema(
            [*_fields(self.frame, config.key), *described, *schema, (REASON, pa.string())]
        )
        as_parquet = path if config.output.format == "parquet" else self.scratch / "scores"
        with open_table(self.frame, self.frame.columns, config.execution) as table:
            table.derive(derive, whole, as_parquet)
        if config.output.format == "delta":
            writer = self.frame.sparkSession.read.parquet(literal_path(as_parquet)).write.format(
                "delta"
            )
            if any(character in name for name in config.key for character in " ,;{}()\n\t="):
                writer = writer.option("delta.columnMapping.mode", "name")
            writer.save(str(path))


def _fields(frame: DataFrame, names: Any) -> list[tuple[str, pa.DataType]]:
    return [(name, to_arrow_type(field(frame, name).dataType)) for name in names]


def score_rows(
    table: Table, population: Population, ensemble: Ensemble, config: JobConfig, scratch: Path
) -> ScoredRows:
    carried = ScoredRows.carried(config)

    def derive(rows: Columns) -> dict[str, Any]:
        rows = rows.take(rows.integer(PART) >= 0)
        segment, scores = ensemble.predict(rows, with_global=True)
        scores[:, ~rows.text(REASON).among([""])] = np.nan
        made = {SEGMENT: segment, SCORE: scores[0], GLOBAL_SCORE: scores[1]}
        return {name: rows.arrow(name) for name in carried} | made

    scores = [(SEGMENT, pa.int32()), (SCORE, pa.float64()), (GLOBAL_SCORE, pa.float64())]
    table.derive(
        derive, pa.schema([*_fields(population.frame, carried), *scores]), scratch / "scored"
    )
    frame = population.frame.sparkSession.read.parquet(literal_path(scratch / "scored"))
    return ScoredRows(frame, config, scratch)
