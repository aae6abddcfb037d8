"""The lifetime job's report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from obligor.report import sections
from obligor.report.charts import chart
from obligor.report.layout import (
    PERCENT,
    RATE,
    WHOLE,
    Element,
    Format,
    Section,
    bullets,
    folded,
    general,
    heading,
    listing,
    p_value,
    render,
    shown,
    table,
)
from obligor.report.sections import Tables
from obligor.workflows.lifetime import charts, filing
from obligor.workflows.lifetime.backtest_report import tests_section, time_effects
from obligor.workflows.lifetime.losses_report import losses

_CENTS: Format = "{:,.2f}".format
_BOOK: dict[str, tuple[str, Format]] = {
    "pool": ("Pool", str),
    "vintage": ("Vintage", str),
    "loans": ("Open loans", WHOLE),
    "balance": ("Balance", WHOLE),
    "mean_lifetime_pd": ("Mean lifetime PD", RATE),
    "expected_loss_12m": ("12-month loss", WHOLE),
    "allowance": ("Allowance", WHOLE),
    "coverage": ("Of balance", RATE),
    "lifetime_value": ("Lifetime value", WHOLE),
}
_TERMS: dict[str, tuple[str, Format]] = {
    "cause": ("Hazard", str),
    "from_month": ("Months ahead", WHOLE),
    "term": ("Term", str),
    "coefficient": ("Coefficient", general),
    "std_error": ("Standard error", general),
    "robust_error": ("Clustered error", general),
    "p_value": ("p-value", p_value),
    "gain_share": ("Share of gain", PERCENT),
    "importance": ("Permutation importance", "{:.4f}".format),
}


def page(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> str:
    config = {**config, **results.get("model_settings", {})}
    fitted = "model_run" not in results
    tiles = {
        "allowance": WHOLE(results["allowance"]),
        "balance": WHOLE(results["balance"]),
        "coverage": shown(results["allowance"] / (results["balance"] or float("nan")), RATE),
        "12-month expected loss": shown(results.get("expected_loss_12m"), WHOLE),
        "open loans": WHOLE(results["loans"]["open"]),
    }
    parts = {
        "Allowance": _allowance(results, tables, config),
        "Filing tables": filing.section(tables),
        "Use and limits": _limits(results, tables, config),
        "Back-test": tests_section(results, tables, config) if fitted else _approval(results),
        "Curves": _curves(tables) + time_effects(tables) if fitted else [],
        "Scenarios": _scenarios(tables, config),
        "LGD, exposure and scenario effects": losses(tables, config),
        "Data": [*sections.data(results, tables), _statuses(results)],
        "Variables": sections.variables(tables),
        "Models": _models(results, tables),
        "Settings": sections.settings(config),
    }
    filled = {title: section for title, section in parts.items() if section}
    return render("Lifetime loss", results, tiles, filled)


def _approval(results: Mapping[str, Any]) -> Section:
    when = f", as of {results['model_as_of']}" if results["model_as_of"] else ""
    parts: Section = [
        f"The model was fitted by run {results['model_run']}{when}. That run's report has its "
        "back-tests, curves and challengers."
    ]
    if findings := results["model_findings"]:
        parts += ["These findings were raised then.", bullets(findings)]
    return parts


def _statuses(results: Mapping[str, Any]) -> str:
    counts = ", ".join(f"{count:,} {name}" for name, count in results["loans"].items())
    return f"Loans by status: {counts}."


def _allowance(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    basis = "discounted at each loan's rate" if config["discounted"] else "undiscounted"
    parts: Section = [
        f"The modelled allowance is {results['modelled_allowance']:,.2f}, {basis}. Overlays add "
        f"{results['overlays']:,.2f}.",
    ]
    if results.get("individual_loans"):
        parts.append(
            f"{results['individual_loans']:,} loans were assessed individually. Their allowance "
            f"of {results['individual_allowance']:,.2f} takes the place of the model's."
        )
    parts.append(table(tables["pools"], _BOOK))
    if len(tables["vintages"]) > 1:
        parts.append(table(tables["vintages"], _BOOK))
        if len(tables["pools"]) > 1:
            parts.append(folded("By pool and vintage", table(tables["allowance"], _BOOK)))
    if len(tables["reconciliation"]) > 2:  # More than "read" and "measured".
        parts += [
            heading("The open balance, from the file to the allowance"),
            "Unscorable loans are reserved for at the rate of their pool's measured loans. "
            "Excluded loans carry no allowance; one of unknown status counts as open here.",
            table(tables["reconciliation"], {"line": ("Line", str)} | _BOOK),
        ]
    if len(tables["overlays"]):
        columns: dict[str, tuple[str, Format]] = {
            "name": ("Overlay", str),
            "pool": ("Pool", str),
            "amount": ("Amount", _CENTS),
            "reason": ("Reason", str),
            "approved_by": ("Approved by", str),
        }
        parts += [heading("Overlays"), table(tables["overlays"], columns)]
    if "roll_rates" in tables:
        columns = {
            "from_days": ("From days past due", WHOLE),
            "roll_rate": ("Charged off, beyond a current loan's risk", PERCENT),
            "source": ("Source", str),
        }
        parts += [heading("Roll rates of late loans"), table(tables["roll_rates"], columns)]
    if "roll_forward" in tables:
        lines = table(tables["roll_forward"], {"line": ("Line", str), "amount": ("Amount", _CENTS)})
        parts += [heading(f"Roll-forward from run {results['previous_run']}"), lines]
    if len(months := tables["projection"]):
        run_off = chart("The open loans' future months", charts.draw_projection, months, panels=2)
        parts += [heading("Run-off"), run_off]
    return parts


def _limits(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    lgd = f"each loan's {config['lgd']}" if results["lgd"] is None else f"{results['lgd']:.1%}"
    lgd = f"modelled, and was {lgd} on past charge-offs" if isinstance(config["lgd"], dict) else lgd
    beyond = shown(results["share_beyond_observed_ages"], PERCENT)
    arrears = f"{results['arrears_months']:.2f} months of arrears"
    if config["loan"]["balance"] and results["stated_arrears_months"] is not None:
        arrears += f", or {results['stated_arrears_months']:.2f} on a stated balance"
    fitted = f"by run {results['model_run']}" if "model_run" in results else "on everything known"
    moving = config.get("moving_features")
    but = f", but for {listing(list(moving))}" if moving else ""
    exposure = "An instalment loan's exposure" if "card_exposure" in tables else "Exposure"
    tail = "the hazards are carried on from those that it has seen"
    if config["model"]["learner"] == "logistic_hazards":
        tail = "a term borrows the other terms' hazards, and past those their last trend dies away"
    limits = [
        f"The model is {results['model']}, fitted {fitted}. It forecasts each open loan "
        f"from its present age, with its features as last seen{but}.",
        f"Loss given default is {lgd}. {exposure} is the balance {max(config['default_lag'], 1)} "
        f"months before charge-off, plus {arrears}.",
        f"Past the ages that the data has reached, {tail}. {beyond} of the loss rests on this.",
    ]
    if results["overdue_loans"]:
        limits.append(
            f"{results['overdue_loans']:,} open loans are past their last possible charge-off. "
            "Those with a stated balance stay at risk for six months; the rest owe nothing."
        )
    return [bullets([*limits, *results["notes"]])]


def _payoffs_in_words(treatments: pd.DataFrame) -> str:
    """The last treatment is the competing risk."""
    *others, competing = treatments.to_dict("records")
    if pd.isna(competing["default_rate"]):
        return "Too few loans are at risk to compare the treatments."
    gaps = [
        f"{100 * (row['default_rate'] - competing['default_rate']):+.2f} when {row['payoffs']}"
        for row in others
    ]
    return (
        f"With payoffs as a competing risk, {competing['default_rate']:.2%} of loans are charged "
        f"off by age {competing['age']:.0f}. In points, that moves by {listing(gaps)}."
    )


def _curves(tables: Tables) -> Section:
    columns: dict[str, tuple[str, Format]] = {
        "payoffs": ("Payoffs are", str),
        "age": ("By age", WHOLE),
        "default_rate": ("Charged off", RATE),
    }
    title = "Survival, charge-off and payoff by age"
    return [
        "Kaplan-Meier and Aalen-Johansen estimates, while at least 20 loans are at risk.",
        chart(title, charts.draw_curves, tables["curves"], panels=2, height=3.4),
        heading("The treatment of payoffs"),
        _payoffs_in_words(tables["payoff_treatments"]),
        table(tables["payoff_treatments"], columns),
    ]


def _scenarios(tables: Tables, config: Mapping[str, Any]) -> Section:
    if not (macro := config["macro"]):
        return []
    columns: dict[str, tuple[str, Format]] = {
        "scenario": ("Scenario", str),
        "weight": ("Weight", PERCENT),
        "expected_loss": ("Expected loss", WHOLE),
        "discounted_loss": ("Discounted", WHOLE),
    }
    title = "A series under each scenario"
    paths = tables["macro_paths"].groupby("series", sort=False)
    text = (
        f"Each path is followed for {macro['supportable_months']} months, and reverts to the "
        f"historical mean over {macro['reversion_months']} more."
    )
    if "ratio_on_real_path" in tables.get("backtest_checks", ()):
        text += (
            " Back-tests know no scenario: they revert at once, and are repeated on the path that "
            "really followed."
        )
    return [
        text,
        table(tables["scenarios"], columns),
        *(chart(title, charts.draw_macro, name, rows, height=2.5) for name, rows in paths),
    ]


def _terms(title: str, rows: pd.DataFrame) -> Element:
    if "from_month" in rows and rows["from_month"].nunique() <= 1:
        rows = rows.drop(columns="from_month")
    return folded(title, table(rows, _TERMS))


def _models(results: Mapping[str, Any], tables: Tables) -> Section:
    columns: dict[str, tuple[str, Format]] = {
        "model": ("Model", str),
        "mean_lifetime_pd": ("Mean lifetime PD", RATE),
        "loss_rate": ("Loss, of balance", RATE),
        "notes": ("Notes", str),
    }
    parts: Section = []
    if "challengers" in tables:
        parts += ["Each model's view of today's open loans.", table(tables["challengers"], columns)]
    if len(tables["segments"]):
        columns = {
            "group": ("Segment", str),
            "rows": ("Rows", WHOLE),
            "events": ("Charge-offs", WHOLE),
            "fit": ("Fitted", str),
        }
        parts += [heading("Segments"), table(tables["segments"], columns)]
    for segment, rows in list(tables["terms"].groupby("segment", sort=False))[:50]:
        parts.append(_terms(f"{results['model']} (in use): {segment}", rows))
    if "challenger_terms" in tables:
        for name, rows in tables["challenger_terms"].groupby("model", sort=False):
            parts += [_terms(f"{name} (challenger)", rows)] if name != results["model"] else []
    if "proportional_hazards" in tables:
        columns = {"term": ("Term", str), "chi_square": ("Chi-square", general)}
        tested = table(tables["proportional_hazards"], columns | {"p_value": _TERMS["p_value"]})
        parts.append(folded("Cox's test of proportional hazards", tested))
    return parts
