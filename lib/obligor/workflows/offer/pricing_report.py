"""The offer report's sections on money: the rule, the rate card, the hurdle and realised profit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from obligor.algorithms.metrics.normal import Z_95
from obligor.report.charts import BLUE, GREY, ORANGE, chart, in_percent, in_thousands
from obligor.report.layout import PERCENT, RATE, WHOLE, Columns, Section, heading, listing, table
from obligor.report.sections import Tables

_TOLERANCE = 0.1  # A forecast that may miss by more needs a validator's attention.
_FEW_OFFERED = 0.5  # A policy that declines most applicants is seldom what was meant.
_UPPER_BOUND = (
    "Profit is an upper bound: nobody is taken to pay early, and defaults are spread evenly over "
    "the term. Set outcomes or lifetime to price with prepayment and the real timing."
)


def is_upper_bound(results: Mapping[str, Any]) -> bool:
    return results["pricing"]["timing"] == "unknown"


def rule_in_words(results: Mapping[str, Any], config: Mapping[str, Any]) -> str:
    pricing = results["pricing"]
    hurdle = (
        f"a yearly return of {pricing['hurdle_rate']:.2%} on the balance, after costs and losses"
    )
    if pricing["rule"] == "hurdle":
        why = "Nothing in the data shows how take-up falls with price"
        if results["has_take_up"]:
            why = "The withdrawn applications do not show that take-up falls with price"
        return (
            f"{why}, so profit was not maximised. Each rate is the lowest supported one that "
            f"clears {hurdle}, and is no lower than a safer applicant's."
        )
    source = "learned from the withdrawn applications"
    if pricing["rule"] == "elasticity":
        stated = config["pricing"]
        source = (
            f"assumed to be {stated['take_up']:.0%} at the median booked rate, with an elasticity "
            f"of {stated['elasticity']:g} there"
        )
    return f"Rates maximise expected profit, with take-up {source}. Each offer clears {hurdle}."


def money_limits(results: Mapping[str, Any], config: Mapping[str, Any]) -> Iterator[str]:
    pricing = results["pricing"]
    yield {
        "unknown": _UPPER_BOUND,
        "learned": "Loss and profit use monthly hazards of charge-off and payoff, learned from the "
        "training loans by age, term, rate and the joint fit's risk.",
        "lifetime": f"Loss and profit are by the lifetime run in {config['lifetime']}.",
    }[pricing["timing"]]
    yield f"Loss given default is {results['lgd']:.0%}."
    if shortfall := pricing["interest_shortfall"]:
        yield f"Loans pay {1 - shortfall:.1%} of their scheduled interest, as in training."
    if not results["has_take_up"]:
        yield "Volume, loss and profit are as if every offer were taken."


def findings(results: Mapping[str, Any], tables: Tables) -> Iterator[str]:
    if is_upper_bound(results):
        yield _UPPER_BOUND
    if results["pricing"]["offered"] < _FEW_OFFERED:
        yield f"Only {results['pricing']['offered']:.1%} of test applicants get an offer."
    for means in tables["repricing"].to_dict("records"):
        if means["pd_at_booked_rate"] > (1 + _TOLERANCE) * means["pd_at_offered_rate"]:
            yield (
                f"The offers' mean PD is {means['pd_at_offered_rate']:.1%} at their own rates, and "
                f"{means['pd_at_booked_rate']:.1%} at the rates that the same borrowers had. If "
                "those rates only reflected risk that the features do not show, the higher figure "
                "holds and the offers earn less than forecast. Add what the old prices were set "
                "by, such as a bureau score, to the features."
            )
    if len(profit := tables.get("profit", pd.DataFrame())):
        whole = profit.iloc[-1]
        miss = abs(whole["forecast_profit"] - whole["realised_profit"])
        if miss > max(_TOLERANCE * abs(whole["realised_profit"]), Z_95 * whole["standard_error"]):
            yield _profit_in_words(whole)


def _profit_in_words(whole: pd.Series) -> str:
    return (
        f"At their booked terms, {whole['loans']:,.0f} test loans were forecast to earn "
        f"{whole['forecast_profit']:,.0f} each, and earned {whole['realised_profit']:,.0f}. Chance "
        f"alone could make a gap of {Z_95 * whole['standard_error']:,.0f}."
    )


def _draw_card(axes: Axes, runs: pd.DataFrame, most_pd: float) -> None:
    for term, own in runs.groupby("term"):
        joined = own["pd_to"] == own["pd_from"].shift(-1)
        ends = [own["pd_from"], own["pd_to"], own["pd_to"].where(joined)]
        axes.plot(np.column_stack(ends).ravel(), own["rate"].repeat(3), label=f"{term:.0f} months")
    axes.set(xlabel="Personal PD", ylabel="Rate", xlim=(0, most_pd))
    axes.set(title=f"The rate for a loan of {runs['amount'].iloc[0]:,.0f}")
    in_percent(axes.xaxis)
    in_percent(axes.yaxis)
    axes.legend()


def _card(runs: pd.DataFrame, pds: pd.Series) -> Section:
    if runs.empty:
        return [
            "No supported offer keeps to the limits and clears the hurdle, so the card is empty."
        ]
    amounts = np.unique(runs["amount"])
    middle = runs[runs["amount"] == amounts[len(amounts) // 2]]
    parts: Section = [
        "For one amount and term, the rate depends on personal risk alone and never falls as that "
        "rises. The personal PD is the model's before the applicant's own offer is counted. A dash "
        "is no offer. The whole card is in tables/rate_card.csv.",
        chart("The rate card", _draw_card, middle, 1.05 * middle["pd_to"].max()),
    ]
    columns: Columns = {"pd": ("Personal PD", RATE)}
    columns |= {str(amount): (WHOLE(amount), RATE) for amount in amounts}
    for term, own in runs.groupby("term"):
        lines = []
        for personal_pd in pds:
            listed = own[(own["pd_from"] <= personal_pd) & (personal_pd < own["pd_to"])]
            rates = dict(zip(map(str, listed["amount"]), listed["rate"], strict=True))
            lines.append({"pd": personal_pd} | rates)
        if (rates_by_amount := pd.DataFrame(lines)).shape[1] > 1:
            parts += [heading(f"{term:.0f} months, by amount"), table(rates_by_amount, columns)]
    return parts


def _draw_hurdles(volume: Axes, money: Axes, hurdles: pd.DataFrame, chosen: float) -> None:
    volume.plot(hurdles["hurdle_rate"], hurdles["volume"], "o-", color=BLUE)
    volume.set(title="Lent, for each applicant")
    money.plot(hurdles["hurdle_rate"], hurdles["profit"], "o-", color=BLUE, label="Profit")
    money.plot(hurdles["hurdle_rate"], hurdles["loss"], "o-", color=ORANGE, label="Loss")
    money.set(title="Expected, for each applicant")
    money.legend()
    for axes in (volume, money):
        axes.axvline(chosen, color=GREY, linestyle="--")
        axes.set(xlabel="Hurdle rate (dashed: this run's)", ylim=(0, 1.05 * axes.get_ylim()[1]))
        in_percent(axes.xaxis)
        in_thousands(axes.yaxis)


def offers(results: Mapping[str, Any], tables: Tables, config: Mapping[str, Any]) -> Section:
    profit = "Profit, upper bound" if is_upper_bound(results) else "Expected profit"
    by_band: Columns = {
        "personal_pd": ("Personal PD", RATE),
        "applicants": ("Applicants", WHOLE),
        "offered": ("Offered", PERCENT),
        "best_amount": ("Mean amount", WHOLE),
        "best_term": ("Term", WHOLE),
        "best_rate": ("Rate", PERCENT),
        "best_pd": ("PD", RATE),
        "best_expected_loss": ("Expected loss", WHOLE),
        "best_expected_profit": (profit, WHOLE),
        "best_return": ("Yearly return", PERCENT),
    }
    by_hurdle: Columns = {
        "hurdle_rate": ("Hurdle rate", RATE),
        "offered": ("Offered", PERCENT),
        "mean_rate": ("Mean rate", RATE),
        "volume": ("Lent", WHOLE),
        "loss": ("Expected loss", WHOLE),
        "profit": (profit, WHOLE),
    }
    take_up = "Every offer is taken to be accepted, so a higher hurdle loses no customer here."
    if results["has_take_up"]:
        by_band["best_take_up"] = ("Take-up", PERCENT)
        take_up = "They allow for offers that are not taken."
    rule = [rule_in_words(results, config)]
    if config["lifetime"] or results["recipe"] != "joint":
        rule.append(
            "The model that values offers is not the one that ranks applicants, so those of one "
            "personal PD differ in value. Their rate is set for most of them, and one who does not "
            "clear the hurdle at that rate does not get that offer."
        )
    hurdles = tables["hurdles"]
    chosen = results["pricing"]["hurdle_rate"]
    return [
        " ".join(rule),
        heading("The offers made to the test sample"),
        table(tables["choices"], by_band),
        heading("The rate card"),
        *_card(tables["rate_card"], tables["choices"]["personal_pd"]),
        heading("As the hurdle moves"),
        f"Sums are for each test applicant, with or without an offer. {take_up}",
        chart("Volume, loss and profit", _draw_hurdles, hurdles, chosen, panels=2, height=2.6),
        table(hurdles, by_hurdle),
    ]


def _draw_profit(axes: Axes, bands: pd.DataFrame) -> None:
    x = bands["personal_pd"]
    margin = Z_95 * bands["standard_error"]
    label = "Realised, with 95% interval"
    axes.errorbar(x, bands["realised_profit"], margin, fmt="o", color=ORANGE, label=label)
    axes.plot(x, bands["forecast_profit"], "o-", color=BLUE, label="Forecast")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="Personal PD", ylabel="Profit for each loan")
    in_percent(axes.xaxis)
    axes.legend()


def realised_profit(tables: Tables, config: Mapping[str, Any]) -> Section:
    outcomes = config["outcomes"]
    if not outcomes:
        return ["The run sets no outcomes, so what the test loans earned is not known."]
    if not len(profit := tables.get("profit", pd.DataFrame())):
        return ["Too few test loans have a duration and a status to show what they earned."]
    whole = profit.iloc[-1]
    sentences = [_profit_in_words(whole)]
    stand_ins = {
        "interest": "interest is the schedule's",
        "charged_off": "the principal lost is the schedule's",
        "recovered": "recoveries follow the loss given default",
    }
    if assumed := [text for name, text in stand_ins.items() if not outcomes[name]]:
        sentences.append(f"Each loan ends as it really did, but {listing(assumed)}.")
    if whole["open"]:
        sentences.append(
            f"{whole['open']:.1%} of them have not ended or were sold, and their remaining months "
            "are forecast on both sides."
        )
    columns: Columns = {
        "band": ("Band", str),
        "personal_pd": ("Personal PD", RATE),
        "loans": ("Loans", WHOLE),
        "amount": ("Mean amount", WHOLE),
        "rate": ("Rate", PERCENT),
        "forecast_loss": ("Forecast loss", WHOLE),
        "realised_loss": ("Realised loss", WHOLE),
        "forecast_profit": ("Forecast profit", WHOLE),
        "realised_profit": ("Realised profit", WHOLE),
        "standard_error": ("Standard error", WHOLE),
    }
    drawn = chart("Forecast and realised profit", _draw_profit, profit[:-1], height=2.8)
    return [" ".join(sentences), drawn, table(profit, columns)]
