"""CSV to Parquet and back, through DuckDB, which streams and spills."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import duckdb
import pyarrow.parquet as pq

from obligor.data.readers.csv_layout import CsvLayout
from obligor.data.readers.csv_lines import ROWS, CsvLines, literal, parquet_rows, write_in_order
from obligor.data.readers.faults import Faults
from obligor.settings.sources import FORMULA_START

Conversion: TypeAlias = Callable[[duckdb.DuckDBPyConnection], Sequence[str]]
"""Looks at the view `cells`, whose text columns are c0, c1, ..., and gives SQL for each."""


@dataclass(frozen=True)
class LineCounts:
    """Between them, every line of the files but their headers."""

    rows: int
    skipped: dict[str, int]
    """The lines that held no row, by kind."""


@contextmanager
def _database(beside: Path) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """With a folder for what does not fit in memory."""
    with TemporaryDirectory(dir=beside.parent) as folder:
        settings = {"memory_limit": "2GB", "temp_directory": f"{folder}/spill"}
        try:
            with duckdb.connect(config=settings) as database:  # type: ignore[arg-type]
                database.execute("SET enable_progress_bar = false")
                yield database, Path(folder)
        except duckdb.IOException as failure:
            raise OSError(str(failure).splitlines()[0]) from None


def csv_to_parquet(
    layouts: Sequence[CsvLayout], names: Sequence[str], convert: Conversion | None, target: Path
) -> LineCounts:
    """Writes the named columns as c0, c1, ..., with the rows in the files' order."""
    with _database(target) as (database, scratch):
        texts = [scratch / f"text-{number}.parquet" for number in range(len(layouts))]
        kinds: Counter[str] = Counter()
        with Faults() as faults:
            for layout, text in zip(layouts, texts, strict=True):
                with faults.noted():
                    kinds += CsvLines(database, layout, scratch).copy(names, text)
        lines = parquet_rows(*texts)
        database.execute(f"CREATE VIEW cells AS FROM {lines} WHERE kind = '{ROWS}'")
        columns = convert(database) if convert else [f"c{index}" for index in range(len(names))]
        converted = ", ".join(f"{sql} AS c{index}" for index, sql in enumerate(columns))
        padded = scratch / "typed.parquet"
        write_in_order(database, f"SELECT {converted} FROM cells", padded)
        # DuckDB pads its bit-packed runs to 256 values, which Spark 3.5's reader refuses.
        with pq.ParquetFile(padded) as file, pq.ParquetWriter(target, file.schema_arrow) as writer:
            for group in range(file.num_row_groups):
                writer.write_table(file.read_row_group(group))
    return LineCounts(kinds.pop(ROWS, 0), dict(sorted(kinds.items())))


def parquet_to_csv(folder: Path, target: Path) -> None:
    """One file, in which no text is taken for a formula by a spreadsheet."""
    with _database(target) as (database, _):
        rows = database.read_parquet([str(each) for each in sorted(folder.glob("*.parquet"))])
        columns = []
        for name, kind in zip(rows.columns, rows.types, strict=True):
            quoted = '"' + name.replace('"', '""') + '"'
            guarded = rf"regexp_replace({quoted}, {literal(FORMULA_START)}, '''\0')"
            heading = re.sub(FORMULA_START, r"'\1", name).replace('"', '""')
            columns.append(f'{guarded if str(kind) == "VARCHAR" else quoted} AS "{heading}"')
        rows.project(", ".join(columns)).write_csv(str(target), header=True)
