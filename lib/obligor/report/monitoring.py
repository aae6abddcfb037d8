"""The page of a run's monitoring history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREY, ORANGE, chart, in_percent, short
from obligor.report.layout import (
    PERCENT,
    THREE,
    WHOLE,
    Format,
    Section,
    bullets,
    general,
    render,
    shown,
    table,
    words,
)

_LINES = 5
"""Of the columns that moved most. More lines than this cannot be told apart."""
_COLUMNS: dict[str, tuple[str, Format]] = {
    "column": ("Column", str),
    "psi": ("PSI", THREE),
    "missing_before": ("Missing in training", PERCENT),
    "missing": ("Now", PERCENT),
    "unseen_before": ("Rare or unseen in training", PERCENT),
    "unseen": ("Now", PERCENT),
}
_JOINS: dict[str, tuple[str, Format]] = {
    "source": ("Joined table", str),
    "match_rate_in_training": ("Matched in training", PERCENT),
    "match_rate": ("Now", PERCENT),
}
_RANGES: dict[str, tuple[str, Format]] = {
    "column": ("Column", str),
    "low": ("Usually from", general),
    "high": ("To", general),
    "outside": ("Now outside", PERCENT),
    "missing_in_training": ("Blank or code in training", PERCENT),
    "missing": ("Now", PERCENT),
}


def _draw(trend: Axes, deciles: Axes, history: Sequence[Mapping[str, Any]]) -> None:
    latest = history[-1]
    months = [month["month"] for month in history]
    score_psi = [month["score_psi"] for month in history]
    trend.plot(months, score_psi, "o-", color="black", linewidth=2, label="score")
    psi = pd.DataFrame(
        {line["column"]: line["psi"] for line in month["columns"]} for month in history
    )
    for name in [line["column"] for line in latest["columns"][:_LINES]]:
        trend.plot(months, psi[name], ".-", linewidth=1, label=short(name, 24).lstrip("_"))
    trend.axhline(latest["limit"], color=ORANGE, linestyle="--", linewidth=0.8)
    ticks = months[:: len(months) // 8 + 1]
    trend.set(title="PSI, with the limit dashed", ylim=(0, None), xticks=ticks)
    trend.legend(fontsize=7)

    shares = latest["score_shares"]
    numbers = np.arange(len(shares["now"])) + 1
    deciles.bar(numbers - 0.2, shares["before"], 0.4, color=GREY, label="In training")
    deciles.bar(numbers + 0.2, shares["now"], 0.4, color=BLUE, label=latest["month"])
    deciles.set(title=f"Rows by training decile of {words(latest['score'])}", xticks=numbers)
    deciles.margins(y=0.25)
    in_percent(deciles.yaxis)
    deciles.legend(fontsize=7, ncols=2, loc="upper left")


def _accuracy(history: Sequence[Mapping[str, Any]], tested: Mapping[str, Any]) -> Section:
    latest = history[-1]
    parts: Section = []
    if not latest["accuracy"]:
        parts.append(f"None for {latest['month']}: {latest['no_accuracy_because']}")
    lines = [{"month": past["month"], **past["accuracy"]} for past in history if past["accuracy"]]
    if lines:
        columns = {name: (words(name), general) for line in lines for name in line}
        lines = [{"month": "test sample", **tested}, *lines] if tested else lines
        parts.append(table(pd.DataFrame(lines), columns | {"month": ("Month", str)}))
    return parts


def _input_checks(month: Mapping[str, Any]) -> Section:
    checks = month.get("input_checks")
    if not checks or not checks["columns"]:
        return ["An earlier version of obligor recorded no figures to check against."]
    return [
        bullets(checks["breaks"]) if checks["breaks"] else f"{month['month']} passes every check.",
        *([table(pd.DataFrame(checks["joins"]), _JOINS)] if checks["joins"] else []),
        table(pd.DataFrame(checks["columns"]), _RANGES),
    ]


def page(
    run: Mapping[str, Any], history: Sequence[Mapping[str, Any]], tested: Mapping[str, Any]
) -> str:
    latest = history[-1]
    lead = (
        f"Alerts in {latest['month']}: {', '.join(latest['alerts']) or 'none'}. An alert is a PSI "
        f"above {latest['limit']:g}, or a failed input check."
    )
    months = pd.DataFrame(history).assign(alerts=lambda rows: rows["alerts"].map(", ".join))
    columns: dict[str, tuple[str, Format]] = {
        "month": ("Month", str),
        "rows": ("Rows", WHOLE),
        "scored": ("Scored", WHOLE),
        "mean_score": (f"Mean {words(latest['score'])}", general),
        "score_psi": ("Score's PSI", THREE),
        "alerts": ("Alerts", str),
    }
    sections: dict[str, Section] = {
        "History": [chart("Drift by month", _draw, history, panels=2), table(months, columns)],
        "Accuracy": _accuracy(history, tested),
        f"Columns in {latest['month']}": [table(pd.DataFrame(latest["columns"]), _COLUMNS)],
        "Input checks": _input_checks(latest),
    }
    tiles = {
        "score's PSI": shown(latest["score_psi"], THREE),
        "alerts": WHOLE(len(latest["alerts"])),
        "rows": WHOLE(latest["rows"]),
    }
    return render("Monitoring", {**run, "summary": lead}, tiles, sections)
