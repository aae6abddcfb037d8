"""Each survival model as a forecaster: each coming month's charge-off and payoff."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from obligor.algorithms.survival.boosted_hazards import fit_boosted_hazards
from obligor.algorithms.survival.cox import Cox, fit_cox
from obligor.algorithms.survival.fitted import FittedSurvival, exit_probabilities
from obligor.algorithms.survival.forest import SurvivalTrees, fit_survival_forest
from obligor.algorithms.survival.hazards import fit_logistic_hazards
from obligor.algorithms.survival.months import MAX_MONTHS, MacroSeries, MonthlyModel
from obligor.algorithms.survival.spells import CENSORED, COMPETING, Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings import survival

_TAIL_MONTHS = 6  # One month's hazard is too noisy to hold for years.
_LEAST_AT_RISK = 50  # An age with fewer loans at risk counts as past the data.


def from_subdistribution(hazard: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """Monthly probabilities, from a charge-off hazard that counts paid-off loans as still at risk.

    Each month's charge-offs are divided by the share that is really open, not by 1 - F.
    """
    probabilities = np.zeros((2, *hazard.shape))
    not_charged_off, alive = np.ones((2, len(hazard)))
    for month in range(hazard.shape[1]):
        charged_off = not_charged_off * hazard[:, month]
        probabilities[0, :, month] = probability = np.minimum(
            charged_off / np.maximum(alive, 1e-300), 1
        )
        probabilities[1, :, month] = (1 - probability) * payoff[:, month]
        not_charged_off -= charged_off
        alive *= 1 - probabilities[:, :, month].sum(axis=0)
    return probabilities


def _from_age(probabilities: np.ndarray, skipped: np.ndarray, months: int) -> np.ndarray:
    """The last month's probabilities hold beyond the last month."""
    month = np.minimum(skipped.astype(int)[:, None] + np.arange(months), probabilities.shape[2] - 1)
    return np.take_along_axis(probabilities, month[None], axis=2)


class _DescribedByChargeOffs:
    charge_offs: FittedSurvival

    def summary(self) -> pd.DataFrame:
        return self.charge_offs.summary()

    @property
    def notes(self) -> tuple[str, ...]:
        return self.charge_offs.notes


@stored("payoffs_alive")
@dataclass(frozen=True)
class PayoffsAlive(_DescribedByChargeOffs):
    charge_offs: MonthlyModel
    payoffs: MonthlyModel
    first_age: float | None
    """Where the paths start. None: at the snapshot."""

    def probabilities(self, spells: Spells, months: int, economy: MacroSeries) -> np.ndarray:
        first = spells.start if self.first_age is None else np.minimum(spells.start, self.first_age)
        skipped = spells.start - first
        early = replace(spells, start=first)
        span = int(skipped.max()) + months
        hazard = self.charge_offs.conditional(1, early, span, economy)
        payoff = self.payoffs.conditional(2, early, span, economy)
        return _from_age(from_subdistribution(hazard, payoff), skipped, months)


def _on_clock(from_snapshots: bool, spells: Spells) -> Spells:
    """With a snapshot's columns, time runs from the snapshot, and age is one more column."""
    if not from_snapshots:
        return spells
    x = np.vstack([spells.x.T, spells.start]).T
    age = spells.start
    return replace(spells, x=x, start=age * 0, stop=spells.stop - age, term=spells.term - age)


@stored("clocked")
@dataclass(frozen=True)
class ContinuousHazards(_DescribedByChargeOffs):
    """Cox, Fine-Gray or a forest. Past `last_month`, the mean of the months before it holds."""

    charge_offs: Cox | SurvivalTrees
    payoffs: Cox | None
    subdistribution: bool
    from_snapshots: bool
    last_month: int

    def _rates(self, model: Cox | SurvivalTrees | None, spells: Spells) -> np.ndarray:
        months = np.arange(self.last_month + 1.0)
        if model is None:
            return np.zeros((len(spells), self.last_month))
        if isinstance(model, Cox):
            steps = np.diff(model.baseline[model.grid.slot(0, months)])
            return np.outer(model.relative_hazard(spells), steps)
        probabilities = model.bin_probabilities(spells)
        either = probabilities.sum(axis=0).clip(1e-12, 1 - 1e-6)
        per_month = probabilities / either * -np.log1p(-either) / np.diff(model.edges)
        time_bin = np.searchsorted(model.edges, months[1:]) - 1
        return per_month[..., time_bin.clip(0, len(model.edges) - 2)]

    def probabilities(self, spells: Spells, months: int, economy: MacroSeries) -> np.ndarray:
        spells = _on_clock(self.from_snapshots, spells)
        rates = self._rates(self.charge_offs, spells)
        if rates.ndim == 2:
            rates = np.array([rates, self._rates(self.payoffs, spells)])
        beyond = max(int(spells.start.max()) + months - self.last_month, 0)
        tail = rates[..., -_TAIL_MONTHS:].mean(axis=2, keepdims=True)
        rates = np.concatenate(
            [rates, np.repeat(tail, beyond if self.subdistribution else 1, axis=2)], axis=2
        )
        if self.subdistribution:
            return _from_age(from_subdistribution(*-np.expm1(-rates)), spells.start, months)
        return exit_probabilities(_from_age(rates, spells.start, months))


