"""What a fitted model's `plot()` draws with: a few kinds of chart of a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:  # Matplotlib takes half a second to load, and most fits are never drawn.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_BARS = 25
MOST_LINES = 10
"""As many as Matplotlib has colours."""
MOST_PANELS = 9
_PANEL_COLUMNS = 3
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # A dollar sign in a column's name is only that.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


def drawn(draw: Callable[[Figure], None]) -> Figure:
    """A new figure, made without pyplot so that a notebook's own are left alone."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    def as_png() -> bytes:
        image = BytesIO()
        figure.savefig(image, format="png")
        return image.getvalue()

    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((9, 4), layout="constrained")
        draw(figure)
    vars(figure)["_repr_png_"] = as_png  # A notebook knows figures only once pyplot is in use.
    return figure


def panels(figure: Figure, titles: list[str]) -> dict[str, Axes]:
    """A grid of axes, by title, for the first few titles."""
    titles = titles[:MOST_PANELS]
    if not titles:
        figure.text(0.5, 0.5, "The model uses no column.", ha="center")
    rows = math.ceil(len(titles) / _PANEL_COLUMNS)
    figure.set_figheight(max(4, 3 * rows))
    grid = {}
    for number, title in enumerate(titles, 1):
        grid[title] = figure.add_subplot(rows, min(len(titles), _PANEL_COLUMNS), number)
        grid[title].set_title(title)
    return grid


def bars(axes: Axes, values: pd.Series, label: str) -> None:
    """The largest values in size, from the top down."""
    shown = values.dropna().sort_values(key=abs, ascending=False, kind="stable")[:MOST_BARS]
    positions = -np.arange(len(shown))
    axes.barh(positions, shown)
    axes.set_yticks(positions, [str(name) for name in shown.index], parse_math=False)
    cut = f" (the largest {MOST_BARS} of {values.count()})" if values.count() > MOST_BARS else ""
    axes.set_xlabel(label + cut)


def coefficients(axes: Axes, summary: pd.DataFrame) -> None:
    """Coefficients over their errors, which compare across units; without errors, as they are."""
    terms = summary.drop("(intercept)", errors="ignore")
    errors = terms.get("robust_error", terms["std_error"])
    if errors.isna().all():
        return bars(axes, terms["coefficient"], "Coefficient")
    bars(axes, terms["coefficient"] / errors, "Coefficient / error (dashed: p = 0.05)")
    for bound in (-1.96, 1.96):
        axes.axvline(bound, color="grey", linestyle="--", linewidth=0.8)


def bins(figure: Figure, table: pd.DataFrame, value: str, label: str) -> None:
    """A value of each bin, for the columns of most information value."""
    if table.empty:
        return curves(figure, {}, label)
    table = table[table["rows"] > 0]
    strongest = table.groupby("term")["iv"].sum().sort_values(ascending=False)
    for term, axes in panels(figure, list(strongest.index)).items():
        own = table.loc[[term]][:MOST_BARS]
        positions = -np.arange(len(own))
        axes.barh(positions, own[value])
        axes.set_yticks(positions, own["bin"].str.slice(0, 28), fontsize=8, parse_math=False)
        axes.set_xlabel(label)


def curves(figure: Figure, by_column: Mapping[str, pd.Series], label: str) -> None:
    """Each column's effect against its values, on one scale, the widest first."""
    widest = sorted(by_column, key=lambda name: -np.ptp(by_column[name].to_numpy()))
    for name, axes in panels(figure, widest).items():
        axes.plot(by_column[name])
        axes.sharey(figure.axes[0])
        axes.set_ylabel(label)


def lines(axes: Axes, table: pd.DataFrame, label: str) -> None:
    """The first few columns against the index, with a legend."""
    for name in table.columns[:MOST_LINES]:
        axes.plot(table[name], label=name)
    if len(table.columns):
        axes.legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set_ylabel(label)
