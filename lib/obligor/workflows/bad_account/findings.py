"""The bad-account report's first page: what bad means, the samples, and what needs attention."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from scipy.special import ndtri

from obligor.algorithms.fairness.groups import MISSING, SMALL
from obligor.algorithms.fairness.probes import TOGETHER
from obligor.algorithms.metrics.stability import SHIFTED
from obligor.report.layout import listing, p_value, words
from obligor.report.sections import Tables
from obligor.workflows.bad_account.config import BadAccountConfig

Results = Mapping[str, Any]

SIGNIFICANT = 0.01
"""Stricter than the usual 0.05, because a report makes many tests."""
FOUR_FIFTHS = 0.8
"""The approval ratio below which US agencies' rule of thumb sees adverse impact."""
STRONG_PROXY = 0.7
"""An AUC as high as a working credit model's, but for the protected group."""
_MISCALIBRATED = 0.1
"""Of the expected bads. On millions of rows, far smaller gaps are significant and harmless."""
_AUC_FALL = 0.03
_AUC_GAP = 0.01
"""Smaller falls between samples, or gaps to a rival, seldom change which model is used."""
_WEAK_TERM = 0.05
"""The customary p-value above which a validator asks why a characteristic is kept."""
_FEWEST_BADS = 100
"""With fewer, the 95% interval of a typical AUC is wider than 0.1."""


def first_page(results: Results, tables: Tables, config: BadAccountConfig) -> dict[str, Any]:
    samples = [
        sample
        | {"period": results["periods"][sample["sample"]]}
        | {name: results["metrics"][sample["sample"]][name] for name in ("bads", "bad_rate")}
        for sample in tables["samples"].to_dict("records")
    ]
    findings = [
        *_ranking(results, tables),
        *_calibration(results, tables),
        *_characteristics(tables),
        *_fair_lending(results, tables),
        *_use(results, config),
        *results.get("findings", ()),
    ]
    definition = _definition(config)
    if config.weight or config.population_bad_rate:
        definition += " Below, the bad rates are weighted and the counts are not."
    return {"definition": definition, "samples": samples, "findings": findings}


def _definition(config: BadAccountConfig) -> str:
    if label := config.label:
        written_off = "" if label.charged_off == "false" else ", or charged off,"
        bad = (
            f"Bad is {label.bad_from} or more days past due{written_off} within {label.months} "
            "months of the snapshot."
        )
        if (days := label.indeterminate_from) and days < label.bad_from:
            bad += f" An account that reaches {days} days without going bad is left out."
        return bad
    if formula := config.derive.get(config.target):
        return f"Bad is {config.target}, which is derived as {formula}."
    return f"An account is bad where the column {config.target} is 1, yes, true or bad."


def _ranking(results: Results, tables: Tables) -> Iterator[str]:
    name = words(results["test_sample"])
    test = results["metrics"][results["test_sample"]]
    development = results.get("out_of_fold", results["metrics"]["development"])
    if test["auc_low"] <= 0.5:
        yield f"The {name} AUC of {test['auc']:.3f} is not clearly better than chance."
    if test["bads"] < _FEWEST_BADS:
        yield f"The {name} sample has only {test['bads']:,} bads, so its figures are uncertain."
    fall = development["auc"] - test["auc"]
    if fall > _AUC_FALL and development["auc_low"] > test["auc_high"]:
        yield (
            f"The AUC falls from {development['auc']:.3f} in development to {test['auc']:.3f} in "
            f"the {name} sample."
        )
    rivals = tables["challengers"].sort_values("against_champion", ascending=False)
    best = rivals.iloc[0]
    if best["against_champion"] > _AUC_GAP and best["p_champion"] < SIGNIFICANT:
        yield (
            f"The challenger {best['model']} has a {name} AUC {best['against_champion']:.3f} above "
            f"the champion's (p-value {p_value(best['p_champion'])})."
        )
    benchmark = results.get("benchmark")
    if benchmark and benchmark["auc_gain"] < 0:
        yield (
            f"The AUC is {-benchmark['auc_gain']:.4f} below the benchmark's "
            f"(p-value {p_value(benchmark['p_value'])})."
        )


