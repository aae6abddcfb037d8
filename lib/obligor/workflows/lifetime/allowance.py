"""Adds up the allowance in whole cents, and accounts for every open dollar that was read."""

from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.core.columns import category_key
from obligor.data.scoring_inputs import REASON
from obligor.engine.compat import collected
from obligor.errors import ObligorError, suggest
from obligor.workflows.lifetime.config import LifetimeConfig, Overlay
from obligor.workflows.lifetime.loans import EXCLUDED, LEFT_OUT
from obligor.workflows.lifetime.valuation import STATUS_NAMES

MAX_POOLS = 1000  # More are no longer pools that a report can list, but a key given by mistake.
_MOST_CELLS = 1000 * MAX_POOLS  # Each pool has a cell for each vintage, status and reason.
_MONEY = ["balance", "expected_loss", "lifetime_value", "allowance", "unscorable_allowance"]
_POOL_KEY = "_obligor_pool_key"
_COVERAGE = "_obligor_coverage"


def cents(name: str) -> Column:
    return F.coalesce(F.round(F.col(name) * 100).cast("long"), F.lit(0))


def _pool(config: LifetimeConfig) -> Column:
    unnamed = "(none)" if config.pool or config.segment else "all"
    return F.coalesce(F.nullif(F.trim("pool"), F.lit("")), F.lit(unnamed))


def reserve_unscorable(
    measured: DataFrame, unmeasured: DataFrame, config: LifetimeConfig
) -> DataFrame:
    """The unscorable loans, with an allowance at the coverage of their pool's measured loans.

    A pool that has no measured balance takes the whole book's coverage.
    """
    pool = F.lower(_pool(config)).alias(_POOL_KEY)
    coverage = F.try_divide(F.sum(cents("allowance")), F.sum(cents("balance")))
    ((of_book,),) = measured.agg(coverage).collect()
    loans = unmeasured.where(~F.col(EXCLUDED))
    if of_book is None and not loans.where(F.col("balance") > 0).isEmpty():
        raise ObligorError(
            f"{config.data.label}: every open loan is unscorable, so there is no rate at which to "
            "reserve for them. Check `unscorable`, the joins and the loans' ages."
        )
    of_pools = measured.groupBy(pool).agg(coverage.alias(_COVERAGE))
    loans = loans.select("*", pool).join(F.broadcast(of_pools), _POOL_KEY, "left")
    allowance = F.round(F.col("balance") * F.coalesce(_COVERAGE, F.lit(of_book or 0.0)), 2)
    loans = loans.withColumns({"allowance": allowance, REASON: F.coalesce(LEFT_OUT, REASON)})
    return loans.drop(_POOL_KEY, _COVERAGE, LEFT_OUT, EXCLUDED)


def _cells(scores: DataFrame, config: LifetimeConfig) -> pd.DataFrame:
    """Loans and cents by pool, vintage, status and unscorable reason."""
    unscorable = F.when(F.col(REASON).isNotNull(), F.col("allowance"))
    scores = scores.withColumn("unscorable_allowance", unscorable)
    grouped = scores.groupBy(F.lower(_pool(config)).alias("pool"), "vintage", "status", REASON).agg(
        F.count("*").alias("loans"),
        F.count("lifetime_pd").alias("measured_loans"),
        F.sum("lifetime_pd").alias("defaults"),
        F.min(_pool(config)).alias("spelling"),
        *(F.sum(cents(name)).alias(name) for name in _MONEY),
    )
    cells = collected(grouped.limit(_MOST_CELLS)).to_pandas()
    if cells["pool"].nunique() > MAX_POOLS:
        raise ObligorError(f"pool: there are more than {MAX_POOLS:,} pools, which is the limit.")
    return cells.assign(pool=cells.groupby("pool")["spelling"].transform("min"))


def _allowance_by(cells: pd.DataFrame, *names: str) -> pd.DataFrame:
    table = cells.groupby(list(names))[["loans", *_MONEY, "defaults", "measured_loans"]].sum()
    table[_MONEY] /= 100
    table["mean_lifetime_pd"] = table.pop("defaults") / table.pop("measured_loans")
    table["coverage"] = table["allowance"] / table["balance"].replace(0, np.nan)
    return table.reset_index()


def _reconciliation(cells: pd.DataFrame, excluded: DataFrame | None) -> pd.DataFrame:
    """The open loans that were read, and then those excluded, unscorable and measured."""
    figures = ["loans", "balance", "allowance"]
    lines: list[tuple] = []
    if excluded is not None:
        by_rule = excluded.where(F.col("status") == "open").groupBy(LEFT_OUT)
        sums = by_rule.agg(F.count("*"), F.sum(cents("balance"))).collect()
        lines += [(f"excluded: {rule}", loans, balance, 0) for rule, loans, balance in sorted(sums)]
    by_reason = cells.groupby(REASON)[figures].sum()
    lines += [(f"unscorable: {reason}", *sums) for reason, *sums in by_reason.itertuples()]
    lines.append(("measured", *cells.loc[cells[REASON].isna(), figures].sum()))
    table = pd.DataFrame(lines, columns=["line", *figures])
    table = pd.DataFrame([("read", *table[figures].sum()), *lines], columns=table.columns)
    return table.assign(balance=table["balance"] / 100, allowance=table["allowance"] / 100)


def add_up(
    scores: DataFrame, excluded: DataFrame | None, config: LifetimeConfig
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The run's headline figures and their tables."""
    cells = _cells(scores, config)
    by_status = cells.groupby("status")["loans"].sum()
    cells = cells[cells["status"] == "open"]
    overlays = pd.DataFrame(
        [
            overlay.model_dump() | {"amount": _overlay_cents(overlay, cells) / 100}
            for overlay in config.overlays
        ],
        columns=list(Overlay.model_fields),
    )
    totals = {name: int(cells[name].sum()) / 100 for name in _MONEY}
    added = round(float(overlays["amount"].sum()), 2)
    unscorable = cells[cells[REASON].notna()]
    reconciliation = _reconciliation(cells, excluded)
    balance_read = float(reconciliation["balance"].iloc[0])
    results = totals | {
        "modelled_allowance": totals["allowance"],
        "overlays": added,
        "allowance": round(totals["allowance"] + added, 2),
        "loans": {name: int(by_status.get(name, 0)) for name in STATUS_NAMES},
        "unscorable_loans": int(unscorable["loans"].sum()),
        "unscorable_balance": int(unscorable["balance"].sum()) / 100,
        "excluded_balance": round(balance_read - totals["balance"], 2),
        "balance_read": balance_read,
    }
    return results, {
        "allowance": _allowance_by(cells, "pool", "vintage"),
        "pools": _allowance_by(cells, "pool"),
        "vintages": _allowance_by(cells, "vintage"),
        "overlays": overlays,
        "reconciliation": reconciliation,
    }


def _overlay_cents(overlay: Overlay, cells: pd.DataFrame) -> int:
    if overlay.pool is not None:
        pools = cells["pool"]
        cells = cells[pools.map(category_key) == category_key(overlay.pool)]
        if not len(cells):
            raise ObligorError(
                f"overlays: no open loan is in pool {overlay.pool!r}.{suggest(overlay.pool, pools)}"
            )
    if overlay.amount is not None:
        return round(100 * overlay.amount)
    return round((overlay.share or 0) * int(cells["allowance"].sum()))
