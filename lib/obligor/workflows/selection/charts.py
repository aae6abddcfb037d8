"""The funnel's pictures."""

from typing import Any

import numpy as np
import pandas as pd

from obligor.report.charts import BLUE, GREY, ORANGE, in_percent, short


def draw_grid(axes: Any, grid: pd.DataFrame, selected: list[str]) -> None:
    methods = list(dict.fromkeys(grid["method"]))
    for row in grid.drop_duplicates(["method", "rank"]).to_dict("records"):
        colour = (
            "#f6c9a0" if row["placebo"] else "#cfe0f2" if row["column"] in selected else "#eef1f4"
        )
        place = methods.index(row["method"])
        axes.barh(row["rank"], 0.96, 0.9, place - 0.48, color=colour)
        axes.text(
            place,
            row["rank"],
            short(row["column"], 150 // len(methods)),
            ha="center",
            va="center",
            fontsize=6.5,
        )
    axes.set_xticks(
        range(len(methods)), [short(each, 40).replace(", ", "\n") for each in methods], fontsize=7.5
    )
    axes.xaxis.tick_top()
    axes.set(ylim=(grid["rank"].max() + 0.6, 0.4), xlim=(-0.5, len(methods) - 0.5), ylabel="Rank")


def _each(panels: tuple, groups: list) -> Any:
    for axes in panels[len(groups) :]:
        axes.axis("off")
    return zip(panels, groups, strict=False)


def draw_profiles(first: Any, second: Any, third: Any, groups: list) -> None:
    for axes, (name, bins) in _each((first, second, third), groups):
        places = np.arange(len(bins))
        axes.scatter(places, bins["mean"], 8 + 40 * bins["rows"] / bins["rows"].max(), BLUE)
        ticks = np.unique(np.linspace(0, len(bins) - 1, 7).round().astype(int))
        labels = [short(each.strip("[").split(",")[0], 12) for each in bins["bin"].iloc[ticks]]
        axes.set_xticks(ticks, labels, rotation=45, ha="right", fontsize=7)
        axes.set(title=short(name, 34))
    first.set(ylabel="Mean target")


def draw_scatters(first: Any, second: Any, third: Any, groups: list) -> None:
    for axes, ((across, up), cells) in _each((first, second, third), groups):
        sizes = 30 + 300 * cells["rows"] / cells["rows"].max()
        dots = axes.scatter(
            cells["across"] + 1,
            cells["up"] + 1,
            sizes,
            cells["mean"],
            cmap="Oranges",
            edgecolors=GREY,
            linewidths=0.4,
        )
        axes.set(xlabel=f"{short(across, 26)}, by bin", ylabel=f"{short(up, 26)}, by bin")
        axes.margins(0.12)
        axes.figure.colorbar(dots)


def draw_shapes(first: Any, second: Any, third: Any, groups: list) -> None:
    for axes, (name, shape) in _each((first, second, third), groups):
        axes.plot(shape["value"], shape["effect"], color=BLUE)
        axes.set(title=short(name, 34))
    first.set(ylabel="Effect on the target")


def draw_structure(
    square: Any, scree: Any, correlations: pd.DataFrame, components: pd.DataFrame
) -> None:
    names = [short(each, 18) for each in dict.fromkeys(correlations["first"])]
    values = correlations["correlation"].to_numpy().reshape(len(names), len(names))
    square.figure.colorbar(square.pcolormesh(values, cmap="RdBu_r", vmin=-1, vmax=1))
    square.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90, fontsize=6)
    square.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=6)
    square.invert_yaxis()
    square.set(title="Rank correlation of the leading columns")
    scree.bar(components["component"], components["explained"], color=ORANGE)
    scree.set(title="Principal components of all columns", ylabel="Share of variance")
    in_percent(scree.yaxis)


def draw_trace(axes: Any, trace: pd.DataFrame) -> None:
    for method, own in trace.groupby("method", sort=False):
        axes.step(own["tried"], own["best"] - trace["best"].min() + 1, where="post", label=method)
    axes.set(xscale="log", yscale="log", xlabel="Subsets tried", ylabel="1 + the gap to the best")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
