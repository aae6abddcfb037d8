"""The book's own curves, with no model: in all, by vintage, and under each treatment of payoffs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.survival.curves import fit_curves
from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.algorithms.survival.spells import COMPETING, Spells
from obligor.core.calendar import month_name
from obligor.core.passes import Fit, View, through, together
from obligor.lending.book import BookAsOf, spells_of
from obligor.lending.forecasters import kept_alive
from obligor.settings.survival import CurveSettings

_QUARTERLY_UP_TO = 36  # Months of history, which make too few years to compare.
_LEAST_AT_RISK = 20  # With fewer loans, one charge-off moves a curve by over five points.


class Vintages:
    """Years of origination, or quarters in a short history."""

    def __init__(self, first: float, last: float, step: int = 1) -> None:
        self.step = step
        self.names: tuple[str, ...] = ()
        if np.isfinite(first):
            self.width = 3 if last - first <= _QUARTERLY_UP_TO else 12
            self.first = first // self.width
            starts = np.arange(self.first, last // self.width + 1) * self.width
            self.names = tuple(map(self._name, starts))

    def _name(self, month: float) -> str:
        year, dash, _ = month_name(month).partition("-")
        if not dash or month < 0:
            return f"from {'month' if self.step == 1 else 'quarter'} {month / self.step:g}"
        return year if self.width == 12 else f"{year} Q{month % 12 // 3 + 1:.0f}"

    def index(self, origin: np.ndarray) -> np.ndarray:
        if not self.names:
            return np.zeros(len(origin), int)
        return (origin // self.width - self.first).clip(0, len(self.names) - 1).astype(int)


def book_curves(book: BookAsOf, vintages: Vintages) -> Fit[dict[str, pd.DataFrame]]:
    def by_vintage(spells: Spells) -> Spells:
        return replace(spells, stratum=vintages.index(spells.origin))

    def censored(spells: Spells) -> Spells:
        return replace(spells, status=spells.status % COMPETING)

    views: dict[str, View] = {
        "censored at payoff": censored,
        "alive for ever": partial(kept_alive, np.inf, MAX_MONTHS),
    }
    if vintages.names:
        views["alive until the snapshot"] = partial(
            kept_alive, min(book.month, book.last_month), MAX_MONTHS
        )
    fits = {name: through(view, fit_curves((), CurveSettings())) for name, view in views.items()}
    fits["a competing risk"] = through(by_vintage, fit_curves(vintages.names, CurveSettings()))
    on_spells = through(partial(spells_of, Design(())), together(fits))
    treatments = yield from through(book.histories, on_spells)

    curves = treatments["a competing risk"].summary()
    steady = curves.loc[(curves["group"] == "all") & (curves["at_risk"] >= _LEAST_AT_RISK), "time"]
    age = steady.max()
    rates = []
    for name, treatment in treatments.items():
        whole = treatment.summary().query("group == 'all'")
        rates.append((name, age, whole.loc[whole["time"] <= age, "incidence"].max()))
    return {
        "curves": curves[curves["at_risk"] >= _LEAST_AT_RISK].rename(columns={"group": "vintage"}),
        "payoff_treatments": pd.DataFrame(rates, columns=["payoffs", "age", "default_rate"]),
    }
