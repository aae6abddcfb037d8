"""The report's section on fair lending."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.algorithms.fairness.groups import MISSING, SMALL
from obligor.algorithms.fairness.probes import TOGETHER
from obligor.report.charts import BLUE, GREY, ORANGE, chart, in_threes, short
from obligor.report.layout import (
    PERCENT,
    RATE,
    THREE,
    WHOLE,
    Columns,
    Format,
    Section,
    heading,
    listing,
    p_value,
    shown,
    table,
)
from obligor.report.sections import Tables
from obligor.workflows.bad_account.findings import FOUR_FIFTHS

_TWO: Format = "{:.2f}".format
_SIGNED: Format = "{:+.2f}".format
_GROUP: Columns = {"column": ("Attribute", str), "group": ("Group", str)}
_PROXIES_SHOWN = 3
"""For each group. `proxies.csv` has every feature."""


def fair_lending(tables: Tables, config: Mapping[str, Any]) -> Section:
    if "protected_groups" not in tables:
        return []
    return [
        *_disparities(tables["protected_groups"], config),
        *_proxies(tables),
        *_alternatives(tables, config["alternatives"]["max_auc_loss"]),
    ]


def _with_interval(name: str, title: str, form: Format) -> Columns:
    return {name: (title, form), f"{name}_low": ("95% from", form), f"{name}_high": ("to", form)}


def _disparities(groups: pd.DataFrame, config: Mapping[str, Any]) -> Section:
    is_control = groups["group"] == groups["control"]
    named = groups.assign(group=groups["group"].mask(is_control, groups["group"] + " (control)"))
    where = f"the cut-off that approves {config['approval_rate']:.0%} of test rows"
    if config["cut_off"] is not None:
        where = f"the cut-off of {config['cut_off']:g}"
    decisions = (
        {"rows": ("Rows", WHOLE), "approved": ("Approved", PERCENT)}
        | _with_interval("approval_ratio", "Approval ratio", _TWO)
        | {"mean_score": ("Mean score", WHOLE)}
        | _with_interval("score_difference", "Standardised difference", _SIGNED)
    )
    accuracy = _with_interval("auc", "AUC", THREE) | {
        "mean_pd": ("Mean PD", RATE),
        "bad_rate": ("Bad rate", RATE),
        "p_value": ("p-value of their gap", p_value),
    }
    compared = groups[~is_control].dropna(subset="approval_ratio")
    parts: Section = [
        "No feature is made from a protected column. On the test sample, each group is set against "
        f"its control at {where}. The standardised difference is the gap in mean score over the "
        "two groups' pooled standard deviation.",
        table(named, _GROUP | decisions),
    ]
    if len(compared):
        height = 0.9 + 0.22 * len(compared)
        parts.append(chart("Approval ratios", _draw_ratios, compared, height=height))
    if "regression_ratio" in groups:
        estimates = {"approval_ratio": ("By weighting", _TWO)}
        estimates |= _with_interval("regression_ratio", "By regression", _TWO)
        parts += [
            heading("Groups given as probabilities"),
            "A row counts in each group by its probability. That draws the groups together if "
            "approval varies with the true group among rows of the same probabilities. Regression "
            "on the probabilities does not, but can overstate a gap if approval also varies with "
            "what they were made from, such as the neighbourhood.",
            table(named.dropna(subset="regression_ratio"), _GROUP | estimates),
        ]
    return [*parts, heading("Accuracy in each group"), table(named, _GROUP | accuracy)]


def _draw_ratios(axes: Axes, groups: pd.DataFrame) -> None:
    positions = -np.arange(len(groups))
    axes.hlines(positions, groups["approval_ratio_low"], groups["approval_ratio_high"], color=BLUE)
    axes.plot(groups["approval_ratio"], positions, "o", color=BLUE)
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.axvline(FOUR_FIFTHS, color=ORANGE, linestyle="--", linewidth=0.8)
    axes.set_yticks(positions, map(short, groups["column"] + ": " + groups["group"]))
    axes.set(ylim=(0.4 - len(groups), 0.6))
    axes.set(xlabel="Approval ratio with its 95% interval (dashed: four fifths)")


def _proxies(tables: Tables) -> Section:
    if "proxies" not in tables:
        return ["No group and its control have enough rows for the tests of proxies."]
    rows = []
    for (column, group), powers in tables["proxies"].groupby(list(_GROUP), sort=False):
        is_joint = powers["feature"] == TOGETHER
        best = powers[powers["in_model"] & ~is_joint].nlargest(_PROXIES_SHOWN, "auc")
        named = (f"{name} ({shown(auc, _TWO)})" for name, auc in best[["feature", "auc"]].values)
        joint = powers["auc"][is_joint].iloc[0]
        rows.append({"column": column, "group": group, "auc": joint, "best": ", ".join(named)})
    columns: Columns = {
        "auc": ("All features together", _TWO),
        "best": ("The strongest by themselves", str),
    }
    probed = {(row["column"], row["group"]) for row in rows}
    small = [
        f"{group.column} ({group.group})"
        for group in tables["protected_groups"].itertuples()
        if group.group not in (group.control, MISSING, SMALL)
        and (group.column, group.group) not in probed
    ]
    return [
        heading("Proxies"),
        "The test AUC with which the model's features tell a group from its control; 0.5 is no "
        "power at all. The run's table proxies.csv has every feature.",
        table(pd.DataFrame(rows), _GROUP | columns),
        *([f"Too few rows for this test and the search: {listing(small)}."] if small else []),
    ]


def _alternatives(tables: Tables, max_auc_loss: float) -> Section:
    if "alternatives" not in tables:
        return []
    models = tables["alternatives"]
    is_present = models["dropped"] == ""
    columns: Columns = {
        "column": ("Attribute", str),
        "change": ("Features", str),
        "auc": ("AUC", "{:.4f}".format),
        "auc_change": ("Change", "{:+.4f}".format),
        "p_value": ("p", p_value),
        "approval_ratio": ("Lowest approval ratio", THREE),
        "group": ("Of the group", str),
        "training_ratio": ("On training rows", THREE),
        "other_attributes_ratio": ("Lowest of other attributes", THREE),
    }
    changes = (
        "Drop " + models["dropped"] + ("; add " + models["added"]).mask(models["added"] == "", "")
    )
    parts: Section = [
        heading("Less discriminatory alternatives"),
        "For each attribute, features were dropped and swapped on training rows, "
        "for the most parity at the least AUC. Each line is a quick scorecard on its features, "
        "measured on test rows at the champion's approval rate. To adopt one, change `features` "
        "or `drop` and run again.",
        table(models.assign(change=changes.mask(is_present, "As now")), columns),
    ]
    counts = models.groupby("column", sort=False)["auc"].transform("size")
    parts += [
        f"For {column}, the training rows show no clear gap that a model within {max_auc_loss:g} "
        "of the AUC narrows."
        for column in models["column"][counts == 1]
    ]
    present = models.groupby("column", sort=False)["approval_ratio"].transform("first")
    if failed := list(dict.fromkeys(models["column"][models["approval_ratio"] < present])):
        parts.append(f"For {listing(failed)}, a gain on training rows did not hold on test rows.")
    return parts + in_threes("Parity against AUC", _draw_frontier, models[counts > 1], "column")


def _draw_frontier(axes: Axes, name: str, models: pd.DataFrame) -> None:
    axes.plot(models["auc"], models["approval_ratio"], "o-", color=BLUE, linewidth=0.8)
    axes.plot(models["auc"][:1], models["approval_ratio"][:1], "o", color=ORANGE, label="As now")
    axes.set(title=short(name, 34), xlabel="Test AUC", ylabel="Lowest approval ratio")
    axes.locator_params(nbins=4)
    axes.legend()
