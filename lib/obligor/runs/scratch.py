"""Hidden working folders. One that a killed process left behind is cleared by the next."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from secrets import token_hex
from threading import Event, Thread

from obligor.core.machine import process_space
from obligor.core.paths import StoragePath, children, remove
from obligor.errors import ObligorError

_PREFIX = ".pending-"
_OWNER = "owner.json"
_HEARTBEAT_SECONDS = 60
"""Seldom enough to cost nothing on object storage."""
_SILENT_SECONDS = 3600
"""Longer than any pause of a live driver, and than two machines' clocks are apart."""


def _abandoned(folder: StoragePath) -> bool:
    """Its owner's process has gone from this machine, or has been silent for an hour."""
    try:
        owner = json.loads((folder / _OWNER).read_text("utf-8"))
        if owner["host"] == process_space():
            os.kill(owner["process"], 0)
    except ProcessLookupError:
        return True
    except (OSError, ValueError):  # Just made, being written, or another user's.
        return False
    return time.time() - owner["seen"] > _SILENT_SECONDS


def _take_over(parent: StoragePath, own: StoragePath, keep: str | None) -> None:
    for folder in children(parent):
        if folder.name.startswith(_PREFIX) and folder != own and _abandoned(folder):
            with suppress(OSError):  # Another process may be doing the same.
                for part in children(folder):
                    if keep and part.name.startswith(keep) and (part / "_SUCCESS").exists():
                        part.rename(own / part.name)  # type: ignore[arg-type]
            remove(folder)


@contextmanager
def scratch_folder(parent: StoragePath, keep: str | None = None) -> Iterator[StoragePath]:
    """Gone afterwards. It inherits abandoned whole tables whose names start with `keep`."""
    folder = parent / f"{_PREFIX}{token_hex(4)}"
    finished = Event()

    def sign() -> None:
        owner = {"host": process_space(), "process": os.getpid(), "seen": time.time()}
        (folder / _OWNER).write_text(json.dumps(owner), "utf-8")

    def keep_signing() -> None:
        while not finished.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):
                sign()

    heartbeat = Thread(target=keep_signing, daemon=True)
    heartbeat.start()
    try:
        try:
            folder.mkdir(parents=True)
            sign()
        except OSError as failure:
            cause = failure.strerror or failure
            raise ObligorError(f"Nothing can be written in {parent}: {cause}.") from None
        _take_over(parent, folder, keep)
        yield folder
    finally:
        finished.set()
        heartbeat.join()
        with suppress(OSError):
            remove(folder)
