"""What surrounds a command: its progress, its errors, and a session where a path needs one."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import typer

from obligor.core.paths import is_address
from obligor.core.progress import log
from obligor.errors import ObligorError

_NEEDS_SPARK = 'This command needs Spark. On a laptop, run: pip install "obligor[local]"'


class _Progress(logging.Handler):
    """Steps go to standard error with the time so far; standard output is for results."""

    def __init__(self) -> None:
        super().__init__()
        self.started = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
        clock = typer.style(f"{minutes:2d}:{seconds:02d}  ", dim=True)
        typer.echo(clock + record.getMessage(), err=True)


@contextmanager
def as_command() -> Iterator[None]:
    """Shows progress, and turns a user's mistake into one message and exit code 1."""
    progress = _Progress()
    log.addHandler(progress)
    log.setLevel(logging.INFO)
    for noisy in ("py4j", "sqlglot"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    if threading.current_thread() is threading.main_thread():  # Exiting clears the scratch data.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    except (ObligorError, OSError, ModuleNotFoundError) as failure:
        if os.environ.get("OBLIGOR_DEBUG"):
            raise
        message = str(failure)
        lacking = failure.name if isinstance(failure, ModuleNotFoundError) else None
        if str(lacking).startswith(("pyspark", "py4j")):
            message = _NEEDS_SPARK
        typer.echo(typer.style("error: ", fg="red") + message, err=True)
        raise typer.Exit(1) from None
    finally:
        log.removeHandler(progress)


def spark_if_remote(*runs: str) -> AbstractContextManager:
    if not any(map(is_address, runs)):
        return nullcontext()
    from obligor.engine.session import session_for

    return session_for(None, delta=False)
