"""Projects today's open loans, and adds up the allowance in whole cents."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.survival.months import MAX_MONTHS
from obligor.core.columns import ColumnBatch, category_key
from obligor.core.passes import Fit, through, total
from obligor.core.paths import StoragePath
from obligor.engine.compat import collected
from obligor.engine.frames import literal_path
from obligor.engine.table import Table
from obligor.errors import ObligorError, suggest
from obligor.lending import book as columns
from obligor.lending.book import Book, loans_of
from obligor.lending.cash_flows import FLOWS
from obligor.workflows.common.scored_rows import arrow_fields
from obligor.workflows.lifetime.config import LifetimeConfig, Overlay
from obligor.workflows.lifetime.curves import Vintages
from obligor.workflows.lifetime.model import SCORES, LifetimeModel

STATUS_NAMES = ("open", "charged off", "paid off", "sold")
MAX_POOLS = 1000
_MONEY = ("age", "balance", *SCORES, "allowance", "charged_off", "recovered")
_MONTHLY = {f"monthly_{name}": place for place, name in enumerate(FLOWS) if place}


def cents(amount: Column) -> Column:
    return F.coalesce(F.round(amount * 100).cast("long"), F.lit(0))


@dataclass(frozen=True)
class Valuer:
    model: LifetimeModel
    book: Book
    vintages: Vintages
    key: tuple[str, ...]
    monthly: bool
    also: Mapping[str, Callable[[ColumnBatch], np.ndarray]]
    """Further figures of the open loans, by column."""

    def _monthly(self, rows: ColumnBatch, places: np.ndarray, count: int) -> dict[str, list]:
        months = self.model.forecast.rules.months_left(loans_of(rows, 1.0))
        flows: list[Any] = [None] * count
        for part in self.model.forecast.parts(rows, self.model.scenarios):
            for row, own in zip(part.rows, part.flows.swapaxes(0, 1), strict=True):
                weighted, earlier = part.scenario.weight * own[:, : months[row]], flows[places[row]]
                flows[places[row]] = weighted if earlier is None else earlier + weighted
        return {
            name: [None if each is None else each[at] for each in flows]
            for name, at in _MONTHLY.items()
        }

    def _derive(self, rows: ColumnBatch) -> dict[str, Any]:
        rows = self.book.current(rows)
        status = rows.number(columns.STATUS).astype(int)
        loans = rows.take(status == columns.OPEN)
        totals = self.model.forecast.totals(loans, self.model.scenarios)
        totals |= {
            "allowance": self.model.allowance(totals),
            "balance": loans_of(loans, 1.0).owed(),
        }
        made: dict[str, Any] = {}
        for name, values in (
            totals | {name: each(loans) for name, each in self.also.items()}
        ).items():
            made[name] = np.full(len(rows), np.nan)
            made[name][status == columns.OPEN] = values
        if self.monthly:
            made |= self._monthly(loans, np.flatnonzero(status == columns.OPEN), len(rows))
        known = self.book.panel or self.book.month >= self.book.last_month
        vintage = self.vintages.place(rows.number(columns.ORIGIN))
        return (
            {name: rows.arrow(name) for name in self.key}
            | made
            | {
                "pool": rows.arrow(columns.POOL),
                "vintage": pa.array(self.vintages.names or ["all"]).take(vintage),
                "status": pa.array(STATUS_NAMES).take(status),
                "age": rows.number(columns.AGE),
                "charged_off": self.book.principal_lost(rows).round(2),
                "recovered": np.nan_to_num(rows.number(columns.RECOVERED)).round(2) * known,
            }
        )

    def write(self, table: Table, frame: DataFrame, folder: StoragePath) -> DataFrame:
        """One row for each loan. One that has ended has no forecast."""
        texts = [(name, pa.string()) for name in ("pool", "vintage", "status")]
        numbers = [(name, pa.float64()) for name in (*_MONEY, *self.also)]
        lists = [(name, pa.list_(pa.float64())) for name in _MONTHLY if self.monthly]
        for name in {name for name, _ in (*texts, *numbers)} & set(map(str.lower, self.key)):
            raise ObligorError(
                f"key: {name!r} is also a column of the scores. Rename it under `derive`."
            )
        table.derive(
            self._derive,
            pa.schema([*arrow_fields(frame, self.key), *texts, *numbers, *lists]),
            folder,
        )
        return frame.sparkSession.read.parquet(literal_path(folder))

    def outlook(
        self, oldest: Mapping[float, float]
    ) -> Fit[tuple[dict[str, pd.DataFrame], dict[str, float]]]:
        """The book's months and scenarios, and how much of its loss rests on the tail rule."""
        forecast, scenarios = self.model.forecast, self.model.scenarios
        terms, ages = np.minimum(list(oldest), 2 * MAX_MONTHS), list(oldest.values())

        def sums(rows: ColumnBatch) -> tuple[np.ndarray, dict, float, int]:
            months, beyond = np.zeros((len(FLOWS), MAX_MONTHS)), 0.0
            by_scenario: dict[str, Any] = {}
            for part in forecast.parts(rows, scenarios):
                weight, loans, span = part.scenario.weight, part.loans, part.flows.shape[2]
                months[:, :span] += weight * part.flows.sum(axis=1)
                by_scenario[part.scenario.name] = by_scenario.get(
                    part.scenario.name, 0
                ) + part.totals[1:3].sum(axis=1)
                seen = np.interp(np.minimum(loans.term, 2 * MAX_MONTHS), terms, ages) - loans.age
                beyond += (
                    weight
                    * loans.lgd
                    @ (part.flows[1] * (np.arange(span) >= seen[:, None])).sum(axis=1)
                )
            loans = loans_of(rows, 1.0)
            return (
                months,
                by_scenario,
                beyond,
                int((loans.age >= loans.term + forecast.rules.lag - 1).sum()),
            )

        found = yield from through(self.book.followed, total(sums))
        months, by_scenario, beyond, overdue = found or (
            np.zeros((len(FLOWS), 0)),
            {each.name: (0.0, 0.0) for each in scenarios},
            0.0,
            0,
        )
        projection = (
            pd.DataFrame(months.T, columns=list(FLOWS))
            .rename_axis("month")
            .rename(lambda at: at + 1)
        )
        losses = pd.DataFrame(
            [(each.name, each.weight, *by_scenario[each.name]) for each in scenarios],
            columns=["scenario", "weight", "expected_loss", "discounted_loss"],
        )
        whole = losses["weight"] @ losses["expected_loss"]
        facts = {"share_beyond_observed_ages": beyond / (whole or np.nan), "overdue_loans": overdue}
        return {
            "projection": projection[projection.any(axis=1)].reset_index(),
            "scenarios": losses,
        }, facts


