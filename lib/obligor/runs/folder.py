"""A run is built under a hidden name and renamed when whole, so a half run is never visible."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from html import escape
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from obligor.errors import ObligorError

if TYPE_CHECKING:
    import pandas as pd

RESULTS, REPORT, CONFIG, MODEL = "results.json", "report.html", "config.yaml", "model"
_RUN_NAME = re.compile(r"\d{8}-\d{6}-\d{6}")


@dataclass(frozen=True)
class Run:
    path: Path

    @cached_property
    def results(self) -> dict[str, Any]:
        return read_json(self.path / RESULTS)

    @property
    def report(self) -> Path:
        return self.path / REPORT

    @cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        import pandas as pd

        return {name: pd.DataFrame(rows) for name, rows in self.results["tables"].items()}

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        page = escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as failure:
        raise ObligorError(f"{path} cannot be read, so the run is damaged: {failure}") from None


def finished_runs(output: Path) -> list[Run]:
    """Oldest first."""
    folders = sorted(each.parent for each in output.glob(f"*/{RESULTS}"))
    return [Run(each) for each in folders if _RUN_NAME.fullmatch(each.name)]


def load_run(path: str | Path | Run) -> Run:
    """One run's folder, or an output folder's latest finished run."""
    folder = Path(path).expanduser().resolve()
    if (folder / RESULTS).is_file():
        return Run(folder)
    runs = finished_runs(folder)
    if not runs:
        raise ObligorError(f"There is no finished run in {folder}. `obligor run CONF` makes one.")
    return runs[-1]


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is gone afterwards, whatever happens."""
    folder = parent / f".pending-{token_hex(4)}"
    try:
        folder.mkdir(parents=True)
    except OSError as failure:
        raise ObligorError(f"Nothing can be written in {parent}: {failure.strerror}.") from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def new_run_name() -> str:
    """Names sort by the time, in UTC, at which runs finished."""
    return datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")


def publish(built: Path, output: Path, name: str) -> Run:
    return Run(built.rename(output / name))