Hazards: TypeAlias = MonthlyModel | PayoffsAlive | ContinuousHazards


def kept_alive(month: float, lag: int, spells: Spells) -> Spells:
    """Paid-off loans stay at risk until this calendar month, or until no charge-off could come."""
    paid = spells.status == COMPETING
    last = np.minimum(spells.term + lag - 1, MAX_MONTHS / 2)
    stop = np.where(
        paid, np.maximum(spells.stop, np.fmin(month - spells.origin, last)), spells.stop
    )
    return replace(spells, stop=stop, status=np.where(paid, CENSORED, spells.status))


def _by_month(ages: np.ndarray) -> np.ndarray:
    return np.bincount(ages.clip(0, MAX_MONTHS).astype(int), minlength=MAX_MONTHS + 1)


def before_maturity(from_snapshots: bool, spells: Spells) -> Spells:
    """Cox and forests know nothing of the rush of payoffs at each loan's own term."""
    spells = _on_clock(from_snapshots, spells)
    return spells.censored_at(spells.term - 1)


@dataclass(frozen=True)
class HazardFitter:
    """Fits each survival model to one book. `lending.registry` gives the methods their names."""

    economy: MacroSeries
    from_snapshots: bool
    keyed: bool
    lag: int
    month: float
    """The last that is known, or infinity."""
    payoffs_alive: bool

    def logistic_hazards(
        self, schema: TrainingSchema, settings: survival.LogisticHazardSettings
    ) -> Fit[Hazards]:
        fit = partial(fit_logistic_hazards, schema, settings)
        return self._monthly(partial(fit, keyed=self.keyed and self.from_snapshots))

    def boosted_hazards(
        self, schema: TrainingSchema, settings: survival.BoostedHazardSettings
    ) -> Fit[Hazards]:
        return self._monthly(partial(fit_boosted_hazards, schema, settings))

    def cox(self, schema: TrainingSchema, settings: survival.CoxSettings) -> Fit[Hazards]:
        """Also Fine-Gray, by the settings' class. Payoffs have a plain Cox model either way."""
        clustered = settings.model_copy(update={"robust": settings.robust or self.from_snapshots})
        plain = survival.CoxSettings(**settings.model_dump() | {"cause": 2, "robust": False})
        return self._continuous(
            schema,
            partial(fit_cox, settings=clustered, keyed=self.keyed),
            partial(fit_cox, settings=plain),
            subdistribution=isinstance(settings, survival.FineGraySettings),
        )

    def survival_forest(
        self, schema: TrainingSchema, settings: survival.SurvivalForestSettings
    ) -> Fit[Hazards]:
        return self._continuous(schema, partial(fit_survival_forest, settings=settings))

    def _monthly(self, fit: Callable[..., Fit[MonthlyModel]]) -> Fit[Hazards]:
        fit = partial(fit, self.economy, self.from_snapshots)
        if not self.payoffs_alive:
            return (yield from fit())
        fits = {
            "charge_offs": through(partial(kept_alive, self.month, self.lag), fit(causes=(1,))),
            "payoffs": fit(causes=(2,)),
            "starts": total(lambda spells: _by_month(spells.start)),
        }
        charge_offs, payoffs, starts = (yield from together(fits)).values()
        first_age = None if self.from_snapshots else float(np.flatnonzero(starts)[0])
        return PayoffsAlive(charge_offs, payoffs, first_age)

    def _continuous(
        self,
        schema: TrainingSchema,
        fit_charge_offs: Callable[[TrainingSchema], Fit[Cox | SurvivalTrees]],
        fit_payoffs: Callable[[TrainingSchema], Fit[Cox]] | None = None,
        subdistribution: bool = False,
    ) -> Fit[Hazards]:
        view = partial(before_maturity, self.from_snapshots)
        counting = total(
            lambda spells: (_by_month(spells.stop), (spells.status == COMPETING).sum())
        )
        counts = yield from through(view, counting)
        if counts is None:
            raise ObligorError("No loan has a month before its maturity, so nothing can be fitted.")
        stops, payoffs = counts
        schema = TrainingSchema((*schema.names, *["(age)"] * self.from_snapshots), int(stops.sum()))
        at_risk = np.cumsum(stops[::-1])[::-1]
        last = max(int(np.flatnonzero(at_risk >= min(_LEAST_AT_RISK, schema.rows / 2))[-1]), 1)
        fits: dict[str, Fit[Any]] = {"charge_offs": fit_charge_offs(schema)}
        if fit_payoffs and payoffs:
            fits["payoffs"] = fit_payoffs(schema)
        models = yield from through(view, together(fits))
        return ContinuousHazards(
            models["charge_offs"], models.get("payoffs"), subdistribution, self.from_snapshots, last
        )
