"""Projects today's open loans: a row of figures for each, and the book's months ahead."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from obligor.algorithms.survival.months import MAX_MONTHS, NO_TERM
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, add, through, total
from obligor.core.paths import StoragePath
from obligor.data.readers.tables import ROW
from obligor.data.scoring_inputs import REASON
from obligor.engine.table import Derivation, open_table
from obligor.engine.transfer import read_scratch
from obligor.errors import ObligorError
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf, loans_of, term_of
from obligor.lending.cash_flows import Flows
from obligor.lending.roll_rates import owing, payments_behind
from obligor.workflows.common.scored_rows import arrow_fields
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.curves import Vintages
from obligor.workflows.lifetime.loans import EXCLUDED, LEFT_OUT
from obligor.workflows.lifetime.model import SCORES, LifetimeModel, spread_over

STATUS_NAMES = ("open", "charged off", "paid off", "sold", "vanished")
_MONTHLY = {f"monthly_{name}": Flows._fields.index(name) for name in Flows._fields[1:]}
_DESCRIBED = dict.fromkeys(("pool", "vintage", "status"), pa.string())
_DESCRIBED |= dict.fromkeys(("age", "balance"), pa.float64())
_LOST = dict.fromkeys(("charged_off", "recovered", "months_since_end"), pa.float64())
_FIGURES = dict.fromkeys((*SCORES, "expected_loss_12m", "allowance"), pa.float64())
ASSESSED = "individual_allowance"
STAGES = OLD_MODEL, OLD_SCENARIOS, OLD_PATHS = (
    "_obligor_old_model",
    "_obligor_old_scenarios",
    "_obligor_old_paths",
)
"""Today's allowance under the previous run's model and scenarios, then under today's model, and
then with today's weights too."""


def optional_columns(config: LifetimeConfig) -> dict[str, pa.DataType]:
    """Those that the run's scores have only if the config gives them."""
    loan = config.loan
    wanted = {
        ("credit_quality", pa.string()): config.credit_quality,
        ("days_past_due", pa.float64()): loan.days_past_due,
        ("revolving", pa.bool_()): loan.paydown,
        (ASSESSED, pa.float64()): loan.individual_allowance,
    }
    return dict(column for column, given in wanted.items() if given)


@dataclass(frozen=True)
class Outlook:
    projection: pd.DataFrame
    scenarios: pd.DataFrame
    share_beyond_observed_ages: float
    """Of the loss: what rests on the tail rule."""
    overdue_loans: int


