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
    Columns,
    Format,
    Section,
    bullets,
    folded,
    general,
    listing,
    render,
    shown,
    table,
    words,
)

_LINES = 5
"""Of the columns that moved most. More lines than this cannot be told apart."""
_BARS = 15
"""Of the characteristics that moved most. The table has the rest."""
_ONE: Format = "{:.1f}".format
_SHIFT: Format = "{:+z.2f}".format
_CHECKS: Columns = {
    "name": ("Check", str),
    "reference": ("Expected", THREE),
    "now": ("Now", THREE),
    "standard_errors": ("Standard errors worse", "{:z.1f}".format),
    "alert": ("Alert", lambda is_alert: "yes" if is_alert else "no"),
}
_CHARACTERISTICS: Columns = {
    "characteristic": ("Characteristic", str),
    "mean_points_before": ("Mean points in training", _ONE),
    "mean_points": ("Now", _ONE),
    "shift": ("Shift", _SHIFT),
    "psi": ("PSI on these bins", THREE),
}
_BINS: Columns = {
    "characteristic": ("Characteristic", str),
    "bin": ("Bin", str),
    "points": ("Points", general),
    "share_before": ("Rows in training", PERCENT),
    "share": ("Now", PERCENT),
    "shift": ("Shift", _SHIFT),
}
_COLUMNS: Columns = {
    "column": ("Column", str),
    "psi": ("PSI", THREE),
    "missing_before": ("Missing in training", PERCENT),
    "missing": ("Now", PERCENT),
    "unseen_before": ("Rare or unseen in training", PERCENT),
    "unseen": ("Now", PERCENT),
}
_JOINS: Columns = {
    "source": ("Joined table", str),
    "match_rate_in_training": ("Matched in training", PERCENT),
    "match_rate": ("Now", PERCENT),
}
_RANGES: Columns = {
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


def _alerts(month: Mapping[str, Any]) -> Section:
    if "checks" not in month:  # An earlier version measured the latest month.
        return []
    rule = (
        "A figure raises an alert if it has moved far enough to matter, and by more than three "
        f"standard errors. So does a PSI above {month['limit']:g} that chance does not explain, "
        "and a failed input check."
    )
    messages = list(month["alert_messages"].values())
    checks = table(pd.DataFrame(month["checks"]), _CHECKS)
    return [bullets(messages) if messages else "There are none.", checks, rule]


def _draw_shifts(axes: Axes, shifts: pd.DataFrame) -> None:
    colours = np.where(shifts["shift"] < 0, ORANGE, BLUE)
    axes.barh(range(len(shifts)), shifts["shift"], color=colours)
    axes.set_yticks(range(len(shifts)), list(map(short, shifts["characteristic"])))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.invert_yaxis()
    axes.set(title="Change in mean points since training", xlabel="Points")


def _points(month: Mapping[str, Any]) -> Section:
    points = month.get("points")
    if not points:
        return []
    shifts = pd.DataFrame(points["characteristics"])
    bins = pd.DataFrame(
        {"characteristic": line["characteristic"], **cell}
        for line in points["characteristics"]
        for cell in line["bins"]
    )
    drawn = shifts[:_BARS]
    return [
        "The mean score is {mean_points:.1f}, against {mean_points_before:.1f} in training. The "
        "characteristics' shifts add up to that change of {shift:+z.1f}.".format(**points),
        chart("Shift in points", _draw_shifts, drawn, height=1 + 0.22 * len(drawn)),
        table(shifts, _CHARACTERISTICS),
        folded("Each bin", table(bins, _BINS)),
    ]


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
    lead = f"Alerts in {latest['month']}: {listing(latest['alerts']) or 'none'}."
    months = pd.DataFrame(history).assign(alerts=lambda rows: rows["alerts"].map(", ".join))
    columns: Columns = {
        "month": ("Month", str),
        "rows": ("Rows", WHOLE),
        "scored": ("Scored", WHOLE),
        "mean_score": (f"Mean {words(latest['score'])}", general),
        "score_psi": ("Score's PSI", THREE),
        "alerts": ("Alerts", str),
    }
    sections: dict[str, Section] = {
        f"Alerts in {latest['month']}": _alerts(latest),
        "History": [chart("Drift by month", _draw, history, panels=2), table(months, columns)],
        "Accuracy": _accuracy(history, tested),
        f"Points by characteristic in {latest['month']}": _points(latest),
        f"Columns in {latest['month']}": [table(pd.DataFrame(latest["columns"]), _COLUMNS)],
        "Input checks": _input_checks(latest),
    }
    tiles = {
        "score's PSI": shown(latest["score_psi"], THREE),
        "alerts": WHOLE(len(latest["alerts"])),
        "rows": WHOLE(latest["rows"]),
    }
    # The run's own findings and lines for sign-off belong to its report, not to a later month.
    heading = {name: run[name] for name in ("run", "obligor_version", "spark_version")}
    heading |= {"about": run.get("about", {}), "summary": lead}
    return render("Monitoring", heading, tiles, sections)
