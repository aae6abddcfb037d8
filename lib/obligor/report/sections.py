"""The sections that every supervised job's report has."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import yaml

from obligor.report.charts import chart, draw_lasso_path, draw_network
from obligor.report.layout import (
    FIVE,
    PERCENT,
    THREE,
    WHOLE,
    Parts,
    code,
    folded,
    general,
    heading,
    p_value,
    table,
    words,
)

Tables = Mapping[str, pd.DataFrame]
_MOVED = 0.1  # The customary PSI at which a shift deserves a look.


def data(results: Mapping[str, Any], tables: Tables) -> Parts:
    inputs = pd.DataFrame(results["inputs"])
    if "skipped" in inputs:
        inputs["skipped"] = inputs["skipped"].map(
            lambda found: "; ".join(f"{cause}: {count}" for cause, count in found.items()),
            na_action="ignore",
        )
    parts: Parts = [
        table(
            inputs,
            {
                "source": ("Source", str),
                "format": ("Format", str),
                "version": ("Delta version", WHOLE),
                "bytes": ("Bytes", WHOLE),
                "modified": ("Modified", str),
                "skipped": ("Lines that held no row", str),
            },
        )
    ]
    if len(tables["joins"]):
        columns = {
            "source": ("Joined table", str),
            "how": ("Join", str),
            "source_rows": ("Its rows", WHOLE),
            "source_rows_without_key": ("Of those, without a key", WHOLE),
            "matched": ("Main rows matched", WHOLE),
            "unmatched": ("Unmatched", WHOLE),
            "match_rate": ("Match rate", PERCENT),
        }
        parts += [heading("Joins"), table(tables["joins"], columns)]
    parts += [
        heading("Exclusions"),
        "A row is counted under the first rule that it meets.",
        table(
            tables["waterfall"],
            {"step": ("Step", str), "removed": ("Removed", WHOLE), "left": ("Left", WHOLE)},
        ),
    ]
    if "samples" in tables:
        columns = {
            "sample": ("Sample", words),
            "rows": ("Rows", WHOLE),
            "scorable": ("Scorable", WHOLE),
        }
        parts += [heading("Samples"), table(tables["samples"], columns)]
    return parts


def variables(tables: Tables) -> Parts:
    terms = tables["variables"]
    columns = {
        "term": ("Term", str),
        "missing_share": ("Missing", PERCENT),
        "fill": ("Filled with", general),
        "floor": ("Floor", general),
        "cap": ("Cap", general),
        "vif": ("VIF", "{:.1f}".format),
        "fate": ("Fate", str),
    }
    return [
        f"The treatments made {len(terms)} terms, and pruning kept "
        f"{(terms['fate'] == 'kept').sum()}. Trees and segments read every column untreated, with "
        "special codes and categories taken apart.",
        folded("Every term and its fate", table(terms, columns)),
        *(_stability(tables["stability"]) if "stability" in tables else ()),
    ]


def _stability(stability: pd.DataFrame) -> Parts:
    last = stability.columns[-1]
    moved = stability.loc[stability[last] > _MOVED, "column"]
    indexes = {name: (words(name).replace("psi", "PSI,"), THREE) for name in stability.columns[1:]}
    return [
        heading("Stability"),
        (
            f"These have a population stability index above {_MOVED} in the test sample: "
            f"{', '.join(moved)}."
        )
        if len(moved)
        else f"No column has a population stability index above {_MOVED} in the test sample.",
        folded(
            "Every column against the development sample",
            table(
                stability.sort_values(last, ascending=False), {"column": ("Column", str), **indexes}
            ),
        ),
    ]


def competition(tables: Tables, error: str) -> Parts:
    candidates = tables["candidates"]
    if candidates["segment"].value_counts().tolist()[1:] == [1]:  # One segment, uncontested.
        candidates = candidates[candidates["segment"] == "all"]
    marked = candidates.assign(
        text=[
            ("\N{BLACK STAR} " if chosen else "") + FIVE(value)
            for value, chosen in zip(candidates["error"], candidates["chosen"], strict=True)
        ]
    )
    grid = marked.pivot(index="candidate", columns="segment", values="text")
    grid = grid.loc[candidates["candidate"].unique()].reset_index()
    titles = {
        each: "Global, on all rows" if each == "all" else f"Segment {each}"
        for each in candidates["segment"]
    }
    return [
        f"Each figure is {error} on in-time rows; a star marks the choice. A blend is judged "
        "on rows "
        "that did not set its weights. Among global options a single model must beat the blend "
        "by a standard error. The winner competes in every segment.",
        table(
            grid,
            {"candidate": ("Candidate", str)}
            | {each: (title, "{}".format) for each, title in titles.items()},
        ),
    ]


def members(tables: Tables) -> Parts:
    terms, paths = tables["member_terms"], tables["lasso_paths"]
    columns = {
        "term": ("Term", str),
        "bin": ("Bin", str),
        "rows": ("Rows", WHOLE),
        "bad_rate": ("Bad rate", PERCENT),
        "woe": ("WoE", THREE),
        "iv": ("IV", "{:.4f}".format),
        "points": ("Points", "{:.1f}".format),
        "flag": ("Flag", str),
        "coefficient": ("Coefficient", general),
        "std_error": ("Standard error", general),
        "p_value": ("p-value", p_value),
        "standardised": ("Standardised", general),
        "entry_order": ("Order of entry", WHOLE),
        "gain_share": ("Share of gain", PERCENT),
    }
    parts: Parts = []
    for member in tables["members"].to_dict("records"):
        name = member["member"]
        details: Parts = []
        if len(paths) and (paths["member"] == name).any():
            details.append(
                chart(
                    "The LASSO path",
                    draw_lasso_path,
                    paths[paths["member"] == name],
                    member["penalty"],
                )
            )
        if isinstance(member.get("layers"), str):
            details.append(
                chart(
                    "The network",
                    draw_network,
                    list(map(int, member["layers"].split("-"))),
                    height=2.6,
                )
            )
        if isinstance(member.get("formula"), str):
            details.append(code(f"With h(z) = max(0, z):\n\n{member['formula']}"))
        elif len(terms) and (terms["member"] == name).any():
            details.append(table(terms[terms["member"] == name], columns))
        if isinstance(member.get("left_out"), str) and member["left_out"]:
            details.append(f"Left out: {member['left_out']}.")
        title = (
            f"{name} ({'in use' if member['in_use'] else 'challenger'}): {member['description']}"
        )
        parts.append(folded(title, *details) if details else title)
    return parts


def settings(config: Mapping[str, Any]) -> Parts:
    text = yaml.safe_dump(
        dict(config), sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
    )
    return [folded("The config, with every default", code(text))]
