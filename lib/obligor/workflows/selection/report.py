"""The selection job's report."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from obligor.report import sections
from obligor.report.charts import chart, draw_lasso_path
from obligor.report.layout import (
    PERCENT,
    THREE,
    WHOLE,
    Format,
    Section,
    bullets,
    folded,
    general,
    heading,
    p_value,
    render,
    table,
)
from obligor.report.sections import Tables
from obligor.workflows.selection import charts as selection_charts


def page(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> str:
    steps = tables["columns"]["step"]
    tiles = {
        "columns": WHOLE(len(steps)),
        "passed the filters": WHOLE(steps.isin(["kept", "searches"]).sum()),
        "selected": WHOLE(len(results["selected"])),
    }
    tiles |= {
        f"test {name.replace('auc', 'AUC')}": general(value)
        for name, value in results["test"].items()
    }
    limits = [
        f"The target is treated as {results['family']}. No step saw the test sample.",
        "The coefficients and p-values come after selection, so they overstate the evidence.",
        *results["notes"],
    ]
    parts: dict[str, Section] = {
        "Result": [*sections.fates(tables["columns"]), *_terms(tables)],
        "Use and limits": [bullets(limits)],
        "Filters": _filters(results, tables),
        "Pictures": _pictures(tables),
        "Searches": _searches(tables),
        "Data": sections.data(results, tables),
        "Settings": sections.settings(config),
    }
    return render(
        "Feature selection", results, tiles, {name: each for name, each in parts.items() if each}
    )


def _terms(tables: Tables) -> Section:
    if "terms" not in tables:
        return []
    columns: dict[str, tuple[str, Format]] = {
        "term": ("Term", str),
        "kind": ("Proposed as", str),
        "coefficient": ("Coefficient", general),
        "robust_error": ("Robust error", general),
        "p_value": ("p-value", p_value),
    }
    terms = tables["terms"]
    return [
        folded("The chosen model's terms", table(terms[terms["selected"]], columns)),
        folded(
            "Terms that were proposed and not chosen", table(terms[~terms["selected"]], columns)
        ),
    ]


def _filters(results: Mapping[str, Any], tables: Tables) -> Section:
    parts = sections.filters(tables["filters"])
    if len(tables["rank_grid"]):
        parts += [
            heading("Each method's first ranks"),
            "In the first draw. Placebos are orange, and selected columns blue.",
            chart(
                "Ranks by method",
                selection_charts.draw_grid,
                tables["rank_grid"],
                results["selected"],
                height=5.2,
                width=10.4,
            ),
        ]
    return parts


def _in_threes(title: str, draw: Callable[..., None], rows: pd.DataFrame, by: Any) -> Section:
    groups = list(rows.groupby(by, sort=False)) if len(rows) else []
    charts = [
        chart(title, draw, groups[at : at + 3], panels=3, height=2.5)
        for at in range(0, len(groups), 3)
    ]
    return [heading(title), *charts] if charts else []


def _pictures(tables: Tables) -> Section:
    if "profiles" not in tables:
        return []
    parts = [
        *_in_threes(
            "Profiles of the leading columns",
            selection_charts.draw_profiles,
            tables["profiles"],
            "column",
        ),
        *_in_threes(
            "The mean target by two columns",
            selection_charts.draw_scatters,
            tables["scatters"],
            ["first", "second"],
        ),
        *_in_threes("MARS shapes", selection_charts.draw_shapes, tables["mars_shapes"], "column"),
        heading("Correlation"),
        chart(
            "Correlations and components",
            selection_charts.draw_structure,
            tables["correlations"],
            tables["components"],
            panels=2,
            height=4,
        ),
    ]
    if len(tables["clusters"]):
        columns: dict[str, tuple[str, Format]] = {
            "cluster": ("Cluster", WHOLE),
            "explained": ("Its first component explains", PERCENT),
            "column": ("Column", str),
            "loading": ("Loading", THREE),
        }
        parts.append(folded("Clusters of correlated columns", table(tables["clusters"], columns)))
    return parts


def _searches(tables: Tables) -> Section:
    if "searches" not in tables:
        return []
    parts = sections.searches(tables["searches"])
    if len(tables["trace"]):
        parts.append(
            chart("The best objective so far", selection_charts.draw_trace, tables["trace"])
        )
    for method, path in (
        tables["paths"].groupby("method", sort=False) if len(tables["paths"]) else ()
    ):
        drawn = chart("The path", draw_lasso_path, path, path["chosen"].iloc[0])
        parts += [
            heading(
                f"The path of {method.replace('_', ' ')}, at a mix of {path['l1_ratio'].iloc[0]:g}"
            ),
            drawn,
        ]
    return parts
