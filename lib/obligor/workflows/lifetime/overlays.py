"""Sizes each overlay, and shares it among the pools in whole cents."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from obligor.core.columns import category_key
from obligor.errors import ObligorError, suggest
from obligor.settings.loan_book import Overlay

NO_POOL = "(none)"


def in_cents(amounts: pd.Series) -> pd.Series:
    return (100 * amounts.astype(float)).round().astype("int64")


def _within(pool: str | None, pools: pd.DataFrame) -> pd.DataFrame:
    if pd.isna(pool):
        return pools
    named = pools[pools["pool"].map(category_key) == category_key(str(pool))]
    if not len(named):
        hint = suggest(str(pool), pools["pool"])
        raise ObligorError(f"overlays: no open loan is in pool {pool!r}.{hint}")
    return named


def sized(overlays: Sequence[Overlay], pools: pd.DataFrame) -> pd.DataFrame:
    """Each with its amount, given the table of pools."""
    lines = []
    for overlay in overlays:
        modelled = int(in_cents(_within(overlay.pool, pools)["allowance"]).sum())
        cents = modelled * (overlay.share or 0) if overlay.amount is None else 100 * overlay.amount
        lines.append(overlay.model_dump() | {"amount": round(cents) / 100})
    return pd.DataFrame(lines, columns=list(Overlay.model_fields))


def apportioned(cents: int, weights: np.ndarray) -> np.ndarray:
    """Whole cents in proportion to the weights, that add up exactly."""
    running = np.cumsum(weights, dtype=float)
    return np.diff(np.round(cents * (running / running[-1])), prepend=0).astype("int64")


def allocated(overlays: pd.DataFrame, pools: pd.DataFrame) -> pd.DataFrame:
    """A line in cents for each overlay and pool, by modelled allowance or else by balance."""
    lines = []
    for overlay in overlays.to_dict("records"):
        names = [NO_POOL]
        weights = np.ones(1)
        if len(within := _within(overlay["pool"], pools)):
            names = list(within["pool"])
            bases = (within[basis].to_numpy(float) for basis in ("allowance", "balance", "loans"))
            weights = next(basis for basis in bases if basis.any())
        parts = apportioned(round(100 * overlay["amount"]), weights)
        lines += [
            overlay | {"overlay": overlay["name"], "pool": name, "amount": part}
            for name, part in zip(names, parts, strict=True)
        ]
    table = pd.DataFrame(lines, columns=["overlay", "pool", "amount", "reason", "approved_by"])
    return table.astype({"amount": "int64"})
