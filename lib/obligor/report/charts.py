"""Drawing, without pyplot, so that a notebook's own figures and settings are left alone."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from obligor.report.layout import Element

BLUE, ORANGE, GREY, GREEN = "#1f5f9e", "#d9730d", "#8a96a3", "#2e8b57"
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


def in_thousands(axis: Any) -> None:
    def label(value: float, _: int) -> str:
        size = sum(abs(value) >= each for each in (1e3, 1e6, 1e9))
        return f"{value / 1e3**size:g}{('', 'K', 'M', 'B')[size]}"

    axis.set_major_formatter(FuncFormatter(label))


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(100 * value, 3):g}%"))


def short(name: str, most: int = 42) -> str:
    return name if len(name) <= most else name[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def draw_lasso_path(axes: Any, path: pd.DataFrame, chosen: float) -> None:
    terms = path.groupby("term", sort=False)
    lines = [axes.plot(np.log10(each["penalty"]), each["standardised"])[0] for _, each in terms]
    if chosen > 0:
        axes.axvline(np.log10(chosen), color=GREY, linestyle="--")
    axes.invert_xaxis()
    axes.set(
        xlabel="log10 of the penalty (dashed: chosen)", ylabel="Effect of one standard deviation"
    )
    names = [f"{place}. {short(name)}" for place, (name, _) in enumerate(terms, 1)]
    axes.legend(lines, names, title="Order of entry", loc="center left", bbox_to_anchor=(1, 0.5))


def draw_network(axes: Any, sizes: list[int]) -> None:
    layers = [np.arange(min(size, 12)) - (min(size, 12) - 1) / 2 for size in sizes]
    links = [
        [(at, a), (at + 1, b)]
        for at, pair in enumerate(pairwise(layers))
        for a in pair[0]
        for b in pair[1]
    ]
    axes.add_collection(LineCollection(links, colors=GREY, linewidths=0.3, zorder=0))
    for place, (units, size) in enumerate(zip(layers, sizes, strict=True)):
        kind = "inputs" if place == 0 else "output" if place == len(sizes) - 1 else "hidden units"
        axes.scatter(np.full(len(units), place), units, s=60, color=BLUE)
        axes.text(place, -7, f"{size} {kind}", ha="center")
    axes.set(ylim=(-7.5, 6), xlim=(-0.4, len(sizes) - 0.6))
    axes.axis("off")
