"""Adds up the allowance in whole cents, and accounts for every open dollar that was read."""

from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.data.assembly import first_that_holds
from obligor.data.scoring_inputs import REASON
from obligor.engine.compat import collected
from obligor.errors import ObligorError
from obligor.settings.lending import DAYS_A_PAYMENT
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.loans import EXCLUDED, LEFT_OUT
from obligor.workflows.lifetime.overlays import NO_POOL, sized
from obligor.workflows.lifetime.valuation import ASSESSED, STATUS_NAMES

MAX_POOLS = 1000  # More are no longer pools that a report can list, but a key given by mistake.
_MOST_CELLS = 1000 * MAX_POOLS  # Each pool has a cell for each vintage, status and reason.
_MONEY = ["balance", "expected_loss", "lifetime_value", "allowance", "unscorable_allowance"]
_MONEY += ["expected_loss_12m", ASSESSED]
AGEING = "payments_behind"
GRADE = "grade_order"
_MOST_GRADES = 100  # More are scores, and not grades.
_BY_ARREARS = ("Current", *["30 to 89 days past due"] * 2, "90 or more days past due")
_PD_BANDS = (0.02, 0.05, 0.1, 0.2)
"""Each about doubles the last, as rating grades do."""
_FIRST_PERIOD = 3  # With no opening run, the months whose write-offs are shown: a quarter.
_POOL_KEY = "_obligor_pool_key"
_COVERAGE = "_obligor_coverage"


def cents(name: str) -> Column:
    return F.coalesce(F.round(F.col(name) * 100).cast("long"), F.lit(0))


def pool_name(config: LifetimeConfig) -> Column:
    unnamed = NO_POOL if config.pool or config.segment else "all"
    return F.coalesce(F.nullif(F.trim("pool"), F.lit("")), F.lit(unnamed))


def reserve_unscorable(
    measured: DataFrame, unmeasured: DataFrame, config: LifetimeConfig
) -> DataFrame:
    """The unscorable loans, with an allowance at the coverage of their pool's measured loans.

    A pool that has no measured balance takes the whole book's coverage.
    """
    if config.loan.individual_allowance:
        measured = measured.where(F.col(ASSESSED).isNull())
    pool = F.lower(pool_name(config)).alias(_POOL_KEY)
    coverage = F.try_divide(F.sum(cents("allowance")), F.sum(cents("balance")))
    ((of_book,),) = measured.agg(coverage).collect()
    loans = unmeasured.where(~F.col(EXCLUDED))
    assessed = F.col(ASSESSED) if config.loan.individual_allowance else F.lit(None).cast("double")
    if of_book is None and not loans.where((F.col("balance") > 0) & assessed.isNull()).isEmpty():
        raise ObligorError(
            f"{config.data.label}: every open loan is unscorable, so there is no rate at which to "
            "reserve for them. Check `unscorable`, the joins and the loans' ages."
        )
    of_pools = measured.groupBy(pool).agg(coverage.alias(_COVERAGE))
    loans = loans.select("*", pool).join(F.broadcast(of_pools), _POOL_KEY, "left")
    allowance = F.round(F.col("balance") * F.coalesce(_COVERAGE, F.lit(of_book or 0.0)), 2)
    loans = loans.withColumns(
        {"allowance": F.coalesce(assessed, allowance), REASON: F.coalesce(LEFT_OUT, REASON)}
    )
    return loans.drop(_POOL_KEY, _COVERAGE, LEFT_OUT, EXCLUDED)


