"""Drawing, without pyplot, so that a notebook's own figures and settings are left alone."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Mapping
from io import BytesIO
from itertools import pairwise, product, zip_longest
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from obligor.report.layout import Element

BLUE = "#1f5f9e"
ORANGE = "#d9730d"
GREY = "#8a96a3"
GREEN = "#2e8b57"
_MOST_UNITS_DRAWN = 12
"""In one layer of a network. More would run together."""
_STYLE: Any = {
    "font.size": 9,
    "font.family": "sans-serif",
    "svg.fonttype": "none",
    "svg.hashsalt": "obligor",
    "text.parse_math": False,  # A dollar sign in a column's name is only that.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


def chart(
    description: str,
    draw: Callable[..., None],
    *data: Any,
    panels: int = 1,
    height: float = 3.1,
    width: float | None = None,
) -> Element:
    """Calls `draw(*axes, *data)`."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")  # The browser draws the text.
        figure = Figure((width or (9.6 if panels > 1 else 7.2), height), layout="constrained")
        draw(*figure.subplots(1, panels, squeeze=False)[0], *data)
        svg = BytesIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return Element("chart", description, b64encode(svg.getvalue()).decode())


def in_threes(
    description: str, draw: Callable[..., None], rows: pd.DataFrame, by: str | list[str]
) -> list[Element]:
    """A panel for each group of rows, by `draw(axes, name, rows)`, and three to a chart."""

    def draw_row(first: Axes, second: Axes, third: Axes, groups: list) -> None:
        for axes, group in zip_longest((first, second, third), groups):
            if group is None:
                axes.axis("off")
            else:
                draw(axes, *group)

    groups = list(rows.groupby(by, sort=False)) if len(rows) else []
    return [
        chart(description, draw_row, groups[start : start + 3], panels=3, height=2.7)
        for start in range(0, len(groups), 3)
    ]


def in_thousands(axis: Axis) -> None:
    def label(value: float, _: int) -> str:
        size = sum(abs(value) >= power for power in (1e3, 1e6, 1e9))
        return f"{value / 1e3**size:g}{('', 'K', 'M', 'B')[size]}"

    axis.set_major_formatter(FuncFormatter(label))


def in_percent(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(100 * value, 3):g}%"))


def short(name: str, most: int = 42) -> str:
    return name if len(name) <= most else name[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def draw_top(axes: Axes, top: pd.DataFrame, unit: str) -> None:
    top = top[:15]  # The run's table has the rest.
    positions = -np.arange(len(top))
    axes.barh(positions, top["mean_contribution"], color=BLUE)
    axes.set(yticks=positions, yticklabels=list(map(short, top["column"])), xlabel=unit)


def draw_by_bin(axes: Axes, name: str, bins: pd.DataFrame, titles: Mapping[str, str]) -> None:
    """`titles` names the actual figure, drawn as bars, and then the model's."""
    actual, predicted = titles
    bins = bins[:12]  # More labels would overlap.
    positions = np.arange(len(bins))
    axes.bar(positions, bins[actual], color="#c9d3de", label=titles[actual])
    axes.plot(positions, bins[predicted], "o", color=BLUE, markersize=4, label=titles[predicted])
    labels = [short(label, 14) for label in bins["bin"]]
    axes.set_xticks(positions, labels, rotation=60, ha="right", fontsize=7)
    axes.set(title=short(name, 34))
    axes.margins(y=0.2)  # Room for the legend.
    if axes is axes.figure.axes[0]:
        axes.legend(fontsize=8, loc="upper left", ncols=2)


def draw_lasso_path(axes: Axes, path: pd.DataFrame, chosen: float) -> None:
    terms = path.groupby("term", sort=False)
    lines = [axes.plot(np.log10(term["penalty"]), term["standardised"])[0] for _, term in terms]
    if chosen > 0:
        axes.axvline(np.log10(chosen), color=GREY, linestyle="--")
    axes.invert_xaxis()
    axes.set(
        xlabel="log10 of the penalty (dashed: chosen)", ylabel="Effect of one standard deviation"
    )
    names = [f"{order}. {short(name)}" for order, (name, _) in enumerate(terms, 1)]
    axes.legend(lines, names, title="Order of entry", loc="center left", bbox_to_anchor=(1, 0.5))


def draw_network(axes: Axes, sizes: list[int]) -> None:
    layers = []
    for depth, size in enumerate(sizes):
        drawn = min(size, _MOST_UNITS_DRAWN)
        layers.append([(depth, unit - (drawn - 1) / 2) for unit in range(drawn)])
        kind = "inputs" if depth == 0 else "output" if depth == len(sizes) - 1 else "hidden units"
        axes.scatter([depth] * drawn, [y for _, y in layers[-1]], s=60, color=BLUE)
        axes.text(depth, -7, f"{size} {kind}", ha="center")
    links = [link for layer, following in pairwise(layers) for link in product(layer, following)]
    axes.add_collection(LineCollection(links, colors=GREY, linewidths=0.3, zorder=0))
    axes.set(ylim=(-7.5, 6), xlim=(-0.4, len(sizes) - 0.6))
    axes.axis("off")
