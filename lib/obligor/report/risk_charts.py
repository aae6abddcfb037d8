"""The charts of a risk score."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREY, ORANGE, in_percent, short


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


def draw_top(axes: Axes, top: pd.DataFrame) -> None:
    positions = -np.arange(len(top))
    axes.barh(positions, top["mean_contribution"], color=BLUE)
    axes.set(yticks=positions, yticklabels=list(map(short, top["column"])), xlabel="Log odds")


def draw_shape(axes: Axes, name: str, bins: pd.DataFrame) -> None:
    bins = bins[:12]  # More labels would overlap.
    positions = np.arange(len(bins))
    axes.bar(positions, bins["bad_rate"], color="#c9d3de", label="Bad rate")
    axes.plot(positions, bins["mean_pd"], "o", color=BLUE, markersize=4, label="Mean PD")
    labels = [short(label, 14) for label in bins["bin"]]
    axes.set_xticks(positions, labels, rotation=60, ha="right", fontsize=7)
    axes.set(title=short(name, 34))
    in_percent(axes.yaxis)
    if axes is axes.figure.axes[0]:
        axes.legend(fontsize=8)
