"""The page of a run's monitoring history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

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


def _draw(trend: Any, shares: Any, history: Sequence[Mapping[str, Any]]) -> None:
    latest, months = history[-1], [each["month"] for each in history]
    trend.plot(
        months,
        [each["score_psi"] for each in history],
        "o-",
        color="black",
        linewidth=2,
        label="score",
    )
    for name in [each["column"] for each in latest["columns"][:5]]:
        values = [
            next(own["psi"] for own in each["columns"] if own["column"] == name) for each in history
        ]
        trend.plot(months, values, ".-", linewidth=1, label=short(name, 24).lstrip("_"))
    trend.axhline(latest["limit"], color=ORANGE, linestyle="--", linewidth=0.8)
    trend.set(
        title="PSI, with the limit dashed", ylim=(0, None), xticks=months[:: len(months) // 8 + 1]
    )
    trend.legend(fontsize=7)
    places = np.arange(len(latest["score_shares"]["now"])) + 1
    shares.bar(places - 0.2, latest["score_shares"]["before"], 0.4, color=GREY, label="In training")
    shares.bar(places + 0.2, latest["score_shares"]["now"], 0.4, color=BLUE, label=latest["month"])
    shares.set(title=f"Rows by training decile of {words(latest['score'])}", xticks=places)
    shares.margins(y=0.25)
    in_percent(shares.yaxis)
    shares.legend(fontsize=7, ncols=2, loc="upper left")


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
    moved = ", ".join(latest["alerts"]) or "nothing"
    lead = f"In {latest['month']}, {moved} has a PSI above {latest['limit']:g} or fails a check."
    months = pd.DataFrame(history).assign(alerts=[", ".join(each["alerts"]) for each in history])
    columns: dict[str, tuple[str, Format]] = {
        "month": ("Month", str),
        "rows": ("Rows", WHOLE),
        "scored": ("Scored", WHOLE),
        "mean_score": (f"Mean {words(latest['score'])}", general),
        "score_psi": ("Score's PSI", THREE),
        "alerts": ("Alerts", str),
    }
    measured = pd.DataFrame(
        {"month": each["month"], **each["accuracy"]} for each in history if each["accuracy"]
    )
    accuracy: Section = (
        [f"None for {latest['month']}: {latest['no_accuracy_because']}"]
        if not latest["accuracy"]
        else []
    )
    if len(measured):
        names = list(measured.columns[1:])
        rows = pd.DataFrame(
            [{"month": "test sample", **tested}] * bool(tested) + measured.to_dict("records")
        )
        accuracy.append(
            table(
                rows, {"month": ("Month", str)} | {name: (words(name), general) for name in names}
            )
        )
    sections: dict[str, Section] = {
        "History": [chart("Drift by month", _draw, history, panels=2), table(months, columns)],
        "Accuracy": accuracy,
        f"Columns in {latest['month']}": [table(pd.DataFrame(latest["columns"]), _COLUMNS)],
        "Input checks": _input_checks(latest),
    }
    tiles = {
        "score's PSI": shown(latest["score_psi"], THREE),
        "alerts": WHOLE(len(latest["alerts"])),
        "rows": WHOLE(latest["rows"]),
    }
    return render("Monitoring", {**run, "summary": lead}, tiles, sections)
