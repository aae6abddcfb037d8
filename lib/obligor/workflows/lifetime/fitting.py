"""Fits a book's treatments and forecasters with only what was known in one month."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.algorithms.survival.months import MacroSeries
from obligor.core.calendar import month_index
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.reserved import HASH
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.arrears import with_arrears
from obligor.lending.book import BookAsOf
from obligor.lending.card_exposure import CardExposure, fit_exposure
from obligor.lending.cards import PaymentRates, fit_payment_rates, with_utilisation
from obligor.lending.cash_flows import CashRules
from obligor.lending.forecast import Forecast, fit_forecast
from obligor.lending.forecasters import HazardFitter
from obligor.lending.lgd import LgdModel
from obligor.lending.lgd_fitting import LgdFitter
from obligor.lending.moving import moving_features
from obligor.lending.registry import FORECASTERS
from obligor.lending.scenarios import known_by
from obligor.lending.series import LaggedSeries, at_lags
from obligor.settings.losses import LgdSettings
from obligor.settings.segments import Candidate
from obligor.workflows.lifetime.config import LGD_FROM_RECOVERIES, LifetimeConfig
from obligor.workflows.lifetime.periods import in_months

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
            roles = Roles(self.numbers, self.texts, CHARGE_OFF_FLAG, key=HASH)
            profile = yield from profile_data(roles, self.config.treatments.special_codes)
            return (yield from fit_treatments(profile, self.config.treatments))

        return through(flagged, fit())

    def _series(self, names: Sequence[str] | None = None) -> tuple[LaggedSeries, ...]:
        """At their lags. If none is named, all but the indexes."""
        config = self.config
        if names is None:
            names = [name for name in self.history.names if name not in config.index_series]
        return at_lags(names, config.macro.lags if config.macro else {})

    def _cards(self, book: BookAsOf) -> Fit[tuple[PaymentRates | None, CardExposure | None]]:
        loan = self.config.loan
        if not loan.paydown:
            return None, None
        rates = yield from fit_payment_rates(book, loan.paydown)
        if not book.panel or loan.exposure == "paydown":
            return rates, None
        paid = loan.by_segment.paid if loan.by_segment else None
        return rates, (yield from fit_exposure(book, rates, paid))

    def forecasts(
        self, book: BookAsOf, treatments: FittedTreatments, contenders: dict[str, Contender]
    ) -> Fit[dict[str, Forecast | str]]:
        """Each one's forecast. A challenger that cannot be fitted gives the reason."""
        config = self.config
        rates, exposure = yield from self._cards(book)
        rules = CashRules(config.lag, rates.usual if rates else None, **config.costs.model_dump())
        if config.loan.charged_off:
            rules = yield from with_arrears(book, rules)
        economy = known_by(self.history, book.month)
        month = min(book.month, book.last_month)
        if rates and book.panel and config.loan_features:
            treatments = with_utilisation(treatments)
        moving = moving_features(config.moving_features, treatments.candidates)
        # Scenarios cost Cox and the forest a further fit, which plain challengers go without.
        all_follow = moving or not FORECASTERS[config.model.learner].monthly

        def fit(name: str, candidate: Candidate, alive: bool) -> Fit[Forecast | str]:
            fitter = HazardFitter(economy, book.panel, bool(config.key), book.lag, month, alive)
            segmented = bool(config.segment)
            series = self._series() if all_follow or FORECASTERS[candidate.learner].monthly else ()
            fitting = fit_forecast(treatments, candidate, fitter, rules, segmented, series, moving)
            try:
                forecast = replace((yield from fitting), payment_rates=rates, exposure=exposure)
            except ObligorError as failure:
                if name in self.champion():
                    raise
                return str(failure)
            return forecast.with_drawings() if config.loan.exposure == "drawn" else forecast

        fits = {name: fit(name, *contender) for name, contender in contenders.items()}
        return (yield from through(book.seen, together(fits)))

    def lgd(self, book: BookAsOf) -> Fit[float | LgdModel | None]:
        """None where each row has its own."""
        config = self.config
        if isinstance(config.lgd, LgdSettings):
            fitter = LgdFitter(
                settings=config.lgd,
                moving=config.moving_features,
                treatments=config.treatments,
                series=self._series(config.lgd.series),
                recovery_months=config.recovery_months,
                book=book,
                economy=known_by(self.history, book.month),
            )
            return (yield from fitter.fit())
        if config.lgd != LGD_FROM_RECOVERIES:
            return None if isinstance(config.lgd, str) else config.lgd
        # A back-test takes the recoveries on old charge-offs as complete, but an allowance may not.
        as_of = (
            np.inf if config.as_of is None else in_months(month_index(config.as_of), config.step)
        )
        if as_of < book.last_month and config.is_dated and not book.panel:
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
