"""The bad-account job's report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from obligor.report import sections
from obligor.report.charts import chart, draw_top, in_threes
from obligor.report.layout import (
    PERCENT,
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
from obligor.report.members import (
    SEGMENTS,
    competition,
    complexity,
    held_out_rows,
    how_fitted,
    members,
    ratios,
    with_out_of_fold,
)
from obligor.report.risk_charts import draw_shape
from obligor.report.sections import Tables
from obligor.workflows.bad_account import scorecard_report
from obligor.workflows.bad_account.fair_lending_report import fair_lending
from obligor.workflows.bad_account.validation_report import RATES, cut_offs, validation

_GAP: Format = "{:+.4f}".format
_LEAST_GAP = 0.00005
"""A smaller gap in AUC prints as zero: the readable model is then the champion, or as good."""
_RANKING: Columns = {
    "auc": ("AUC", "{:.4f}".format),
    "auc_low": ("95% from", THREE),
    "auc_high": ("to", THREE),
    "gini": ("Gini", THREE),
    "ks": ("KS", THREE),
}
_SAMPLE: Columns = {"sample": ("Sample", words)}
_FIGURES = {"rows": ("Rows", WHOLE), "bads": ("Bads", WHOLE)} | _RANKING | RATES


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
        "Result": _result(results, tables, config),
        "Use and limits": _limits(results, config),
        "The scorecard": scorecard_report.points(results, tables),
        "Validation": validation(results, tables, config),
        "Cut-offs": cut_offs(results, tables, config),
        "Drivers": _drivers(tables),
        "Reasons": scorecard_report.reasons(results, tables, config),
        "Fair lending": fair_lending(tables, config),
        "Data": sections.data(results, tables) + _roll_rates(tables),
        "Variables": _alone(tables) + ratios(tables) + sections.variables(tables),
        "Models": _models(results, tables),
        "Settings": sections.settings(config),
    }
    return render("Bad-account model", results, tiles, parts)


def _result(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    metrics = tables["metrics"]
    test = words(results["test_sample"])
    is_fixed = config["model"]["learners"] or len(config["model"]["candidates"]) == 1
    how = "as the config asks" if is_fixed else f"chosen on {held_out_rows(results)}"
    parts: Section = [
        f"The champion, {how}, is: {results['champion']}. {how_fitted(results)}",
        table(with_out_of_fold(metrics[metrics["segment"] == "all"], results), _SAMPLE | _FIGURES),
    ]
    if len(challengers := _challengers(tables)) == 1:
        return parts
    parts.append(heading("Challengers"))
    readable = results.get("best_readable")
    if readable and abs(readable["auc_given_up"]) >= _LEAST_GAP:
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
        table(challengers, {"model": ("Model", str)} | _RANKING | gaps),
        f"On the {test} sample, in their order on {held_out_rows(results)}. Intervals and paired "
        "tests are DeLong's.",
    ]
    if benchmark := results.get("benchmark"):
        parts.append(
            f"The benchmark scores {benchmark['share_of_rows']:.1%} of these rows, and is compared "
            "on those. "
            f"A higher benchmark was found to mean {benchmark['higher_means']}."
        )
    return parts + complexity(results, tables, "Brier score", {"auc": _RANKING["auc"]})


def _challengers(tables: Tables) -> pd.DataFrame:
    """The champion stands once, and is not tested against itself."""
    models = tables["challengers"]
    is_itself = models["against_champion"] == 0
    against = ["against_champion", "p_champion"]
    models = models.assign(**{name: models[name].mask(is_itself) for name in against})
    return models[~is_itself | (models["model"] == "champion")]


def _limits(results: Mapping[str, Any], config: Mapping[str, Any]) -> Section:
    points = config["points"]
    refit = (
        "The saved champion was trained again on all labelled rows. The measures of accuracy and "
        "the calibration here are from before that."
    )
    scale = (
        f"The score is {points['base_score']:g} at {points['base_odds']:g} goods to one bad, and "
        f"{points['pdo']:g} more points double the odds."
    )
    limits = [
        "The PD is the probability of going bad, for accounts like those in the samples.",
        scale,
        refit if results["refit"] else "The saved model is the very one measured here.",
    ]
    if not config["split"]["date"]:
        limits.append("The test rows are drawn at random, so this is no test of later periods.")
    return [bullets([*limits, *results["notes"]])]


def _drivers(tables: Tables) -> Section:
    parts: Section = [
        "Each column's mean absolute contribution to the champion's log odds, on up to 20,000 "
        "test rows.",
        chart("The top variables", draw_top, tables["top_variables"], "Log odds", height=3.6),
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


def _roll_rates(tables: Tables) -> Section:
    if "roll_rates" not in tables:
        return []
    parts: Section = [heading("Roll rates")]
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
    is_points = "scorecard" in tables
    included = " The scorecard's points have this in them." if is_points else ""
    listed = tables["members"]
    if is_points:  # The champion, and its copy among the candidates, have their own section.
        listed = listed[~listed["in_use"] & (listed["member"] != f"global {results['champion']}")]
    return [
        *parts,
        *competition(results, tables, "the Brier score"),
        f"Calibration takes the champion's log odds times {line['slope']:.3f}, plus "
        f"{line['intercept']:.3f}.{included}",
        *members({**tables, "members": listed}, challengers_in_full=not is_points),
    ]
