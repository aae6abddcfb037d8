"""Refuses an allowance in which a downside scenario costs less than the base."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obligor.core.columns import ColumnBatch, category_key
from obligor.core.passes import Fit, through, total
from obligor.errors import ObligorError, suggest
from obligor.lending.book import BookAsOf
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.report.layout import listing

_DOWNSIDE = re.compile(r"advers|down|sever|stress|recess|depress|pessimis|wors|crisis|^bad", re.I)
_BASE = re.compile(r"base|central|consensus", re.I)
_ROUNDING = 1e-9  # Scenarios that the model cannot tell apart differ by no more than this share.


def _downsides(scenarios: Sequence[Scenario], stated: Sequence[str] | None) -> list[Scenario]:
    if stated is None:
        return [scenario for scenario in scenarios if _DOWNSIDE.search(scenario.name)]
    by_name = {category_key(scenario.name): scenario for scenario in scenarios}
    for name in stated:
        if category_key(name) not in by_name:
            raise ObligorError(f"macro.downside: no scenario is {name!r}.{suggest(name, by_name)}")
    return [by_name[category_key(name)] for name in stated]


def _with_one_series(base: Scenario, downside: Scenario, index: int) -> Scenario:
    values = base.economy.values.copy()
    values[:, index] = downside.economy.values[:, index]
    return Scenario(base.economy.names[index], 1.0, replace(base.economy, values=values))


def refuse_cheaper_downside(
    forecast: Forecast,
    book: BookAsOf,
    scenarios: Sequence[Scenario],
    losses: pd.DataFrame,
    stated: Sequence[str] | None,
) -> Fit[None]:
    """`losses` is the table of scenarios. Rows are read only to name the series at fault."""
    loss = dict(zip(losses["scenario"], losses["expected_loss"], strict=True))
    downsides = {scenario.name: scenario for scenario in _downsides(scenarios, stated)}
    others = [scenario for scenario in scenarios if scenario.name not in downsides]
    if not others or not downsides:
        return
    base = max(others, key=lambda scenario: (bool(_BASE.search(scenario.name)), scenario.weight))
    cheapest = downsides[min(downsides, key=loss.__getitem__)]
    least = loss[base.name] * (1 - _ROUNDING)
    if loss[cheapest.name] >= least:
        return
    alone = [_with_one_series(base, cheapest, index) for index in range(len(base.economy.names))]

    def sums(loans: ColumnBatch) -> np.ndarray:
        return np.array([forecast.totals(loans, [path])["expected_loss"].sum() for path in alone])

    by_series = yield from through(book.followed, total(sums))
    at_fault = [
        f"{path.name!r} ({own / loss[base.name] - 1:+.1%})"
        for path, own in zip(alone, by_series, strict=True)
        if own < least or own == by_series.min()
    ]
    raise ObligorError(
        f"macro: scenario {cheapest.name!r} costs {loss[cheapest.name]:,.0f}, less than "
        f"{base.name!r} at {loss[base.name]:,.0f}. The loss falls with its path of "
        f"{listing(at_fault)}. Check that path, or give the series' direction under `macro.signs`. "
        "If this scenario is no downside, list those that are under `macro.downside`."
    )
