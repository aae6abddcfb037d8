"""Lets tasks read Parquet files themselves, ten times as fast as moving rows out of the JVM.

That is done only where Spark's optimised plan proves that the rows would be the same: whole
columns of local Parquet files, or of a Delta table without deletion vectors or column mapping.
Anything else, and any session that does not show its plan (Spark Connect), streams Arrow instead.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from obligor.engine.frames import col, field

_SAME_TYPE = {
    "double": pa.float64(),
    "float": pa.float32(),
    "bigint": pa.int64(),
    "int": pa.int32(),
    "smallint": pa.int16(),
    "tinyint": pa.int8(),
    "boolean": pa.bool_(),
    "string": pa.string(),
}
_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_DELTA = "org.apache.spark.sql.delta.DeltaParquetFileFormat"
_EVERY_FOOTER_FILES = 20_000  # Past this, reading footers on the driver costs more than it saves.


@dataclass(frozen=True)
class FileScan:
    columns: list[str]
    text_columns: list[str]
    row_groups: list[tuple[str, int, int]]
    """(file, row group, rows)."""

    @property
    def rows(self) -> int:
        return sum(rows for _, _, rows in self.row_groups)

    def batches(self, task: int, tasks: int, batch_rows: int) -> Iterator[pa.Table]:
        """This task's share of the rows."""
        loads = [0] * tasks
        for path, group, rows in sorted(self.row_groups, key=lambda each: -each[2]):
            idlest = loads.index(min(loads))
            loads[idlest] += rows
            if idlest == task and rows:
                even = math.ceil(rows / math.ceil(rows / batch_rows))  # No scrap to copy later.
                with pq.ParquetFile(
                    path, read_dictionary=self.text_columns, pre_buffer=False
                ) as file:
                    for batch in file.iter_batches(even, [group], self.columns, False):
                        yield pa.Table.from_batches([batch]).select(self.columns)


def file_scan(frame: DataFrame, names: Sequence[str]) -> FileScan | None:
    fields = [field(frame, name) for name in names]
    types = {each.name: _SAME_TYPE.get(each.dataType.simpleString()) for each in fields}
    if None in types.values():
        return None
    selected = frame.select(*map(col, types))  # Not SQL text, where Spark replaces any ${name}.
    if not _reads_whole_files(selected, list(types)):
        return None
    addresses = [urlsplit(file) for file in selected.inputFiles()]
    if len(addresses) > _EVERY_FOOTER_FILES or any(each.scheme != "file" for each in addresses):
        return None
    row_groups = []
    for path in sorted(unquote(each.path) for each in addresses):
        try:
            footer = pq.read_metadata(path)
        except (OSError, pa.ArrowException):
            return None  # Only the executors see the file, or Spark has its own way with it.
        stored = {each.name: each.type for each in footer.schema.to_arrow_schema()}
        if any(stored.get(name) != wanted for name, wanted in types.items()):
            return None
        groups = range(footer.num_row_groups)
        row_groups += [(path, group, footer.row_group(group).num_rows) for group in groups]
    texts = [name for name, wanted in types.items() if wanted == pa.string()]
    return FileScan([each.name for each in fields], texts, row_groups)


def _reads_whole_files(selected: DataFrame, names: list[str]) -> bool:
    if "connect" in type(selected).__module__:
        return False

    def class_of(java: Any) -> str:
        return java.getClass().getName()

    plan = selected._jdf.queryExecution().optimizedPlan()
    top = plan
    if plan.nodeName() == "Project":
        plan = plan.child()
    if plan.nodeName() != "LogicalRelation" or not class_of(plan.relation()).endswith(
        "HadoopFsRelation"
    ):
        return False
    # An alias or an expression would have given its column a new identity.
    if not top.outputSet().subsetOf(plan.outputSet()) or top.output().size() != len(names):
        return False
    relation = plan.relation()
    partitions = {name.lower() for name in relation.partitionSchema().fieldNames()}
    if partitions & {name.lower() for name in names}:
        return False
    file_format, location = relation.fileFormat(), relation.location()
    if class_of(file_format) == _DELTA:
        return file_format.protocol().minReaderVersion() == 1 and class_of(location).endswith(
            ".PreparedDeltaFileIndex"
        )
    # A file that is named twice is read twice.
    return class_of(file_format) == _PARQUET and location.rootPaths().distinct().size() == (
        location.rootPaths().size()
    )
