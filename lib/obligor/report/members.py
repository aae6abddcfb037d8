"""The sections on a segmented model: its segments, its competition and its members."""

import pandas as pd

from obligor.algorithms.ensemble.competition import GLOBAL
from obligor.report.charts import chart, draw_lasso_path, draw_network
from obligor.report.layout import FIVE, PERCENT, Columns, Section, code, folded, table
from obligor.report.sections import TERMS, Tables

SEGMENTS: Columns = {
    "segment": ("Segment", str),
    "rule": ("Rule", str),
    "share": ("Share", PERCENT),
    "model": ("Model", str),
}


def competition(tables: Tables, error: str) -> Section:
    candidates = tables["candidates"]
    is_fixed = False
    if len(tables["segments"]) == 1:
        chosen = candidates["candidate"][candidates["chosen"]]
        is_fixed = chosen.iloc[-1] not in (GLOBAL, chosen.iloc[0])
        candidates = candidates[candidates["segment"] == "all"]
        if is_fixed:
            candidates = candidates.assign(chosen=candidates["candidate"] == chosen.iloc[-1])
    stars = candidates["chosen"].map({True: "\N{BLACK STAR} ", False: ""})
    marked = candidates.assign(text=stars + candidates["error"].map(FIVE))
    grid = marked.pivot(index="candidate", columns="segment", values="text")
    grid = grid.loc[candidates["candidate"].unique()].reset_index()
    columns: Columns = {"candidate": ("Candidate", str)}
    for segment in candidates["segment"].unique():
        title = "Global, on all rows" if segment == "all" else f"Segment {segment}"
        columns[segment] = (title, "{}".format)
    rules = [f"Each figure is {error} on in-time rows, and a star marks the choice."]
    if is_fixed:
        rules.append("The config made that choice.")
    elif (candidates["candidate"] == "blend").any():
        rules.append(
            "A blend is judged on rows that did not set its weights. Among global options a single "
            "model must beat the blend by a standard error."
        )
    if candidates["segment"].nunique() > 2:
        rules.append("The global winner is also tried in every segment.")
    return [" ".join(rules), table(grid, columns)]


def members(tables: Tables, challengers_in_full: bool = True) -> Section:
    """Without `challengers_in_full`, no rival's table can be taken for the champion's."""

    def rows_of(name: str, member: str) -> pd.DataFrame:
        rows = tables[name]
        return rows[rows["member"] == member] if len(rows) else rows

    parts: Section = []
    for member in tables["members"].to_dict("records"):
        name = member["member"]
        details: Section = []
        if len(path := rows_of("lasso_paths", name)):
            details.append(chart("The LASSO path", draw_lasso_path, path, member["penalty"]))
        if isinstance(member.get("layers"), str):
            sizes = list(map(int, member["layers"].split("-")))
            details.append(chart("The network", draw_network, sizes, height=2.6))
        if isinstance(member.get("formula"), str):
            details.append(code(f"With h(z) = max(0, z):\n\n{member['formula']}"))
        elif len(terms := rows_of("member_terms", name)):
            details.append(table(terms, TERMS))
        if isinstance(member.get("left_out"), str) and member["left_out"]:
            details.append(f"Left out: {member['left_out']}.")
        is_shown = challengers_in_full or member["in_use"]
        role = "in use" if member["in_use"] else "challenger"
        title = f"{name} ({role}): {member['description']}"
        parts.append(folded(title, *details) if details and is_shown else f"{title}.")
    return parts
