"""CSV to Parquet and back, through DuckDB, which streams and spills."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import duckdb
import pyarrow.parquet as pq

from obligor.data.readers.csv_layout import CsvLayout, name_key
from obligor.errors import ObligorError
from obligor.settings.sources import FORMULA_START, Source

Conversion: TypeAlias = Callable[[duckdb.DuckDBPyConnection], Sequence[str]]
"""Looks at the view `cells`, whose text columns are c0, c1, ..., and gives SQL for each."""

_TOTALS = r"(grand |sub)?(totals?|sum):?"
_FAULTS = {
    "TOO MANY COLUMNS": "has more fields than the header. Correct or remove it",
    "MISSING COLUMNS": "has fewer fields than the header. Correct or remove it",
    "UNQUOTED VALUE": "has a quote that is never closed",
    "INVALID ENCODING": "is in another encoding. Save it as UTF-8, or set the source's `encoding`",
}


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


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _file(path: Path) -> str:
    """A path as a literal that DuckDB will not take for a pattern."""
    return literal(re.sub(r"([*?\[])", r"[\1]", str(path)))


def _select(layout: CsvLayout, encoding: str, names: Sequence[str]) -> str:
    """The named columns as text, and why a line is no row of data, if it is not."""
    keys = list(map(name_key, layout.names))
    for name in names:
        if name_key(name) not in keys:
            raise ObligorError(f"{layout.path} has no column {name!r}, which the other files have.")
    fields = [f"f{place}" for place in range(len(keys))]
    chosen = [f"{fields[keys.index(name_key(name))]} AS c{at}" for at, name in enumerate(names)]
    headings = " AND ".join(
        f"lower(trim({fields[keys.index(name_key(name))]})) = {literal(name_key(name))}"
        for name in names
    )
    first = f"lower(trim(coalesce({', '.join(fields)})))"
    return f"""SELECT {", ".join(chosen)},
        CASE WHEN {first} IS NULL THEN 'empty lines' WHEN {headings} THEN 'repeated headers'
             WHEN regexp_full_match({first}, '{_TOTALS}') THEN 'totals lines' END AS skipped
        FROM read_csv({_file(layout.path)}, auto_detect = false, header = false,
            skip = {layout.lines_to_skip}, sep = {literal(layout.separator)},
            quote = '"', escape = '"', encoding = {literal(encoding)},
            hive_partitioning = false, store_rejects = true,
            compression = '{"gzip" if layout.path.suffix.lower() == ".gz" else "none"}',
            columns = {{{", ".join(f"{each}: 'VARCHAR'" for each in fields)}}})"""


def csv_to_parquet(
    source: Source,
    layouts: Sequence[CsvLayout],
    names: Sequence[str],
    convert: Conversion | None,
    typed: Path,
) -> dict[str, int]:
    """Writes the named columns, typed, as c0, c1, ... Counts the lines that held no row."""
    with _database(typed) as (database, scratch):
        texts = [scratch / f"text-{number}.parquet" for number in range(len(layouts))]
        blank = sum(
            _copy_as_text(database, layout, _select(layout, source.encoding, names), text)
            for layout, text in zip(layouts, texts, strict=True)
        )
        lines = f"read_parquet([{', '.join(map(_file, texts))}], hive_partitioning = false)"
        skipped = dict(
            database.execute(f"SELECT skipped, count(*) FROM {lines} GROUP BY 1").fetchall()
        )
        skipped["empty lines"] = skipped.get("empty lines", 0) + blank
        # A word that starts many lines is a category, and not the label of a totals line.
        kept = "skipped IS NULL"
        if skipped.get("totals lines", 0) > len(layouts):
            kept += " OR skipped = 'totals lines'"
            del skipped["totals lines"]
        database.execute(f"CREATE VIEW cells AS FROM {lines} WHERE {kept}")
        columns = convert(database) if convert else [f"c{index}" for index in range(len(names))]
        converted = ", ".join(f"{sql} AS c{index}" for index, sql in enumerate(columns))
        padded = scratch / "typed.parquet"
        database.execute(f"COPY (SELECT {converted} FROM cells) TO {literal(str(padded))}")
        # DuckDB pads its bit-packed runs to 256 values, which Spark 3.5's reader refuses.
        with pq.ParquetFile(padded) as file, pq.ParquetWriter(typed, file.schema_arrow) as writer:
            for group in range(file.num_row_groups):
                writer.write_table(file.read_row_group(group))
    return {cause: count for cause, count in skipped.items() if cause and count}


def _copy_as_text(
    database: duckdb.DuckDBPyConnection, layout: CsvLayout, select: str, target: Path
) -> int:
    """Returns how many lines held only spaces. No error quotes a line, which is a borrower's."""
    try:
        database.execute(f"COPY ({select}) TO {literal(str(target))}")
    except duckdb.IOException:
        raise
    except duckdb.Error as failure:
        mixed = "state machine" in str(failure)
        cause = (
            "It may mix kinds of line ending; save it again."
            if mixed
            else str(failure).splitlines()[0]
        )
        raise ObligorError(f"{layout.path} cannot be read as CSV. {cause}") from None
    is_blank = r"regexp_full_match(csv_line, '\s*')"
    query = f"SELECT line, error_type FROM reject_errors WHERE NOT {is_blank} ORDER BY line LIMIT 1"
    for line, kind in database.execute(query).fetchall():
        raise ObligorError(
            f"{layout.path}: line {line} {_FAULTS.get(kind, f'cannot be read ({kind.lower()})')}."
        )
    blank = database.execute("SELECT count(DISTINCT line) FROM reject_errors").fetchall()[0][0]
    database.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
    return blank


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
