"""The filing's tables. Each is added up in whole cents, and its total must equal the headline."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from obligor.errors import ObligorError
from obligor.workflows.lifetime.allowance import AGEING, GRADE
from obligor.workflows.lifetime.overlays import in_cents
from obligor.workflows.lifetime.roll_forward import MOVEMENTS, Movements

PREFIX = "disclosure_"
TOTAL = "Total"
_YEARS = 5  # ASC 326-20-50-6 lets earlier years be shown together.
_AGEING = ("current", "days_30_to_59", "days_60_to_89", "days_90_or_more")
_COUNTS = ("loans",)


class Tie(NamedTuple):
    """A table's total, and the figure that it must equal."""

    table: str
    column: str
    headline: str


_TIES = (
    Tie("allowance", "allowance", "allowance"),
    Tie("allowance", "balance", "balance"),
    Tie("allowance", "expected_loss_12m", "expected_loss_12m"),
    Tie("allowance", "expected_loss", "expected_loss"),
    Tie("roll_forward", "opening", "opening_allowance"),
    Tie("roll_forward", "closing", "allowance"),
    Tie("provision", "provision", "provision"),
    Tie("credit_quality", "total", "balance"),
    Tie("write_offs", "total", "write_offs"),
    Tie("past_due", "total", "balance"),
    Tie("overlays", "amount", "overlays"),
    Tie("exclusions", "balance", "balance"),
)


def _finished(cents: pd.DataFrame) -> pd.DataFrame:
    """In dollars, with its labels as columns and a last row of totals."""
    figures = list(cents.select_dtypes("number").columns)
    table = cents.reset_index()
    totals = {table.columns[0]: TOTAL} | {name: int(cents[name].sum()) for name in figures}
    table = pd.DataFrame([*table.to_dict("records"), totals], columns=table.columns)
    money = [name for name in figures if name not in _COUNTS]
    return table.assign(**{name: table[name] / 100 for name in money})


def _across(
    cells: pd.DataFrame, rows: list[str], columns: pd.Series, shown: Sequence[str], amount: str
) -> pd.DataFrame:
    """The amount under each of the `shown` values of `columns`, and their total."""
    spread = cells[rows].assign(**{name: cells[amount] * (columns == name) for name in shown})
    table = spread.groupby(rows)[list(shown)].sum().astype("int64")
    return table.assign(total=table.sum(axis=1).astype("int64"))


def _year(vintage: str) -> str:
    return vintage.partition(" Q")[0]


def _years(vintages: Sequence[str], as_of: str | None) -> list[str]:
    """The latest first. Calendar years run to the filing's, even if nothing was lent in it."""
    years = list(dict.fromkeys(map(_year, reversed(vintages or ["all"]))))
    if as_of and years[0].isdigit():
        return list(map(str, range(int(as_of[:4]), int(years[-1]) - 1, -1)))
    return years


def _by_year(cells: pd.DataFrame, rows: list[str], amount: str, years: list[str]) -> pd.DataFrame:
    shown = years[:_YEARS] + ["prior"] * (len(years) > _YEARS)
    columns = cells["vintage"].map(_year)
    columns = columns.where(columns.isin(shown), "prior")
    if "revolving" in cells:
        columns = columns.mask(cells["revolving"].astype(bool), "revolving")
        shown.append("revolving")
    return _across(cells, rows, columns, shown, amount)


def _allowance(cells: pd.DataFrame, overlays: pd.DataFrame) -> pd.DataFrame:
    sums = cells.groupby("pool").sum(numeric_only=True)
    added = overlays.groupby("pool")["amount"].sum()
    sums = sums.reindex(sums.index.union(added.index), fill_value=0)
    added = added.reindex(sums.index, fill_value=0)
    apart = sums["individual_allowance"] + sums["unscorable_allowance"]
    columns = {
        "loans": sums["loans"],
        "balance": sums["balance"],
        "collective": sums["allowance"] - apart,
        "individual": sums["individual_allowance"],
        "unscorable": sums["unscorable_allowance"],
        "overlays": added,
        "allowance": sums["allowance"] + added,
        "expected_loss_12m": sums["expected_loss_12m"],
        "expected_loss": sums["expected_loss"],
    }
    return pd.DataFrame(columns).astype("int64").rename_axis("pool")


def _roll_forward(by_pool: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The provision is every change but write-offs, recoveries and transfers between pools."""
    causes = by_pool.drop(columns=list(MOVEMENTS))
    provision = causes.sum(axis=1).astype("int64")
    rolled = by_pool[list(MOVEMENTS)].rename(columns={"charge-offs": "write_offs"})
    rolled.insert(1, "provision", provision)
    return {"roll_forward": rolled, "provision": causes.assign(provision=provision)}


def _past_due(cells: pd.DataFrame) -> pd.DataFrame:
    buckets = cells[AGEING].map(dict(enumerate(_AGEING))).fillna("unknown")
    shown = [*_AGEING, *["unknown"] * bool(cells[AGEING].isna().any())]
    return _across(cells, ["pool"], buckets, shown, "balance")


def _exclusions(reconciliation: pd.DataFrame) -> pd.DataFrame:
    """The open balance that was read, less each exclusion."""
    lines = reconciliation.set_index("line")
    lines = lines[["loans"]].assign(balance=in_cents(lines["balance"]))
    excluded = lines[lines.index.str.startswith("excluded")]
    return pd.concat([lines.loc[["read"]], -excluded]).astype("int64")


def _tie_out(tables: Mapping[str, pd.DataFrame], results: Mapping[str, Any]) -> pd.DataFrame:
    lines = [
        (tie.table, tie.column, tables[tie.table][tie.column].iloc[-1], results[tie.headline])
        for tie in _TIES
        if tie.table in tables
    ]
    table = pd.DataFrame(lines, columns=["table", "column", "total", "headline"])
    table["difference"] = (in_cents(table["total"]) - in_cents(table["headline"])) / 100
    for line in table[table["difference"] != 0].to_dict("records"):
        raise ObligorError(
            f"The table {line['table']} is out by {line['difference']:,.2f} in {line['column']}."
        )
    return table


def disclosure_tables(
    cells: pd.DataFrame,
    overlays: pd.DataFrame,
    reconciliation: pd.DataFrame,
    movements: Movements | None,
    vintages: Sequence[str],
    results: Mapping[str, Any],
) -> dict[str, pd.DataFrame]:
    """From the cells of every loan, and the overlays as they were allocated."""
    open_cells = cells[cells["status"] == "open"]
    cents = {"allowance": _allowance(open_cells, overlays)}
    if movements:
        cents |= _roll_forward(movements.by_pool)
    years = _years(vintages, results["as_of"])
    graded = _by_year(open_cells, ["pool", GRADE, "credit_quality"], "balance", years)
    cents["credit_quality"] = graded.droplevel(GRADE)
    if results["write_offs"] is not None:
        written_off = movements.write_offs if movements else cells
        cents["write_offs"] = _by_year(written_off, ["pool"], "write_offs", years)
    if AGEING in cells:
        cents["past_due"] = _past_due(open_cells)
    cents["overlays"] = overlays.set_index(["overlay", "pool"])
    cents["exclusions"] = _exclusions(reconciliation)

    tables = {name: _finished(table) for name, table in cents.items()}
    pools = tables["allowance"]
    pools["coverage"] = pools["allowance"] / pools["balance"].replace(0, np.nan)
    tables["tie_out"] = _tie_out(tables, results)
    return {PREFIX + name: table for name, table in tables.items()}
