"""The charts of a book of loans."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps

from obligor.report.charts import BLUE, GREEN, GREY, ORANGE, in_percent, in_thousands, short


def draw_curves(events: Any, vintages: Any, curves: pd.DataFrame) -> None:
    book = curves[curves["vintage"] == "all"]
    for name, colour, label in (
        ("incidence", ORANGE, "Charged off"),
        ("competing_incidence", GREEN, "Paid off"),
    ):
        events.step(book["time"], book[name], where="post", color=colour, label=label)
        events.fill_between(
            book["time"],
            book[f"{name}_low"],
            book[f"{name}_high"],
            step="post",
            color=colour,
            alpha=0.25,
            linewidth=0,
        )
    events.step(book["time"], book["survival"], where="post", color=BLUE, label="Still open")
    events.fill_between(
        book["time"], book["low"], book["high"], step="post", color=BLUE, alpha=0.25, linewidth=0
    )
    events.set(title="The whole book, with 95% bands")
    groups = list(curves[curves["vintage"] != "all"].groupby("vintage"))[-12:]
    for (name, own), colour in zip(
        groups, colormaps["viridis"](np.linspace(0.9, 0, len(groups))), strict=True
    ):
        vintages.step(own["time"], own["incidence"], where="post", color=colour, label=name)
    vintages.step(book["time"], book["incidence"], where="post", color=ORANGE, label="All")
    vintages.fill_between(
        book["time"],
        book["incidence_low"],
        book["incidence_high"],
        step="post",
        color=ORANGE,
        alpha=0.25,
        linewidth=0,
    )
    vintages.set(title="Charged off, by vintage" if groups else "Charged off")
    for axes in (events, vintages):
        axes.set(xlabel="Age in months", ylim=(0, None))
        in_percent(axes.yaxis)
        axes.legend(fontsize=8)


def draw_projection(balance: Any, flows: Any, months: pd.DataFrame) -> None:
    balance.plot(months["month"], months["balance"], color=BLUE)
    balance.set(title="Expected balance")
    flows.plot(months["month"], months["charge_off"], color=ORANGE, label="Charged off")
    flows.plot(months["month"], months["payoff"], color=GREEN, label="Paid early")
    flows.set(title="Principal each month")
    flows.legend()
    for axes in (balance, flows):
        axes.set(xlabel="Months ahead", ylim=(0, None))
        in_thousands(axes.yaxis)


def draw_backtest(paths: Any, bands: Any, months: pd.DataFrame, calibration: pd.DataFrame) -> None:
    for place, (name, own) in enumerate(months.groupby("model", sort=False)):
        style = (
            {"color": "black", "linestyle": "--"}
            if name == "actual"
            else {"linewidth": 1 if place else 2.2}
        )
        paths.plot(own["month"], own["principal"], label=short(name), **style)
    paths.set(
        title=f"Principal charged off: {months['date'].iloc[0]}", xlabel="Months after the forecast"
    )
    paths.legend(fontsize=7)
    bands.plot(calibration["forecast_amount"], calibration["actual_amount"], "o", color=BLUE)
    bands.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=0.8)
    bands.set(title="The model, by tenth of risk", xlabel="Forecast principal", ylabel="Actual")
    for axis in (paths.yaxis, bands.xaxis, bands.yaxis):
        in_thousands(axis)


def draw_macro(axes: Any, name: str, paths: pd.DataFrame) -> None:
    for scenario, own in paths[paths["months_ahead"] >= 0].groupby("scenario", sort=False):
        axes.plot(own["months_ahead"], own["value"], label=short(scenario))
    past = paths[paths["months_ahead"].between(-120, 0)].drop_duplicates("months_ahead")
    axes.plot(past["months_ahead"], past["value"], color=GREY)
    axes.set(title=short(name), xlabel="Months ahead")
    axes.legend()
