"""The charts of a book of loans."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREEN, GREY, ORANGE, in_percent, in_thousands, short

_MOST_VINTAGES = 12  # More lines cannot be told apart.


def _draw_band(axes: Axes, curves: pd.DataFrame, name: str, colour: str, label: str) -> None:
    prefix = "" if name == "survival" else f"{name}_"
    ends = curves[f"{prefix}low"], curves[f"{prefix}high"]
    axes.step(curves["time"], curves[name], where="post", color=colour, label=label)
    axes.fill_between(curves["time"], *ends, step="post", color=colour, alpha=0.25, linewidth=0)


def draw_curves(events: Axes, vintages: Axes, curves: pd.DataFrame) -> None:
    book = curves[curves["vintage"] == "all"]
    _draw_band(events, book, "incidence", ORANGE, "Charged off")
    _draw_band(events, book, "competing_incidence", GREEN, "Paid off")
    _draw_band(events, book, "survival", BLUE, "Still open")
    events.set(title="The whole book, with 95% bands")
    groups = list(curves[curves["vintage"] != "all"].groupby("vintage"))[-_MOST_VINTAGES:]
    colours = colormaps["viridis"](np.linspace(0.9, 0, len(groups)))
    for (name, rows), colour in zip(groups, colours, strict=True):
        vintages.step(rows["time"], rows["incidence"], where="post", color=colour, label=name)
    _draw_band(vintages, book, "incidence", ORANGE, "All")
    vintages.set(title="Charged off, by vintage" if groups else "Charged off")
    for axes in (events, vintages):
        axes.set(xlabel="Age in months", ylim=(0, None))
        in_percent(axes.yaxis)
        axes.legend(fontsize=8)


def draw_projection(balance: Axes, flows: Axes, months: pd.DataFrame) -> None:
    balance.plot(months["month"], months["balance"], color=BLUE)
    balance.set(title="Expected balance")
    flows.plot(months["month"], months["charge_off"], color=ORANGE, label="Charged off")
    flows.plot(months["month"], months["payoff"], color=GREEN, label="Paid early")
    flows.set(title="Principal each month")
    flows.legend()
    for axes in (balance, flows):
        axes.set(xlabel="Months ahead", ylim=(0, None))
        in_thousands(axes.yaxis)


def draw_backtest(
    paths: Axes, bands: Axes, months: pd.DataFrame, calibration: pd.DataFrame
) -> None:
    for index, (name, rows) in enumerate(months.groupby("model", sort=False)):
        line = {"linewidth": 1 if index else 2.2}
        style = {"color": "black", "linestyle": "--"} if name == "actual" else line
        paths.plot(rows["month"], rows["principal"], label=short(name), **style)
    date = months["date"].iloc[0]
    paths.set(title=f"Principal charged off: {date}", xlabel="Months after the forecast")
    paths.legend(fontsize=7)
    bands.plot(calibration["forecast_amount"], calibration["actual_amount"], "o", color=BLUE)
    bands.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=0.8)
    bands.set(title="The model, by tenth of risk", xlabel="Forecast principal", ylabel="Actual")
    for axis in (paths.yaxis, bands.xaxis, bands.yaxis):
        in_thousands(axis)


def draw_macro(axes: Axes, name: str, paths: pd.DataFrame) -> None:
    for scenario, rows in paths[paths["months_ahead"] >= 0].groupby("scenario", sort=False):
        axes.plot(rows["months_ahead"], rows["value"], label=short(scenario))
    past = paths[paths["months_ahead"].between(-120, 0)].drop_duplicates("months_ahead")
    axes.plot(past["months_ahead"], past["value"], color=GREY)
    axes.set(title=short(name), xlabel="Months ahead")
    axes.legend()