def _quality(config: LifetimeConfig) -> dict[str, Column]:
    """Each loan's grade and its place in their order, and with arrears its ageing bucket."""
    ageing = {}
    if config.loan.days_past_due:
        behind = F.floor(F.col("days_past_due") / DAYS_A_PAYMENT)
        bucket = F.least(F.greatest(behind, F.lit(0)), F.lit(len(_BY_ARREARS) - 1))
        ageing[AGEING] = F.when(behind.isNotNull(), bucket.cast("int"))
    if config.credit_quality:
        name = F.nullif(F.trim("credit_quality"), F.lit(""))
        order = F.expr("try_cast(credit_quality AS double)")
    else:
        edges = [f"{edge:.0%}" for edge in _PD_BANDS]
        bands = [f"under {edges[0]}", *map(" to ".join, pairwise(edges)), f"{edges[-1]} or more"]
        names = _BY_ARREARS if ageing else tuple(f"Lifetime PD {band}" for band in bands)
        pd_band = reduce(add, ((F.col("lifetime_pd") >= edge).cast("int") for edge in _PD_BANDS))
        band = ageing.get(AGEING, pd_band)
        named = [(name, band == index) for index, name in enumerate(names)]
        name = first_that_holds(named)
        order = first_that_holds([(names.index(name), holds) for name, holds in named])
    return ageing | {
        GRADE: F.coalesce(order.cast("double"), F.lit(float("inf"))),
        "credit_quality": F.coalesce(name, F.lit("Unrated")),
    }


def sum_cells(scores: DataFrame, config: LifetimeConfig) -> pd.DataFrame:
    """Loans and cents by pool, vintage, status, unscorable reason and credit quality."""
    if ASSESSED not in scores.columns:
        scores = scores.withColumn(ASSESSED, F.lit(None).cast("double"))
    unscorable = F.col(REASON).isNotNull() & F.col(ASSESSED).isNull()
    recent = F.col("months_since_end") < _FIRST_PERIOD
    quality = _quality(config)
    scores = scores.withColumns(
        quality
        | {
            "unscorable_allowance": F.when(unscorable, F.col("allowance")),
            "write_offs": F.when(recent, F.col("charged_off")),
        }
    )
    by = ["vintage", "status", REASON, *quality, *["revolving"] * bool(config.loan.paydown)]
    grouped = scores.groupBy(F.lower(pool_name(config)).alias("pool"), *by).agg(
        F.count(ASSESSED).alias("individual_loans"),
        F.count("*").alias("loans"),
        F.count("lifetime_pd").alias("measured_loans"),
        F.sum("lifetime_pd").alias("defaults"),
        F.min(pool_name(config)).alias("spelling"),
        *(F.sum(cents(name)).alias(name) for name in (*_MONEY, "write_offs")),
    )
    cells = collected(grouped.limit(_MOST_CELLS)).to_pandas()
    if cells["pool"].nunique() > MAX_POOLS:
        raise ObligorError(f"pool: there are more than {MAX_POOLS:,} pools, which is the limit.")
    if cells["credit_quality"].nunique() > _MOST_GRADES or len(cells) == _MOST_CELLS:
        raise ObligorError(
            f"credit_quality: the limits are {_MOST_GRADES} grades, and {_MOST_CELLS:,} groups by "
            "pool, vintage and grade. Put scores in bands under `derive`."
        )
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
    cells: pd.DataFrame, excluded: DataFrame | None, config: LifetimeConfig
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The run's headline figures and their tables."""
    write_offs = int(cells["write_offs"].sum()) / 100 if config.is_dated else None
    by_status = cells.groupby("status")["loans"].sum()
    cells = cells[cells["status"] == "open"]
    pools = _allowance_by(cells, "pool")
    overlays = sized(config.overlays, pools)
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
        "write_offs": write_offs,
        "individual_loans": int(cells["individual_loans"].sum()),
        "unscorable_loans": int(unscorable["loans"].sum()),
        "unscorable_balance": int(unscorable["balance"].sum()) / 100,
        "excluded_balance": round(balance_read - totals["balance"], 2),
        "balance_read": balance_read,
    }
    return results, {
        "allowance": _allowance_by(cells, "pool", "vintage"),
        "pools": pools,
        "vintages": _allowance_by(cells, "vintage"),
        "overlays": overlays,
        "reconciliation": reconciliation,
    }
