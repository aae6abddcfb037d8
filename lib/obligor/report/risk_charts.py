"""The charts of a risk score."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREEN, GREY, ORANGE, draw_by_bin, in_percent
from obligor.report.layout import words


def draw_validation(
    roc: Axes, calibration: Axes, gains: Axes, curves: pd.DataFrame, bands: pd.DataFrame
) -> None:
    for (name, curve), colour in zip(
        curves.groupby("model", sort=False), (BLUE, ORANGE), strict=False
    ):
        roc.plot(curve["goods"], curve["bads"], color=colour, label=name.capitalize())
    roc.set(title="ROC", xlabel="Goods declined", ylabel="Bads declined")
    roc.legend(loc="lower right")
    calibration.plot(bands["mean_pd"], bands["bad_rate"], "o", color=BLUE)
    calibration.set(title="Calibration", xlabel="Mean PD", ylabel="Bad rate")
    gains.plot([0, *bands["share_of_rows"]], [0, *bands["share_of_bads"]], color=BLUE)
    gains.set(title="Gains", xlabel="Rows, riskiest first", ylabel="Bads found")
    for axes in (roc, calibration, gains):
        axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=0.8)
        in_percent(axes.xaxis)
        in_percent(axes.yaxis)


def draw_shape(axes: Axes, name: str, bins: pd.DataFrame) -> None:
    draw_by_bin(axes, name, bins, {"bad_rate": "Bad rate", "mean_pd": "Mean PD"})
    in_percent(axes.yaxis)


def draw_scores(samples: Axes, outcomes: Axes, bars: pd.DataFrame, cut_off: float | None) -> None:
    """`bars` has each sample's goods and bads by band of score, with the test sample last."""

    def outline(axes: Axes, rows: pd.DataFrame, weight: pd.Series, name: str, colour: str) -> None:
        edges = [*rows["from"], rows["below"].iloc[-1]]
        axes.stairs(weight / weight.sum(), edges, color=colour, linewidth=1.4, label=name)

    for (name, rows), colour in zip(
        bars.groupby("sample", sort=False), (GREY, GREEN, BLUE), strict=False
    ):
        outline(samples, rows, rows["goods"] + rows["bads"], words(name).capitalize(), colour)
    outline(outcomes, rows, rows["goods"], "Goods", BLUE)
    outline(outcomes, rows, rows["bads"], "Bads", ORANGE)
    samples.set(title="Each sample")
    outcomes.set(title=f"Goods and bads of the {words(name)} sample")
    for axes in (samples, outcomes):
        if cut_off is not None:
            axes.axvline(cut_off, color="black", linestyle="--", linewidth=0.8, label="Cut-off")
        axes.set(xlabel="Score")
        in_percent(axes.yaxis)
        axes.legend(fontsize=8)


def draw_vintages(rates: Axes, ranking: Axes, vintages: pd.DataFrame) -> None:
    """Development rows are hollow, since the model was fitted on them."""
    names = list(dict.fromkeys(vintages["vintage"]))
    for sample, rows in vintages.groupby("sample"):
        if sample == "in_time":  # Its few rows would only clutter the chart.
            continue
        positions = rows["vintage"].map(names.index)
        style: dict[str, Any] = {"marker": "o"}
        if sample == "development":
            style["markerfacecolor"] = "white"
        label = words(sample)
        rates.plot(positions, rows["bad_rate"], color=ORANGE, label=f"Bad rate, {label}", **style)
        rates.plot(positions, rows["mean_pd"], color=BLUE, label=f"Mean PD, {label}", **style)
        ranking.plot(positions, rows["auc"], color=BLUE, label=label.capitalize(), **style)
    rates.set(title="Bad rate and mean PD", ylim=(0, None))
    ranking.set(title="AUC", ylim=(min(0.5, vintages["auc"].min()), 1))
    in_percent(rates.yaxis)
    for axes in (rates, ranking):
        starts = [name.split(" to ")[0] for name in names]
        axes.set_xticks(range(len(names)), starts, rotation=45, ha="right", fontsize=8)
        axes.legend(fontsize=7)
