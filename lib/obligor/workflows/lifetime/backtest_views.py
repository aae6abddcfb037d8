"""The model in use, tested further: on the real macro path, by pool, net, and when it is stale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obligor.algorithms.survival import accuracy
from obligor.algorithms.survival.spells import Spells
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, run, through, together, total
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.forecast import Forecast
from obligor.lending.scenarios import Scenario
from obligor.workflows.lifetime.backtest import HELD_OUT, TestedTrial, scenarios_at, stacked
from obligor.workflows.lifetime.fitting import ForecastTrainer
from obligor.workflows.lifetime.interval import LossSpread, count_charge_offs, interval

_MOST_EARLIER = 12  # Models tried at each date: with monthly dates, those up to a year old.


def _ratio(forecast: float, actual: float) -> float:
    return forecast / (actual or np.nan)


@dataclass(frozen=True)
class _Projection:
    forecast: Forecast
    scenarios: Sequence[Scenario]
    horizon: int

    def losses(self, loans: ColumnBatch) -> np.ndarray:
        losses = np.zeros(len(loans))
        for part in self.forecast.parts(loans, self.scenarios, self.horizon):
            losses[part.rows] = part.totals.expected_loss
        return losses


@dataclass(frozen=True)
class _Views:
    fitter: ForecastTrainer
    tested: TestedTrial
    earlier: Sequence[TestedTrial]

    @property
    def _real_path(self) -> tuple[Scenario, ...] | None:
        """None without macro series, or if their history ends before the test does."""
        history = self.fitter.history
        end = self.tested.trial.book.month + self.tested.horizon
        if not history.names or end > history.months[-1]:
            return None
        return scenarios_at(self.fitter, end)

    def _net_months(self, as_of: float) -> int:
        """Those of the test whose charge-offs have had time to be recovered."""
        config = self.fitter.config
        book = self.tested.trial.book
        if not config.loan.recovered:
            return 0
        if self.tested.trial.name == HELD_OUT:
            return 0 if config.is_dated else self.tested.horizon
        recorded_until = min(as_of, book.last_month) if book.panel else book.last_month
        settled = recorded_until - config.recovery_months - book.month
        return int(np.clip(settled, 0, self.tested.horizon))

    def tables(self, as_of: float) -> Fit[dict[str, pd.DataFrame]]:
        trial, forecast, horizon, _ = self.tested
        blind = scenarios_at(self.fitter, trial.book.month)
        known = self._real_path or blind
        projections = {"blind": _Projection(forecast, blind, horizon)}
        projections |= {
            stale.trial.name: _Projection(stale.forecast, known, horizon)
            for stale in (*self.earlier, self.tested)
        }
        if net_months := self._net_months(as_of):
            try:
                lgd = yield from through(trial.training, self.fitter.lgd(trial.book))
                projections["net"] = _Projection(replace(forecast, lgd=lgd), blind, net_months)
            except ObligorError:  # No LGD could have been learned then.
                net_months = 0
        spread = LossSpread(forecast, known, horizon)

        def by_loan(rows: ColumnBatch) -> tuple[Stack, Stack]:
            pools = rows.text(columns.POOL)
            names = np.array([level.strip() for level in pools.levels], object)[pools.codes]
            recovered = np.nan_to_num(rows.number(columns.RECOVERED))
            losses = (projection.losses(rows) for projection in projections.values())
            return trial.outcomes(rows).stacked(), Stack(names, recovered, *losses)

        fits = {
            "loans": through(trial.followed, total(by_loan)),
            "spread": through(trial.followed, total(spread.sums)),
            "charge_offs": count_charge_offs(trial.book),
        }
        (outcomes, figures), sums, charge_offs = (yield from together(fits)).values()
        outcomes = Spells(*outcomes.arrays())
        loans = pd.DataFrame(
            dict(zip(["pool", "recovered", *projections], figures.arrays(), strict=True))
        )
        loans["events"] = _counted(outcomes, horizon)
        loans["actual"] = loans["events"] * outcomes.x[:, 0]

        actual = loans["actual"].sum()
        on_known_path = loans[trial.name].sum()
        check = {"ratio": _ratio(loans["blind"].sum(), actual), "actual_principal": actual}
        if self._real_path:
            check["ratio_on_real_path"] = _ratio(on_known_path, actual)
        if trial.name != HELD_OUT:
            check["low"], check["high"] = interval(on_known_path, spread.of(sums, charge_offs))
        if net_months:
            net = _counted(outcomes, net_months) @ (outcomes.x[:, 0] - loans["recovered"])
            forecast_net = loans["net"].sum(skipna=False)
            check |= {"net_months": net_months, "forecast_net": forecast_net, "actual_net": net}
            check["net_ratio"] = _ratio(forecast_net, net)
        tables = {
            "backtest_checks": pd.DataFrame([check]),
            "backtest_pools": _by_pool(loans),
            "backtest_retraining": self._retraining(loans),
        }
        return {name: rows.assign(date=trial.name, months=horizon) for name, rows in tables.items()}

    def _retraining(self, loans: pd.DataFrame) -> pd.DataFrame:
        """The same loans and months, forecast by the model of each date so far."""
        month = self.tested.trial.book.month
        lines = [
            {
                "fitted": stale.trial.name,
                "months_old": 0 if stale is self.tested else month - stale.trial.book.month,
                "ratio": _ratio(loans[stale.trial.name].sum(), loans["actual"].sum()),
            }
            for stale in (self.tested, *reversed(self.earlier))
        ]
        return pd.DataFrame(lines)


def _counted(outcomes: Spells, horizon: int) -> np.ndarray:
    """What each charge-off by then counts for, given the loans that left unseen. Else 0."""
    happened, weight = run(accuracy.Censoring.fit([horizon]), [outcomes]).weights(horizon, outcomes)
    return weight * happened


def _by_pool(loans: pd.DataFrame) -> pd.DataFrame:
    pools = loans.groupby(loans["pool"].str.lower()).agg(
        pool=("pool", "min"),
        loans=("pool", "size"),
        actual_events=("events", "sum"),
        forecast_principal=("blind", "sum"),
        actual_principal=("actual", "sum"),
    )
    return pools.reset_index(drop=True).assign(
        pool=lambda table: table["pool"].replace("", "(none)" if len(table) > 1 else "all"),
        ratio=lambda table: (
            table["forecast_principal"] / table["actual_principal"].replace(0, np.nan)
        ),
    )


def further_tests(
    fitter: ForecastTrainer, tested: Sequence[TestedTrial], as_of: float
) -> Fit[dict[str, pd.DataFrame]]:
    """`tested` is in order of date."""
    fits = {
        index: _Views(fitter, trial, tested[:index][-_MOST_EARLIER:]).tables(as_of)
        for index, trial in enumerate(tested)
    }
    return stacked(list((yield from together(fits)).values()))
