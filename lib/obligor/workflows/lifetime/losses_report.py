"""The tables and the report's section on LGD, card exposure and the scenario's effects."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from obligor.lending.forecast import Forecast
from obligor.lending.lgd import LgdModel
from obligor.report.layout import PERCENT, WHOLE, Format, Section, general, heading, table
from obligor.report.sections import Tables

_SLOPES: dict[str, tuple[str, Format]] = {
    "cause": ("Hazard", str),
    "term": ("Term", str),
    "coefficient": ("Coefficient", general),
    "std_error": ("Standard error", general),
}


def loss_tables(forecast: Forecast) -> dict[str, pd.DataFrame]:
    """Only of the parts that this forecast has."""
    parts = {
        "scenario_effects": forecast.effects,
        "payment_rates": forecast.payment_rates,
        "card_exposure": forecast.exposure,
    }
    tables = {name: part.summary() for name, part in parts.items() if part}
    if isinstance(lgd := forecast.lgd, LgdModel):
        counts = asdict(lgd.workouts)
        completion = {"under_months": counts.pop("months"), "completion": counts.pop("completion")}
        bands = pd.DataFrame(counts.pop("bands"), columns=["loans", "predicted", "realised"])
        link = "logistic" if lgd.logistic else "linear"
        overall = counts | {"mean": lgd.mean, "link": link, "intercept": lgd.intercept}
        tables |= {
            "lgd_workouts": pd.DataFrame([overall]),
            "lgd_terms": lgd.summary().reset_index(),
            "lgd_completion": pd.DataFrame(completion),
            "lgd_bands": bands,
        }
    return tables


def losses(tables: Tables, config: Mapping[str, Any]) -> Section:
    return [*_lgd(tables, config), *_cards(tables, config), *_effects(tables)]


def _lgd(tables: Tables, config: Mapping[str, Any]) -> Section:
    if "lgd_workouts" not in tables:
        return []
    workouts = tables["lgd_workouts"].iloc[0]
    text = (
        f"LGD is a {workouts['link']} model, weighted by principal, of {workouts['finished']:,} "
        f"finished workouts and {workouts['unfinished']:,} unfinished ones. Their final LGD is "
        f"{workouts['mean']:.1%}."
    )
    if workouts["blank"]:
        text += f" Another {workouts['blank']:,} charge-offs have no realised LGD yet."
    if workouts["too_recent"]:
        text += (
            f" The data runs past as_of, so {workouts['too_recent']:,} charge-offs of its last "
            f"{config['recovery_months']} months were left out. Older ones are taken to have had "
            "no recovery after as_of."
        )
    if workouts["sampled_share"] < 1:
        text += f" It was fitted on a sample of {workouts['sampled_share']:.1%} of them."
    columns: dict[str, tuple[str, Format]] = {
        "loans": ("Finished workouts, by predicted LGD", WHOLE),
        "predicted": ("Predicted", PERCENT),
        "realised": ("Realised", PERCENT),
    }
    parts: Section = [heading("Loss given default"), text, table(tables["lgd_bands"], columns)]
    if len(tables.get("lgd_terms", ())):
        parts.append(table(tables["lgd_terms"], _SLOPES))
    if len(tables.get("lgd_completion", ())):
        columns = {
            "under_months": ("Months since charge-off, under", WHOLE),
            "completion": ("Recoveries seen, of the final ones", PERCENT),
        }
        parts.append(table(tables["lgd_completion"], columns))
    return parts


def _cards(tables: Tables, config: Mapping[str, Any]) -> Section:
    if "payment_rates" not in tables:
        return []
    columns: dict[str, tuple[str, Format]] = {
        "segment": ("Segment", str),
        "payment_rate": ("Repaid each month", PERCENT),
    }
    parts: Section = [heading("Revolving accounts"), table(tables["payment_rates"], columns)]
    if "card_exposure" not in tables:
        text = "An account that fails is taken to have paid down as the others do."
        if config["loan"]["exposure"] != "paydown":
            text += (
                " That usually understates its exposure, which could not be learned: it needs a "
                "panel with 30 revolving charge-offs."
            )
        return [*parts, text]
    columns = {
        "months_before": ("Months before charge-off", WHOLE),
        "charge_offs": ("Rows", WHOLE),
        "balance": ("Balance then", WHOLE),
        "by_payment_rate": ("Left at the payment rate", WHOLE),
        "fitted": ("Fitted exposure", WHOLE),
        "actual": ("Charged off", WHOLE),
    }
    text = (
        "Exposure is learned from the accounts that were charged off. The fitted exposure includes "
        "what they drew after they were seen, and so do the back-tests."
    )
    if config["loan"]["exposure"] == "learned":
        text += " The allowance leaves drawings out, and takes what is left of today's balance."
    columns["payment_rate"] = ("Their payment rate", PERCENT)
    return [*parts, text, table(tables["card_exposure"], columns)]


def _effects(tables: Tables) -> Section:
    if "scenario_effects" not in tables:
        return []
    return [
        heading("The scenario's effects"),
        "These terms are added to the model's monthly log odds.",
        table(tables["scenario_effects"], _SLOPES),
    ]
