"""The one interface between an algorithm and its rows.

An algorithm is a generator, a `Fit`. It yields what it wants summed over all blocks of rows and is
sent the totals. `run` serves it in this process and `obligor.engine` serves it from Spark tasks.
Because a fit only asks, `together` can answer many fits with one read of the table.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np

from obligor.core.threads import in_threads

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Kernel: TypeAlias = Callable[[Any], Any]
View: TypeAlias = Callable[[Any], Any]

_SHARES = 4
"""Not the number of threads, so that rounding is the same on any machine."""


@dataclass(frozen=True)
class AggregateRequest:
    """A request for the sum of `kernel` over the blocks, each seen through `views` in turn.

    With `per_key`, the kernel returns a dict. All values of one key are summed in one place,
    `per_key(key, sum)` runs there, and the answer is the sum of its results.
    With `jointly`, each worker keeps its own sum and calls `jointly(sum)` in step with the others,
    inside an XGBoost communicator. The answer is None where the workers cannot work together.
    """

    kernel: Kernel
    views: tuple[View, ...] = ()
    per_key: Callable[[Any, Any], Any] | None = None
    jointly: Callable[[Any], Any] | None = None
    sample: tuple[float, int] | None = None
    """The share and seed of the one sample whose rows this reads, if there is one."""
    gathers: bool = False
    """The answer is that sample's rows: large, and the same for equal asks."""


Fit: TypeAlias = Generator[list[AggregateRequest], list[Any], T]


class Stack:
    """Arrays that are summed by stacking their rows."""

    def __init__(self, *arrays: np.ndarray) -> None:
        self.parts = [arrays]

    def __add__(self, other: "Stack") -> "Stack":
        joined = Stack()
        joined.parts = self.parts + other.parts
        return joined

    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(np.concatenate(column) for column in zip(*self.parts, strict=True))


def add(left: Any, right: Any) -> Any:
    """Sums two kernel results. None is zero; dicts and tuples add item by item."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, dict):
        return left | {key: add(left.get(key), value) for key, value in right.items()}
    if type(left) is tuple:
        return tuple(add(*pair) for pair in zip(left, right, strict=True))
    return left + right


def ask(request: AggregateRequest) -> Fit[Any]:
    (answer,) = yield [request]
    return answer


def total(kernel: Callable[..., Any], *arguments: Any) -> Fit[Any]:
    """The sum of `kernel(*arguments, block)` over all blocks, or None if there are no rows."""
    return ask(AggregateRequest(partial(kernel, *arguments)))


def through(view: View, fit: Fit[T]) -> Fit[T]:
    """Runs `fit` on `view(block)`. Fits that share a view object share its work."""
    return _rewritten(lambda request: replace(request, views=(view, *request.views)), fit)


def within_sample(share: float, seed: int, view: View, fit: Fit[T]) -> Fit[T]:
    """The same for a view that draws this sample, which a table may then keep at hand."""
    return _rewritten(partial(replace, sample=(share, seed)), through(view, fit))


def _rewritten(rewrite: Callable[[AggregateRequest], AggregateRequest], fit: Fit[T]) -> Fit[T]:
    answers: Any = None
    while True:
        try:
            asks = fit.send(answers)
        except StopIteration as finished:
            return finished.value
        answers = yield list(map(rewrite, asks))


def together(fits: Mapping[K, Fit[Any]], threaded: bool = False) -> Fit[dict[K, Any]]:
    """Runs the fits in step, so that they need only as many passes as the slowest.

    `threaded` is for fits that work long between passes, and share nothing that they change.
    """
    results: dict[K, Any] = {}
    replies: dict[K, Any] = dict.fromkeys(fits)

    def advance(name: K) -> list[AggregateRequest]:
        try:
            return fits[name].send(replies.pop(name))
        except StopIteration as finished:
            results[name] = finished.value
            return []

    while True:
        names = list(replies)
        asked = in_threads(advance, names) if threaded else list(map(advance, names))
        if len(results) == len(fits):
            return {name: results[name] for name in fits}
        answers = iter((yield [each for asks in asked for each in asks]))
        replies |= {
            name: [next(answers) for _ in asks]
            for name, asks in zip(names, asked, strict=True)
            if name not in results
        }
        del answers


def apply_kernels(asks: Sequence[AggregateRequest], block: Any) -> list[Any]:
    """Each ask's result on one block. A kernel never sees an empty block."""
    seen: dict[tuple[int, int], Any] = {}
    results = []
    for request in asks:
        rows = block
        for view in request.views:
            if len(rows):
                step = (id(rows), id(view))
                if step not in seen:
                    seen[step] = view(rows)
                rows = seen[step]
        results.append(request.kernel(rows) if len(rows) else None)
    return results


def sum_kernels(asks: Sequence[AggregateRequest], blocks: Iterable[Any]) -> list[Any]:
    sums: tuple[Any, ...] = (None,) * len(asks)
    for block in blocks:
        sums = add(sums, tuple(apply_kernels(asks, block)))
    return list(sums)


def drive(fit: Fit[T], answer: Callable[[list[AggregateRequest]], list[Any]]) -> T:
    answers: Any = None
    while True:
        try:
            asks = fit.send(answers)
        except StopIteration as finished:
            return finished.value
        answers = answer(asks)


def answer_from(blocks: Sequence[Any], asks: list[AggregateRequest]) -> list[Any]:
    return list(map(_finish, asks, sum_kernels(asks, blocks)))


def run(fit: Fit[T], blocks: Sequence[Any]) -> T:
    """Serves a fit from blocks in this process."""
    return drive(fit, partial(answer_from, blocks))


def run_in_threads(fit: Fit[T], blocks: Sequence[Any]) -> T:
    """The same, for kernels that spend their time in compiled loops."""
    shares = [blocks[first::_SHARES] for first in range(min(_SHARES, len(blocks)))]

    def answer(asks: list[AggregateRequest]) -> list[Any]:
        sums = in_threads(lambda share: tuple(sum_kernels(asks, share)), shares)
        return list(map(_finish, asks, reduce(add, sums, (None,) * len(asks))))

    return drive(fit, answer)


def _finish(request: AggregateRequest, summed: Any) -> Any:
    if summed is None:
        return None
    if request.jointly:
        return request.jointly(summed)
    if request.per_key:
        answer = None
        for key, value in summed.items():
            answer = add(answer, request.per_key(key, value))
        return answer
    return summed
