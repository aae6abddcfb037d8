"""Names and times the steps of a job, on the `obligor` logger."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

log = logging.getLogger("obligor")

_SLOW_PASS_SECONDS = 3  # Quicker passes would only flood the log.
_REMINDER_SECONDS = 60  # After a longer silence, a user takes the job to be stuck.


class Steps:
    """Use as `with steps("Reading"): ...`; `seconds` then holds each step's time."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        log.info(name)
        started = time.perf_counter()
        finished = Event()

        def remind() -> None:
            while not finished.wait(_REMINDER_SECONDS):
                log.info("  still %s", name.lower())

        Thread(target=remind, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
        self.seconds[name] = round(time.perf_counter() - started, 2)


@contextmanager
def timed_pass(number: int) -> Iterator[None]:
    """Shows that a long step is alive, and keeps quiet in a short one."""
    started = time.perf_counter()
    yield
    seconds = time.perf_counter() - started
    if seconds > _SLOW_PASS_SECONDS:
        log.info("  pass %d over the rows took %.0f s", number, seconds)
