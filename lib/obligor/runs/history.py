"""A run's monitoring history: a file for each month, and a page that draws them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from obligor.core.moving import move
from obligor.core.paths import StoragePath, children
from obligor.errors import ObligorError
from obligor.runs.folder import RESULTS, Run, read_json

_MONTH_FILE = re.compile(r"month-(-?\d+)(?:-(\d\d))?\.json")
"""A year and a month, or a month number."""


@dataclass(frozen=True)
class MonitoringHistory:
    folder: StoragePath

    def months(self) -> list[dict[str, Any]]:
        """Oldest first."""
        files = {
            tuple(map(int, match.groups("0"))): file
            for file in children(self.folder)
            if (match := _MONTH_FILE.fullmatch(file.name))
        }
        return [read_json(files[month]) for month in sorted(files)]

    def check(self, run: Run) -> None:
        """Refuses any folder but a new one, an empty one, or this run's own history."""
        if not self.folder.exists():
            return
        if self.folder.is_dir() and not (self.folder / RESULTS).exists():
            is_empty = all(file.name.startswith(".") for file in children(self.folder))
            runs = {
                month.get("run") if isinstance(month, dict) else None for month in self.months()
            }
            if is_empty or runs == {run.path.name}:
                return
        raise ObligorError(
            f"{self.folder} exists, and is not the monitoring history of run {run.path.name}. "
            "Choose a new folder for the output."
        )

    def add(self, results: dict[str, Any], scratch: StoragePath) -> None:
        """Each month is a file of its own, so measuring one again replaces no other."""
        self.put(f"month-{results['month']}.json", json.dumps(results, indent=1), scratch)

    def put(self, name: str, text: str, scratch: StoragePath) -> None:
        (scratch / name).write_text(text, "utf-8")
        move(scratch / name, self.folder / name)
