"""An 80% interval for the loss that follows a forecast.

Its variance has four parts: the hazards' parameters, which include the vintages and calendar months
not yet seen; the level of a modelled LGD; which loans happen to fail; and which scenario comes
about. The first is by the delta method. The interval is symmetric in logs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from obligor.algorithms.survival.grid import share
from obligor.algorithms.survival.hazard_model import LogisticHazards
from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.algorithms.survival.spells import EVENT
from obligor.algorithms.survival.time_effects import CALENDAR, VINTAGE, PathPrior
from obligor.core.blocks import in_sample
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, add, through, together, total
from obligor.core.reserved import HASH
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.forecast import Forecast, ProjectedLoans
from obligor.lending.forecasters import PayoffsAlive
from obligor.lending.lgd import LgdModel
from obligor.lending.scenarios import Scenario

_HALF_WIDTH = ndtri(0.9)  # In standard deviations, for 80%.
_SAMPLE_ROWS = 50_000  # The interval's relative width is as well measured on these as on all.
_USUAL_HISTORY = 48  # Months, for a model that keeps no record of its own.


class _Exposures(NamedTuple):
    """Sums over loans. A sensitivity is the loss's derivative by the log odds of a month."""

    by_scenario: np.ndarray
    """The expected loss."""
    chance_variance: float
    gradients: dict[int, np.ndarray]
    """By the parameters of each cause."""
    by_month_ahead: np.ndarray
    """The sensitivity to charge-offs, as is the next."""
    by_present_age: np.ndarray


def interval(loss: float, spread: float) -> tuple[float, float]:
    """From the standard deviation of the log of the loss."""
    factor = float(np.exp(_HALF_WIDTH * spread))
    return loss / factor, loss * factor


def open_sample(book: BookAsOf, sampled: float, rows: ColumnBatch) -> ColumnBatch:
    """This share of the open loans."""
    keys = rows.integer(HASH).view(np.uint64)
    return book.followed(rows.take(in_sample(keys, sampled)))


def sample_share(rows: int) -> float:
    return min(_SAMPLE_ROWS / rows, 1)


def logistic_models(forecast: Forecast) -> dict[int, LogisticHazards]:
    """By cause, the pooled models that know their own uncertainty.

    They speak for segments too, whose cycles would not average out.
    """
    pooled = forecast.grouped.pooled
    models = [pooled.charge_offs, pooled.payoffs] if isinstance(pooled, PayoffsAlive) else [pooled]
    logistic = [model for model in models if isinstance(model, LogisticHazards)]
    return {cause: model for model in logistic for cause in model.uncertainty}


def _path_variance(prior: PathPrior, sensitivity: np.ndarray) -> float:
    months = np.flatnonzero(sensitivity)
    return sensitivity[months] @ prior.covariance(months) @ sensitivity[months]


@dataclass(frozen=True)
class LossSpread:
    forecast: Forecast
    scenarios: Sequence[Scenario]
    horizon: int | None = None

    def _of_part(self, part: ProjectedLoans) -> tuple:
        flows = part.flows
        spells = part.spells
        economy = part.economy
        weight = part.scenario.weight
        expected = part.totals.expected_loss
        losses = flows.charge_off * part.lgd
        later = expected[:, None] - np.cumsum(losses, axis=1)
        gradients = {}
        for cause, model in logistic_models(self.forecast).items():
            hazard = model.conditional(cause, spells, losses.size // len(spells), economy)
            hazard = hazard.reshape(losses.shape)
            own = losses * (1 - hazard) if cause == EVENT else 0
            by_log_odds = (own - hazard * later).reshape(len(spells), -1)
            gradients[cause] = weight * model.gradient(cause, spells, by_log_odds, economy)
        sensitivity = weight * (losses - flows.defaults * later)
        months = np.arange(losses.shape[1]).clip(0, MAX_MONTHS)
        ages = part.loans.age.astype(int).clip(0, MAX_MONTHS)
        is_scenario = np.array([scenario is part.scenario for scenario in self.scenarios])
        exposures = _Exposures(
            by_scenario=expected.sum() * is_scenario,
            chance_variance=weight * (share(losses**2, flows.defaults).sum() - expected @ expected),
            gradients=gradients,
            by_month_ahead=np.bincount(months, sensitivity.sum(axis=0), MAX_MONTHS + 1),
            by_present_age=np.bincount(ages, sensitivity.sum(axis=1), MAX_MONTHS + 1),
        )
        return tuple(exposures)

    def sums(self, loans: ColumnBatch) -> tuple | None:
        """Of open loans."""
        summed = None
        for part in self.forecast.parts(loans, self.scenarios, self.horizon):
            summed = add(summed, self._of_part(part))
        return summed

    def of(self, sums: tuple | None, charge_offs: float, sampled: float = 1.0) -> float:
        """The standard deviation of the log of the loss, from `sums` over this share of the loans.

        A model without effects of time gets their usual risk, and one that does not know its own
        sampling error gets that of a count of `charge_offs`.
        """
        if sums is None:
            return 0.0
        exposures = _Exposures(*sums)
        weights = np.array([scenario.weight for scenario in self.scenarios])
        loss = weights @ exposures.by_scenario
        if loss <= 0:
            return 0.0
        variance = weights @ (exposures.by_scenario - loss) ** 2
        variance += sampled * exposures.chance_variance
        if isinstance(lgd := self.forecast.lgd, LgdModel) and lgd.mean:
            variance += (loss * lgd.mean_error / lgd.mean) ** 2
        models = logistic_models(self.forecast)
        for cause, model in models.items():
            variance += model.uncertainty[cause].variance(exposures.gradients[cause])
        if not models:
            variance += loss**2 / max(charge_offs, 1)
        if not (models and models[EVENT].calendar):
            # The fitted level is the history's, so only the departure from that is at risk.
            ahead = exposures.by_month_ahead
            past = np.full(_USUAL_HISTORY, -ahead.sum() / _USUAL_HISTORY)
            variance += _path_variance(CALENDAR, np.append(past, ahead))
        if not (models and models[EVENT].vintage):
            variance += _path_variance(VINTAGE, exposures.by_present_age)
        return float(np.sqrt(np.log1p(variance / loss**2)))


def count_charge_offs(book: BookAsOf) -> Fit[int]:
    def count(rows: ColumnBatch) -> int:
        return int((rows.number(columns.STATUS) == columns.CHARGED_OFF).sum())

    return (yield from through(book.histories, total(count))) or 0


def loss_spread(
    forecast: Forecast, book: BookAsOf, scenarios: Sequence[Scenario], rows: int
) -> Fit[float]:
    """The standard deviation of the log of the open loans' loss, in one pass over these rows."""
    spread = LossSpread(forecast, scenarios)
    sampled = sample_share(rows)
    fits = {
        "sums": through(lambda block: open_sample(book, sampled, block), total(spread.sums)),
        "charge_offs": count_charge_offs(book),
    }
    sums, charge_offs = (yield from together(fits)).values()
    return spread.of(sums, charge_offs, sampled)
