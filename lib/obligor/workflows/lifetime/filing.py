"""Shows the filing's tables: in the report, and as one workbook."""

from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any, NamedTuple

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.worksheet.worksheet import Worksheet

from obligor.report.layout import RATE, WHOLE, Format, Section, folded, heading, table
from obligor.report.sections import Tables
from obligor.workflows.lifetime.disclosures import PREFIX

WORKBOOK = "disclosures.xlsx"
_TEXTS = ("pool", "credit_quality", "overlay", "reason", "approved_by", "line", "table", "column")
_HEADINGS = {
    "expected_loss_12m": "Expected loss, 12 months",
    "expected_loss": "Expected loss, lifetime",
    "write_offs": "Write-offs",
    "days_30_to_59": "30 to 59 days",
    "days_60_to_89": "60 to 89 days",
    "days_90_or_more": "90 days or more",
}
_EXCEL_FORMATS = {"loans": "#,##0_);(#,##0)", "coverage": "0.00%"}
_EXCEL_MONEY = "#,##0.00_);(#,##0.00)"
_HEADER_ROW = 5  # Under the title, the date, the note and a blank row.
_WIDTHS = 18, 60  # In characters: room for ten billion to the cent, and for a line of text.


class Exhibit(NamedTuple):
    sheet: str
    title: str
    note: str


_EXHIBITS = {
    "allowance": Exhibit(
        "Allowance",
        "Allowance for credit losses, by pool",
        "Expected losses are the model's own, undiscounted, and leave out unscorable loans.",
    ),
    "roll_forward": Exhibit(
        "Roll-forward",
        "Roll-forward of the allowance, by pool",
        "A loan that changed pool transfers its opening allowance.",
    ),
    "provision": Exhibit(
        "Provision", "The provision, by cause", "Each cause is measured after those to its left."
    ),
    "credit_quality": Exhibit(
        "Credit quality",
        "Balance by credit quality and year of origination",
        "The principal of open loans.",
    ),
    "write_offs": Exhibit(
        "Write-offs",
        "The period's gross write-offs, by year of origination",
        "Since the opening run or, if there is none, in the last three months.",
    ),
    "past_due": Exhibit(
        "Past due", "Balance by days past due", "A loan under 30 days past due is current."
    ),
    "overlays": Exhibit(
        "Overlays",
        "Overlays, allocated to pools",
        "One for the whole book is shared in proportion to the modelled allowance.",
    ),
    "exclusions": Exhibit(
        "Exclusions",
        "From the open balance that was read to the one reported",
        "Excluded loans carry no allowance.",
    ),
    "tie_out": Exhibit(
        "Tie-out", "Each total against the run's headline", "A run with a difference is refused."
    ),
}
_FOLDED = ("provision", "credit_quality", "write_offs", "overlays", "exclusions", "tie_out")


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " ").capitalize())


def _exhibits(tables: Tables) -> Iterator[tuple[str, Exhibit, pd.DataFrame]]:
    for name, exhibit in _EXHIBITS.items():
        if PREFIX + name in tables:
            yield name, exhibit, tables[PREFIX + name]


def _format(column: str) -> Format:
    return str if column in _TEXTS else RATE if column == "coverage" else WHOLE


def section(tables: Tables) -> Section:
    parts: Section = []
    for name, exhibit, rows in _exhibits(tables):
        columns = {column: (_heading(column), _format(column)) for column in rows}
        labels = {column: rows[column].fillna("") for column in rows if column in _TEXTS}
        shown: Section = [exhibit.note, table(rows.assign(**labels), columns)]
        parts += (
            [folded(exhibit.title, *shown)] if name in _FOLDED else [heading(exhibit.title), *shown]
        )
    return parts and [f"{WORKBOOK} and tables/{PREFIX}*.csv have these to the cent.", *parts]


def _write_text(cell: Cell, text: object) -> None:
    """Whatever it starts with, and even after it is edited, it is never taken for a formula."""
    cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", str(text))
    cell.data_type = "s"
    cell.number_format = "@"


def _write_sheet(sheet: Worksheet, rows: pd.DataFrame, has_total: bool) -> None:
    rule = Side(style="thin")
    for index, name in enumerate(rows, 1):
        is_text = name in _TEXTS
        head = sheet.cell(_HEADER_ROW, index)
        _write_text(head, _heading(name))
        head.font = Font(bold=True)
        head.border = Border(bottom=rule)
        head.alignment = Alignment("left" if is_text else "right", "bottom", wrap_text=True)
        for row, value in enumerate(rows[name], _HEADER_ROW + 1):
            cell = sheet.cell(row, index)
            cell.alignment = Alignment(vertical="top", wrap_text=is_text)
            if is_text and pd.notna(value):
                _write_text(cell, value)
            elif pd.notna(value):
                cell.value = value
                cell.number_format = _EXCEL_FORMATS.get(name, _EXCEL_MONEY)
        if has_total:
            cell.font = Font(bold=True)
            cell.border = Border(top=rule, bottom=Side(style="double"))
        longest = max(len(str(value)) for value in rows[name]) + 2 if is_text else 0
        narrowest, widest = _WIDTHS
        sheet.column_dimensions[head.column_letter].width = min(max(longest, narrowest), widest)
    sheet.freeze_panes = f"B{_HEADER_ROW + 1}"
    sheet.sheet_view.showGridLines = False
    sheet.page_setup.orientation = "landscape"
    sheet.page_setup.fitToHeight = 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def workbook(results: Mapping[str, Any], tables: Tables) -> bytes:
    """A sheet for each table. Its figures are values, so that nothing needs recalculating."""
    facts = {
        "A what-if run, not to be booked.": results["what_if"],
        f"As of {results['as_of']}.": results["as_of"],
        f"Opening from run {results['previous_run']}.": results["previous_run"],
        f"Model from run {results.get('model_run')}.": results.get("model_run"),
    }
    book = Workbook()
    book.remove(book.active)
    for name, exhibit, rows in _exhibits(tables):
        sheet = book.create_sheet(exhibit.sheet)
        sheet["A1"] = exhibit.title
        sheet["A1"].font = Font(bold=True, size=13)
        _write_text(sheet["A2"], " ".join(fact for fact, holds in facts.items() if holds))
        sheet["A3"] = exhibit.note
        _write_sheet(sheet, rows, has_total=name != "tie_out")
    saved = BytesIO()
    book.save(saved)
    return saved.getvalue()
