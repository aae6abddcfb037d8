"""The charts of the income report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREY, ORANGE, draw_by_bin, in_percent, in_thousands
from obligor.report.layout import CHANGE, shown

LEAST_CHARTED_ROWS = 30
"""A share of fewer rows has a standard error of over nine points."""


def draw_shape(axes: Axes, name: str, bins: pd.DataFrame) -> None:
    draw_by_bin(axes, name, bins, {"actual": "Actual", "estimate": "Estimate"})
    in_thousands(axes.yaxis)


def draw_target(left: Axes, right: Axes, bins: pd.DataFrame, modelled: str) -> None:
    for axes, scale, title in ((left, "income", "Income"), (right, "modelled", modelled)):
        rows = bins[bins["scale"] == scale]
        axes.stairs(rows["rows"], [*rows["from"], rows["to"].iloc[-1]], fill=True, color=BLUE)
        axes.set(title=title, ylabel="Development rows")
        in_thousands(axes.yaxis)
    in_thousands(left.xaxis)


def draw_vingtiles(axes: Axes, groups: pd.DataFrame) -> None:
    x = groups["group"]
    axes.bar(x - 0.2, groups["median_estimate"], 0.4, color=BLUE, label="Median estimate")
    axes.bar(x + 0.2, groups["median_actual"], 0.4, color=ORANGE, label="Median actual")
    axes.set(xlabel="Vingtile of the estimate", xticks=range(1, 21))
    in_thousands(axes.yaxis)
    axes.legend()


def draw_thresholds(
    one_tail: Axes, capture: Axes, classes: Axes, figures: pd.DataFrame, count: int
) -> None:
    above = figures["one_tail_no_model"]
    estimated_above = figures["capture_no_model"]
    for axes, title, column, baseline, support in (
        (one_tail, "One-tail accuracy", "one_tail_accuracy", "one_tail_no_model", estimated_above),
        (capture, "Capture rate", "capture_rate", "capture_no_model", above),
        (
            classes,
            "Classification accuracy",
            "classification_accuracy",
            "classification_no_model",
            above,
        ),
    ):
        rows = figures[(support * count).round() >= LEAST_CHARTED_ROWS]
        axes.plot(rows["threshold"], rows[column], color=BLUE, label="Model")
        axes.plot(rows["threshold"], rows[baseline], color=GREY, linestyle="--", label="No model")
        axes.set(title=title, xlabel="Income above", ylim=(0.45 if axes is classes else 0, 1.02))
        in_thousands(axes.xaxis)
        in_percent(axes.yaxis)
    guessed = rows["classification_random"]
    classes.plot(rows["threshold"], guessed, color=GREY, linestyle=":", label="Random draw")
    classes.legend(loc="lower right")


def draw_lift(axes: Axes, shared: pd.DataFrame, lift: Mapping[str, float]) -> None:
    names = {
        "wpe_20": "WPE-20",
        "scorable_rate": "Scorable rate",
        "concordance": "Concordance",
        "classification_area": "Classification area",
    }
    positions = np.arange(len(names))
    ours, theirs = shared[list(names)].to_numpy(float)
    axes.bar(positions - 0.2, theirs, 0.4, color=GREY, label="Older model")
    bars = axes.bar(positions + 0.2, ours, 0.4, color=BLUE, label="This model (with its lift)")
    axes.bar_label(bars, [shown(lift[name], CHANGE) for name in names])
    axes.set(xticks=positions, xticklabels=list(names.values()), ylim=(0, 1.08))
    in_percent(axes.yaxis)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
