"""The income job from raw tables, beside the same steps in Spark ML. Each is a new process."""

import json
import subprocess
from pathlib import Path

import yaml

import obligor
from harness import Bench
from peers import HERE, SUBMIT

# Spark ML has no MARS and no MLP regressor, so both sides fit these.
_CANDIDATES = [
    "linear",
    "lasso",
    {"learner": "boosted_trees", "trees": 20, "max_depth": 6, "learning_rate": 0.3},
    {"learner": "random_forest", "trees": 20, "max_depth": 8, "column_share": 1 / 3},
]


def write_config(folder: Path) -> Path:
    """For the simulated tables in the folder."""
    config = yaml.safe_load((folder / "income.yaml").read_text())
    config |= {
        "model": {"candidates": _CANDIDATES},
        "output": {"path": "runs", "format": "parquet"},
    }
    path = folder / "same.yaml"
    path.write_text(yaml.safe_dump(config))
    return path


def income_job(bench: Bench) -> None:
    work, rows = "The income job, by spark-submit", bench.shape.fewer_rows
    folder = bench.folder / f"income-{rows}"
    if not folder.exists():
        obligor.simulate("income", folder, rows, spark=bench.spark)
    config = write_config(folder)

    def submit(program: Path) -> bytes:
        command = [*SUBMIT, program, config]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def our_quality(_: bytes) -> str:
        figures = obligor.load_run(folder / "runs").results["metrics"]["out_of_time"]
        return f"WPE-20 {figures['wpe_20']:.4f}"

    bench.time(
        work, "obligor", lambda: submit(HERE.parent / "jobs" / "income.py"), our_quality, rows
    )
    bench.time(
        work,
        "Spark ML",
        lambda: submit(HERE / "spark_ml_income.py"),
        lambda printed: f"WPE-20 {json.loads(printed.splitlines()[-1])['test']:.4f}",
        rows,
    )


CASES = (income_job,)
