"""The income job's report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from obligor.algorithms.ensemble.competition import GLOBAL
from obligor.report import sections
from obligor.report.charts import chart, draw_top, in_threes
from obligor.report.layout import (
    CHANGE,
    PERCENT,
    RATE,
    THREE,
    WHOLE,
    Columns,
    Section,
    bullets,
    folded,
    heading,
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
from obligor.report.sections import Tables
from obligor.workflows.income import charts

_THRESHOLD_COLUMNS: Columns = {
    "threshold": ("Above", WHOLE),
    "one_tail_accuracy": ("One-tail accuracy", PERCENT),
    "one_tail_no_model": ("No model", PERCENT),
    "capture_rate": ("Capture rate", PERCENT),
    "capture_no_model": ("No model", PERCENT),
    "classification_accuracy": ("Classification accuracy", PERCENT),
    "classification_no_model": ("Likelier side", PERCENT),
    "classification_random": ("Random draw", PERCENT),
}


def page(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> str:
    test = results["metrics"][results["test_sample"]]
    tiles = {
        "within 20% of actual (WPE-20)": shown(test["wpe_20"], PERCENT),
        "with no model": shown(test["wpe_20_no_model"], PERCENT),
        "concordance": shown(test["concordance"], PERCENT),
        "inside the 80% interval": shown(test["interval_coverage"], PERCENT),
        "of rows scorable": shown(test["scorable_rate"], PERCENT),
    }
    if "lift" in results:
        tiles["WPE-20 against the older model"] = shown(
            results["lift"][results["test_sample"]]["wpe_20"], CHANGE
        )
    return render(
        "Income model",
        results,
        tiles,
        {
            "Result": _result(results, tables),
            "Use and limits": _limits(results),
            "Segments": _segments(tables, config),
            "Accuracy": _accuracy(results, tables, config),
            "Drivers": _drivers(results, tables),
            "Data": sections.data(results, tables) + _target(results, tables),
            "Variables": ratios(tables) + sections.variables(tables),
            "Models": competition(results, tables, "the mean squared error of the modelled target")
            + members(tables),
            "Settings": sections.settings(config),
        },
    )


def _accuracy_columns(metrics: pd.DataFrame) -> Columns:
    windows = {
        name: (name.upper().replace("_", "-"), PERCENT)
        for name in metrics
        if name.startswith("wpe_") and not name.endswith(("_no_model", "_lift"))
    }
    return {
        "rows": ("Rows", WHOLE),
        **windows,
        "log_rmse": ("RMSE of log", THREE),
        "classification_area": ("Classification area", PERCENT),
        "concordance": ("Concordance", PERCENT),
    }


_SCORABLE: Columns = {"scorable_rate": ("Scorable", PERCENT)}
_CALIBRATION: Columns = {
    "interval_coverage": ("80% interval covers", PERCENT),
    "mean_to_actual": ("Mean / actual", THREE),
}


def _overall(results: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        [{"sample": name, **figures} for name, figures in results["metrics"].items()]
    )


def _result(results: Mapping[str, Any], tables: Tables) -> Section:
    overall = _overall(results)
    test = results["test_sample"]
    no_model = results["metrics"][test]["wpe_20_no_model"]
    columns = _accuracy_columns(overall)
    rivals = tables["comparison"][tables["comparison"]["sample"] == test]
    own = rivals[rivals["model"].isin(["chosen", "global"])]
    parts: Section = [
        table(
            with_out_of_fold(overall, results),
            {"sample": ("Sample", words), **columns, **_CALIBRATION, **_SCORABLE},
        ),
        how_fitted(results),
        "With no model, everybody would be given the development rows' median income. That is "
        f"within 20% for {no_model:.1%} of the {words(test)} rows.",
        *complexity(results, tables, "Squared error", {"wpe_20": ("WPE-20", RATE)}),
    ]
    if len(tables["segments"]) > 1 and (tables["segments"]["choice"] != GLOBAL).any():
        wpe = own.set_index("model")["wpe_20"]
        parts += [
            heading("What segmenting adds"),
            f"On the {words(test)} sample, WPE-20 is {wpe['chosen']:.1%} for the chosen model and "
            f"{wpe['global']:.1%} for the best global one.",
            table(own, {"model": ("Model", str), **columns}),
        ]
    if "lift" in results:
        shared = rivals.drop(own.index)
        parts += [
            heading("Against the older model"),
            f"On the {words(test)} rows that both score. The scorable rate is of all rows.",
            chart(
                "The two models side by side",
                charts.draw_lift,
                shared,
                results["lift"][test],
                height=2.8,
            ),
            table(shared, {"model": ("Model", str), **columns, **_SCORABLE}),
        ]
    return parts


def _limits(results: Mapping[str, Any]) -> Section:
    refit = (
        "The saved model was trained again on all labelled rows after this validation. The figures "
        "and coefficients here, and the width of its intervals, are from before that."
    )
    coverage = results["metrics"][results["test_sample"]]["interval_coverage"]
    limits = [
        "The estimate must not be used for adverse action or for risk-based pricing.",
        "income_estimate is a median. For totals and averages use income_mean.",
        f"The 80% interval is set for each segment on {held_out_rows(results)}. It covers "
        f"{shown(coverage, PERCENT)} of the {words(results['test_sample'])} rows.",
        refit if results["refit"] else "The saved model is the very one measured here.",
    ]
    return [bullets([*limits, *results["notes"]])]


def _segments(tables: Tables, config: Mapping[str, Any]) -> Section:
    if len(tables["segments"]) == 1:
        return [f"There is one segment, whose model is: {tables['segments']['model'].iloc[0]}."]
    layers = {"first_layer": "on income", "second_layer": "on the size of the error"}
    splits = " and then ".join(how for layer, how in layers.items() if config["model"][layer] > 1)
    metrics = tables["metrics"].query("segment != 'all'").sort_values("segment", kind="stable")
    lift: Columns = {"wpe_20_lift": ("WPE-20 lift", CHANGE)}
    by_sample: Columns = {
        "segment": ("Segment", str),
        "sample": ("Sample", words),
        "share": ("Share", PERCENT),
    }
    return [
        f"Trees were grown {splits}. A row is routed by its attributes alone. Segments run from "
        "low income to high. Each has its own interval, even where it shares the global model.",
        table(tables["segments"], SEGMENTS),
        heading("Each segment in each sample"),
        table(metrics, by_sample | _accuracy_columns(metrics) | _CALIBRATION | lift),
    ]


def _accuracy(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    test = results["test_sample"]
    vingtiles = tables["vingtiles"].query("sample == @test and segment == 'all'")
    thresholds = tables["thresholds"].query("sample == @test and segment == 'all'")
    area = results["metrics"][test]["classification_area"]
    baseline = results["metrics"][test]["classification_area_no_model"]
    low, high = config["income_range"]
    ranking: Columns = {
        "sample": ("Sample", words),
        "concordance": ("All pairs", PERCENT),
        "sampled_concordance": ("Sampled pairs", PERCENT),
        "sampled_concordance_error": ("Standard error", "{:.2%}".format),
        "concordance_strict": ("All pairs, ties as discordant", PERCENT),
    }
    return [
        (
            f"The charts are of the {words(test)} sample. The run's tables have them for every "
            "sample and segment."
        ),
        heading("Estimated against actual income"),
        chart("Median estimated and actual income by vingtile", charts.draw_vingtiles, vingtiles),
        heading("Above or below a threshold"),
        chart(
            "One-tail accuracy, capture rate and classification accuracy",
            charts.draw_thresholds,
            thresholds,
            results["metrics"][test]["rows"],
            panels=3,
        ),
        f"A line stops where it would rest on fewer than {charts.LEAST_CHARTED_ROWS} rows.",
        f"Averaged over thresholds from {low:,.0f} to {high:,.0f}, classification accuracy is "
        f"{area:.1%}, "
        f"against {baseline:.1%} for always guessing the likelier side: a lift of "
        f"{area / baseline - 1:+.1%}.",
        folded("The figures at each threshold", table(thresholds, _THRESHOLD_COLUMNS)),
        heading("Concordance"),
        "The usual figure leaves out pairs of equal income and gives half credit for equal "
        "estimates. "
        "The last column is the published recipe, under which even a perfect model of rounded "
        "incomes falls short of 100%.",
        table(_overall(results), ranking),
    ]


def _drivers(results: Mapping[str, Any], tables: Tables) -> Section:
    unit = "Box-Cox income" if results["target_power"] else "Log income"
    return [
        f"Each column's mean absolute contribution to the estimate, on up to 20,000 "
        f"{words(results['test_sample'])} rows.",
        chart("The top variables", draw_top, tables["top_variables"], unit, height=3.6),
        heading("Their shapes"),
        "Geometric means, by bins of at least 20 rows.",
        *in_threes(
            "Actual and estimated income by bin", charts.draw_shape, tables["shapes"], "column"
        ),
    ]


def _target(results: Mapping[str, Any], tables: Tables) -> Section:
    power = results["target_power"]
    name = f"Box-Cox income, power {power:g}" if power else "Log income"
    bins = tables["target_distribution"]
    title = "Income before and after its transform"
    return [
        heading("The target"),
        chart(title, charts.draw_target, bins, name, panels=2, height=2.6),
    ]
