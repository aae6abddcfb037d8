"""Uses the driver's cores for work on a sample. In a Spark task's one core, it is a loop."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from obligor.core.machine import cores

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 4  # Each holds a sample, and more would only queue for Python's lock.
_busy = Lock()
_libraries = cache(ThreadpoolController)


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order. The threads take the place of BLAS's own."""
    if len(items) < 2 or not _busy.acquire(blocking=False):
        return list(map(function, items))
    try:
        blas = _libraries().select(user_api="blas")
        threads = min((each.num_threads for each in blas.lib_controllers), default=_MOST_THREADS)
        threads = min(threads, cores(), _MOST_THREADS)
        with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, items))
    finally:
        _busy.release()
