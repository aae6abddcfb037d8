"""The offer job's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report import sections
from obligor.report.charts import BLUE, ORANGE, chart, in_percent, in_thousands
from obligor.report.layout import (
    PERCENT,
    RATE,
    THREE,
    WHOLE,
    Columns,
    Section,
    bullets,
    folded,
    general,
    heading,
    listing,
    render,
    shown,
    table,
)
from obligor.report.sections import Tables
from obligor.workflows.offer import pricing_report

_FIGURES: Columns = {
    "auc": ("AUC", "{:.4f}".format),
    "mean_pd": ("Mean PD", RATE),
    "bad_rate": ("Bad rate", RATE),
    "calibration_slope": ("Calibration slope", "{:.2f}".format),
    "log_loss": ("Log loss", "{:.4f}".format),
}
_LABELS = {"amount": "{:,.0f}", "term": "{:.0f}", "rate": "{:.1%}"}
_SAME_EFFECT = 0.005  # In log odds: a smaller difference does not show in the chart.


def page(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> str:
    test = results["metrics"][results["test_sample"]]
    tiles = {
        "AUC": shown(test["auc"], THREE),
        "mean PD / bad rate": shown(test["mean_pd"] / (test["bad_rate"] or np.nan), THREE),
        "of applicants get an offer": PERCENT(results["pricing"]["offered"]),
        "mean rate offered": shown(results["pricing"]["mean_rate"], PERCENT),
    }
    parts: dict[str, Section] = {
        "Offers": pricing_report.offers(results, tables, config),
        "Forecast and realised profit": pricing_report.realised_profit(tables, config),
        "The risk model": _result(results, tables),
        "Use and limits": _limits(results, config),
        "Responses": _responses(results, tables),
        "The filtered sample": _filtered(results, tables),
        "Support": _support(tables),
        "Data": sections.data(results, tables),
        "Variables": [
            *sections.variables(tables),
            folded("Stage I", table(tables["terms"], sections.TERMS)),
        ],
        "Settings": sections.settings(config),
    }
    filled = {title: section for title, section in parts.items() if section}
    return render("Offer model", results, tiles, filled)


def _result(results: Mapping[str, Any], tables: Tables) -> Section:
    columns: Columns = {"recipe": ("Recipe", str), "stage": ("Stage", str)}
    columns |= {name: (name.capitalize(), general) for name in ("intercept", "linear", "quadratic")}
    return [
        "The effects of amount, term and rate are associations, unless prices were "
        "tested at random.",
        table(tables["recipes"], {"model": ("Model", str)} | _FIGURES),
        f"On booked loans of the test sample. The saved PD is the {results['recipe']} "
        "model's. "
        "The literal recipe is least squares on residuals of +-18.42.",
        folded("Each stage's terms", table(tables["stages"], columns)),
    ]


def _limits(results: Mapping[str, Any], config: Mapping[str, Any]) -> Section:
    limits = list(pricing_report.money_limits(results, config))
    if not config["limits"]["up_to_asked"]:
        limits.append("An offer may be above the amount asked for.")
    if not results["has_declined"]:
        limits.append(
            "There are no declined applications, so the model describes only those whom the "
            "old policy approved."
        )
    if results["refit"]:
        limits.append(
            "The saved model was trained again on all rows. The figures here are from "
            "before that, and its own card is in tables/saved_rate_card.csv."
        )
    return [bullets([*limits, *results["notes"]])]


def _draw_responses(first: Axes, second: Axes, third: Axes, curves: pd.DataFrame) -> None:
    stages = curves.groupby("stage", sort=False)
    for axes, (stage, curve) in zip((first, second, third), stages, strict=True):
        x = curve["value"]
        axes.fill_between(x, curve["low"], curve["high"], color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(x, curve["joint"], color=BLUE, label="Joint, with 95% band")
        axes.plot(x, curve["staged"], color=ORANGE, linestyle="--", label="One pass of stages")
        axes.set(title=str(stage).capitalize())
        (in_percent if stage == "rate" else in_thousands)(axes.xaxis)
    first.set(ylabel="Log odds, against the median offer")
    first.legend(fontsize=8)


def one_pass_in_words(effects: pd.DataFrame) -> str:
    stages: dict[str, list[str]] = {}
    for row in effects.dropna(subset="one_pass").to_dict("records"):
        size = "smaller" if abs(row["one_pass"]) < abs(row["effect"]) else "larger"
        if abs(row["one_pass"] - row["effect"]) < _SAME_EFFECT:
            size = "the same"
        elif row["one_pass"] * row["effect"] < 0:
            size = "of the other sign"
        stages.setdefault(size, []).append(row["stage"])
    clauses = [f"{size} for {listing(names)}" for size, names in stages.items()]
    return f"Beside the joint fit's, the effect by one pass of stages is {'; '.join(clauses)}."


def _responses(results: Mapping[str, Any], tables: Tables) -> Section:
    columns: Columns = {
        "stage": ("Stage", str),
        "correction": ("Correction", str),
        "from": ("From", general),
        "to": ("To", general),
        "effect": ("Change in log odds", "{:+.3f}".format),
        "low": ("95% from", "{:+.3f}".format),
        "high": ("to", "{:+.3f}".format),
        "one_pass": ("By one pass", "{:+.3f}".format),
    }
    return [
        chart("Each stage's response", _draw_responses, tables["responses"], panels=3),
        one_pass_in_words(tables["effects"]),
        table(tables["effects"].sort_values("stage", kind="stable"), columns),
    ]


def _filtered(results: Mapping[str, Any], tables: Tables) -> Section:
    if "corrections" not in tables:
        return []
    corrections = tables["corrections"]
    names = ("booked", "withdrawn", "declined")
    first: Columns = {"correction": ("Correction", str)}
    parts: Section = [
        f"The saved model uses this correction: {results['correction']}. Below is the joint "
        "fit's mean PD under each.",
        table(
            corrections,
            first | {f"pd_{name}": (name.capitalize(), RATE) for name in (*names, "all")},
        ),
    ]
    if "error" in corrections:
        parts += [
            heading("Against every applicant's true outcome"),
            table(corrections, first | _FIGURES | {"error": ("Error", "{:+.2%}".format)}),
        ]
    bands: Columns = {
        "approval_from": ("Probability of approval, from", PERCENT),
        "approval_to": ("to", PERCENT),
    }
    parts.append(heading("Overlap"))
    if share := results["declined_without_overlap"]:
        parts.append(
            f"{share:.2%} of the declined had under a 5% probability of approval. Few loans are "
            "like them, so every correction is a guess there."
        )
    return [
        *parts,
        table(tables["overlap"], bands | {name: (name.capitalize(), WHOLE) for name in names}),
    ]


def _draw_support(first: Axes, second: Axes, third: Axes, cells: pd.DataFrame) -> None:
    stages = cells.groupby("stage", sort=False)
    for axes, (stage, rows) in zip((first, second, third), stages, strict=True):
        supported = rows.assign(loans=rows["loans"].where(rows["supported"]))
        loans = supported.pivot(index="pd_to", columns="from", values="loans")
        axes.set_facecolor("#f6c9a0")
        axes.pcolormesh(loans.div(loans.max(axis=1), axis=0), cmap="Blues", vmin=-0.15, vmax=1)
        labels = list(map(_LABELS[str(stage)].format, loans.columns))
        axes.set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=45, ha="right", fontsize=7)
        axes.set_yticks(np.arange(len(loans)) + 0.5, map(PERCENT, loans.index), fontsize=7)
        axes.set(title=f"{str(stage).capitalize()}, from")
    first.set(ylabel="Personal PD, up to")


def _support(tables: Tables) -> Section:
    return [
        "What borrowers of each level of risk have had. Darker is more loans, and orange is "
        "outside support.",
        chart("The map of support", _draw_support, tables["support"], panels=3),
    ]
