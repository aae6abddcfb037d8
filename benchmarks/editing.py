"""Times the notebook editor: an edit, its refit, its change in AUC and its chart.

python benchmarks/editing.py [DEVELOPMENT_ROWS] [COLUMNS]
"""

import sys
import tempfile
import time
from io import BytesIO

import numpy as np
import pandas as pd
from scipy.special import expit

import obligor

DEVELOPMENT_SHARE = 0.85**2
"""What the default test and in-time samples leave."""


def applicants(rows: int, columns: int) -> pd.DataFrame:
    """Every column carries signal, so that none drops out and makes the refit easier."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    home = random.choice(["rent", "own", "mortgage", "family"], rows)
    risk = x.sum(axis=1) * 3 / columns + 0.4 * (home == "rent") - 3
    x[random.random(x.shape) < 0.03] = np.nan
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(home=home, bad=random.binomial(1, expit(risk)))


def main(rows: int = 200_000, columns: int = 30) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/applicants.parquet"
        applicants(round(rows / DEVELOPMENT_SHARE), columns).to_parquet(path)
        spark = obligor.start_spark(delta=False)
        config = {
            "job": "bad_account",
            "data": path,
            "target": "bad",
            "features": ["x*", "home"],
            "selection": False,
            "model": {"candidates": ["scorecard"]},
            "output": {"path": f"{folder}/runs", "format": "parquet"},
        }
        run = obligor.run(config, spark)
        started = time.perf_counter()
        editor = obligor.edit(run, spark, rows=rows)
        print(f"{rows:,} rows, {editor.table['column'].nunique()} characteristics")
        print(f"| Step | Seconds |\n|---|--:|\n| Opening | {time.perf_counter() - started:.2f} |")
    steps = {
        "Cuts": lambda: editor.edit("x0", cuts=[-1, 0, 1]),
        "A peak": lambda: editor.edit("x1", monotone="peak"),
        "Groups": lambda: editor.edit("home", groups=[["own", "mortgage"]]),
        "Merging blanks": lambda: editor.edit("x2", merge={"missing": 0}),
        "Dropping a column": lambda: editor.drop("x3"),
        "A chart": lambda: editor.plot("x0").savefig(BytesIO(), format="png"),
    }
    for title, step in steps.items():
        started = time.perf_counter()
        step()
        print(f"| {title} | {time.perf_counter() - started:.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
