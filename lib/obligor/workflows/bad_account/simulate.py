"""Simulated card accounts: 40 monthly statements each, and three sources of attributes.

Each account has a hidden risk that drifts. It drives utilisation, payments and the rolls between
delinquency states, and a tenth of each source's attributes see it through noise.
"""

from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import expit

from obligor.workflows.job import Simulation, TableMaker

TABLES = ("accounts", "statements", "bureau", "purchases", "digital", "truth")
CHUNK_ROWS = 10_000
_USUAL_COLUMNS = 56  # Enough for the selection funnel to run by default.

_MONTHS = 40
"""The last snapshot's outcome window ends in the last of them."""
_FIRST_MONTH = np.datetime64("2023-01")
_SNAPSHOTS = (8, 11, 14, 26, 27)  # Three vintages to train on, and two to test.
_SOURCE_SHARES = {"bureau": 3 / 7, "purchases": 5 / 14, "digital": 3 / 14}
_CHARGE_OFF_STATE = 6
"""Cards are charged off at 180 days past due."""
_NO_RECORD = -9.0
"""A special code, of the kind that bureaus use."""


def _with_columns(columns: int) -> TableMaker:
    return partial(_make_table, columns)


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
    states = np.zeros((_MONTHS, rows), int)
    state = np.zeros(rows, int)
    for month, draw in enumerate(random.random((_MONTHS, rows))):
        log_odds = np.where(
            state, -1.4 + 0.55 * state + 0.5 * risk[month], -3.9 + 0.8 * risk[month]
        )
        moved = np.where(draw < expit(log_odds), state + 1, np.where(draw > 0.85, state, 0))
        state = np.where(state == _CHARGE_OFF_STATE, state, moved)
        states[month] = state
    return risk, states


def _statements(
    random: np.random.Generator, keys: np.ndarray, risk: np.ndarray, states: np.ndarray
) -> dict:
    limit = np.exp(random.normal(8.4, 0.7, len(keys))).round(-2) + 300
    usual = -0.6 + 0.6 * risk + random.normal(0, 0.7, len(keys))
    balance = (limit * expit(usual + random.normal(0, 0.4, risk.shape))).round()
    paid_share = expit(-1.2 - 0.5 * risk + random.normal(0, 1, risk.shape))
    advance = np.exp(random.normal(5, 0.8, risk.shape))
    takes_advance = random.random(risk.shape) < expit(risk - 3.5)
    columns = {
        "account_id": np.broadcast_to(keys, risk.shape),
        "statement_date": np.broadcast_to(_month_ends(np.arange(_MONTHS))[:, None], risk.shape),
        "credit_limit": np.broadcast_to(limit, risk.shape),
        "balance": balance,
        "payment": (balance * paid_share * (states == 0)).round(),
        "cash_advance": (advance * takes_advance).round(),
        "days_past_due": (30 * states).astype(np.int32),
        "charged_off": states == _CHARGE_OFF_STATE,
    }
    return {name: values.T.ravel() for name, values in columns.items()}


def _attributes(random: np.random.Generator, source: str, count: int, trait: np.ndarray) -> dict:
    """Every tenth attribute, from the first, sees the trait. The others are noise."""
    columns = {}
    for index in range(count):
        loading = 1.2 / (1 + index / 40) if index % 10 == 0 else 0
        value = loading * trait + random.normal(size=len(trait))
        value = (value.round(3), np.exp(6 + value).round(), np.floor(np.exp(value / 2)))[index % 3]
        if index % 7 == 3:
            value = np.where(random.random(len(trait)) < 0.05, _NO_RECORD, value)
        columns[f"{source}_{index:03d}"] = pa.array(
            value, mask=random.random(len(trait)) < index % 4 * 0.03
        )
    return columns


def _make_table(attributes: int, name: str, first: int, rows: int, seed: int) -> pa.RecordBatch:
    """`rows` accounts from number `first` on. Each table draws the same accounts."""
    shared = np.random.default_rng([seed, first])
    random = np.random.default_rng([seed, first, TABLES.index(name) + 1])
    keys = np.arange(first, first + rows) + 4_000_000_000
    traits = shared.normal(size=(3, rows))
    snapshot = shared.choice(_SNAPSHOTS, rows, p=[0.33, 0.33, 0.17, 0.085, 0.085])
    columns = {"account_id": keys}
    if name in _SOURCE_SHARES:
        if name == "bureau":
            columns["pulled"] = _month_ends(snapshot - random.integers(1, 4, rows))
        trait = traits[list(_SOURCE_SHARES).index(name)]
        columns |= _attributes(random, name, round(attributes * _SOURCE_SHARES[name]), trait)
        return pa.RecordBatch.from_pydict(columns).filter(random.random(rows) < 0.97)
    risk, states = _paths(shared, traits)
    if name == "statements":
        columns = _statements(random, keys, risk, states)
    elif name == "truth":
        window = (np.arange(_MONTHS)[:, None] - snapshot - 1) // 12 == 0
        columns["risk"] = risk[snapshot, np.arange(rows)]
        columns["worst_days_past_due"] = 30 * (states * window).max(axis=0)
    else:
        product = np.digitize(traits[0] + 2 * random.normal(size=rows), [0, 3])
        columns["snapshot"] = _month_ends(snapshot)
        columns["product"] = np.array(["classic", "rewards", "secured"])[product]
        columns["sex"] = np.array(["female", "male"])[random.integers(0, 2, rows)]
        age = 45 - 3 * traits[0] + 13 * random.normal(size=rows)
        columns["age"] = age.clip(18, 90).astype(np.int32)
        columns["old_score"] = (690 - 45 * traits[0] + 30 * random.normal(size=rows)).round()
    return pa.RecordBatch.from_pydict(columns)


SIMULATION = Simulation(
    TABLES, CHUNK_ROWS, _with_columns(_USUAL_COLUMNS), with_columns=_with_columns
)
