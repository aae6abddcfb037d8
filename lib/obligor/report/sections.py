"""The sections that every supervised job's report has."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import yaml

from obligor.algorithms.metrics.stability import SHIFTED
from obligor.report.layout import (
    FIVE,
    PERCENT,
    THREE,
    WHOLE,
    Columns,
    Section,
    code,
    folded,
    general,
    heading,
    p_value,
    reasons,
    table,
    words,
)

Tables = Mapping[str, pd.DataFrame]


def data(results: Mapping[str, Any], tables: Tables) -> Section:
    inputs = pd.DataFrame(results["inputs"])
    if "skipped" in inputs:
        inputs["skipped"] = inputs["skipped"].map(
            lambda lines: "; ".join(f"{cause}: {count}" for cause, count in lines.items()),
            na_action="ignore",
        )
    parts: Section = [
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
    if "schema" in tables:
        readings = {"column": ("Column", str), "kind": ("Kind", str), "reading": ("Reading", str)}
        parts.append(folded("How each column is read", table(tables["schema"], readings)))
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
    if "input_ranges" in tables:
        columns = {
            "column": ("Column", str),
            "low": ("Usually from", general),
            "high": ("To", general),
            "missing": ("Blank or code", PERCENT),
        }
        parts += [
            heading("Input checks"),
            "A batch is refused if it is grossly unlike these figures or the joins' match rates. "
            "A range is the 1st to the 99th percentile of the values that are not 0, rounded.",
            folded("Each input's usual range", table(tables["input_ranges"], columns)),
        ]
    if identifiers := results["identifiers_left_out"]:
        parts += [
            heading("Identifiers"),
            "A pattern matched these, and they were left out. To use one, name it in `features`.",
            reasons(identifiers, "Why"),
        ]
    return parts


def fates(funnel: pd.DataFrame) -> Section:
    columns = {
        "column": ("Column", str),
        "source": ("Source", str),
        "chi_square": ("Chi-square", WHOLE),
        "beat_placebos": ("Beat the placebos", "{:.0%}".format),
        "chosen_share": ("Chosen in resamples", "{:.0%}".format),
        "missing_share": ("Missing", PERCENT),
        "psi": ("PSI", THREE),
        "step": ("Fell at", str),
        "reason": ("Reason", str),
    }
    if funnel["source"].nunique() < 2:
        funnel = funnel.drop(columns="source")
    if "chi_square" in funnel:
        funnel = funnel.sort_values("chi_square", ascending=False, kind="stable")
    kept = funnel[funnel["selected"]].replace({"reason": {"": None}})
    dropped = funnel[~funnel["selected"]].drop(columns="chi_square", errors="ignore")
    dropped = dropped.sort_values("beat_placebos", ascending=False, kind="stable")
    why = "Every other column, and why it fell"
    return [
        f"The funnel kept {len(kept):,} of {len(funnel):,} columns.",
        *([table(kept.drop(columns="step"), columns)] if len(kept) else []),
        *([folded(why, table(dropped, columns))] if len(dropped) else []),
    ]


_PLACEBOS = {"placebos": ("Placebos", WHOLE), "placebos_let_through": ("Let through", WHOLE)}


def filters(methods: pd.DataFrame) -> Section:
    columns = {
        "method": ("Filter", str),
        "source": ("Source", str),
        "columns_passed": ("Columns above the placebos", WHOLE),
        "usually_kept": ("Kept by its usual rule", WHOLE),
    }
    return [
        "Placebos are shuffled copies of real columns, and pure noise. Those let through passed "
        "the filter's usual rule, such as a p-value of 0.05, AIC, or a place in the pruned tree.",
        table(methods, columns | _PLACEBOS),
    ]


def searches(methods: pd.DataFrame) -> Section:
    columns = {
        "method": ("Search", words),
        "objective": ("Objective", "{:,.1f}".format),
        "terms": ("Terms", WHOLE),
        "columns": ("Columns", WHOLE),
        **_PLACEBOS,
        "subsets_tried": ("Subsets tried", WHOLE),
        "seconds": ("Seconds", "{:.2f}".format),
        "deviance": ("Test deviance", FIVE),
        "auc": ("Test AUC", "{:.4f}".format),
    }
    note = "Each objective is that of an exact refit."
    if methods["objective"].isna().any():
        note += " A penalised fit has none, since it is judged by k-fold error."
    return [note, table(methods, columns)]


def variables(tables: Tables) -> Section:
    selection = {"columns": fates, "filters": filters, "searches": searches}
    return [
        *(
            part
            for name, show in selection.items()
            if f"selection_{name}" in tables
            for part in show(tables[f"selection_{name}"])
        ),
        *_treatments(tables),
        *(_stability(tables["stability"]) if "stability" in tables else ()),
    ]


def _treatments(tables: Tables) -> Section:
    """Only if the saved model reads them: trees and points tables take the columns as they are."""
    readers = ""
    if "members" in tables:
        used = tables["members"][tables["members"]["in_use"]]
        if not used["treated"].any():
            return []
        if not used["treated"].all():
            names = "; ".join(used["member"][used["treated"]])
            readers = f" Of the models in use, only these read them: {names}."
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
    kept = (terms["fate"] == "kept").sum()
    return [
        heading("Treatments"),
        f"The treatments made {len(terms)} terms, and pruning kept {kept}.{readers}",
        folded("Every term and its fate", table(terms, columns)),
    ]


def _stability(stability: pd.DataFrame) -> Section:
    last = stability.columns[-1]
    moved = stability.loc[stability[last] > SHIFTED, "column"]
    indexes = {name: (words(name).replace("psi", "PSI,"), THREE) for name in stability.columns[1:]}
    above = f"a population stability index above {SHIFTED} in the test sample"
    shown = table(
        stability.sort_values(last, ascending=False), {"column": ("Column", str)} | indexes
    )
    return [
        heading("Stability"),
        f"These have {above}: {', '.join(moved)}." if len(moved) else f"No column has {above}.",
        folded("Every column against the development sample", shown),
    ]


TERMS: Columns = {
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


def settings(config: Mapping[str, Any]) -> Section:
    text = yaml.safe_dump(
        dict(config), sort_keys=False, allow_unicode=True, default_flow_style=None, width=90
    )
    return [folded("The config, with every default", code(text))]
