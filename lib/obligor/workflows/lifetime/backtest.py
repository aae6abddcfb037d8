"""Sets each model's forecast against what followed, at past dates or on held-out loans.

Every trial fits its own treatments and models. No trial chooses anything.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.concordance import exact_concordance
from obligor.algorithms.survival import accuracy
from obligor.algorithms.survival.cox import check_proportional_hazards
from obligor.algorithms.survival.grid import risk_table, share
from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.algorithms.survival.spells import Spells
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, run, through, together, total
from obligor.data.population import PART, TEST
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, loans_of, spells_of
from obligor.lending.forecast import Forecast
from obligor.lending.forecasters import before_maturity
from obligor.lending.lgd import LgdModel
from obligor.lending.registry import FORECASTERS
from obligor.lending.scenarios import NO_SCENARIOS, Scenario, known_by, without_foresight
from obligor.workflows.lifetime.fitting import ForecastTrainer
from obligor.workflows.lifetime.loans import LoanReader
from obligor.workflows.lifetime.periods import period_name

HELD_OUT = "held-out loans"
_DATES = 3  # Each refits every model, and three show whether an error persists.
_LEAST_OBSERVED = 0.5  # Past this, censoring weights above 2 make the actual loss too noisy.


def past_months(reader: LoanReader) -> list[float]:
    """With `as_of` itself if the data runs past it."""
    config = reader.config
    as_of = reader.as_of
    if not config.is_dated or as_of is None:
        return []
    latest = min(as_of, reader.last_month)
    if config.backtest.dates is not None:
        months = sorted({reader.month_of(date) for date in config.backtest.dates})
        for month in months:
            if not reader.first_month < month < reader.last_month:
                indexes = month, reader.first_month, reader.last_month
                date, first, last = (period_name(index, config.step) for index in indexes)
                raise ObligorError(
                    f"backtest.dates: {date} is not between the data's {first} and {last}."
                )
            if config.is_panel:
                reader.require_period("backtest.dates", month)
        return months
    step = min(12, (latest - reader.first_month) // (2 * _DATES))
    step = max(step // config.step, 1) * config.step if config.step > 1 else step
    months = [latest - step * back for back in range(_DATES, -1, -1)]
    return sorted({month for month in months if month < reader.last_month})[-_DATES:]


@dataclass(frozen=True)
class BacktestTrial:
    name: str
    book: BookAsOf
    training: Callable[[ColumnBatch], ColumnBatch]
    followed: Callable[[ColumnBatch], ColumnBatch]

    @staticmethod
    def at(book: BookAsOf, step: int) -> "BacktestTrial":
        return BacktestTrial(period_name(book.month, step), book, lambda rows: rows, book.followed)

    @staticmethod
    def held_out(book: BookAsOf) -> "BacktestTrial":
        def from_entry(rows: ColumnBatch) -> ColumnBatch:
            rows = book.histories(rows.take(rows.integer(PART) == TEST))
            unknown = rows.number(columns.BALANCE) if book.panel else np.full(len(rows), np.nan)
            return rows.with_numbers(
                **{columns.AGE: rows.number(columns.START), columns.BALANCE: unknown}
            )

        return BacktestTrial(
            HELD_OUT, book, lambda rows: rows.take(rows.integer(PART) != TEST), from_entry
        )

    def outcomes(self, rows: ColumnBatch) -> Spells:
        """Time runs from the forecast. The one column is the principal lost."""
        return Spells.of(
            self.book.principal_lost(rows)[:, None],
            stop=rows.number(columns.STOP) - rows.number(columns.AGE),
            status=columns.observed_status(rows).astype(int),
        )

    def horizon(self) -> Fit[int]:
        """The last month to which at least half of the loans would have been followed."""
        table = yield from through(self.outcomes, risk_table(also=range(1, MAX_MONTHS)))
        followed = share(table.observed, table.at_risk[:1]) >= _LEAST_OBSERVED
        months = table.grid.times[followed & (table.at_risk > 0)]
        return int(max(months.max(initial=0), 0))


class TestedTrial(NamedTuple):
    trial: BacktestTrial
    forecast: Forecast
    """The champion's, as fitted in the trial."""
    horizon: int
    tables: dict[str, pd.DataFrame]


def scenarios_at(fitter: ForecastTrainer, month: float) -> tuple[Scenario, ...]:
    """The real macro path up to this month, and reversion from then on."""
    if not (macro := fitter.config.macro):
        return NO_SCENARIOS
    return without_foresight(known_by(fitter.history, month), macro.reversion_months)


