"""The report's sections on the model's tests, and on its vintage and calendar effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, GREY, ORANGE, chart
from obligor.report.layout import THREE, WHOLE, Format, Section, folded, heading, table
from obligor.report.sections import Tables
from obligor.workflows.lifetime import charts
from obligor.workflows.lifetime.backtest import HELD_OUT

Columns = dict[str, tuple[str, Format]]

_MODELS: Columns = {
    "model": ("Model", str),
    "forecast_events": ("Forecast charge-offs", WHOLE),
    "actual_events": ("Actual", WHOLE),
    "forecast_principal": ("Forecast principal", WHOLE),
    "actual_principal": ("Actual", WHOLE),
    "ratio": ("Ratio", THREE),
    "auc": ("AUC", THREE),
    "concordance": ("Concordance", THREE),
    "brier": ("Brier", "{:.4f}".format),
}
_POOLS: Columns = {
    "pool": ("Pool", str),
    "loans": ("Loans", WHOLE),
    "actual_events": ("Charge-offs", WHOLE),
    "forecast_principal": ("Forecast principal", WHOLE),
    "actual_principal": ("Actual", WHOLE),
    "ratio": ("Ratio", THREE),
}
_CHECKS: Columns = {
    "date": ("Test", str),
    "months": ("Months", WHOLE),
    "ratio": ("Forecast over actual", THREE),
    "ratio_on_real_path": ("On the real macro path", THREE),
    "actual_principal": ("Principal lost", WHOLE),
    "low": ("80% interval from", WHOLE),
    "high": ("To", WHOLE),
    "net_ratio": ("Net of recoveries", THREE),
    "net_months": ("Over months", WHOLE),
}
_RETRAINING: Columns = {
    "date": ("Test", str),
    "fitted": ("Model of", str),
    "months_old": ("Months old", WHOLE),
    "ratio": ("Forecast over actual", THREE),
}


def tests_section(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    if not config["backtest"].get("enabled", True):
        return ["Back-tests were turned off."]
    if "backtest" not in tables:
        return ["None could be run: see the limits above."]
    kind = (
        "Each back-test fits every model afresh on what was known at a past date, and follows the "
        "loans that were then open."
    )
    if (tables["backtest"]["date"] == HELD_OUT).all():
        kind = (
            "This is a holdout, not a back-test. Its loans are of the same months as those that "
            "the models learned from, so it tests their fit and not their foresight."
        )
    parts: Section = [
        f"{kind} Amounts are principal, before recoveries. Actual figures are weighted up for "
        "loans that left unseen."
    ]
    if "backtest_checks" in tables:
        parts += _checks(tables["backtest_checks"]) + _retraining(tables["backtest_retraining"])
    paths = tables["backtest_paths"]
    bands = tables["backtest_calibration"]
    pools = tables.get("backtest_pools", pd.DataFrame(columns=["date"]))
    for date, rows in tables["backtest"].groupby("date", sort=False):
        champion = bands[(bands["date"] == date) & (bands["model"] == results["model"])]
        drawing = charts.draw_backtest, paths[paths["date"] == date], champion
        first = rows.iloc[0]
        parts += [
            heading(f"{date}: {first['loans']:,} loans over {first['months']} months"),
            table(rows, _MODELS),
            chart("Forecast and actual charge-offs", *drawing, panels=2, height=2.8),
        ]
        if len(own := pools[pools["date"] == date]) > 1:
            parts.append(folded("The model in use, by pool", table(own, _POOLS)))
    return parts


def _checks(checks: pd.DataFrame) -> Section:
    text = (
        "A test net of recoveries needs loan.recovered, and stops where charge-offs are too recent "
        "to have been recovered."
    )
    if "ratio_on_real_path" in checks:
        text += (
            " On the macro path that really followed, what is left is the model's own error, and "
            "the interval is for that."
        )
    return [heading("The model in use"), table(checks, _CHECKS), text]


def _retraining(lines: pd.DataFrame) -> Section:
    lines = lines[lines.groupby("date")["fitted"].transform("size") > 1].dropna(subset="ratio")
    if not len(lines):
        return []
    errors = np.log(lines["ratio"]).abs().groupby(lines["date"])
    text = (
        f"A model fitted at the test's own date had a mean absolute log error of "
        f"{errors.first().mean():.3f}. The oldest model at each date, fitted "
        f"{lines.groupby('date')['months_old'].max().mean():.0f} months before on average, had "
        f"{errors.last().mean():.3f} on the same loans and months. Retraining every month gains "
        "that difference. To see it month by month, list consecutive months in backtest.dates."
    )
    return [heading("What retraining gains"), text, table(lines, _RETRAINING)]


def _draw_effects(vintages: Axes, calendar: Axes, effects: pd.DataFrame) -> None:
    for axes, kind in ((vintages, "vintage"), (calendar, "calendar")):
        for cause, colour in (("charge-off", ORANGE), ("payoff", BLUE)):
            rows = effects[(effects["effect"] == kind) & (effects["cause"] == cause)]
            seen = rows[~rows["forecast"]]
            ahead = rows.iloc[max(len(seen) - 1, 0) :]
            axes.plot(seen["months_ahead"], seen["odds_ratio"], color=colour, label=cause)
            axes.plot(ahead["months_ahead"], ahead["odds_ratio"], color=colour, linestyle=":")
        axes.axhline(1, color=GREY, linewidth=0.8)
        axes.set(title=f"Odds by {kind} month", xlabel="Months from now")
        axes.legend(fontsize=8)


def time_effects(tables: Tables) -> Section:
    if not len(effects := tables.get("time_effects", pd.DataFrame())):
        return []
    return [
        heading("Vintage and calendar effects"),
        "These multiply the monthly odds, beyond what age, features and macro series explain. "
        "The dotted parts are forecasts.",
        chart("Vintage and calendar effects", _draw_effects, effects, panels=2, height=2.8),
    ]
