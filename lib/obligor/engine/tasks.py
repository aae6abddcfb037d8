"""Answers a fit's requests from Spark tasks. Kernels and sums travel pickled; none is saved so."""

import gc
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from obligor.core.columns import ColumnBatch
from obligor.core.passes import AggregateRequest, add, apply_kernels
from obligor.engine.compat import collected
from obligor.errors import ObligorError

Reader: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[ColumnBatch]]
MESSAGE_SCHEMA = "request int, key binary, value binary"
FAILED = -1
"""In place of a request's number, in a message whose key is an error to raise on the driver."""
_MERGERS = 32
"""With more tasks than this, this many tasks merge their sums before the driver does."""
_SAMPLES_A_PASS = 5
"""Keeps one pass's results under Spark's default limit of 1 GB."""


class RowsUnreachable(Exception):
    """A task cannot open the files that it was to read, so the rows must come another way."""


@dataclass(frozen=True)
class Work:
    """`read` turns a partition of `carrier` into blocks of rows. There are at most `tasks`."""

    carrier: DataFrame
    read: Reader
    tasks: int


class Message(NamedTuple):
    """Part of an answer. Those of one request and key are summed in one place."""

    request: int
    key: Any
    value: Any = None


def pack(messages: Sequence[Message]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(
        {
            "request": pa.array([message.request for message in messages], pa.int32()),
            "key": pa.array([repr(message.key).encode() for message in messages], pa.binary()),
            "value": pa.array([pickle.dumps(message, 5) for message in messages], pa.binary()),
        }
    )


def receive(messages: DataFrame) -> Iterator[Message]:
    for packed in collected(messages)["value"]:
        message = pickle.loads(packed.as_buffer())
        if message.request == FAILED:
            raise message.key
        yield message


def answer(work: Work, requests: list[AggregateRequest]) -> list[Any]:
    """In as few passes as the answers' size allows. Equal samples are drawn once."""

    def identity(number: int) -> Any:
        request = requests[number]
        return (request.sample, *map(id, request.views)) if request.gathers else number

    distinct = {identity(number): request for number, request in enumerate(requests)}
    samples = [name for name, request in distinct.items() if request.gathers]
    starts = range(0, max(len(samples), 1), _SAMPLES_A_PASS)
    passes = [samples[start : start + _SAMPLES_A_PASS] for start in starts]
    passes[-1] += [name for name, request in distinct.items() if not request.gathers]
    answers: dict[Any, Any] = {}
    for names in filter(None, passes):
        answers |= zip(names, _one_pass(work, [distinct[name] for name in names]), strict=True)
    return [answers[identity(number)] for number in range(len(requests))]


def _one_pass(work: Work, requests: list[AggregateRequest]) -> list[Any]:
    read = work.read

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if not gc.get_freeze_count():
            gc.freeze()  # Spark collects garbage after each task: 0.1 s for the libraries alone.
        context: Any = TaskContext.get()
        sums: list[Any] = [None] * len(requests)
        try:
            for block in read(batches):
                for number, result in enumerate(apply_kernels(requests, block)):
                    if not requests[number].per_key:
                        sums[number] = add(sums[number], result)
                    elif result:
                        yield pack([Message(number, *item) for item in result.items()])
        except (ObligorError, RowsUnreachable) as failure:
            yield pack([Message(FAILED, failure)])
            return
        for number, value in enumerate(sums):
            if value is not None:
                yield pack([Message(number, context.partitionId() % _MERGERS, value)])

    def merge(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        parts = (pickle.loads(packed.as_buffer()) for batch in batches for packed in batch["value"])
        merged = []
        for _, group in groupby(parts, lambda part: (part.request, repr(part.key))):
            alike = list(group)
            number, key, _ = alike[0]
            value = reduce(add, (part.value for part in alike))
            if number != FAILED and (finish := requests[number].per_key):
                value = finish(key, value)
            merged.append(Message(number, key, value))
        yield pack(merged)

    messages = work.carrier.mapInArrow(task, MESSAGE_SCHEMA)
    if work.tasks > _MERGERS or any(request.per_key for request in requests):
        messages = messages.repartition("request", "key")
        messages = messages.sortWithinPartitions("request", "key").mapInArrow(merge, MESSAGE_SCHEMA)
    answers: list[Any] = [None] * len(requests)
    for message in receive(messages):
        answers[message.request] = add(answers[message.request], message.value)
    return answers
