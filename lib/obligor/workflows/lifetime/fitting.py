"""Fits a book's treatments and forecasters with only what was known in one month."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.algorithms.survival.months import Economy
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import Book
from obligor.lending.cash_flows import CashRules
from obligor.lending.forecast import Forecast, fit_forecast, with_arrears
from obligor.lending.forecasters import Setting
from obligor.lending.scenarios import known_by
from obligor.settings.segments import Candidate
from obligor.workflows.lifetime.config import LGD_FROM_RECOVERIES, MONTHLY, LifetimeConfig

_CHARGED_OFF, _LOG_MONTHS = "_obligor_charged_off", "_obligor_log_months"
COUNT_ROLES = (_CHARGED_OFF, None, _LOG_MONTHS)


def as_counts(book: Book, rows: ColumnBatch) -> ColumnBatch:
    """One row for each loan: whether it was charged off, with its log months at risk as offset."""
    rows = book.histories(rows)
    months = rows.number(columns.STOP) - rows.number(columns.START)
    flag = (rows.number(columns.STATUS) == columns.CHARGED_OFF).astype(float)
    return rows.with_numbers(**{_CHARGED_OFF: flag, _LOG_MONTHS: np.log(months)})


@dataclass(frozen=True)
class Fitter:
    config: LifetimeConfig
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    history: Economy

    def champion(self) -> dict[str, tuple[Candidate, bool]]:
        """By name: the candidate, and whether its paid-off loans stay alive."""
        return dict([_entry(self.config.model, self.config.payoffs == "alive")])

    def everyone(self) -> dict[str, tuple[Candidate, bool]]:
        model, champion = self.config.model, self.champion()
        others = [_entry(each, False) for each in self.config.challengers]
        if model.learner in MONTHLY:
            others.append(_entry(model, self.config.payoffs != "alive"))
        return champion | {
            f"{name} (challenger)" if name in champion else name: entry
            for name, entry in others
            if entry not in champion.values()
        }

    def treat(self, book: Book) -> Fit[FittedTreatments]:
        def flagged(rows: ColumnBatch) -> ColumnBatch:
            rows = book.seen(rows)
            flag = rows.number(columns.STATUS) == columns.CHARGED_OFF
            return rows.with_numbers(**{_CHARGED_OFF: flag.astype(float)})

        def fit() -> Fit[FittedTreatments]:
            if not (yield from total(lambda rows: rows.number(_CHARGED_OFF).sum())):
                raise ObligorError("No loan had been charged off, so there is nothing to fit.")
            roles = Roles(self.numbers, self.texts, _CHARGED_OFF, key=columns.KEY)
            found = yield from profile_data(roles, self.config.treatments.special_codes)
            return (yield from fit_treatments(found, self.config.treatments))

        return through(flagged, fit())

    def forecasts(
        self, book: Book, treatments: FittedTreatments, entries: dict[str, tuple[Candidate, bool]]
    ) -> Fit[dict[str, Any]]:
        """Each one's `Forecast`. One after the first that cannot be fitted gives the reason."""
        config = self.config
        rules = CashRules(config.lag, config.loan.paydown, 0.0, *config.costs.model_dump().values())
        if config.loan.charged_off:
            rules = yield from with_arrears(book, rules)
        economy = known_by(self.history, book.month)
        month = min(book.month, book.last_month)
        setting = Setting(economy, config.is_panel, bool(config.key), config.lag, month)

        def fit(place: int, candidate: Candidate, alive: bool) -> Fit[Forecast | str]:
            try:
                return (
                    yield from fit_forecast(
                        treatments, candidate, setting, rules, bool(config.segment), alive
                    )
                )
            except ObligorError as failure:
                if not place:
                    raise
                return str(failure)

        fits = {name: fit(place, *entry) for place, (name, entry) in enumerate(entries.items())}
        return (yield from through(book.seen, together(fits)))

    def lgd(self, book: Book) -> Fit[float | None]:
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
            return np.array(
                [book.principal_lost(rows).sum(), np.nansum(rows.number(columns.RECOVERED))]
            )

        lost, recovered = yield from total(sums)
        if not lost:
            raise ObligorError(
                f"lgd: no charge-off is {config.recovery_months} months old. Lower "
                "`recovery_months`, or give a number."
            )
        return float(max(1 - recovered / lost, 0))


def _entry(candidate: Candidate, alive: bool) -> tuple[str, tuple[Candidate, bool]]:
    return candidate.name + ", payoffs alive" * alive, (candidate, alive)
