"""Simulated card accounts: 40 monthly statements each, and three sources of attributes.

Each account has a hidden risk that drifts. It drives utilisation, payments and the rolls between
delinquency states, and a tenth of each source's attributes see it through noise.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import expit

from obligor.workflows.job import Simulation

TABLES = ("accounts", "statements", "bureau", "purchases", "digital", "truth")
CHUNK_ROWS = 10_000

_MONTHS, _FIRST_MONTH = 40, np.datetime64("2023-01")
_SNAPSHOTS = (8, 11, 14, 26, 27)  # Three vintages to train on, and two to test.
_SOURCE_SHARES = {"bureau": 3 / 7, "purchases": 5 / 14, "digital": 3 / 14}
_CHARGE_OFF_STATE, _NO_RECORD = 6, -9.0


def table_maker(columns: int | None) -> Callable[[str, int, int, int], pa.RecordBatch]:
    return partial(_make_table, columns or 56)


def _month_ends(months: np.ndarray) -> np.ndarray:
    return (_FIRST_MONTH + months + 1).astype("datetime64[D]") - 1


def _paths(random: np.random.Generator, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Months by accounts: the hidden risk, and months past due."""
    rows = traits.shape[1]
    level = (
        0.8 * traits[0]
        + 0.45 * traits[1]
        + 0.3 * traits[2]
        + 0.3 * np.maximum(traits[0], 0) * (traits[1] > 0)
    )
    risk = level + np.cumsum(random.normal(0, 0.1, (_MONTHS, rows)), axis=0)
    states, state = np.zeros((_MONTHS, rows), int), np.zeros(rows, int)
    for month, draw in enumerate(random.random((_MONTHS, rows))):
        rolls = expit(
            np.where(state == 0, -3.9 + 0.8 * risk[month], -1.4 + 0.55 * state + 0.5 * risk[month])
        )
        state = np.where(
            state == _CHARGE_OFF_STATE,
            state,
            np.where(draw < rolls, state + 1, np.where(draw > 0.85, state, 0)),
        )
        states[month] = state
    return risk, states


def _statements(
    random: np.random.Generator, keys: np.ndarray, risk: np.ndarray, states: np.ndarray
) -> dict:
    limit = np.exp(random.normal(8.4, 0.7, len(keys))).round(-2) + 300
    balance = (
        limit
        * expit(
            -0.6 + 0.6 * risk + random.normal(0, 0.7, len(keys)) + random.normal(0, 0.4, risk.shape)
        )
    ).round()
    payment = (
        balance * expit(-1.2 - 0.5 * risk + random.normal(0, 1, risk.shape)) * (states == 0)
    ).round()
    columns = {
        "account_id": np.broadcast_to(keys, risk.shape),
        "statement_date": np.broadcast_to(_month_ends(np.arange(_MONTHS))[:, None], risk.shape),
        "credit_limit": np.broadcast_to(limit, risk.shape),
        "balance": balance,
        "payment": payment,
        "cash_advance": (
            np.exp(random.normal(5, 0.8, risk.shape))
            * (random.random(risk.shape) < expit(risk - 3.5))
        ).round(),
        "days_past_due": (30 * states).astype(np.int32),
        "charged_off": states == _CHARGE_OFF_STATE,
    }
    return {name: values.T.ravel() for name, values in columns.items()}


def _attributes(random: np.random.Generator, source: str, count: int, trait: np.ndarray) -> dict:
    """Every tenth attribute, from the first, sees the trait. The others are noise."""
    columns = {}
    for place in range(count):
        loading = 1.2 / (1 + place / 40) if place % 10 == 0 else 0
        value = loading * trait + random.normal(size=len(trait))
        value = (value.round(3), np.exp(6 + value).round(), np.floor(np.exp(value / 2)))[place % 3]
        if place % 7 == 3:
            value = np.where(random.random(len(trait)) < 0.05, _NO_RECORD, value)
        columns[f"{source}_{place:03d}"] = pa.array(
            value, mask=random.random(len(trait)) < place % 4 * 0.03
        )
    return columns


def _make_table(attributes: int, name: str, first: int, rows: int, seed: int) -> pa.RecordBatch:
    """`rows` accounts from number `first` on. Each table draws the same accounts."""
    shared, random = (
        np.random.default_rng([seed, first]),
        np.random.default_rng([seed, first, TABLES.index(name) + 1]),
    )
    keys, traits = np.arange(first, first + rows) + 4_000_000_000, shared.normal(size=(3, rows))
    snapshot = shared.choice(_SNAPSHOTS, rows, p=[0.33, 0.33, 0.17, 0.085, 0.085])
    if name in _SOURCE_SHARES:
        count, trait = (
            round(attributes * _SOURCE_SHARES[name]),
            traits[list(_SOURCE_SHARES).index(name)],
        )
        dated = (
            {"pulled": _month_ends(snapshot - random.integers(1, 4, rows))}
            if name == "bureau"
            else {}
        )
        table = pa.RecordBatch.from_pydict(
            {"account_id": keys} | dated | _attributes(random, name, count, trait)
        )
        return table.filter(random.random(rows) < 0.97)
    risk, states = _paths(shared, traits)
    if name == "statements":
        return pa.RecordBatch.from_pydict(_statements(random, keys, risk, states))
    if name == "truth":
        window = (np.arange(_MONTHS)[:, None] - snapshot - 1) // 12 == 0
        worst = 30 * (states * window).max(axis=0)
        return pa.RecordBatch.from_pydict(
            {
                "account_id": keys,
                "risk": risk[snapshot, np.arange(rows)],
                "worst_days_past_due": worst,
            }
        )
    return pa.RecordBatch.from_pydict(
        {
            "account_id": keys,
            "snapshot": _month_ends(snapshot),
            "product": np.array(["classic", "rewards", "secured"])[
                np.digitize(traits[0] + 2 * random.normal(size=rows), [0, 3])
            ],
            "sex": np.array(["female", "male"])[random.integers(0, 2, rows)],
            "age": np.clip(45 - 3 * traits[0] + 13 * random.normal(size=rows), 18, 90).astype(
                np.int32
            ),
            "old_score": (690 - 45 * traits[0] + 30 * random.normal(size=rows)).round(),
        }
    )


SIMULATION = Simulation(TABLES, CHUNK_ROWS, table_maker)