def add_up(
    scores: DataFrame, config: LifetimeConfig
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    money = ("balance", "expected_loss", "lifetime_value", "allowance")
    pool = F.coalesce(
        F.nullif(F.trim("pool"), F.lit("")),
        F.lit("(none)" if config.pool or config.segment else "all"),
    )
    sums = [F.count("*").alias("loans"), *(F.sum(cents(F.col(name))).alias(name) for name in money)]
    sums += [F.sum("lifetime_pd").alias("defaults"), F.min(pool).alias("spelling")]
    grouped = scores.groupBy(F.lower(pool).alias("pool"), "vintage", "status").agg(*sums)
    found = collected(grouped.limit(1000 * MAX_POOLS)).to_pandas()
    if found["pool"].nunique() > MAX_POOLS:
        raise ObligorError(f"pool: there are more than {MAX_POOLS:,} pools, which is the limit.")
    found["pool"] = found.groupby("pool")["spelling"].transform("min")
    cells = found[found["status"] == "open"].drop(columns=["status", "spelling"])

    def by(*names: str) -> pd.DataFrame:
        table = cells.groupby(list(names))[["loans", *money, "defaults"]].sum()
        table[list(money)] /= 100
        table["mean_lifetime_pd"] = table.pop("defaults") / table["loans"]
        return table.assign(
            coverage=table["allowance"] / table["balance"].replace(0, np.nan)
        ).reset_index()

    overlays = pd.DataFrame(
        [
            each.model_dump() | {"amount": _overlay_cents(each, cells) / 100}
            for each in config.overlays
        ],
        columns=list(Overlay.model_fields),
    )
    totals = {name: int(cells[name].sum()) / 100 for name in money}
    added = round(float(overlays["amount"].sum()), 2)
    loans = found.groupby("status")["loans"].sum()
    results = totals | {
        "modelled_allowance": totals["allowance"],
        "overlays": added,
        "allowance": round(totals["allowance"] + added, 2),
        "loans": {name: int(loans.get(name, 0)) for name in STATUS_NAMES},
    }
    tables = {"allowance": by("pool", "vintage"), "pools": by("pool"), "vintages": by("vintage")}
    return results, tables | {"overlays": overlays}


def _overlay_cents(overlay: Overlay, cells: pd.DataFrame) -> int:
    if overlay.pool is not None:
        pools, cells = (
            cells["pool"],
            cells[cells["pool"].map(category_key) == category_key(overlay.pool)],
        )
        if not len(cells):
            raise ObligorError(
                f"overlays: no open loan is in pool {overlay.pool!r}.{suggest(overlay.pool, pools)}"
            )
    if overlay.amount is not None:
        return round(100 * overlay.amount)
    return round((overlay.share or 0) * int(cells["allowance"].sum()))
