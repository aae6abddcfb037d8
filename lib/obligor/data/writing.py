"""Publishes a table of scores whole, and never over anything that obligor did not write."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

from pyspark.sql import DataFrame, DataFrameWriter

from obligor.data.csv_files import parquet_to_csv
from obligor.errors import ObligorError

_MARKER = "_obligor_scores"


def format_of(path: Path) -> str:
    return {".parquet": "parquet", ".csv": "csv"}.get(path.suffix.lower(), "delta")


def check_replaceable(path: Path, outputs: Sequence[str]) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if path.is_dir():
        ours = (path / _MARKER).exists()
    else:
        with path.open(encoding="utf-8", errors="replace") as file:
            header = next(csv.reader([file.readline(100_000).replace("\0", "")]), [])
        ours = header[-len(outputs) :] == list(outputs)
    if not ours:
        raise ObligorError(
            f"{path} exists, and is not a table of scores. Remove it or choose another path."
        )


def delta_writer(frame: DataFrame) -> DataFrameWriter:
    """Delta takes these characters in a column's name only with column mapping."""
    writer = frame.write.format("delta")
    odd = any(set(name) & set(" ,;{}()\n\t=") for name in frame.columns)
    return writer.option("delta.columnMapping.mode", "name") if odd else writer


def publish_scores(frame: DataFrame, path: Path, scratch: Path) -> None:
    """`scratch` is on the same disk as `path`, so the last step is a rename."""
    file_format, written = format_of(path), scratch / "scores"
    if file_format == "delta" and (path / "_delta_log").exists():
        delta_writer(frame).mode("overwrite").option("overwriteSchema", True).save(str(path))
        return
    writer = delta_writer(frame) if file_format == "delta" else frame.write.format("parquet")
    writer.save(str(written))
    if file_format == "csv":
        parquet_to_csv(written, scratch / "scores.csv", scratch)
        written = scratch / "scores.csv"
    else:
        (written / _MARKER).touch()
    if path.is_dir():
        path.rename(scratch / "replaced")
    os.replace(written, path)
