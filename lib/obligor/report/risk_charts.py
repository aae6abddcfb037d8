"""The charts of a risk score."""

from typing import Any

import numpy as np
import pandas as pd

from obligor.report.charts import BLUE, GREY, ORANGE, in_percent, short


def draw_validation(
    roc: Any, calibration: Any, gains: Any, curves: pd.DataFrame, bands: pd.DataFrame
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


def draw_top(axes: Any, top: pd.DataFrame) -> None:
    places = -np.arange(len(top))
    axes.barh(places, top["mean_contribution"], color=BLUE)
    axes.set(yticks=places, yticklabels=list(map(short, top["column"])), xlabel="Log odds")


def draw_shapes(
    first: Any, second: Any, third: Any, shapes: list[tuple[str, pd.DataFrame]]
) -> None:
    for axes in (first, second, third)[len(shapes) :]:
        axes.axis("off")
    for axes, (name, bins) in zip((first, second, third), shapes, strict=False):
        bins, places = bins[:12], np.arange(len(bins[:12]))
        axes.bar(places, bins["bad_rate"], color="#c9d3de", label="Bad rate")
        axes.plot(places, bins["mean_pd"], "o", color=BLUE, markersize=4, label="Mean PD")
        axes.set_xticks(
            places, [short(each, 14) for each in bins["bin"]], rotation=60, ha="right", fontsize=7
        )
        axes.set(title=short(name, 34))
        in_percent(axes.yaxis)
    first.legend(fontsize=8)
