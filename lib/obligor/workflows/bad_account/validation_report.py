"""The report's sections on how the score performs, and on where to cut it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from obligor.report.charts import chart
from obligor.report.layout import (
    PERCENT,
    RATE,
    THREE,
    WHOLE,
    Columns,
    Format,
    Section,
    folded,
    heading,
    p_value,
    table,
    words,
)
from obligor.report.risk_charts import draw_scores, draw_validation, draw_vintages
from obligor.report.sections import Tables
from obligor.workflows.bad_account.findings import SIGNIFICANT

RATES: Columns = {"mean_pd": ("Mean PD", RATE), "bad_rate": ("Bad rate", RATE)}
_GAP: Columns = {"p_value": ("p-value of their gap", p_value)}
_SCORE: Format = "{:.6g}".format
_MONEY: Format = "{:,.2f}".format


def validation(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    sample = results["test_sample"]
    bands = tables["risk_bands"][tables["risk_bands"]["sample"] == sample]
    gains: Columns = {
        "share_of_rows": ("Share of rows so far", PERCENT),
        "share_of_bads": ("Share of bads so far", PERCENT),
        "lift": ("Lift", "{:.2f}".format),
    }
    test = results["calibration_test"]
    verdict = "rejects" if test["p_value"] < SIGNIFICANT else "does not reject"
    return [
        chart("ROC curve, calibration and gains", draw_validation, tables["roc"], bands, panels=3),
        heading("Calibration and gains, riskiest first"),
        f"The {words(sample)} sample has {test['actual_to_expected']:.3f} times the bads that its "
        f"PDs predict (p-value {p_value(test['level_p_value'])}). The Hosmer-Lemeshow test "
        f"{verdict} the PDs at the {SIGNIFICANT:.0%} level: chi-square is "
        f"{test['chi_square']:,.1f} on {test['bands']} degrees of freedom "
        f"(p-value {p_value(test['p_value'])}).",
        table(bands, {"band": ("Band", WHOLE), "rows": ("Rows", WHOLE)} | RATES | _GAP | gains),
        *_distribution(results, tables, config),
        *_vintages(tables),
    ]


def _distribution(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    shifts = (
        f"{psi:.4f} in the {words(name)} sample" for name, psi in results["score_psi"].items()
    )
    deciles = tables["score_deciles"]
    columns: Columns = {"from": ("Score from", _SCORE)}
    columns |= {name: (words(name).capitalize(), PERCENT) for name in results["metrics"]}
    drawn = (tables["score_distribution"], config["cut_off"])
    return [
        heading("The score's distribution"),
        f"On the deciles of the development sample, the score's PSI is {' and '.join(shifts)}.",
        chart("The distribution of the score", draw_scores, *drawn, panels=2, height=2.7),
        folded("Each sample's share of those deciles", table(deciles, columns)),
    ]


def _vintages(tables: Tables) -> Section:
    if "vintages" not in tables:
        return [
            heading("By vintage"),
            "The rows have no date, or all have the same month, so nothing here shows that the "
            "model holds over time. `vintage` or `split.date` names a column of dates.",
        ]
    columns: Columns = {
        "vintage": ("Vintage", str),
        "sample": ("Sample", words),
        "rows": ("Rows", WHOLE),
        "bads": ("Bads", WHOLE),
        "mean_score": ("Mean score", WHOLE),
        "auc": ("AUC", THREE),
    }
    return [
        heading("By vintage"),
        chart("Results by vintage", draw_vintages, tables["vintages"], panels=2),
        table(tables["vintages"], columns | RATES | _GAP),
    ]


def cut_offs(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    bands = tables["score_bands"]
    columns: Columns = {
        "from": ("Score from", _SCORE),
        "below": ("Below", _SCORE),
        "rows": ("Rows", WHOLE),
        "odds": ("Goods to one bad", "{:,.1f}".format),
        "mean_pd": ("Mean PD", RATE),
        "bad_rate": ("Marginal bad rate", RATE),
        "approved": ("Approved from here", PERCENT),
        "cumulative_bad_rate": ("Their bad rate", RATE),
        "profit_per_account": ("Profit of an account in the band", _MONEY),
        "profit_per_applicant": ("Profit for each applicant", _MONEY),
    }
    parts: Section = [
        f"Bands of the {words(results['test_sample'])} sample, safest first. A cut-off at a band's "
        "lowest score approves it and every band above."
    ]
    if chosen := results.get("cut_off"):
        sentence = f"The saved cut-off of {chosen['score']:g} approves {chosen['approved']:.1%}"
        if chosen["approved"]:
            sentence += f", whose bad rate is {chosen['bad_rate']:.2%}"
        parts.append(f"{sentence}.")
    if config["profit"]:
        parts.append(_profit(results, bands, config["profit"]))
    return [*parts, table(bands, columns), *_approval_rates(results, tables)]


def _profit(results: Mapping[str, Any], bands: pd.DataFrame, profit: Mapping[str, float]) -> str:
    best = bands.loc[bands["profit_per_applicant"].idxmax()]
    where = "approving everyone" if pd.isna(best["from"]) else f"a cut-off of {best['from']:g}"
    outcome = f"{where} earns most: {best['profit_per_applicant']:,.2f} for each applicant"
    if best["profit_per_applicant"] <= 0:
        outcome = "no cut-off earns a profit"
    return (
        f"With a gain of {profit['gain']:,.10g} on a good and a loss of {profit['loss']:,.10g} on "
        f"a bad, the PDs break even at a score of {results['break_even_score']:.0f}. Among these "
        f"bands, {outcome}."
    )


def _approval_rates(results: Mapping[str, Any], tables: Tables) -> Section:
    swaps = "Swapped in are those whom only this model approves; swapped out, only the benchmark."
    columns: Columns = {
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
        heading("At set approval rates"),
        *([swaps] if "swapped_in" in tables["cut_offs"] else []),
        table(tables["cut_offs"], columns),
    ]
