"""Peers that run in another process. They are timed from data already in their memory."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def in_r(script: str, rows: pd.DataFrame, folder: Path) -> np.ndarray:
    """The numbers that the script prints, its seconds first. It is given a matrix of doubles."""
    path = folder / "matrix.bin"
    np.ascontiguousarray(rows.to_numpy(float).T).tofile(path)
    printed = subprocess.check_output(["Rscript", HERE / script, path, *map(str, rows.shape)])
    path.unlink()
    return np.array(printed.split(), float)


@contextmanager
def h2o_table(path: Path) -> Iterator[Any]:
    os.environ["DO_NOT_TRACK"] = "1"
    import h2o

    h2o.init(ip="127.0.0.1", bind_to_localhost=True, max_mem_size="6G", verbose=False)
    h2o.no_progress()
    try:
        yield h2o.import_file(str(path))
    finally:
        h2o.cluster().shutdown()
