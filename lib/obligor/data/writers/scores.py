"""Chooses the writer for an output."""

from pathlib import Path

from obligor.core.paths import StoragePath, storage_path
from obligor.data.writers.delta import CatalogScores, DeltaScores
from obligor.data.writers.files import CsvScores, ParquetScores
from obligor.settings.base import validated
from obligor.settings.sources import Output

TABLE = "table:"


def output_path(output: str | Path) -> StoragePath:
    return storage_path(validated(Output, {"path": output}, "The output").path)


def scores_target(
    output: str | Path, month: str | None
) -> CatalogScores | CsvScores | DeltaScores | ParquetScores:
    """`output` is `table:NAME`, or Parquet or CSV by its suffix, or else Delta."""
    if str(output).startswith(TABLE):
        return CatalogScores(str(output).removeprefix(TABLE), month=month)
    path = output_path(output)
    match path.suffix.lower():
        case ".parquet":
            return ParquetScores(path, month=month)
        case ".csv":
            return CsvScores(path, month=month)
    return DeltaScores(path, month=month)
