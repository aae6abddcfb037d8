"""Opens a source at one version, and reads the columns that a job needs in its spelling."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.data.csv_files import csv_to_parquet
from obligor.data.csv_layout import CsvLayout, find_layout, name_key
from obligor.engine.frames import col, kind_of, literal_path
from obligor.engine.session import explained
from obligor.errors import ObligorError
from obligor.settings.sources import Source, is_address


@dataclass
class Opened:
    """`version` is what the run records of this input."""

    spark: SparkSession
    source: Source
    names: list[str]
    version: dict[str, Any]
    frame: DataFrame | None = None
    layouts: list[CsvLayout] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names)

    def read(
        self, wanted: Mapping[str, str], expected: Mapping[str, str], scratch: Path
    ) -> DataFrame:
        """`wanted` maps the job's names to the source's. `expected` is by the former."""
        label, places = self.source.label, {}
        for name, theirs in wanted.items():
            found = [at for at, each in enumerate(self.names) if name_key(each) == name_key(theirs)]
            if len(found) > 1:
                raise ObligorError(
                    f"{label} has {len(found)} columns called {theirs!r}. Rename or drop one."
                )
            places[name] = found[0]
        if self.frame is None:
            theirs_expected = {
                wanted[name]: kind for name, kind in expected.items() if name in wanted
            }
            file, skipped = csv_to_parquet(
                self.source,
                self.layouts,
                list(wanted.values()),
                theirs_expected,
                scratch / uuid4().hex,
            )
            self.version |= {"skipped": skipped} if skipped else {}
            return self.spark.read.parquet(literal_path(file)).toDF(*wanted)
        plain = self.frame.toDF(*(f"c{place}" for place in range(len(self.names))))
        frame = plain.select(*(F.col(f"c{place}").alias(name) for name, place in places.items()))
        with explained(label):
            return conform(frame, expected, label)


def conform(frame: DataFrame, expected: Mapping[str, str], label: str) -> DataFrame:
    """Turns text into the numbers or dates that are expected, or names a value that is not."""
    casts: dict[str, Column] = {}
    for each in frame.schema:
        wanted = expected.get(each.name)
        if wanted in ("number", "date") and kind_of(each) == "text":
            quoted = "`" + each.name.replace("`", "``") + "`"
            casts[each.name] = F.expr(f"try_cast({quoted} AS {wanted.replace('number', 'double')})")
        elif {wanted, wanted and kind_of(each)} == {"number", "date"}:
            raise ObligorError(
                f"{label}: column {each.name!r} holds {kind_of(each)}s, not {wanted}s."
            )
    if not casts:
        return frame
    unread = [
        F.when(cast.isNull() & (F.trim(col(name)) != ""), col(name)) for name, cast in casts.items()
    ]
    (found,) = frame.agg(*(F.struct(F.count(each), F.min(each)) for each in unread)).collect()
    for name, (rows, example) in zip(casts, found, strict=True):
        if rows:
            raise ObligorError(
                f"{label}: column {name!r} has {rows:,} values that are not {expected[name]}s, "
                f"such as {example[:40]!r}. Correct them, or convert the column under `derive`."
            )
    return frame.withColumns(casts)


def open_source(spark: SparkSession, source: Source, wanted: Collection[str]) -> Opened:
    """`wanted` are names to look for, by which a CSV file's header is found."""
    file_format = source.found_format()
    # An address may carry a password or a signature.
    version: dict[str, Any] = {"source": re.sub(r"(?<=//)[^/]*:[^/]*@|\?.*", "", source.label)}
    version["format"] = file_format or ("table" if source.table else "DataFrame")
    if source.path and file_format != "delta" and not is_address(source.path):
        stats = [file.stat() for file in source.files()]
        changed = datetime.fromtimestamp(max(each.st_mtime for each in stats), UTC)
        version |= {"files": len(stats), "bytes": sum(each.st_size for each in stats)}
        version["modified"] = changed.isoformat(timespec="seconds")
    if source.path and file_format == "csv":
        layouts = [find_layout(file, source.encoding, wanted) for file in source.files()]
        return Opened(spark, source, layouts[0].names, version, layouts=layouts)
    with explained(source.label):
        frame, delta_version = _frame(spark, source, file_format)
        version |= {} if delta_version is None else {"version": delta_version}
        return Opened(spark, source, frame.columns, version, frame)


def _frame(
    spark: SparkSession, source: Source, file_format: str | None
) -> tuple[DataFrame, int | None]:
    if isinstance(source.frame, pd.DataFrame):
        return _from_pandas(spark, source.frame), None
    if source.frame is not None:
        return source.frame, None
    if source.table:
        frame = spark.table(source.table)
        frame.schema  # noqa: B018  Spark has now parsed the name, so it is safe in SQL.
        try:
            version = _pinned(spark, source, source.table)
        except AnalysisException:  # A view, or a table that is not Delta.
            return frame, None
        return spark.read.option("versionAsOf", version).table(source.table), version
    path = str(source.path)
    if file_format == "delta":
        version = _pinned(spark, source, "delta.`" + path.replace("`", "``") + "`")
        return spark.read.format("delta").option("versionAsOf", version).load(path), version
    reader = spark.read.option("mergeSchema", True)
    return reader.parquet(literal_path(path) if Path(path).exists() else path), None


def _pinned(spark: SparkSession, source: Source, table: str) -> int:
    if source.version is not None:
        return source.version
    return spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0]["version"]


def _from_pandas(spark: SparkSession, rows: pd.DataFrame) -> DataFrame:
    """By way of Arrow, so that pandas' several kinds of missing all become null."""
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    categories = {name: object for name, kind in rows.dtypes.items() if kind == "category"}
    table = pa.Table.from_pandas(rows.astype(categories), preserve_index=False)
    if hasattr(DataFrame, "toArrow"):
        return spark.createDataFrame(table)
    return spark.createDataFrame(table.to_pylist(), from_arrow_schema(table.schema))  # Spark 3.5
