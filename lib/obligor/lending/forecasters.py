"""Each survival model as a forecaster: the monthly chances of charge-off and payoff from now on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.survival.boosted_hazards import fit_boosted_hazards
from obligor.algorithms.survival.cox import Cox, fit_cox
from obligor.algorithms.survival.fitted import chances_of
from obligor.algorithms.survival.forest import SurvivalTrees, fit_survival_forest
from obligor.algorithms.survival.hazards import fit_logistic_hazards
from obligor.algorithms.survival.months import MAX_MONTHS, Economy, MonthlyModel
from obligor.algorithms.survival.spells import CENSORED, COMPETING, Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings import survival
from obligor.settings.base import Settings

_TAIL_MONTHS, _LEAST_AT_RISK = 6, 50


def from_subdistribution(hazard: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """Monthly chances, from a charge-off hazard that counts paid-off loans as still at risk.

    Each month's charge-offs are divided by the share that is really open, not by 1 - F.
    """
    chances = np.zeros((2, *hazard.shape))
    not_charged_off, alive = np.ones((2, len(hazard)))
    for month in range(hazard.shape[1]):
        charged_off = not_charged_off * hazard[:, month]
        chances[0, :, month] = chance = np.minimum(charged_off / np.maximum(alive, 1e-300), 1)
        chances[1, :, month] = (1 - chance) * payoff[:, month]
        not_charged_off -= charged_off
        alive *= 1 - chances[:, :, month].sum(axis=0)
    return chances


def _from_age(chances: np.ndarray, skipped: np.ndarray, months: int) -> np.ndarray:
    """The last month's chances hold beyond the last month."""
    month = np.minimum(skipped.astype(int)[:, None] + np.arange(months), chances.shape[2] - 1)
    return np.take_along_axis(chances, month[None], axis=2)


class _Wrapper:
    @property
    def described(self) -> Any:
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        return self.described.summary()

    @property
    def notes(self) -> tuple[str, ...]:
        return self.described.notes


@stored("payoffs_alive")
@dataclass(frozen=True)
class PayoffsAlive(_Wrapper):
    charge_offs: MonthlyModel
    payoffs: MonthlyModel
    first_age: float | None
    """Where the paths start. None: at the snapshot."""

    @property
    def described(self) -> MonthlyModel:
        return self.charge_offs

    def chances(self, spells: Spells, months: int, economy: Economy) -> np.ndarray:
        first = spells.start if self.first_age is None else np.minimum(spells.start, self.first_age)
        skipped, early = spells.start - first, replace(spells, start=first)
        span = int(skipped.max()) + months
        hazard = self.charge_offs.conditional(1, early, span, economy)
        payoff = self.payoffs.conditional(2, early, span, economy)
        return _from_age(from_subdistribution(hazard, payoff), skipped, months)


def _on_clock(from_snapshots: bool, spells: Spells) -> Spells:
    """With a snapshot's columns, time runs from the snapshot, and age is one more column."""
    if not from_snapshots:
        return spells
    x, age = np.vstack([spells.x.T, spells.start]).T, spells.start
    return replace(spells, x=x, start=age * 0, stop=spells.stop - age, term=spells.term - age)


@stored("clocked")
@dataclass(frozen=True)
class Clocked(_Wrapper):
    """Cox, Fine-Gray or a forest. Past `last_month`, the mean of the months before it holds."""

    charge_offs: Cox | SurvivalTrees
    payoffs: Cox | None
    subdistribution: bool
    from_snapshots: bool
    last_month: int

    @property
    def described(self) -> Cox | SurvivalTrees:
        return self.charge_offs

    def _rates(self, model: Cox | SurvivalTrees | None, spells: Spells) -> np.ndarray:
        months = np.arange(self.last_month + 1.0)
        if model is None:
            return np.zeros((len(spells), self.last_month))
        if isinstance(model, Cox):
            steps = np.diff(model.baseline[model.grid.slot(0, months)])
            return np.outer(model.relative_hazard(spells), steps)
        chances = model.bin_chances(spells)
        either = chances.sum(axis=0).clip(1e-12, 1 - 1e-6)
        per_month = chances / either * -np.log1p(-either) / np.diff(model.edges)
        return per_month[
            ..., (np.searchsorted(model.edges, months[1:]) - 1).clip(0, len(model.edges) - 2)
        ]

    def chances(self, spells: Spells, months: int, economy: Economy) -> np.ndarray:
        spells = _on_clock(self.from_snapshots, spells)
        rates = self._rates(self.charge_offs, spells)
        if rates.ndim == 2:
            rates = np.array([rates, self._rates(self.payoffs, spells)])
        span = (
            max(int(spells.start.max()) + months - self.last_month, 0)
            if self.subdistribution
            else 1
        )
        tail = rates[..., -_TAIL_MONTHS:].mean(axis=2, keepdims=True)
        rates = np.concatenate([rates, np.repeat(tail, span, axis=2)], axis=2)
        if self.subdistribution:
            return _from_age(from_subdistribution(*-np.expm1(-rates)), spells.start, months)
        return chances_of(_from_age(rates, spells.start, months))


