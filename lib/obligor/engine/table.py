"""Tables that serve fits: a small one from this process, any other from Spark tasks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.core import passes
from obligor.core.columns import ColumnBatch, as_arrow
from obligor.core.passes import AggregateRequest, Fit
from obligor.core.paths import StoragePath, staged
from obligor.core.progress import log, timed_pass
from obligor.engine.compat import collected
from obligor.engine.file_scan import FileScan, file_scan
from obligor.engine.frames import positional
from obligor.engine.tasks import Work, answer, answer_on_gang, gang_size

T = TypeVar("T")
Execution: TypeAlias = Literal["auto", "local", "spark"]
Derivation: TypeAlias = Callable[[ColumnBatch], Mapping[str, Any]]

# A table within both limits is fitted on the driver.
LOCAL_ROWS, LOCAL_CELLS = 200_000, 30_000_000
LIGHT_CELLS = 10_000_000
_BLOCK_CELLS, _WIDE_BLOCK_CELLS = 2_000_000, 16_000_000
_TASK_CELLS = 1_000_000_000
_MOST_STREAMED_TASKS = 1024
_PASSES_BEFORE_CACHING = 2
_GANG_RETRIES = 2


@dataclass(frozen=True)
class _Layout:
    names: tuple[str, ...]
    vectors: Mapping[str, Sequence[str]]

    @property
    def width(self) -> int:
        return len(self.names) + sum(map(len, self.vectors.values()))

    @property
    def block_rows(self) -> int:
        """A wide block is long too, since each one's sums cost the square of its width."""
        wide = min(32 * self.width, _WIDE_BLOCK_CELLS // self.width)
        return min(max(_BLOCK_CELLS // self.width, wide, 8192), 262_144)

    def block(self, parts: Sequence[pa.Table]) -> ColumnBatch:
        columns = pa.concat_tables(parts).columns
        return ColumnBatch.of(dict(zip(self.names, columns, strict=True)), self.vectors)

    def blocks(self, parts: Iterable[pa.Table]) -> Iterator[ColumnBatch]:
        waiting: list[pa.Table] = []
        for part in parts:
            waiting.append(part)
            if sum(map(len, waiting)) >= self.block_rows // 2:
                yield self.block(waiting)
                waiting = []
        if waiting:
            yield self.block(waiting)


class Table:
    def run(self, fit: Fit[T]) -> T:
        raise NotImplementedError

    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        """Writes `derivation` of every block as Parquet, in a new folder."""
        raise NotImplementedError


def _derived(derivation: Derivation, schema: pa.Schema, block: ColumnBatch) -> pa.RecordBatch:
    made = derivation(block)
    arrays = [as_arrow(made[each.name]).cast(each.type) for each in schema]
    return pa.record_batch(arrays, schema=schema)


class LocalTable(Table):
    def __init__(self, blocks: list[ColumnBatch]) -> None:
        self._blocks = blocks

    def run(self, fit: Fit[T]) -> T:
        return passes.run(fit, self._blocks)

    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        batches = [_derived(derivation, schema, block) for block in self._blocks]
        folder.mkdir(parents=True)
        with staged(folder / "part-0.parquet") as file:
            pq.write_table(pa.Table.from_batches(batches, schema), file)


class SparkTable(Table):
    def __init__(self, frame: DataFrame, layout: _Layout, scan: FileScan | None) -> None:
        self._frame, self._layout, self._scan = frame, layout, scan
        self._cached = False
        self.passes = 0

    def _work(self, gang: int | None = None) -> Work:
        layout, scan, spark = self._layout, self._scan, self._frame.sparkSession
        if scan is None:
            if self.passes == _PASSES_BEFORE_CACHING and not self._cached:
                with suppress(PySparkException):  # Serverless compute refuses to cache.
                    self._frame.persist()
                    self._cached = True
            tasks = gang or _MOST_STREAMED_TASKS
            carrier = self._frame.repartition(tasks) if gang else self._frame.coalesce(tasks)
            return Work(carrier, lambda batches: layout.blocks(map(pa.table, batches)), tasks)
        slots = spark.sparkContext.defaultParallelism
        waves = scan.rows * layout.width // (_TASK_CELLS * slots) + 1
        tasks = gang or max(min(slots * waves, len(scan.row_groups)), 1)

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[ColumnBatch]:
            for task in [task for batch in batches for task in batch["id"].to_pylist()]:
                yield from layout.blocks(scan.batches(task, tasks, layout.block_rows))

        return Work(spark.range(0, tasks, 1, tasks), read, tasks)

    def _answer(self, asks: list[AggregateRequest]) -> list[Any]:
        with timed_pass(self.passes + 1):
            summed = iter(answer(self._work(), [each for each in asks if not each.on_gang]))
            answers = [self._on_gang(each) if each.on_gang else next(summed) for each in asks]
        self.passes += 1
        return answers

    def _on_gang(self, request: AggregateRequest) -> Any:
        """Spark does not retry a last stage that is a barrier. The next gang may be smaller."""
        spark = self._frame.sparkSession
        if not (size := gang_size(spark)):
            return None
        for _ in range(_GANG_RETRIES):
            with suppress(PySparkException, Py4JJavaError):
                return answer_on_gang(self._work(size), request)
            log.info("  the workers' joint fit failed, and starts again")
            size = gang_size(spark) or 1
        return answer_on_gang(self._work(size), request)

    def run(self, fit: Fit[T]) -> T:
        return passes.drive(fit, self._answer)

    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        from obligor.engine.compat import from_arrow_schema

        work = self._work()
        read = work.read
        derived = work.carrier.mapInArrow(
            lambda batches: (_derived(derivation, schema, block) for block in read(batches)),
            from_arrow_schema(schema),
        )
        derived.write.option("maxRecordsPerFile", 1_000_000).parquet(str(folder))

    def release(self) -> None:
        if self._cached:
            self._frame.unpersist()


def _own_selection(frame: DataFrame, layout: _Layout) -> DataFrame:
    """The marker gives the plan an identity of its own, so no cache of the caller's is released."""
    return frame.select(*positional(frame, layout.names)).where(F.lit(id(layout)).isNotNull())


@contextmanager
def open_table(
    frame: DataFrame,
    names: Iterable[str],
    execution: Execution = "auto",
    vectors: Mapping[str, Sequence[str]] = {},
    light: bool = False,
) -> Iterator[Table]:
    """These columns of a DataFrame. `vectors` names the items of each vector column.

    `light` work, such as a metric, costs less than Spark's stages do, so more rows stay here.
    """
    layout = _Layout(tuple(dict.fromkeys(names)), vectors)
    scan = file_scan(frame, layout.names)
    selected = frame if scan else _own_selection(frame, layout)
    if execution == "auto":
        limit = min(LOCAL_ROWS, LOCAL_CELLS // layout.width)
        limit = max(limit, LIGHT_CELLS // layout.width) if light else limit
        rows = scan.rows if scan else selected.limit(limit + 1).count()
        execution = "local" if rows <= limit else "spark"
    if execution == "local":
        parts = list(scan.batches(0, 1, LOCAL_ROWS)) if scan else [collected(selected)]
        yield LocalTable([layout.block(parts)] if parts else [])
        return
    table = SparkTable(selected, layout, scan)
    try:
        yield table
    finally:
        table.release()
