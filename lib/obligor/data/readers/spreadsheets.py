"""A small Excel sheet, read as the CSV file that it would be saved as."""

import csv
from pathlib import Path
from zipfile import BadZipFile

from obligor.errors import ObligorError, suggest

MAX_BYTES = 20_000_000


def sheet_to_csv(workbook: Path, sheet: str | None, target: Path) -> None:
    import openpyxl

    if workbook.stat().st_size > MAX_BYTES:
        raise ObligorError(
            f"{workbook} is over {MAX_BYTES // 10**6} MB, the limit for Excel. Save it as CSV."
        )
    try:
        book = openpyxl.load_workbook(workbook, data_only=True)
    except (BadZipFile, KeyError, openpyxl.utils.exceptions.InvalidFileException):
        raise ObligorError(
            f"{workbook} is not an .xlsx workbook. Save it as one, or as CSV."
        ) from None
    filled = [each.title for each in book.worksheets if any(any(row) for row in each.values)]
    if sheet is None and len(filled) != 1:
        raise ObligorError(
            f"{workbook} has {len(filled)} sheets with data. Set the source's `sheet` to one "
            f"of: {', '.join(filled)}."
        )
    if sheet is not None and sheet not in book.sheetnames:
        raise ObligorError(f"{workbook} has no sheet {sheet!r}.{suggest(sheet, book.sheetnames)}")
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(book[sheet or filled[0]].values)
