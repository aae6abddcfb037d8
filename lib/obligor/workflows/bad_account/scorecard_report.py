"""The report's sections on a points model, and on any model's reasons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.report.charts import BLUE, ORANGE, in_threes, short
from obligor.report.layout import (
    PERCENT,
    THREE,
    WHOLE,
    Columns,
    Format,
    Section,
    heading,
    p_value,
    table,
)
from obligor.report.sections import Tables

_MOST_BINS_DRAWN = 16
"""More labels would overlap."""
_REFERENCES = {
    "mean": "the average development row",
    "maximum": "the most that each column can give",
    "cut_off": "the development rows at and just above the cut-off",
}


def draw_woe(axes: Axes, name: str, bins: pd.DataFrame) -> None:
    """Of the fullest bins, in their order. Orange ones are riskier than average."""
    bins = bins[bins["rows"] > 0].nlargest(_MOST_BINS_DRAWN, "rows").sort_index()
    positions = -np.arange(len(bins))
    axes.barh(positions, bins["woe"], color=np.where(bins["woe"] < 0, ORANGE, BLUE))
    axes.set_yticks(positions, [short(label, 24) for label in bins["bin"]], fontsize=7)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_xlabel("Weight of evidence")
    axes.set_title(short(name, 26), fontsize=9)


def points(results: Mapping[str, Any], tables: Tables) -> Section:
    if "scorecard" not in tables:
        return []
    bins = tables["scorecard"]
    is_whole = (bins["points"] % 1 == 0).all()
    in_points: Format = WHOLE if is_whole else "{:.2f}".format
    lines: Columns = {
        "column": ("Characteristic", str),
        "bin": ("Bin", str),
        "points": ("Points", in_points),
        "rows": ("Rows", WHOLE),
        "bad_rate": ("Bad rate", PERCENT),
        "woe": ("WoE", THREE),
        "reason": ("Reason", str),
    }
    terms: Columns = {
        "column": ("Characteristic", str),
        "iv": ("IV", THREE),
        "points_range": ("Range of points", in_points),
        "coefficient": ("Coefficient on WoE", THREE),
        "std_error": ("Standard error", THREE),
        "p_value": ("p-value", p_value),
    }
    rows = "development and in-time rows" if results["folds"] else "development rows"
    if results["refit"]:
        rows = "all labelled rows, after the refit"
    digits = "" if is_whole else " tables/scorecard.csv has every digit."
    is_pair = bins["lower"].isna().groupby(bins["column"]).transform("all")
    is_pair &= bins["values"].isna()
    parts: Section = [
        "This table is the saved model. A row takes the points of one bin of each characteristic, "
        f"and their sum is its score.{digits} A bin with too few rows has a WoE of 0. "
        f"The counts are of {rows}.",
        table(bins.assign(column=bins["column"].mask(bins["column"].duplicated(), "")), lines),
        heading("Characteristics"),
        table(tables["scorecard_terms"], terms),
    ]
    if "p_value" in tables["scorecard_terms"]:
        parts.append(
            "The regression is of the log odds of bad, before calibration, so a sound coefficient "
            "is negative. The bins were chosen on the same rows, which flatters the p-values."
        )
    if len(left_out := tables["scorecard_left_out"]):
        causes = (f"{line.column} ({line.cause})" for line in left_out.itertuples())
        parts.append(f"Left out: {', '.join(causes)}.")
    charts = in_threes("Weight of evidence by bin", draw_woe, bins[~is_pair], "column")
    return [*parts, heading("Weight of evidence, on the model's bins"), *charts]


def reasons(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    if "reasons" not in tables:
        return []
    columns: Columns = {
        "reason": ("Reason", str),
        "code": ("Code", str),
        "first": ("Given first", PERCENT),
        "given": ("Given at all", PERCENT),
    }
    ranking = config["adverse_action"]
    declined = "" if config["cut_off"] is None else f" that score under {config['cut_off']:g}"
    fifth = " Inquiries are a fifth, if they hurt and are not among the four."
    parts: Section = [
        "A row's reasons are the four things that cost it most against "
        f"{_REFERENCES[ranking['reference']]}.{fifth if ranking['inquiries'] else ''} The shares "
        f"are of the test rows{declined}, from a sample of at most 20,000.",
        table(tables["reasons"], columns),
    ]
    if unworded := results["columns_without_wording"]:
        parts.append(f"These columns have no wording under `reasons`: {', '.join(unworded)}.")
    return parts