@dataclass(frozen=True)
class Valuation:
    model: LifetimeModel
    book: BookAsOf
    vintages: Vintages
    key: tuple[str, ...]
    monthly: bool
    optional: Mapping[str, pa.DataType]
    """From `optional_columns`."""
    revalue: Callable[[ColumnBatch, np.ndarray], dict[str, np.ndarray]] | None
    """Each of `STAGES`, from the open loans and their allowance."""

    def _balance(self, rows: ColumnBatch) -> np.ndarray:
        """A loan still open at maturity has missed payments, and owes what it stands to lose."""
        matured = rows.number(columns.AGE) >= term_of(rows)
        behind = matured * (self.book.lag - 1.0)
        if self.model.columns.days_past_due:
            behind = np.fmax(behind, payments_behind(rows))
        return loans_of(owing(rows, behind), 1.0).owed()

    def _optional(self, rows: ColumnBatch, is_open: np.ndarray) -> dict[str, Any]:
        values: dict[str, Callable[[], Any]] = {
            "credit_quality": lambda: rows.arrow(columns.QUALITY),
            "days_past_due": lambda: rows.number(columns.DAYS_PAST_DUE),
            "revolving": lambda: np.isinf(term_of(rows)),
            ASSESSED: lambda: np.where(is_open, rows.number(columns.ASSESSED).round(2), np.nan),
        }
        return {name: values[name]() for name in self.optional}

    def _describe(self, rows: ColumnBatch) -> dict[str, Any]:
        """What needs no model, of rows from `BookAsOf.current`."""
        status = rows.number(columns.STATUS).astype(int)
        recoveries_known = self.book.panel or self.book.month >= self.book.last_month
        vintage = self.vintages.index(rows.number(columns.ORIGIN))
        is_open = status == columns.OPEN
        ended = rows.number(columns.ORIGIN) + rows.number(columns.AGE)
        identifiers = {name: rows.arrow(name) for name in self.key or (ROW,)}
        return {
            **identifiers,
            **self._optional(rows, is_open),
            "months_since_end": np.where(is_open, np.nan, self.book.month - ended),
            "pool": rows.arrow(columns.POOL),
            "vintage": pa.array(self.vintages.names or ["all"]).take(vintage),
            "status": pa.array(STATUS_NAMES).take(status),
            "age": rows.number(columns.AGE),
            "balance": np.where(is_open, self._balance(rows), np.nan),
            "charged_off": self.book.principal_lost(rows).round(2),
            "recovered": np.nan_to_num(rows.number(columns.RECOVERED)).round(2) * recoveries_known,
        }

    def _monthly_flows(self, loans: ColumnBatch, is_open: np.ndarray) -> dict[str, list]:
        forecast = self.model.forecast
        months = forecast.months_left(forecast.loans(loans))
        row_of_loan = np.flatnonzero(is_open)
        flows: list[np.ndarray | None] = [None] * len(is_open)
        for part in forecast.parts(loans, self.model.scenarios):
            weighted = part.scenario.weight * np.stack(part.flows, axis=1)
            for loan, its_flows in zip(part.rows, weighted, strict=True):
                row = row_of_loan[loan]
                flows[row] = add(flows[row], its_flows[:, : months[loan]])
        return {
            name: [None if row is None else row[index] for row in flows]
            for name, index in _MONTHLY.items()
        }

    def _value(self, rows: ColumnBatch) -> dict[str, Any]:
        rows = self.book.current(rows)
        is_open = rows.number(columns.STATUS) == columns.OPEN
        loans = rows.take(is_open)
        totals = self.model.forecast.totals(loans, self.model.scenarios)
        totals["allowance"] = self.model.allowance(totals)
        if self.revalue:
            totals |= self.revalue(loans, totals["allowance"])
        if ASSESSED in self.optional:
            assessed = loans.number(columns.ASSESSED).round(2)
            totals["allowance"] = np.where(np.isnan(assessed), totals["allowance"], assessed)
        figures = {name: spread_over(is_open, values) for name, values in totals.items()}
        flows = self._monthly_flows(loans, is_open) if self.monthly else {}
        return self._describe(rows) | figures | flows | {REASON: pa.nulls(len(rows))}

    def _explain(self, rows: ColumnBatch) -> dict[str, Any]:
        rows = self.book.current(rows)
        return self._describe(rows) | {
            name: rows.arrow(name) for name in (REASON, LEFT_OUT, EXCLUDED)
        }

    def write_measured(
        self, frame: DataFrame, read: list[str], config: LifetimeConfig, folder: StoragePath
    ) -> DataFrame:
        """One row for each loan. One that has ended has no forecast."""
        types = {**_DESCRIBED, **self.optional, **_FIGURES, **_LOST}
        types |= dict.fromkeys(STAGES if self.revalue else (), pa.float64()) | {REASON: pa.string()}
        types |= dict.fromkeys(_MONTHLY if self.monthly else (), pa.list_(pa.float64()))
        return _write(self._value, types, frame, read, config, folder)

    def write_unmeasured(
        self, frame: DataFrame, read: list[str], config: LifetimeConfig, folder: StoragePath
    ) -> DataFrame:
        """The same with no forecast, but with why there is none."""
        why = {REASON: pa.string(), LEFT_OUT: pa.string(), EXCLUDED: pa.bool_()}
        types = {**_DESCRIBED, **self.optional, **_LOST, **why}
        return _write(self._explain, types, frame, [*read, *why], config, folder)

    def outlook(self, oldest_ages: Mapping[float, float]) -> Fit[Outlook]:
        forecast = self.model.forecast
        scenarios = self.model.scenarios
        terms = np.minimum(list(oldest_ages), NO_TERM)
        ages = list(oldest_ages.values())

        def sums(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray, float, int]:
            months = np.zeros((len(Flows._fields), MAX_MONTHS))
            losses = {scenario.name: np.zeros(2) for scenario in scenarios}
            beyond = 0.0
            for part in forecast.parts(rows, scenarios):
                weight = part.scenario.weight
                charge_off = part.flows.charge_off
                ahead = np.arange(charge_off.shape[1])
                months[:, ahead] += weight * np.array([flow.sum(axis=0) for flow in part.flows])
                both = part.totals.expected_loss, part.totals.discounted_loss
                losses[part.scenario.name] += np.sum(both, axis=1)
                seen = np.interp(np.minimum(part.loans.term, NO_TERM), terms, ages) - part.loans.age
                beyond += weight * part.loans.lgd @ (charge_off * (ahead >= seen[:, None])).sum(1)
            loans = loans_of(rows, 1.0)
            overdue = int((loans.age >= loans.term + forecast.rules.lag - 1).sum())
            return months, np.array(list(losses.values())), beyond, overdue

        no_loans = np.zeros((len(Flows._fields), 0)), np.zeros((len(scenarios), 2)), 0.0, 0
        summed = yield from through(self.book.followed, total(sums))
        months, losses, beyond, overdue = summed or no_loans
        projection = pd.DataFrame(months.T, columns=list(Flows._fields))
        projection.index = pd.RangeIndex(1, len(projection) + 1, name="month")
        table = pd.DataFrame(losses, columns=["expected_loss", "discounted_loss"])
        table.insert(0, "scenario", [scenario.name for scenario in scenarios])
        table.insert(1, "weight", [scenario.weight for scenario in scenarios])
        whole = table["weight"] @ table["expected_loss"]
        months_in_use = projection[projection.any(axis=1)].reset_index()
        return Outlook(months_in_use, table, beyond / (whole or np.nan), overdue)


def _write(
    derivation: Derivation,
    types: Mapping[str, pa.DataType],
    frame: DataFrame,
    read: list[str],
    config: LifetimeConfig,
    folder: StoragePath,
) -> DataFrame:
    for name in types.keys() & set(map(str.lower, config.key)):
        raise ObligorError(
            f"key: {name!r} is also a column of the scores. Rename it under `derive`."
        )
    key = config.key or (ROW,)
    schema = pa.schema([*arrow_fields(frame, key), *types.items()])
    with open_table(frame, [*key, *read], config.execution) as table:
        table.derive(derivation, schema, folder)
    return read_scratch(frame.sparkSession, folder)
