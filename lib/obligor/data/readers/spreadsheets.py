"""A small Excel sheet, read as the CSV file that it would be saved as."""

import csv
import datetime
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.utils.exceptions import InvalidFileException
from openpyxl.workbook import Workbook
from openpyxl.worksheet.worksheet import Worksheet

from obligor.data.readers.csv_layout import name_key
from obligor.errors import ObligorError, suggest

MAX_BYTES = 20_000_000  # openpyxl holds every cell, in about 50 times the file's size.


def sheet_to_csv(
    workbook: Path, label: str, sheet: str | None, wanted: Collection[str], target: Path
) -> None:
    """Writes every row, hidden or not, whatever size the sheet claims to have."""
    if workbook.stat().st_size > MAX_BYTES:
        raise ObligorError(
            f"{label} is over {MAX_BYTES // 10**6} MB, the limit for Excel. Save it as CSV."
        )
    try:
        book = openpyxl.load_workbook(workbook, data_only=True)
    except (BadZipFile, KeyError, ParseError, InvalidFileException):
        raise ObligorError(
            f"{label} is not an .xlsx workbook. Save it as one, or as CSV."
        ) from None
    if sheet is not None and sheet not in book.sheetnames:
        raise ObligorError(f"{label} has no sheet {sheet!r}.{suggest(sheet, book.sheetnames)}")
    cells = book[sheet] if sheet else _data_sheet(book, label, wanted)
    _refuse_uncalculated(workbook, label, cells)
    rows = [list(map(_plain, row)) for row in cells.values]
    for merged in cells.merged_cells.ranges:  # A cell merged downwards speaks for all its rows.
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def _plain(value: object) -> object:
    """Excel keeps a date as its midnight."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return value


def _data_sheet(book: Workbook, label: str, wanted: Collection[str]) -> Worksheet:
    """The only sheet with data, or the first if no other is as wide or has a wanted column."""
    filled = [sheet for sheet in book.worksheets if sheet.max_row > 1 or sheet["A1"].value]
    keys = set(map(name_key, wanted))

    def may_hold_rows(sheet: Worksheet) -> bool:
        texts = (cell for row in sheet.values for cell in row if isinstance(cell, str))
        return sheet.max_column >= filled[0].max_column or not keys.isdisjoint(map(name_key, texts))

    if not filled:
        raise ObligorError(f"{label} is empty.")
    if any(map(may_hold_rows, filled[1:])):
        raise ObligorError(
            f"{label} has {len(filled)} sheets with data. Set the source's `sheet` to one "
            f"of: {', '.join(sheet.title for sheet in filled)}."
        )
    return filled[0]


def _refuse_uncalculated(workbook: Path, label: str, cells: Worksheet) -> None:
    """A program that writes a formula saves no result, or else 0 and a request to calculate."""
    with ZipFile(workbook) as archive:
        to_calculate = any(
            b'fullCalcOnLoad="1"' in archive.read(name)
            for name in archive.namelist()
            if name.endswith("workbook.xml")
        )
    book = openpyxl.load_workbook(workbook, read_only=True)
    book[cells.title].reset_dimensions()
    results = [
        cells[cell.coordinate]
        for row in book[cells.title].iter_rows()
        for cell in row
        if cell.data_type == "f"
    ]
    book.close()
    unknown = [cell for cell in results if cell.value is None and cell.data_type == "n"]
    if to_calculate and all(cell.value == 0 for cell in results):
        unknown = results
    if unknown:
        raise ObligorError(
            f"{label} has {len(unknown):,} formulas without a saved result (first: "
            f"{unknown[0].coordinate}). Open it in Excel and save it again."
        )