def _calibration(results: Results, tables: Tables) -> Iterator[str]:
    name = words(results["test_sample"])
    test = results["calibration_test"]
    ratio = test["actual_to_expected"]
    if test["level_p_value"] < SIGNIFICANT and abs(ratio - 1) > _MISCALIBRATED:
        yield (
            f"The {name} sample has {ratio:.2f} times the bads that its PDs predict "
            f"(p-value {p_value(test['level_p_value'])})."
        )
    elif test["p_value"] < SIGNIFICANT and test["mean_gap"] > _MISCALIBRATED:
        yield (
            f"Band by band, the {name} sample's bads miss those predicted by "
            f"{test['mean_gap']:.0%} on average (p-value {p_value(test['p_value'])})."
        )
    if "vintages" in tables:
        vintages = tables["vintages"]
        if missed := list(dict.fromkeys(vintages["vintage"][_is_miscalibrated(vintages)])):
            yield f"The bad rate is far from the mean PD in these vintages: {listing(missed)}."
    if (shift := results["score_psi"][results["test_sample"]]) > SHIFTED:
        yield f"The score's PSI from the development to the {name} sample is {shift:.2f}."


def _is_miscalibrated(groups: pd.DataFrame, level: float = 1.0) -> pd.Series:
    """Against the PDs times `level`, with Bonferroni's allowance for the number of groups."""
    expected = level * groups["mean_pd"]
    gap = (groups["bad_rate"] - expected).abs()
    noise = -ndtri(SIGNIFICANT / 2 / max(len(groups), 1)) * groups["bad_rate_error"] * level**0.5
    return (gap > _MISCALIBRATED * expected) & (gap > noise)


def _characteristics(tables: Tables) -> Iterator[str]:
    if "p_value" in tables.get("scorecard_terms", ()):
        terms = tables["scorecard_terms"]
        if weak := list(terms["column"][terms["p_value"] > _WEAK_TERM]):
            yield f"These characteristics have a p-value above {_WEAK_TERM}: {listing(weak)}."


def _fair_lending(results: Results, tables: Tables) -> Iterator[str]:
    if "protected_groups" not in tables:
        return
    groups = tables["protected_groups"]
    groups = groups[~groups["group"].isin([MISSING, SMALL])]
    for group in groups.to_dict("records"):
        for estimate, how in (("approval_ratio", ""), ("regression_ratio", ", by regression,")):
            if group.get(estimate, 1) < FOUR_FIFTHS and not group[f"{estimate}_high"] >= 1:
                yield (
                    f"{group['column']}: the group {group['group']} is approved{how} at "
                    f"{group[estimate]:.2f} times the rate of {group['control']}, which is under "
                    "four fifths."
                )
                break
    level = results["calibration_test"]["actual_to_expected"]  # A miss that all share is no bias.
    for group in groups[_is_miscalibrated(groups, level)].to_dict("records"):
        yield (
            f"{group['column']}: the group {group['group']} has "
            f"{group['bad_rate'] / group['mean_pd']:.2f} times the bads that its PDs predict, "
            f"against {level:.2f} for all rows."
        )
    if "proxies" in tables:
        strong = tables["proxies"].query("in_model and auc > @STRONG_PROXY")
        for column, rows in strong.groupby("column", sort=False):
            alone = rows[rows["feature"] != TOGETHER]
            rows = alone if len(alone) else rows
            named = listing(list(dict.fromkeys(alone["feature"]))) or "the features together"
            best = rows.loc[rows["auc"].idxmax()]
            yield (
                f"{column} can be predicted from {named}: the AUC reaches {best['auc']:.2f}, for "
                f"the group {best['group']}."
            )


def _use(results: Results, config: BadAccountConfig) -> Iterator[str]:
    if config.cut_off is not None and config.profit:
        break_even = results["break_even_score"]
        if config.cut_off < break_even - config.points.pdo / 4:  # The odds are then a sixth short.
            yield (
                f"The cut-off of {config.cut_off:g} approves accounts that are expected to lose "
                f"money: they break even at a score of {break_even:.0f}."
            )
    if config.cut_off is not None and results["cut_off"]["approved"] in (0, 1):
        action = "approves" if results["cut_off"]["approved"] else "declines"
        yield f"The cut-off of {config.cut_off:g} {action} every test row."
    if config.refit:
        yield "The saved model was trained again on all rows, so no held-out rows have tested it."
