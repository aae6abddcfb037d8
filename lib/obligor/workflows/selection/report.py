"""The selection job's report."""

from collections.abc import Callable, Mapping
from typing import Any

from obligor.report import sections
from obligor.report.charts import chart, draw_lasso_path, in_threes
from obligor.report.layout import (
    PERCENT,
    THREE,
    WHOLE,
    Columns,
    Section,
    bullets,
    folded,
    general,
    heading,
    listing,
    p_value,
    render,
    table,
    words,
)
from obligor.report.sections import Tables
from obligor.workflows.selection import charts

_PANELS: dict[str, tuple[str, Callable[..., None], str | list[str]]] = {
    "profiles": ("Profiles of the leading columns", charts.draw_profile, "column"),
    "scatters": ("The mean target by two columns", charts.draw_scatter, ["first", "second"]),
    "mars_shapes": ("MARS shapes", charts.draw_shape, "column"),
}
"""For each table: its title, how to draw a panel, and what tells the panels apart."""
_STEADY = 0.5
"""A column that fewer resamples choose owes its place to this sample's luck."""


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
    overstated = (
        "The coefficients and p-values come after selection, so they overstate the evidence."
    )
    limits = [
        "The selection saw the development and in-time rows, and none of the test sample.",
        *([overstated] if "terms" in tables else []),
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
    return render("Feature selection", results, tiles, parts)


def findings(tables: Tables) -> list[str]:
    kept = tables["columns"][tables["columns"]["selected"]]
    if kept.empty:
        return ["No column was selected."]
    sentences = []
    if "chosen_share" in kept and len(shaky := kept[kept["chosen_share"] < _STEADY]):
        names = listing(list(shaky["column"]))
        sentences.append(f"These were selected, but in under half of the resamples: {names}.")
    if "searches" in tables:
        searches = tables["searches"].dropna(subset="objective")  # A penalty only shrinks noise.
        if fooled := list(map(words, searches["method"][searches["placebos_let_through"] > 0])):
            sentences.append(f"These searches chose a placebo: {listing(fooled)}.")
    return sentences


def _terms(tables: Tables) -> Section:
    if "terms" not in tables:
        return []
    columns: Columns = {
        "term": ("Term", str),
        "kind": ("Proposed as", str),
        "coefficient": ("Coefficient", general),
        "robust_error": ("Robust error", general),
        "p_value": ("p-value", p_value),
    }
    terms = tables["terms"]
    lists = {
        "The chosen model's terms": terms[terms["selected"]],
        "Terms that were proposed and not chosen": terms[~terms["selected"]],
    }
    return [folded(title, table(rows, columns)) for title, rows in lists.items() if len(rows)]


def _filters(results: Mapping[str, Any], tables: Tables) -> Section:
    parts = sections.filters(tables["filters"])
    if len(grid := tables["rank_grid"]):
        selected = results["selected"]
        parts += [
            heading("Each method's first ranks"),
            "In the first draw. Placebos are orange, and selected columns blue.",
            chart("Ranks by method", charts.draw_grid, grid, selected, height=5.2, width=10.4),
        ]
    return parts


def _pictures(tables: Tables) -> Section:
    if "profiles" not in tables:
        return []
    parts: Section = []
    for name, (title, draw, by) in _PANELS.items():
        if drawn := in_threes(title, draw, tables[name], by):
            parts += [heading(title), *drawn]
    structure = (tables["correlations"], tables["components"])
    parts += [
        heading("Correlation"),
        chart("Correlations and components", charts.draw_structure, *structure, panels=2, height=4),
    ]
    if len(tables["clusters"]):
        columns: Columns = {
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
        parts.append(chart("The best objective so far", charts.draw_trace, tables["trace"]))
    if len(tables["paths"]):
        for method, path in tables["paths"].groupby("method", sort=False):
            first = path.iloc[0]
            parts += [
                heading(f"The path of {words(str(method))}, at a mix of {first['l1_ratio']:g}"),
                chart("The path", draw_lasso_path, path, first["chosen"]),
            ]
    return parts
