"""What the first page says of how far the allowance can be trusted."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.survival.spells import EVENT
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, loans_of, term_of
from obligor.report.layout import listing
from obligor.workflows.lifetime.backtest import HELD_OUT
from obligor.workflows.lifetime.interval import logistic_models
from obligor.workflows.lifetime.model import LifetimeModel

Tables = Mapping[str, pd.DataFrame]

_FAR = 1.25  # A forecast this many times too high or too low would change a booked figure.
_CHANCE = 2.5
"""Over the root of the charge-offs: two standard errors of their principal, whose sizes vary."""
_FEW_CHARGE_OFFS = 200  # With fewer, chance alone moves the level by over 7%.
_FEW_OF_TERM = 50  # And that of one term by over 14%.
_MATERIAL = 0.1  # A share of the balance, or of the loss.
_SHORT_HISTORY = 36  # Months: less cannot show even half of a credit cycle.


def _is_far(ratio: pd.Series) -> pd.Series:
    return (ratio > _FAR) | (ratio < 1 / _FAR)


def _by_term(rows: ColumnBatch, values: np.ndarray) -> dict[float, float]:
    terms, index = np.unique(term_of(rows), return_inverse=True)
    return dict(zip(terms.tolist(), np.bincount(index, values).tolist(), strict=True))


def thin_history(book: BookAsOf, first_month: float) -> Fit[list[str]]:
    def charge_offs(rows: ColumnBatch) -> dict[float, float]:
        return _by_term(rows, rows.number(columns.STATUS) == columns.CHARGED_OFF)

    fits = {
        "charge_offs": through(book.histories, total(charge_offs)),
        "balances": through(
            book.followed, total(lambda rows: _by_term(rows, loans_of(rows, 1.0).owed()))
        ),
    }
    events, balances = (sums or {} for sums in (yield from together(fits)).values())
    findings = []
    if (months := min(book.month, book.last_month) - first_month) < _SHORT_HISTORY:
        findings.append(f"The history is thin: its {months:.0f} months cannot show a credit cycle.")
    if (count := sum(events.values())) < _FEW_CHARGE_OFFS:
        return [*findings, f"The history is thin: it has only {count:.0f} charge-offs."]
    whole = sum(balances.values())
    for term, balance in sorted(balances.items()):
        if events.get(term, 0) < _FEW_OF_TERM and balance > _MATERIAL * whole:
            kind = "Revolving accounts" if np.isinf(term) else f"Loans of {term:g} months"
            findings.append(
                f"{kind} are {balance / whole:.0%} of the balance, but have had only "
                f"{events.get(term, 0):.0f} charge-offs. Their forecast rests on the other terms."
            )
    return findings


def _of_champion(results: Mapping[str, Any], tables: Tables) -> pd.DataFrame:
    """Its lines of the back-tests."""
    if "backtest" not in tables:
        return pd.DataFrame(columns=["date", "ratio", "months"])
    tested = tables["backtest"]
    return tested[tested["model"] == results["model"]].dropna(subset="ratio")


def _described(tested: pd.DataFrame) -> str:
    """A holdout is never called a back-test: it shares its months with the training rows."""
    lines = tested.to_dict("records")
    if lines[0]["date"] == HELD_OUT:
        return (
            f"On held-out loans of the same period, the forecast was {lines[0]['ratio']:.2f} times "
            f"the principal lost in their first {lines[0]['months']} months."
        )
    ratios = [f"{line['ratio']:.2f} ({line['date']}, {line['months']} months on)" for line in lines]
    return f"In back-tests, forecast over actual principal lost was {listing(ratios)}."


def assurance(results: Mapping[str, Any], tables: Tables) -> str:
    """The summary's sentences on the interval and the tests."""
    text = (
        f" An 80% interval for the loss is {results['allowance_low']:,.0f} to "
        f"{results['allowance_high']:,.0f}."
    )
    tested = _of_champion(results, tables)
    return f"{text} {_described(tested)}" if len(tested) else text


def _failed_tests(results: Mapping[str, Any], tables: Tables) -> Iterator[str]:
    tested = _of_champion(results, tables)
    if not (tested["date"] != HELD_OUT).any():
        yield (
            "The model has no back-test at a past date, so nothing shows that it holds for later "
            "vintages or another economy."
        )
    if len(tested):
        beyond_chance = np.log(tested["ratio"]).abs() > _CHANCE / np.sqrt(tested["actual_events"])
        if len(failed := tested[_is_far(tested["ratio"]) & beyond_chance]):
            yield f"The model failed a test. {_described(failed)}"


def _far_challengers(results: Mapping[str, Any], tables: Tables) -> Iterator[str]:
    rates = tables["challengers"].set_index("model")["loss_rate"]
    ratios = rates / rates[results["model"]]
    if far := [f"{ratio:.2f} for {name}" for name, ratio in ratios[_is_far(ratios)].items()]:
        yield f"The challengers are far apart: their loss over the model's is {listing(far)}."


def _idle_series(model: LifetimeModel) -> Iterator[str]:
    if hazards := logistic_models(model.forecast).get(EVENT):
        slopes = hazards.parts[0].slopes[len(hazards.names) :]
        for name, slope in zip(hazards.macro_names, slopes, strict=True):
            if slope == 0:
                yield (
                    f"The history shows no effect of {name} in the direction allowed, so no "
                    "scenario moves charge-offs through it. Consider an overlay."
                )


def model_findings(model: LifetimeModel, results: Mapping[str, Any], tables: Tables) -> list[str]:
    """Those of a run that fitted its model."""
    findings = [*_failed_tests(results, tables), *_far_challengers(results, tables)]
    if (beyond := results["share_beyond_observed_ages"]) > _MATERIAL:
        findings.append(f"{beyond:.0%} of the loss is at ages that its term has never reached.")
    return [*findings, *_idle_series(model)]
