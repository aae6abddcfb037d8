"""What can be told of a source in a moment and without Spark, for `obligor check`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from obligor.core.paths import is_address
from obligor.data.readers.csv_layout import CsvLayout, column_index, name_key
from obligor.data.readers.faults import Faults
from obligor.data.readers.listing import format_by_name, format_of_files, is_delta, local_files
from obligor.data.readers.local_files import open_text, open_typed
from obligor.errors import ObligorError
from obligor.settings.sources import Source

# What is read in a few tenths of a second. The run itself reads and checks the rest.
_MOST_FILES = 100
_MOST_TEXT_BYTES = 1_000_000
_MOST_TEXT_FILES = 5
_MOST_EXCEL_BYTES = 100_000
_OBEYED_BY = {
    "header": ("csv", "excel"),
    "separator": ("csv",),
    "encoding": ("csv", "sas"),
    "sheet": ("excel",),
}


def preview(source: Source, wanted: Collection[str], faults: Faults) -> list[str] | None:
    """The names of the source's columns, or None if they take Spark, or long, to find."""
    if source.path and is_address(source.path):
        if named := source.format or format_by_name(source.path):
            _refuse_idle_settings(source, named)
        return None
    if source.path is None or is_delta(source):
        _refuse_idle_settings(source, "table")
        if source.path and not Path(source.path, "_delta_log").is_dir():
            raise ObligorError(f"{source.path} is not a Delta table: it has no _delta_log.")
        return None
    files = local_files(source.path)
    file_format = format_of_files(source, files)
    _refuse_idle_settings(source, file_format)
    size = sum(file.size for file in files)
    if file_format in ("parquet", "sas"):
        names = open_typed(source, file_format, files[:_MOST_FILES]).names
        # A later file may hold a column that these lack.
        is_complete = set(map(name_key, wanted)) <= set(map(name_key, names))
        return names if is_complete or len(files) <= _MOST_FILES else None
    if file_format == "excel" and size > _MOST_EXCEL_BYTES:
        return None
    with TemporaryDirectory() as folder:
        layouts = open_text(source, file_format, files[:_MOST_FILES], wanted, Path(folder))
        first = set(map(name_key, layouts[0].names))
        for layout in layouts:
            for name in (name for name in wanted if name and name_key(name) in first):
                with faults.noted():
                    column_index(layout.names, name, layout.file.label)
        if size <= _MOST_TEXT_BYTES:
            _check_lines(layouts[:_MOST_TEXT_FILES], Path(folder), faults)
    return layouts[0].names


def _refuse_idle_settings(source: Source, file_format: str) -> None:
    for name in source.model_dump(include=set(_OBEYED_BY), exclude_defaults=True):
        if file_format not in _OBEYED_BY[name]:
            formats = " or ".join(_OBEYED_BY[name])
            raise ObligorError(f"{source.label}: `{name}` is only for {formats} files. Remove it.")


def _check_lines(layouts: Sequence[CsvLayout], folder: Path, faults: Faults) -> None:
    import duckdb

    from obligor.data.readers.csv_lines import CsvLines

    with duckdb.connect() as database:
        for layout in layouts:
            with faults.noted():
                CsvLines(database, layout, folder).copy([], folder / "lines.parquet")
