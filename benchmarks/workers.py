"""Times fits on one and on two one-core workers, with a table far larger than their memory.

python benchmarks/workers.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import psutil

import obligor
from obligor import models
from peers import HERE
from shapes import long_shape

_PORT, _HEAP = "7277", "512m"
FITS = {
    "LASSO": models.Lasso,
    "logistic": lambda: models.LogisticRegression(label_col="bad"),
    "Cox": models.CoxPH,
}


def worker_megabytes() -> float:
    """The most that any of Spark's Python workers holds now."""
    found = psutil.process_iter(["cmdline", "memory_info"])
    workers = [each for each in found if "pyspark.daemon" in (each.info["cmdline"] or ())]
    return max(each.info["memory_info"].rss for each in workers) / 1e6


def time_fits(workers: int, warming: Path, table: Path, features: list[str]) -> list[float]:
    settings = {
        "master": f"spark://127.0.0.1:{_PORT}",
        "cores.max": str(workers),
        "executor.memory": _HEAP,
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
    }
    spark = obligor.start_spark(False, **{f"spark.{name}": each for name, each in settings.items()})

    def seconds(make: Callable, path: Path) -> float:
        started = time.perf_counter()
        make().setParams(features_col=features).fit(spark.read.parquet(str(path)))
        return time.perf_counter() - started

    for make in FITS.values():
        seconds(make, warming)
    times = [min(seconds(make, table) for _ in range(2)) for make in FITS.values()]
    print(f"With {workers}, a worker's Python holds {worker_megabytes():.0f} MB.", flush=True)
    spark.stop()
    return times


def main() -> None:
    warnings.simplefilter("ignore")
    shape = long_shape(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    cluster = ["sh", HERE.parent / "conf" / "cluster.sh"]
    with tempfile.TemporaryDirectory() as folder:
        tables = [shape.path(Path(folder), rows) for rows in (250_000, shape.rows)]
        size = sum(each.stat().st_size for each in tables[1].iterdir()) / 1e9
        subprocess.run([*cluster, "start", folder, "2", _PORT], check=True)
        try:
            one, two = (time_fits(count, *tables, shape.features) for count in (1, 2))
        finally:
            subprocess.run([*cluster, "stop", folder], check=True)
    print(f"{shape.rows:,} rows, {size:.1f} GB, and a heap of {_HEAP} for each executor\n")
    print("| Fit | One worker, s | Two, s | Ratio |\n|---|--:|--:|--:|")
    for name, slow, fast in zip(FITS, one, two, strict=True):
        print(f"| {name} | {slow:.1f} | {fast:.1f} | {slow / fast:.2f}x |")


if __name__ == "__main__":
    main()