@dataclass(frozen=True)
class Setting:
    """What a forecaster is told about its book."""

    economy: Economy
    from_snapshots: bool
    keyed: bool
    lag: int
    month: float
    """The last that is known, or infinity."""


def kept_alive(month: float, lag: int, spells: Spells) -> Spells:
    """Paid-off loans stay at risk until this calendar month, or until no charge-off could come."""
    paid, last = spells.status == COMPETING, np.minimum(spells.term + lag - 1, MAX_MONTHS / 2)
    stop = np.where(
        paid, np.maximum(spells.stop, np.fmin(month - spells.origin, last)), spells.stop
    )
    return replace(spells, stop=stop, status=np.where(paid, CENSORED, spells.status))


def fit_forecaster(
    shape: TrainingSchema, settings: Settings, book: Setting, alive: bool = False
) -> Fit[Any]:
    if isinstance(settings, survival.LogisticHazardSettings):
        monthly: Any = partial(fit_logistic_hazards, keyed=book.keyed and book.from_snapshots)
    elif isinstance(settings, survival.BoostedHazardSettings):
        monthly = fit_boosted_hazards
    else:
        return (yield from _fit_clocked(shape, settings, book))
    fit = partial(monthly, shape, settings, book.economy, book.from_snapshots)
    if not alive:
        return (yield from fit())
    found = yield from together(
        {
            "charge_offs": through(partial(kept_alive, book.month, book.lag), fit(causes=(1,))),
            "payoffs": fit(causes=(2,)),
            "starts": total(lambda spells: _by_month(spells.start)),
        }
    )
    first_age = None if book.from_snapshots else float(np.flatnonzero(found["starts"])[0])
    return PayoffsAlive(found["charge_offs"], found["payoffs"], first_age)


def _by_month(ages: np.ndarray) -> np.ndarray:
    return np.bincount(ages.clip(0, MAX_MONTHS).astype(int), minlength=MAX_MONTHS + 1)


def before_maturity(from_snapshots: bool, spells: Spells) -> Spells:
    """Cox and forests know nothing of the rush of payoffs at each loan's own term."""
    spells = _on_clock(from_snapshots, spells)
    return spells.censored_at(spells.term - 1)


def _fit_clocked(shape: TrainingSchema, settings: Any, book: Setting) -> Fit[Clocked]:
    def fit() -> Fit[Clocked]:
        counts = yield from total(
            lambda spells: (_by_month(spells.stop), (spells.status == COMPETING).sum())
        )
        if counts is None:
            raise ObligorError(
                "No loan has a month before its maturity, so there is nothing to fit."
            )
        stops, payoffs = counts
        own = TrainingSchema((*shape.names, *["(age)"] * book.from_snapshots), int(stops.sum()))
        at_risk = np.cumsum(stops[::-1])[::-1]
        last = max(int(np.flatnonzero(at_risk >= min(_LEAST_AT_RISK, own.rows / 2))[-1]), 1)
        if isinstance(settings, survival.SurvivalForestSettings):
            fits: dict[int, Fit[Any]] = {1: fit_survival_forest(own, settings)}
        else:
            update = {"cause": 1, "robust": settings.robust or book.from_snapshots}
            fits = {1: fit_cox(own, settings.model_copy(update=update), keyed=book.keyed)}
            if payoffs:
                plain = settings.model_dump() | {"cause": 2, "robust": False}
                fits[2] = fit_cox(own, survival.CoxSettings(**plain))
        found = yield from together(fits)
        subdistribution = isinstance(settings, survival.FineGraySettings)
        return Clocked(found[1], found.get(2), subdistribution, book.from_snapshots, last)

    return through(partial(before_maturity, book.from_snapshots), fit())
