"""Fits a book's treatments and forecasters with only what was known in one month."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.arrears import with_arrears
from obligor.lending.book import BookAsOf
from obligor.lending.cash_flows import CashRules
from obligor.lending.forecast import Forecast, fit_forecast
from obligor.lending.forecasters import HazardFitter
from obligor.lending.registry import FORECASTERS
from obligor.lending.scenarios import known_by
from obligor.settings.segments import Candidate
from obligor.workflows.lifetime.config import LGD_FROM_RECOVERIES, LifetimeConfig

CHARGE_OFF_FLAG = "_obligor_charged_off"
LOG_MONTHS = "_obligor_log_months"


class Contender(NamedTuple):
    candidate: Candidate
    payoffs_alive: bool

    @property
    def name(self) -> str:
        return self.candidate.name + ", payoffs alive" * self.payoffs_alive


def as_counts(book: BookAsOf, rows: ColumnBatch) -> ColumnBatch:
    """One row for each loan: whether it was charged off, with its log months at risk as offset."""
    rows = book.histories(rows)
    months = rows.number(columns.STOP) - rows.number(columns.START)
    flag = (rows.number(columns.STATUS) == columns.CHARGED_OFF).astype(float)
    return rows.with_numbers(**{CHARGE_OFF_FLAG: flag, LOG_MONTHS: np.log(months)})


@dataclass(frozen=True)
class ForecastTrainer:
    config: LifetimeConfig
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    history: MacroSeries

    def champion(self) -> dict[str, Contender]:
        champion = Contender(self.config.model, self.config.payoffs == "alive")
        return {champion.name: champion}

    def everyone(self) -> dict[str, Contender]:
        """The champion, the challengers, and the champion under the other treatment of payoffs."""
        ((name, champion),) = self.champion().items()
        others = [Contender(challenger, False) for challenger in self.config.challengers]
        if FORECASTERS[champion.candidate.learner].monthly:
            others.append(Contender(champion.candidate, not champion.payoffs_alive))
        return {name: champion} | {
            other.name + " (challenger)" * (other.name == name): other
            for other in others
            if other != champion
        }

    def treat(self, book: BookAsOf) -> Fit[FittedTreatments]:
        def flagged(rows: ColumnBatch) -> ColumnBatch:
            rows = book.seen(rows)
            flag = rows.number(columns.STATUS) == columns.CHARGED_OFF
            return rows.with_numbers(**{CHARGE_OFF_FLAG: flag.astype(float)})

        def fit() -> Fit[FittedTreatments]:
            if not (yield from total(lambda rows: rows.number(CHARGE_OFF_FLAG).sum())):
                raise ObligorError("No loan had been charged off, so there is nothing to fit.")
            roles = Roles(self.numbers, self.texts, CHARGE_OFF_FLAG, key=columns.KEY)
            profile = yield from profile_data(roles, self.config.treatments.special_codes)
            return (yield from fit_treatments(profile, self.config.treatments))

        return through(flagged, fit())

    def forecasts(
        self, book: BookAsOf, treatments: FittedTreatments, contenders: dict[str, Contender]
    ) -> Fit[dict[str, Forecast | str]]:
        """Each one's forecast. A challenger that cannot be fitted gives the reason."""
        config = self.config
        rules = CashRules(config.lag, config.loan.paydown, **config.costs.model_dump())
        if config.loan.charged_off:
            rules = yield from with_arrears(book, rules)
        economy = known_by(self.history, book.month)
        month = min(book.month, book.last_month)

        def fit(name: str, candidate: Candidate, alive: bool) -> Fit[Forecast | str]:
            fitter = HazardFitter(economy, book.panel, bool(config.key), book.lag, month, alive)
            segmented = bool(config.segment)
            try:
                return (yield from fit_forecast(treatments, candidate, fitter, rules, segmented))
            except ObligorError as failure:
                if name in self.champion():
                    raise
                return str(failure)

        fits = {name: fit(name, *contender) for name, contender in contenders.items()}
        return (yield from through(book.seen, together(fits)))

    def lgd(self, book: BookAsOf) -> Fit[float | None]:
        """None where each row has its own."""
        config = self.config
        if config.lgd != LGD_FROM_RECOVERIES:
            return None if isinstance(config.lgd, str) else config.lgd
        if book.month < book.last_month and not book.panel:
            raise ObligorError(
                "lgd: the data runs past `as_of`, so its recoveries come from the future. "
                "Give a number."
            )
        settled = min(book.month, book.last_month) - config.recovery_months

        def sums(rows: ColumnBatch) -> np.ndarray:
            rows = book.current(rows)
            recent = rows.number(columns.ORIGIN) + rows.number(columns.STOP) > settled
            rows = rows.take((rows.number(columns.STATUS) == columns.CHARGED_OFF) & ~recent)
            recovered = np.nansum(rows.number(columns.RECOVERED))
            return np.array([book.principal_lost(rows).sum(), recovered])

        lost, recovered = yield from total(sums)
        if not lost:
            raise ObligorError(
                f"lgd: no charge-off is {config.recovery_months} months old. Lower "
                "`recovery_months`, or give a number."
            )
        return float(max(1 - recovered / lost, 0))
