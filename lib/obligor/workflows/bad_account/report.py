"""The bad-account job's report."""

from collections.abc import Mapping
from typing import Any

from obligor.report import sections
from obligor.report.charts import chart, in_threes
from obligor.report.layout import (
    PERCENT,
    RATE,
    THREE,
    WHOLE,
    Columns,
    Format,
    Section,
    bullets,
    folded,
    heading,
    p_value,
    render,
    shown,
    table,
    words,
)
from obligor.report.members import SEGMENTS, competition, members
from obligor.report.risk_charts import draw_shape, draw_top, draw_validation
from obligor.report.sections import Tables

_GAP: Format = "{:+.4f}".format
_RANKING: Columns = {
    "auc": ("AUC", "{:.4f}".format),
    "auc_low": ("95% from", THREE),
    "auc_high": ("to", THREE),
    "gini": ("Gini", THREE),
    "ks": ("KS", THREE),
}
_RATES: Columns = {
    "mean_pd": ("Mean PD", RATE),
    "bad_rate": ("Bad rate", RATE),
}
_SAMPLE: Columns = {"sample": ("Sample", words)}
_FIGURES = {"rows": ("Rows", WHOLE), "bads": ("Bads", WHOLE)} | _RANKING | _RATES


def page(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> str:
    test = results["metrics"][results["test_sample"]]
    tiles = {
        "AUC": shown(test["auc"], THREE),
        "Gini": shown(test["gini"], THREE),
        "KS": shown(test["ks"], THREE),
    }
    tiles["mean PD / bad rate"] = shown(test["mean_pd"] / test["bad_rate"], THREE)
    if "benchmark" in results:
        tiles["AUC against the benchmark"] = shown(
            results["benchmark"]["auc_gain"], "{:+.3f}".format
        )
    parts = {
        "Result": _result(results, tables),
        "Use and limits": _limits(results, config),
        "Validation": _validation(results, tables),
        "Drivers": _drivers(tables),
        "Protected groups": _groups(tables, config),
        "Data": sections.data(results, tables) + _label(tables, config),
        "Variables": _alone(tables) + sections.variables(tables),
        "Models": _models(results, tables),
        "Settings": sections.settings(config),
    }
    return render("Bad-account model", results, tiles, parts)


def _result(results: Mapping[str, Any], tables: Tables) -> Section:
    metrics = tables["metrics"]
    test = words(results["test_sample"])
    parts: Section = [
        (
            f"The champion, chosen on in-time rows, is: {results['champion']}. Only the {test} "
            "rows played no part."
        ),
        table(metrics[metrics["segment"] == "all"], _SAMPLE | _FIGURES),
        heading("Challengers"),
    ]
    if readable := results.get("best_readable"):
        verb = "gives up" if readable["auc_given_up"] >= 0 else "gains"
        parts.append(
            f"The best readable model, {readable['model']}, {verb} "
            f"{abs(readable['auc_given_up']):.4f} of AUC "
            f"against the champion (p-value {p_value(readable['p_value'])})."
        )
    gaps = {
        "against_champion": ("Against the champion", _GAP),
        "p_champion": ("p", p_value),
        "against_benchmark": ("Against the benchmark", _GAP),
        "p_benchmark": ("p", p_value),
    }
    parts += [
        table(tables["challengers"], {"model": ("Model", str)} | _RANKING | gaps),
        (
            f"On the {test} sample, in their order on in-time rows. Intervals and paired tests are "
            "DeLong's."
        ),
    ]
    if benchmark := results.get("benchmark"):
        parts.append(
            f"The benchmark scores {benchmark['share_of_rows']:.1%} of these rows, and is compared "
            "on those. "
            f"A higher benchmark was found to mean {benchmark['higher_means']}."
        )
    return parts


def _limits(results: Mapping[str, Any], config: Mapping[str, Any]) -> Section:
    points = config["points"]
    refit = (
        "The saved champion was trained again on all labelled rows. The figures, tables and "
        "calibration here are from before that."
    )
    scale = (
        f"score is {points['base_score']:g} at {points['base_odds']:g} goods to one bad, and "
        f"{points['pdo']:g} more points double the odds."
    )
    limits = [
        "pd is the probability of going bad, for accounts like those that the exclusions leave.",
        scale,
        "A row's reasons are the columns that raise its risk most above the average account's.",
        refit if results["refit"] else "The saved model is the very one measured here.",
    ]
    return [bullets([*limits, *results["notes"]])]


def _validation(results: Mapping[str, Any], tables: Tables) -> Section:
    bands = tables["risk_bands"][tables["risk_bands"]["sample"] == results["test_sample"]]
    gains: Columns = {
        "share_of_rows": ("Share of rows so far", PERCENT),
        "share_of_bads": ("Share of bads so far", PERCENT),
        "lift": ("Lift", "{:.2f}".format),
    }
    swaps = "Swapped in are those whom only this model approves; swapped out, only the benchmark."
    cut_offs: Columns = {
        "cut_off": ("Approve up to PD", RATE),
        "approved": ("Approved", PERCENT),
        "approved_bad_rate": ("Their bad rate", RATE),
        "benchmark_approved": ("Benchmark approves", PERCENT),
        "benchmark_approved_bad_rate": ("Their bad rate", RATE),
        "swapped_in": ("Swapped in", PERCENT),
        "swapped_in_bad_rate": ("Their bad rate", RATE),
        "swapped_out": ("Swapped out", PERCENT),
        "swapped_out_bad_rate": ("Their bad rate", RATE),
    }
    return [
        f"All of the {words(results['test_sample'])} sample.",
        chart("ROC curve, calibration and gains", draw_validation, tables["roc"], bands, panels=3),
        heading("Calibration and gains, riskiest first"),
        table(bands, {"band": ("Band", WHOLE), "rows": ("Rows", WHOLE)} | _RATES | gains),
        heading("Cut-offs"),
        *([swaps] if "benchmark" in results else []),
        table(tables["cut_offs"], cut_offs),
    ]


def _drivers(tables: Tables) -> Section:
    parts: Section = [
        "Each column's mean absolute contribution to the champion's log odds, on up to 20,000 "
        "test rows.",
        chart("The top variables", draw_top, tables["top_variables"][:15], height=3.6),
        heading("Their shapes"),
        *in_threes("Bad rate and mean PD by bin", draw_shape, tables["shapes"], "column"),
    ]
    if len(tables["source_lift"]):
        columns: Columns = {
            "source": ("Source", str),
            "auc_alone": ("AUC alone", THREE),
            "auc_without": ("Without it", THREE),
            "auc_with": ("With all", THREE),
            "lift": ("Its lift", _GAP),
            "p_value": ("p", p_value),
        }
        parts += [
            heading("Each source's lift"),
            (
                "One boosted model, fitted on each set of sources with up to 100,000 rows, so that "
                "data is not confused with method."
            ),
            table(tables["source_lift"], columns),
        ]
    return parts


def _groups(tables: Tables, config: Mapping[str, Any]) -> Section:
    if "protected_groups" not in tables:
        return []
    columns: Columns = {
        "column": ("Column", str),
        "group": ("Group", str),
        "rows": ("Rows", WHOLE),
        "approved": ("Approved", PERCENT),
        "approval_ratio": ("Approval ratio", "{:.2f}".format),
    }
    return [
        "No feature is made from these columns. At the cut-off that approves "
        f"{config['approval_rate']:.0%} of test rows, "
        "each group's approval rate is set against the highest.",
        table(tables["protected_groups"], columns | _RATES),
    ]


def _label(tables: Tables, config: Mapping[str, Any]) -> Section:
    if not (label := config["label"]):
        return []
    parts: Section = [
        heading("The label and roll rates"),
        (
            f"Bad is {label['bad_from']} or more days past due, or charged off, within "
            f"{label['months']} months of the snapshot."
        ),
    ]
    for horizon, rolls in tables["roll_rates"].groupby("horizon", sort=False):
        grid = rolls.pivot(index="from", columns="to", values="share")
        grid = grid.loc[rolls["from"].unique(), rolls["to"].unique()]
        columns: Columns = {
            "from": (f"At the snapshot, to the {horizon}", str),
            "rows": ("Rows", WHOLE),
        }
        columns |= {name: (name, PERCENT) for name in grid if grid[name].any()}
        grid["rows"] = rolls.groupby("from")["rows"].sum()
        parts.append(table(grid.reset_index(), columns))
    return parts


def _alone(tables: Tables) -> Section:
    columns: Columns = {
        "column": ("Column", str),
        "auc_alone": ("AUC alone", THREE),
        "iv": ("IV", THREE),
    }
    return [folded("Each column by itself", table(tables["alone"], columns))]


def _models(results: Mapping[str, Any], tables: Tables) -> Section:
    parts: Section = []
    if len(tables["segments"]) > 1:
        metrics = tables["metrics"].query("segment != 'all'").sort_values("segment", kind="stable")
        parts += [
            table(tables["segments"], SEGMENTS),
            table(metrics, {"segment": ("Segment", str), **_SAMPLE, **_FIGURES}),
        ]
    line = results["calibration"]
    return [
        *parts,
        *competition(tables, "the Brier score"),
        f"Calibration takes the champion's log odds times {line['slope']:.3f}, plus "
        f"{line['intercept']:.3f}. A global points table "
        "has its own calibration folded in, so its points add up to the score of `obligor "
        "score --model NAME`.",
        *members(tables),
    ]
