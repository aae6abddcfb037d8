"""From how booked loans ended: when loans default and prepay, and what each really earned."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from obligor.algorithms.preprocessing.design import Design, Number
from obligor.algorithms.survival.groups import Grouped
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.errors import ObligorError
from obligor.lending import book
from obligor.lending.arrears import with_arrears
from obligor.lending.book import CHARGED_OFF, OPEN, STATUS, STOP, BookAsOf, spells_of, term_of
from obligor.lending.cash_flows import CashRules
from obligor.lending.forecast import Forecast
from obligor.lending.forecasters import HazardFitter
from obligor.lending.offer_money import RISK, LearnedHazards, Money, MoneyModel, project
from obligor.lending.registry import FORECASTERS

INTEREST = "_obligor_interest"
"""All that a loan has paid besides principal, or NaN."""
_HAZARD_INPUTS = Design((Number(RISK), Number(book.RATE)))
"""The rate is there in its own right because dear loans are refinanced sooner."""
_MOST_OUTLIVING = 0.25  # Extensions take a few loans past their term, and a wrong unit most.


class _AsItHappened:
    """Hazards that end each loan when and how it really ended. An open loan stops at its age."""

    design = Design((Number(STOP), Number(STATUS)))

    def probabilities(self, spells: Spells, months: int, economy: MacroSeries) -> np.ndarray:
        stop, status = spells.x.T[:, :, None]
        ends = np.arange(1, months + 1) == stop
        return np.array([ends & (status == CHARGED_OFF), ends & (status != CHARGED_OFF)], float)


def with_history(lag: int, loans: ColumnBatch) -> ColumnBatch:
    """Of new loans with a final age and status: those seen for a month or more, as a book.

    One that ended after its schedule did is taken to end with it, or its loss would be missed.
    """
    loans = loans.take((loans.number(STOP) > 0) & ~np.isnan(loans.number(STATUS)))
    ones = np.ones(len(loans))
    return loans.with_numbers(
        **{
            STOP: np.minimum(loans.number(STOP), term_of(loans) + lag - 1),
            STATUS: book.observed_status(loans),
            book.START: 0 * ones,
            book.UNTIL: np.nan * ones,
            book.LANDMARK: ones,
            book.FIRST: ones,
        }
    )


def _as_it_happened(loans: ColumnBatch, rules: CashRules, lgd: np.ndarray) -> Money:
    forecast = Forecast(_AsItHappened.design, Grouped(_AsItHappened()), rules, None)
    return project(forecast, loans.with_numbers(**{book.LGD: lgd}))


class _Cash(NamedTuple):
    """Each loan's sums so far. The schedule stands in for any that the data does not state."""

    scheduled_interest: np.ndarray
    interest: np.ndarray
    scheduled_loss: np.ndarray
    principal_lost: np.ndarray

    @staticmethod
    def of(loans: ColumnBatch, lag: int) -> "_Cash":
        bare = _as_it_happened(loans, CashRules(lag), np.ones(len(loans)))
        interest = bare.value + bare.loss
        received = loans.number(INTEREST)
        lost = loans.number(book.LOST)
        return _Cash(
            interest,
            np.where(np.isnan(received), interest, received),
            bare.loss,
            np.where(np.isnan(lost) | (bare.loss == 0), bare.loss, lost),
        )


def _outliving(lag: int, loans: ColumnBatch) -> np.ndarray:
    repaid = loans.take(loans.number(STATUS) == book.PAID_OFF)
    return np.array([(repaid.number(STOP) > term_of(repaid) + lag).sum(), len(repaid)])


def _book_sums(lag: int, loans: ColumnBatch) -> dict[str, float]:
    cash = _Cash.of(loans, lag)
    failed = loans.number(STATUS) == CHARGED_OFF
    stated = ~np.isnan(loans.number(INTEREST))
    return {
        "loans": len(loans),
        "charge_offs": failed.sum(),
        "lost": cash.principal_lost.sum(),
        "recovered": np.nansum(loans.number(book.RECOVERED)[failed]),
        "interest_due": cash.scheduled_interest[stated].sum(),
        "interest": cash.interest[stated].sum(),
    }


def fit_hazards(rules: CashRules, lgd: float | None) -> Fit[LearnedHazards]:
    """Runs on new loans with a final age and status. If `lgd` is None, recoveries give it."""
    seen = partial(with_history, rules.lag)
    first: dict[str, Fit] = {
        "outliving": total(_outliving, rules.lag),
        "sums": through(seen, total(_book_sums, rules.lag)),
        "rules": through(seen, with_arrears(BookAsOf(np.inf, np.inf, False, rules.lag), rules)),
    }
    (outliving, repaid), sums, rules = (yield from together(first)).values()
    if not sums or not sums["charge_offs"]:
        raise ObligorError(
            "outcomes: no training loan has both a duration and a status that "
            "`statuses.charged_off` lists, so the timing of default cannot be learned."
        )
    if outliving > _MOST_OUTLIVING * repaid:
        raise ObligorError(
            f"outcomes: {outliving:,} of {repaid:,} repaid loans outlived their term. Durations "
            "and terms must both be in months."
        )
    forecaster = FORECASTERS["logistic_hazards"]
    fitter = HazardFitter(MacroSeries(), False, False, rules.lag, np.inf, False)
    schema = TrainingSchema(("log odds", "rate"), int(sums["loans"]))
    fitting = forecaster.fit(fitter, schema, forecaster.settings())
    hazards = yield from through(seen, through(partial(spells_of, _HAZARD_INPUTS), fitting))
    if lgd is None:
        lgd = float(max(1 - sums["recovered"] / (sums["lost"] or 1), 0))
    shortfall = 1 - sums["interest"] / sums["interest_due"] if sums["interest_due"] else 0.0
    return LearnedHazards(Forecast(_HAZARD_INPUTS, Grouped(hazards), rules, lgd), float(shortfall))


@dataclass(frozen=True)
class Realised:
    """What loans earned before fees, under the costs of their forecast."""

    model: MoneyModel
    rules: CashRules
    lgd: float
    """For a charge-off whose recoveries the data does not state."""

    def money(self, loans: ColumnBatch) -> Money:
        """Of `with_history`. An open loan's months to come are forecast, since to leave such
        loans out would keep only those that end early."""
        cash = _Cash.of(loans, self.rules.lag)
        recovered = loans.number(book.RECOVERED)
        lost = cash.principal_lost
        loss = np.where(np.isnan(recovered), self.lgd * lost, lost - recovered)
        own_lgd = loss / np.where(cash.scheduled_loss > 0, cash.scheduled_loss, np.inf)
        past = _as_it_happened(loans, replace(self.rules, arrears=0.0), own_lgd)
        value = past.value + cash.interest - cash.scheduled_interest
        sums = np.array(past._replace(value=value))
        is_open = loans.number(STATUS) == OPEN
        if is_open.any():
            age = loans.number(STOP)[is_open]
            rest = self.model.project(loans.take(is_open).with_numbers(**{book.AGE: age}))
            discount = (1 + self.rules.discount_rate / 12) ** -age
            sums[:, is_open] += rest._replace(
                value=discount * rest.value, balance_years=discount * rest.balance_years
            )
        return Money(*sums)
