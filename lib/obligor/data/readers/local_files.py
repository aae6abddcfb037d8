"""Opens a source's files on this machine, as far as their headers. Needs no Spark."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from obligor.data.readers.csv_layout import CsvLayout, TextFile, find_layout, zip_members
from obligor.data.readers.faults import Faults
from obligor.data.readers.listing import DataFile
from obligor.settings.sources import FileFormat, Source

if TYPE_CHECKING:
    from obligor.data.readers.typed_files import TypedFiles


def open_text(
    source: Source,
    file_format: FileFormat,
    files: Sequence[DataFile],
    wanted: Collection[str],
    copies: Path,
) -> list[CsvLayout]:
    """The layouts of CSV files or of sheets. The folder `copies` takes each sheet as CSV."""
    if file_format == "excel":
        source = source.model_copy(update={"separator": ","})
    layouts = []
    with Faults() as faults:
        for number, file in enumerate(files):
            text = TextFile(Path(file.local), file.path, source.encoding, file.partitions)
            with faults.noted():
                if file_format == "excel":
                    text = _sheet(text, source.sheet, wanted, copies / f"sheet-{number}.csv")
                layouts += [find_layout(member, source, wanted) for member in _members(text)]
    return layouts


def _sheet(book: TextFile, sheet: str | None, wanted: Collection[str], copy: Path) -> TextFile:
    from obligor.data.readers.spreadsheets import sheet_to_csv

    sheet_to_csv(book.path, book.label, sheet, wanted, copy)
    return replace(book, path=copy, encoding="utf-8")


def _members(text: TextFile) -> Iterator[TextFile]:
    if text.path.suffix.lower() != ".zip":
        yield text
        return
    for member in zip_members(text.path, text.label):
        yield replace(text, member=member, label=f"{member} in {text.label}")


def open_typed(source: Source, file_format: FileFormat, files: Sequence[DataFile]) -> "TypedFiles":
    """The footers of Parquet files, or the headers of SAS data sets."""
    from obligor.data.readers.typed_files import TypedFiles, parquet_file, sas_file

    opened = []
    with Faults() as faults:
        for file in files:
            with faults.noted():
                is_sas = file_format == "sas"
                opened.append(sas_file(file, source.encoding) if is_sas else parquet_file(file))
    return TypedFiles(opened)
