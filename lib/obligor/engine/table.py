"""Tables that serve fits: a small one from this process, any other from Spark tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.core import passes
from obligor.core.columns import ColumnBatch, as_arrow
from obligor.core.passes import AggregateRequest, Fit
from obligor.core.paths import StoragePath, spark_address, staged
from obligor.core.progress import timed_pass
from obligor.engine import compat
from obligor.engine.collective import answer_jointly
from obligor.engine.parquet import FileScan
from obligor.engine.spill import SPILLED_SCHEMA, delete_spilled, read_spilled, spill
from obligor.engine.tasks import RowsUnreachable, Work, answer
from obligor.engine.transfer import Transfer

T = TypeVar("T")
Execution: TypeAlias = Literal["auto", "local", "spark"]
Derivation: TypeAlias = Callable[[ColumnBatch], Mapping[str, Any]]
_TableReader: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.Table]]

LOCAL_ROWS = 200_000
LOCAL_CELLS = 30_000_000
"""A table within both limits is fitted on the driver, where a pass has no fixed cost."""
LIGHT_CELLS = 10_000_000
"""Up to this, moving a metric's few columns costs less than Spark's stages do."""
_LARGE_FILES_BYTES = 250_000_000
"""Behind so much Parquet a table is taken to be large, which spares a job that counts it."""
_BLOCK_CELLS = 2_000_000
_WIDE_BLOCK_CELLS = 16_000_000
"""16 MB and 128 MB of doubles: what a task holds of the rows at once."""
_TASK_CELLS = 1_000_000_000
"""About ten seconds of work, which is all that a lost task should cost."""
_MOST_CROSSING_TASKS = 1024
"""Each task sends a sum, so a frame's many small partitions are merged."""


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

    def block(self, rows: pa.Table) -> ColumnBatch:
        return ColumnBatch.of(dict(zip(self.names, rows.columns, strict=True)), self.vectors)

    def gathered(self, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Small parts joined into blocks."""
        waiting: list[pa.Table] = []
        for part in parts:
            waiting.append(part)
            if sum(map(len, waiting)) >= self.block_rows // 2:
                yield pa.concat_tables(waiting)
                waiting = []
        if waiting:
            yield pa.concat_tables(waiting)


class Table(ABC):
    def run(self, fit: Fit[T]) -> T:
        """Answers the fit's requests until it returns."""
        return passes.drive(fit, self.answer)

    @abstractmethod
    def answer(self, requests: list[AggregateRequest]) -> list[Any]: ...

    @abstractmethod
    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        """Writes `derivation` of every block as Parquet, in a new folder."""


def _derived(derivation: Derivation, schema: pa.Schema, block: ColumnBatch) -> pa.RecordBatch:
    made = derivation(block)
    arrays = [as_arrow(made[field.name]).cast(field.type) for field in schema]
    return pa.record_batch(arrays, schema=schema)


class LocalTable(Table):
    def __init__(self, blocks: list[ColumnBatch]) -> None:
        self._blocks = blocks

    def answer(self, requests: list[AggregateRequest]) -> list[Any]:
        return passes.answer_from(self._blocks, requests)

    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        batches = [_derived(derivation, schema, block) for block in self._blocks]
        folder.mkdir(parents=True)
        with staged(folder / "part-0.parquet") as file:
            pq.write_table(pa.Table.from_batches(batches, schema), file)


class SparkTable(Table):
    """Serves passes by the quickest way to the rows, and by the next if tasks cannot take it."""

    def __init__(
        self, transfer: Transfer, layout: _Layout, scan: FileScan | None, cleanup: ExitStack
    ) -> None:
        self._transfer = transfer
        self._layout = layout
        self._scan = scan
        self._cleanup = cleanup
        self._spark = transfer.frame.sparkSession
        self._ways = self._ways_to_the_rows()
        self._work: Work | None = None
        self.passes = 0
        self.way: Literal["files", "spilled", "streamed"] = "files"
        """How the latest pass reached the rows."""

    def _ways_to_the_rows(self) -> Iterator[Work]:
        if self._scan:
            yield self._scanned(self._scan)
        self._scan = None
        carrier, tables = self._crossing()
        # Spark would encrypt what it spills, and Python does not.
        if compat.setting(self._spark, "spark.io.encryption.enabled").lower() != "true":
            self.way = "spilled"
            yield self._spilled(carrier, tables)
        self._persist(carrier)
        self.way = "streamed"
        yield self._streamed(carrier, tables)

    def _scanned(self, scan: FileScan) -> Work:
        layout = self._layout
        slots = compat.task_slots(self._spark)
        waves = scan.rows * layout.width // (_TASK_CELLS * slots) + 1
        tasks = max(min(slots * waves, len(scan.row_groups)), 1)

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[ColumnBatch]:
            for task in [task for batch in batches for task in batch["id"].to_pylist()]:
                try:
                    parts = scan.tables(task, tasks, layout.block_rows)
                    yield from map(layout.block, layout.gathered(parts))
                except (FileNotFoundError, PermissionError):
                    raise RowsUnreachable from None

        return Work(self._spark.range(0, tasks, 1, tasks), read, tasks)

    def _crossing(self) -> tuple[DataFrame, _TableReader]:
        """What crosses from the JVM, and how a task makes blocks of it."""
        layout = self._layout
        sent, unpacker = self._transfer.crossing()
        # The marker gives the plan an identity of its own, so no cache of the caller's is released.
        carrier = self._transfer.frame.select(*sent).where(F.lit(id(self)).isNotNull())
        carrier = carrier.coalesce(_MOST_CROSSING_TASKS)
        return carrier, lambda batches: layout.gathered(unpacker.tables(batches))

    def _streamed(self, carrier: DataFrame, tables: _TableReader) -> Work:
        block = self._layout.block
        return Work(carrier, lambda batches: map(block, tables(batches)), _MOST_CROSSING_TASKS)

    def _spilled(self, crossing: DataFrame, tables: _TableReader) -> Work:
        """The rows cross once, and stay on the executors' disks.

        Spark caches only the blocks' paths. It then sends each task to the executor that wrote its
        blocks, and has them made again if that executor is lost.
        """
        layout = self._layout
        carrier = crossing.mapInArrow(lambda batches: spill(tables(batches)), SPILLED_SCHEMA)
        is_cached = self._persist(carrier)
        paths = [row["path"] for row in carrier.collect()]
        tasks = max(min(compat.task_slots(self._spark), len(paths)), 1)
        if not is_cached:
            listed = self._spark.createDataFrame([(path,) for path in paths], SPILLED_SCHEMA)
            carrier = listed.repartition(tasks)
        self._cleanup.callback(_delete_blocks, carrier, list(filter(None, paths)))
        return Work(
            carrier.coalesce(tasks), lambda batches: map(layout.block, read_spilled(batches)), tasks
        )

    def _persist(self, frame: DataFrame) -> bool:
        try:
            frame.persist()
        except compat.SPARK_FAILURES:  # Serverless compute refuses.
            return False
        self._cleanup.callback(frame.unpersist)
        return True

    def _by_any_way(self, attempt: Callable[[Work], T]) -> T:
        while True:
            self._work = self._work or next(self._ways)
            try:
                return attempt(self._work)
            except RowsUnreachable:
                self._work = None

    def answer(self, requests: list[AggregateRequest]) -> list[Any]:
        plain = [request for request in requests if not request.jointly]
        self.passes += 1
        with timed_pass(self.passes):
            sums = iter(self._by_any_way(lambda work: answer(work, plain)))
            return [self._jointly(each) if each.jointly else next(sums) for each in requests]

    def _jointly(self, request: AggregateRequest) -> Any:
        return self._by_any_way(lambda work: answer_jointly(work, request))

    def derive(self, derivation: Derivation, schema: pa.Schema, folder: StoragePath) -> None:
        writer = self.derived(derivation, schema).write.option("maxRecordsPerFile", 1_000_000)
        writer.parquet(spark_address(folder))

    def derived(self, derivation: Derivation, schema: pa.Schema) -> DataFrame:
        """What `derive` writes."""
        if self._scan and not self._transfer.origin and not self.passes:
            self.run(passes.total(len))  # Shows whether tasks reach the files, as a write cannot.
        work = self._scanned(self._scan) if self._scan else self._streamed(*self._crossing())
        read = work.read
        return work.carrier.mapInArrow(
            lambda batches: (_derived(derivation, schema, block) for block in read(batches)),
            compat.from_arrow_schema(schema),
        )


def _delete_blocks(carrier: DataFrame, paths: list[str]) -> None:
    """Any that are missed go with the executor's folder, when Spark stops."""
    elsewhere = [path for path in paths if not Path(path).exists()]
    for path in paths:
        with suppress(OSError):
            Path(path).unlink()
    if elsewhere:
        with suppress(*compat.SPARK_FAILURES):
            carrier.mapInArrow(delete_spilled, SPILLED_SCHEMA).collect()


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
    transfer = Transfer(frame, layout.names)
    scan = transfer.whole_files()
    if execution == "auto":
        execution = "local" if _is_small(transfer, scan, layout.width, light) else "spark"
    if execution == "local":
        parts = (
            list(scan.tables(0, 1, LOCAL_ROWS)) if scan else [compat.collected(transfer.selected)]
        )
        yield LocalTable([layout.block(pa.concat_tables(parts))] if parts else [])
        return
    with ExitStack() as cleanup:
        yield SparkTable(transfer, layout, scan, cleanup)


def _is_small(transfer: Transfer, scan: FileScan | None, width: int, light: bool) -> bool:
    limit = min(LOCAL_ROWS, LOCAL_CELLS // width)
    if light:
        limit = max(limit, LIGHT_CELLS // width)
    if scan:
        return scan.rows <= limit
    if not light and transfer.origin and transfer.origin.size_in_bytes > _LARGE_FILES_BYTES:
        return False
    return transfer.selected.limit(limit + 1).count() <= limit
