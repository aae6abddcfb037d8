"""Starts other processes. A peer in one is timed from data already in its memory."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
OBLIGOR = [sys.executable, "-m", "obligor"]
SUBMIT = [
    *("env", f"PYSPARK_PYTHON={sys.executable}", Path(sys.executable).with_name("spark-submit")),
    *("--properties-file", HERE.parent / "conf" / "spark-laptop.conf"),
    *("--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1"),
]


def elsewhere(script: str, folder: Path, *matrices: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds that a script prints, and the numbers after them.

    It is given each matrix as a file of doubles by column, then its rows.
    """
    program = "Rscript" if script.endswith(".R") else f"{sys.prefix}/comprisk/bin/python"
    arguments = []
    for place, matrix in enumerate(matrices):
        np.ascontiguousarray(matrix.T, float).tofile(folder / f"{place}.bin")
        arguments += [folder / f"{place}.bin", str(len(matrix))]
    printed = subprocess.check_output([program, HERE / script, *arguments], cwd=HERE)
    seconds, *numbers = map(float, printed.split())
    return seconds, np.array(numbers)


@contextmanager
def running_h2o() -> Iterator[Any]:
    os.environ["DO_NOT_TRACK"] = "1"
    import h2o

    h2o.init(ip="127.0.0.1", bind_to_localhost=True, max_mem_size="6G", verbose=False)
    h2o.no_progress()
    try:
        yield h2o
    finally:
        h2o.cluster().shutdown()
