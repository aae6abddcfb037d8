"""The sections on a segmented model: its segments, its competition and its members."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.algorithms.ensemble.competition import GLOBAL
from obligor.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    chart,
    draw_lasso_path,
    draw_network,
    in_percent,
    short,
)
from obligor.report.layout import (
    FIVE,
    PERCENT,
    Columns,
    Section,
    code,
    folded,
    heading,
    table,
    words,
)
from obligor.report.sections import TERMS, Tables

_STAR = "\N{BLACK STAR} "
SEGMENTS: Columns = {
    "segment": ("Segment", str),
    "rule": ("Rule", str),
    "share": ("Share", PERCENT),
    "model": ("Model", str),
}


def held_out_rows(results: Mapping[str, Any]) -> str:
    return "out-of-fold rows" if results["folds"] else "in-time rows"


def how_fitted(results: Mapping[str, Any]) -> str:
    unseen = f"Only the {words(results['test_sample'])} rows played no part."
    if not results["folds"]:
        return (
            "Models were fitted on development rows, and judged and calibrated on in-time rows. "
            f"{unseen}"
        )
    return (
        "Models were fitted on the development and in-time rows together, so both samples' figures "
        f"flatter them. They were judged and calibrated out of {results['folds']} folds of those "
        f"rows. {unseen}"
    )


def with_out_of_fold(samples: pd.DataFrame, results: Mapping[str, Any]) -> pd.DataFrame:
    """A table of samples' figures, with those out of fold before the test sample's."""
    if "out_of_fold" not in results:
        return samples
    line = pd.DataFrame([{"sample": "out_of_fold", **results["out_of_fold"]}])
    return pd.concat([samples[:-1], line, samples[-1:]], ignore_index=True)


def complexity(results: Mapping[str, Any], tables: Tables, error: str, figure: Columns) -> Section:
    """`figure` is the one column of the challengers' table to set beside the held-out error."""
    models = tables["complexity"].merge(tables["challengers"], on="model")
    if len(models) == 1:
        return []
    ((name, (title, _)),) = figure.items()
    models["star"] = models["chosen"].map({True: _STAR, False: ""}) + models["model"]
    columns: Columns = {
        "star": ("Model", str),
        "recipe": ("Its members", str),
        "error": (error, FIVE),
        "noise": ("Noise", FIVE),
    }
    titles = (
        f"{error}, {held_out_rows(results)}",
        f"{title}, {words(results['test_sample'])} rows",
    )
    height = 0.8 + 0.24 * len(models)
    return [
        heading("Accuracy against complexity"),
        "The models of all rows, from the simplest down. The star marks the simplest whose error "
        "is within noise of the least. Noise is one standard error of the gap, and at least 0.1% "
        "of the error. The test sample had no say.",
        chart(
            "Accuracy against complexity",
            _draw_complexity,
            models,
            name,
            titles,
            panels=2,
            height=height,
        ),
        table(
            models.assign(recipe=models["recipe"].where(models["members"] > 1, "")),
            columns | figure,
        ),
    ]


def _draw_complexity(
    held_out: Axes, tested: Axes, models: pd.DataFrame, figure: str, titles: tuple[str, str]
) -> None:
    positions = -np.arange(len(models))
    colours = np.where(models["chosen"], ORANGE, BLUE)
    held_out.hlines(positions, models["error"] - models["noise"], models["error"], GREY)
    held_out.axvline(models["error"].min(), color=GREY, linestyle="--", linewidth=0.8)
    for axes, name, title in zip((held_out, tested), ("error", figure), titles, strict=True):
        axes.scatter(models[name], positions, color=colours, zorder=3)
        axes.set(title=title, yticks=positions, yticklabels=list(map(short, models["star"])))
        axes.locator_params(axis="x", nbins=5)
    if figure.startswith("wpe"):
        in_percent(tested.xaxis)


def ratios(tables: Tables) -> Section:
    if not len(tables["ratios"]):
        return []
    columns: Columns = {
        "ratio": ("Made from the columns", str),
        "over_placebo": ("Gain over the usual placebo's", "{:.1f}x".format),
    }
    return [
        heading("Ratios and differences"),
        "Every learner was offered these. One is missing where either column is blank or a code, "
        "or the divisor is 0. In drivers and reasons, each of its columns answers for half.",
        table(tables["ratios"], columns),
    ]


def competition(results: Mapping[str, Any], tables: Tables, error: str) -> Section:
    candidates = tables["candidates"]
    is_fixed = False
    if len(tables["segments"]) == 1:
        chosen = candidates["candidate"][candidates["chosen"]]
        is_fixed = chosen.iloc[-1] not in (GLOBAL, chosen.iloc[0])
        candidates = candidates[candidates["segment"] == "all"]
        if is_fixed:
            candidates = candidates.assign(chosen=candidates["candidate"] == chosen.iloc[-1])
    stars = candidates["chosen"].map({True: _STAR, False: ""})
    marked = candidates.assign(text=stars + candidates["error"].map(FIVE))
    grid = marked.pivot(index="candidate", columns="segment", values="text")
    grid = grid.loc[candidates["candidate"].unique()].reset_index()
    columns: Columns = {"candidate": ("Candidate", str)}
    for segment in candidates["segment"].unique():
        title = "Global, on all rows" if segment == "all" else f"Segment {segment}"
        columns[segment] = (title, "{}".format)
    rules = [f"Each figure is {error} on {held_out_rows(results)}, and a star marks the choice."]
    if is_fixed:
        rules.append("The config made that choice.")
    if candidates["segment"].nunique() > 2:
        rules.append(
            "A segment keeps the global model unless its own is better by two standard errors."
        )
        if results["folds"]:
            rules.append(
                "Where none of its own led on the first fold, its figures are of that fold."
            )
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
