"""A run is built under a hidden name, and counts as finished once its results are in place."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from obligor.core.moving import move
from obligor.core.paths import StoragePath, children, remove, storage_path
from obligor.errors import ObligorError

if TYPE_CHECKING:
    import pandas as pd

RESULTS = "results.json"
REPORT = "report.html"
CONFIG = "config.yaml"
MODEL = "model"
SCORES = "scores"
_RUN_NAME = re.compile(r"\d{8}-\d{6}-\d{6}")


@dataclass(frozen=True)
class Run:
    """A finished run's folder. A notebook shows its report.

    Parameters
    ----------
    path : Path
        The folder. `obligor.run` and `obligor.load_run` give a run, so it is seldom made by hand.

    Attributes
    ----------
    results, config, tables, report
        What the run wrote. Each is read when it is first used.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> obligor.load_run("runs/cards").config["target"]
    'bad'
    """

    path: StoragePath

    @cached_property
    def results(self) -> dict[str, Any]:
        """The figures of results.json, with a sentence in `summary`."""
        return read_json(self.path / RESULTS)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The config, with every default filled in."""
        import yaml

        return yaml.safe_load((self.path / CONFIG).read_text("utf-8"))

    @property
    def report(self) -> StoragePath:
        """The path of the HTML report."""
        return self.path / REPORT

    @cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """The report's tables, by name."""
        import pandas as pd

        return {name: pd.DataFrame(rows) for name, rows in self.results["tables"].items()}

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        page = escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'


def read_json(path: StoragePath) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as failure:
        raise ObligorError(f"{path} cannot be read, so the run is damaged: {failure}") from None


def finished_runs(output: StoragePath) -> list[Run]:
    """Oldest first."""
    folders = sorted(children(output), key=str) if output.is_dir() else []
    named = (folder for folder in folders if _RUN_NAME.fullmatch(folder.name))
    return [Run(folder) for folder in named if (folder / RESULTS).exists()]


def load_run(path: str | StoragePath | Run) -> Run:
    """Opens a finished run. It needs no Spark session.

    Parameters
    ----------
    path : str, Path or Run
        One run's folder, or an output folder whose latest finished run is meant. A what-if run
        is passed over there, unless the folder has no other.

    Returns
    -------
    Run

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> obligor.load_run("runs/cards").results["job"]
    'bad_account'
    """
    folder = storage_path(path)
    if folder.is_dir() and (folder / RESULTS).exists():
        return Run(folder)
    runs = finished_runs(folder)
    if not runs:
        raise ObligorError(f"There is no finished run in {folder}. `obligor run CONF` makes one.")
    return next((run for run in reversed(runs) if not run.results.get("what_if")), runs[-1])


def new_run_name() -> str:
    """Names sort by the time, in UTC, at which runs finished."""
    return datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")


def publish(built: StoragePath, output: StoragePath, name: str) -> Run:
    try:
        move(built, output / name, last=RESULTS)
    except BaseException:
        remove(output / name)
        raise
    return Run(output / name)
