"""Finds values that look like special codes, in a column for which none was declared."""

import re

import numpy as np

from obligor.algorithms.preprocessing.unseen import LEAST_LEVEL_ROWS

_MOST_CODES = 6  # At one end of a column. A bureau's families of codes are smaller.
_LEAST_AMOUNTS = 5  # Among fewer distinct values, a gap says nothing.
_MANY_AMOUNTS = 20  # Beside so many values that are not negative, a lone -1 is no amount.
_FAR_STEPS = 10  # A spike lies more than this many of the column's usual steps from the rest.
_SPIKE = 3  # It also has this many times the rows of the nearest other value.
_INNER_SPIKE = 20  # Within the range, round prices heap up too, so more is asked.
_NEIGHBOURS = 10  # On each side of such a spike.
_NINES = re.compile(r"-?9{2,}[6-9]|-?9[6-9]")


def likely_codes(values: np.ndarray) -> tuple[float, ...]:
    """A few negative numbers among counts, a row of nines, or a spike far from the rest."""
    distinct, rows = np.unique(values[~np.isnan(values)], return_counts=True)
    codes: list[float] = []
    for find in (_high_spikes, _low_spikes, _high_spikes, _negatives, _nines):
        is_code = find(distinct, rows)
        codes += distinct[is_code].tolist()
        distinct = distinct[~is_code]
        rows = rows[~is_code]
    return tuple(sorted(codes))


def _are_common_and_whole(distinct: np.ndarray, rows: np.ndarray) -> bool:
    return rows.max(initial=0) >= LEAST_LEVEL_ROWS and bool((distinct % 1 == 0).all())


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.15g}"))


def _high_spikes(distinct: np.ndarray, rows: np.ndarray) -> np.ndarray:
    for first in range(len(distinct) - 1, max(len(distinct) - _MOST_CODES, 2) - 1, -1):
        rest = distinct[:first]
        gap = distinct[first] - rest[-1]
        if gap <= (rest[-1] - rest[0]) / 2 or gap <= _FAR_STEPS * np.median(np.diff(rest)):
            continue
        is_spike = first >= _LEAST_AMOUNTS and rows[first:].max() >= _SPIKE * rows[first - 1]
        # A lone outlier is one borrower's amount, unless it is a row of nines.
        is_code = (rows >= LEAST_LEVEL_ROWS) & (distinct % 1 == 0) & is_spike
        is_code[first:] |= [_is_nines(abs(value)) for value in distinct[first:]]
        is_code[:first] = False
        if _are_common_and_whole(distinct[is_code], rows[is_code]):
            return is_code
    return np.zeros(len(distinct), bool)


def _low_spikes(distinct: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _high_spikes(-distinct[::-1], rows[::-1])[::-1]


def _negatives(distinct: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A count that runs on below zero, as -2, -1, 0, 1 does, has no codes."""
    negative = distinct < 0
    amounts = np.count_nonzero(~negative)
    if not _are_common_and_whole(distinct[negative], rows[negative]) or amounts < 2:
        return np.zeros(len(distinct), bool)
    usual_step = np.median(np.diff(distinct[~negative]))
    stands_apart = -distinct[negative][-1] > usual_step
    is_outnumbered = amounts >= _MANY_AMOUNTS * negative.sum()
    return negative & (negative.sum() <= _MOST_CODES and (stands_apart or is_outnumbered))


def _nines(distinct: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From 999 up, with far more rows than the values around it."""
    is_code = np.zeros(len(distinct), bool)
    for index in np.flatnonzero((rows >= LEAST_LEVEL_ROWS) & (np.abs(distinct) % 1000 == 999)):
        around = rows[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
        is_spike = rows[index] >= _INNER_SPIKE * np.median(around)
        is_code[index] = is_spike and _is_nines(distinct[index])
    return is_code
