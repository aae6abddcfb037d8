"""The funnel's pictures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREY, ORANGE, in_percent, short


def draw_grid(axes: Axes, grid: pd.DataFrame, selected: list[str]) -> None:
    methods = list(dict.fromkeys(grid["method"]))
    for cell in grid.drop_duplicates(["method", "rank"]).to_dict("records"):
        colour = "#cfe0f2" if cell["column"] in selected else "#eef1f4"
        x = methods.index(cell["method"])
        axes.barh(cell["rank"], 0.96, 0.9, x - 0.48, color="#f6c9a0" if cell["placebo"] else colour)
        label = short(cell["column"], 150 // len(methods))
        axes.text(x, cell["rank"], label, ha="center", va="center", fontsize=6.5)
    titles = [short(method, 40).replace(", ", "\n") for method in methods]
    axes.set_xticks(range(len(methods)), titles, fontsize=7.5)
    axes.xaxis.tick_top()
    axes.set(ylim=(grid["rank"].max() + 0.6, 0.4), xlim=(-0.5, len(methods) - 0.5), ylabel="Rank")


def draw_profile(axes: Axes, name: str, bins: pd.DataFrame) -> None:
    axes.scatter(range(len(bins)), bins["mean"], 8 + 40 * bins["rows"] / bins["rows"].max(), BLUE)
    ticks = np.unique(np.linspace(0, len(bins) - 1, 7).round().astype(int))
    labels = [short(label.strip("[").split(",")[0], 12) for label in bins["bin"].iloc[ticks]]
    axes.set_xticks(ticks, labels, rotation=45, ha="right", fontsize=7)
    axes.set(title=short(name, 34), ylabel="Mean target")


def draw_scatter(axes: Axes, names: tuple[str, str], cells: pd.DataFrame) -> None:
    sizes = 30 + 300 * cells["rows"] / cells["rows"].max()
    dots = axes.scatter(cells["across"] + 1, cells["up"] + 1, sizes, cells["mean"])
    dots.set(cmap="Oranges", edgecolor=GREY, linewidth=0.4)
    across, up = names
    axes.set(xlabel=f"{short(across, 26)}, by bin", ylabel=f"{short(up, 26)}, by bin")
    axes.margins(0.12)
    axes.figure.colorbar(dots)


def draw_shape(axes: Axes, name: str, shape: pd.DataFrame) -> None:
    axes.plot(shape["value"], shape["effect"], color=BLUE)
    axes.set(title=short(name, 34), ylabel="Effect on the target")


def draw_structure(
    square: Axes, scree: Axes, correlations: pd.DataFrame, components: pd.DataFrame
) -> None:
    names = [short(name, 18) for name in dict.fromkeys(correlations["first"])]
    values = correlations["correlation"].to_numpy().reshape(len(names), len(names))
    square.figure.colorbar(square.pcolormesh(values, cmap="RdBu_r", vmin=-1, vmax=1))
    square.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90, fontsize=6)
    square.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=6)
    square.invert_yaxis()
    square.set(title="Rank correlation of the leading columns")
    scree.bar(components["component"], components["explained"], color=ORANGE)
    scree.set(title="Principal components of all columns", ylabel="Share of variance")
    in_percent(scree.yaxis)


def draw_trace(axes: Axes, trace: pd.DataFrame) -> None:
    for method, own in trace.groupby("method", sort=False):
        axes.step(own["tried"], own["best"] - trace["best"].min() + 1, where="post", label=method)
    axes.set(xscale="log", yscale="log", xlabel="Subsets tried", ylabel="1 + the gap to the best")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
