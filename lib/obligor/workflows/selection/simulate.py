"""Simulated accounts whose first 20 columns matter, among noise.

x000 and x001 matter only together, x002 is a rare flag, x003 matters by its square, x004 by its
log, x005 by being missing and x006 by its category. From x020 to x039 the noise is correlated with
a true column.
"""

from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import expit

from obligor.workflows.job import Simulation, TableMaker

TABLES = ("accounts",)
CHUNK_ROWS = 10_000
_USUAL_COLUMNS = 100  # Four of noise for each that matters.
TRUE_COLUMNS = 20


def _with_columns(columns: int) -> TableMaker:
    return partial(make_table, columns)


def make_table(
    count: int, name: str, first: int, rows: int, seed: int, signal: float = 1.0
) -> pa.RecordBatch:
    random = np.random.default_rng([seed, first])
    z = random.standard_normal((count, rows), np.float32).astype(float)
    proxies = np.arange(TRUE_COLUMNS, min(count, 2 * TRUE_COLUMNS))
    z[proxies] = 0.6 * z[proxies - TRUE_COLUMNS] + 0.8 * z[proxies]
    flag = z[2] > 2.58
    gap = random.random(rows) < 0.15
    level = np.digitize(z[6], [-0.8, 0, 0.8])
    effect = 0.4 * z[0] * z[1] + 1.8 * flag + 0.2 * (z[3] ** 2 - 1) + 0.3 * z[4] + 0.5 * gap
    effect += np.array([0.3, -0.3, 0.3, -0.3])[level]
    linear = z[7:TRUE_COLUMNS]
    effect += np.linspace(0.45, 0.15, len(linear)) * (-1) ** np.arange(len(linear)) @ linear

    columns = {}
    for index, values in enumerate(z):
        if index >= 2 * TRUE_COLUMNS:
            shapes = (values, np.exp(values), np.floor(np.exp(values / 2)), 1.0 * (values > 2))
            values = shapes[index % 4]
        missing = random.random(rows) < 0.1 if index >= TRUE_COLUMNS and index % 5 == 0 else None
        columns[f"x{index:03d}"] = pa.array(values.round(3), mask=missing)
    columns |= {
        "x002": flag.astype(np.int32),
        "x004": np.exp(7 + 1.5 * z[4]).round(),
        "x005": pa.array(z[5].round(3), mask=gap),
        "x006": np.array(["north", "east", "south", "west"])[level],
    }
    bad = (random.random(rows) < expit(signal * effect - 2.2)).astype(np.int32)
    return pa.RecordBatch.from_pydict(
        {"account_id": np.arange(first, first + rows), "bad": bad} | columns
    )


SIMULATION = Simulation(
    TABLES, CHUNK_ROWS, _with_columns(_USUAL_COLUMNS), with_columns=_with_columns
)