def stacked(tables: list[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    return {name: pd.concat(own[name] for own in tables) for name in (tables[0] if tables else ())}


def back_test(fitter: ForecastTrainer, trial: BacktestTrial) -> Fit[TestedTrial | str]:
    """The trial's results, or the reason that it could not be run."""
    horizon = yield from through(trial.followed, trial.horizon())
    if not horizon:
        return "no open loan was followed for a month"
    try:
        treatments = yield from through(trial.training, fitter.treat(trial.book))
        fitting = fitter.forecasts(trial.book, treatments, fitter.everyone())
        fitted = yield from through(trial.training, fitting)
    except ObligorError as failure:
        return str(failure)
    # The principal that was really lost includes whatever cards drew after the test's date.
    forecasts = {
        name: result.with_drawings()
        for name, result in fitted.items()
        if isinstance(result, Forecast)
    }
    scenarios = scenarios_at(fitter, trial.book.month)

    def forecast(rows: ColumnBatch) -> tuple[Stack, np.ndarray]:
        by_loan = np.zeros((len(forecasts), 2, len(rows)))
        by_month = np.zeros((len(forecasts), horizon))
        for index, model in enumerate(forecasts.values()):
            for part in model.parts(rows, scenarios, horizon):
                by_loan[index][:, part.rows] = part.totals.lifetime_pd, part.totals.expected_loss
                charge_off = part.flows.charge_off.sum(axis=0)
                by_month[index, : len(charge_off)] += charge_off
        outcomes = trial.outcomes(rows)
        x = np.vstack([outcomes.x.T, *by_loan]).T
        return replace(outcomes, x=x).stacked(), by_month

    stack, by_month = yield from through(trial.followed, total(forecast))
    tables = _judge(Spells(*stack.arrays()), list(forecasts), by_month, horizon)
    tables = {name: table.assign(date=trial.name) for name, table in tables.items()}
    (champion,) = fitter.champion()
    return TestedTrial(trial, forecasts[champion], horizon, tables)


def back_test_all(
    fitter: ForecastTrainer, trials: list[BacktestTrial]
) -> Fit[tuple[list[TestedTrial], list[str]]]:
    """The trials that could be run, and a note on each of the others."""
    results = yield from together({trial.name: back_test(fitter, trial) for trial in trials})
    done = [result for result in results.values() if isinstance(result, TestedTrial)]
    failed = {name: why for name, why in results.items() if isinstance(why, str)}
    return done, [f"No back-test on {name}: {why}" for name, why in failed.items()]


def _judge(
    loans: Spells, names: list[str], by_month: np.ndarray, horizon: int
) -> dict[str, pd.DataFrame]:
    """The loans' columns are the principal lost, and then each model's PD and loss."""
    happened, weight = run(accuracy.Censoring.fit([horizon]), [loans]).weights(horizon, loans)
    lost = weight * happened * loans.x[:, 0]
    actual = np.bincount(loans.stop.clip(0, horizon).astype(int), lost, horizon + 1)[1:]
    figures = []
    bands = []
    for index, name in enumerate(names):
        judged = replace(loans, x=loans.x[:, [1 + 2 * index, 2 + 2 * index, 0]])
        probability = replace(judged, x=judged.x[:, :1])
        figures.append(
            {
                "model": name,
                "months": horizon,
                "loans": len(loans),
                "forecast_events": probability.x.sum(),
                "actual_events": weight @ happened,
                "forecast_principal": by_month[index].sum(),
                "actual_principal": lost.sum(),
                "ratio": by_month[index].sum() / (lost.sum() or np.nan),
                "auc": run(accuracy.horizon_ranking(horizon), [judged]).auc,
                "brier": run(accuracy.brier_scores([horizon]), [probability])[0],
                "concordance": run(exact_concordance(accuracy.comparable_pairs), [judged]).value,
            }
        )
        bands.append(run(accuracy.calibration(horizon), [judged]).assign(model=name))
    paths = pd.DataFrame(np.cumsum([*by_month, actual], axis=1).T, columns=[*names, "actual"])
    paths = paths.assign(month=np.arange(1, horizon + 1)).melt(
        "month", var_name="model", value_name="principal"
    )
    return {
        "backtest": pd.DataFrame(figures),
        "backtest_calibration": pd.concat(bands),
        "backtest_paths": paths,
    }


def compare_today(
    fitter: ForecastTrainer,
    book: BookAsOf,
    scenarios: tuple[Scenario, ...],
    lgd: float | LgdModel | None,
) -> Fit[dict[str, pd.DataFrame]]:
    """Every model's loss on today's loans, its terms, and the test of proportional hazards."""
    contenders = fitter.everyone()
    fitted = yield from fitter.forecasts(book, (yield from fitter.treat(book)), contenders)
    forecasts = {
        name: replace(result, lgd=lgd)
        for name, result in fitted.items()
        if isinstance(result, Forecast)
    }

    def sums(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray]:
        by_model = (forecast.totals(rows, scenarios) for forecast in forecasts.values())
        losses = [[sums["lifetime_pd"].sum(), sums["expected_loss"].sum()] for sums in by_model]
        return np.array(losses), np.array([len(rows), loans_of(rows, 1.0).owed().sum()])

    summed = yield from through(book.followed, total(sums))
    rates = share(*summed) if summed else np.full((len(forecasts), 2), np.nan)
    table = pd.DataFrame(rates, list(forecasts), ["mean_lifetime_pd", "loss_rate"])
    table = table.reindex(list(fitted))
    table["notes"] = [
        result if isinstance(result, str) else " ".join(result.grouped.pooled.notes)
        for result in fitted.values()
    ]
    terms = {name: forecast.grouped.pooled.summary() for name, forecast in forecasts.items()}
    tables = {
        "challengers": table.rename_axis("model").reset_index(),
        "challenger_terms": pd.concat(terms, names=["model"]).reset_index(),
    }
    for name, forecast in forecasts.items():
        candidate = contenders[name].candidate
        if not FORECASTERS[candidate.learner].assumes_proportional_hazards:
            continue
        cox = forecast.grouped.pooled.charge_offs
        if len(cox.names) > len(cox.dropped):
            testing = check_proportional_hazards(cox, candidate.settings)
            testing = through(partial(before_maturity, book.panel), testing)
            testing = through(partial(spells_of, forecast.design), testing)
            tables["proportional_hazards"] = (yield from through(book.seen, testing)).reset_index()
    return tables
