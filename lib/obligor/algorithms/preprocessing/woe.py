"""Weights of evidence and information value, from each bin's goods and bads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.ranking import auc_of_counts


class BinStatistics(NamedTuple):
    woe: np.ndarray
    iv: np.ndarray


def woe_and_iv(counts: np.ndarray) -> BinStatistics:
    """Each bin's weight of evidence, log(share of goods / share of bads), and information value.

    A bin of one class gets half a row of each added, and an empty bin has WoE 0.
    """
    smoothed = counts + 0.5 * (counts.min(axis=1, keepdims=True) == 0)
    goods, bads = (smoothed / np.maximum(counts.sum(axis=0), 0.5)).T
    woe = np.where(counts.any(axis=1), np.log(goods / bads), 0.0)
    return BinStatistics(woe, np.abs((goods - bads) * woe))


def lone_auc(counts: np.ndarray) -> float:
    """Of a column by itself, with its bins put in order of risk."""
    goods, bads = counts[np.argsort(-woe_and_iv(counts).woe, kind="stable")].T
    return auc_of_counts(goods, bads)


def bin_table(name: str, labels: Sequence[str], counts: np.ndarray) -> pd.DataFrame:
    woe, information = woe_and_iv(counts)
    rows = counts.sum(axis=1)
    columns = {
        "term": name,
        "bin": labels,
        "rows": rows,
        "bads": counts[:, 1],
        "bad_rate": counts[:, 1] / np.where(rows, rows, np.nan),
        "woe": woe,
        "iv": information,
        "flag": np.select([rows == 0, counts.min(axis=1) == 0], ["empty", "one class"], ""),
    }
    return pd.DataFrame(columns)
