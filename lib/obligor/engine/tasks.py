"""Answers a fit's asks from Spark tasks. Kernels and sums travel pickled; nothing is saved so."""

import gc
import json
import pickle
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from threading import Thread
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from obligor.core.columns import ColumnBatch
from obligor.core.passes import AggregateRequest, add, apply_kernels, sum_kernels
from obligor.engine.compat import collected
from obligor.errors import ObligorError

Reader: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[ColumnBatch]]

_SCHEMA = "ask int, key binary, value binary"
_FAILED = -1
_MERGERS = 32  # With more tasks than this, this many tasks merge their sums before the driver does.
_SAMPLES_A_PASS = 5  # Keeps one pass's results under Spark's default limit of 1 GB.


@dataclass(frozen=True)
class Work:
    """`read` turns a partition of `carrier` into blocks of rows. There are at most `tasks`."""

    carrier: DataFrame
    read: Reader
    tasks: int


def _messages(items: list[tuple[int, Any, Any]]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(
        {
            "ask": pa.array([place for place, _, _ in items], pa.int32()),
            "key": pa.array([repr(key).encode() for _, key, _ in items], pa.binary()),
            "value": pa.array(
                [pickle.dumps((key, value), 5) for _, key, value in items], pa.binary()
            ),
        }
    )


def answer(work: Work, asks: list[AggregateRequest]) -> list[Any]:
    """Answers asks that need no gang, in as few passes as their size allows."""
    firsts: dict[Any, int] = {}
    first = [
        firsts.setdefault((each.sample, *map(id, each.views)) if each.sample else place, place)
        for place, each in enumerate(asks)
    ]
    samples = [place for place in firsts.values() if asks[place].sample]
    passes = [
        samples[at : at + _SAMPLES_A_PASS] for at in range(0, len(samples), _SAMPLES_A_PASS)
    ] or [[]]
    passes[-1] += [place for place in firsts.values() if not asks[place].sample]
    answers: dict[int, Any] = {}
    for places in filter(None, passes):
        answers |= zip(places, _one_pass(work, [asks[place] for place in places]), strict=True)
    return [answers[place] for place in first]


def _one_pass(work: Work, asks: list[AggregateRequest]) -> list[Any]:
    read = work.read

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        if not gc.get_freeze_count():
            gc.freeze()  # Spark collects garbage after each task: 0.1 s for the libraries alone.
        merger = getattr(TaskContext.get(), "partitionId")() % _MERGERS  # noqa: B009
        sums: list[Any] = [None] * len(asks)
        try:
            for block in read(batches):
                for place, result in enumerate(apply_kernels(asks, block)):
                    if not asks[place].per_key:
                        sums[place] = add(sums[place], result)
                    elif result:
                        yield _messages([(place, key, part) for key, part in result.items()])
        except ObligorError as mistake:
            yield _messages([(_FAILED, str(mistake), None)])
        for place, value in enumerate(sums):
            if value is not None:
                yield _messages([(place, merger, value)])

    def merge(group: pd.DataFrame) -> pd.DataFrame:
        place = int(group["ask"].iloc[0])
        keys, values = zip(*map(pickle.loads, group["value"]), strict=True)
        value = reduce(add, values)
        if place != _FAILED and (finish := asks[place].per_key):
            value = finish(keys[0], value)
        return _messages([(place, keys[0], value)]).to_pandas()

    messages = work.carrier.mapInArrow(task, _SCHEMA)
    if work.tasks > _MERGERS or any(each.per_key for each in asks):
        messages = messages.groupBy("ask", "key").applyInPandas(merge, _SCHEMA)
    answers: list[Any] = [None] * len(asks)
    received = collected(messages)
    for place, message in zip(received["ask"].to_pylist(), received["value"], strict=True):
        key, value = pickle.loads(message.as_buffer())
        if place == _FAILED:
            raise ObligorError(key)
        answers[place] = add(answers[place], value)
    return answers


def gang_size(spark: SparkSession) -> int:
    """The tasks that can run at once in a barrier stage, or 0 where there can be none."""
    if "connect" in type(spark).__module__:
        return 0
    if spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled", "").lower() == "true":
        return 0
    context = spark.sparkContext._jsc.sc()
    return context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())


def answer_on_gang(work: Work, request: AggregateRequest) -> Any:
    read = work.read

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import BarrierTaskContext
        from xgboost import RabitTracker, collective, config_context

        context = BarrierTaskContext.get()
        rank, tasks, address = context.partitionId(), context.getTaskInfos(), {}
        if rank == 0:  # In a task, since workers may not be able to reach the driver's ports.
            host = socket.gethostbyname(tasks[0].address.rpartition(":")[0] or tasks[0].address)
            tracker = RabitTracker(n_workers=len(tasks), host_ip=host, sortby="task")
            tracker.start()
            Thread(target=tracker.wait_for, daemon=True).start()
            address = tracker.worker_args()
        with ThreadPoolExecutor(1) as pool:  # Spark's barrier sleeps for whole seconds.
            addresses = pool.submit(context.allGather, json.dumps(address))
            (own,) = sum_kernels([request], read(batches))
        address = json.loads(addresses.result()[0])
        with (
            config_context(verbosity=0),
            collective.CommunicatorContext(dmlc_task_id=str(rank), **address),
        ):
            result = request.on_gang(own) if request.on_gang else None
        if rank == 0:
            yield _messages([(0, None, result)])

    (message,) = work.carrier.mapInArrow(task, _SCHEMA, barrier=True).collect()
    return pickle.loads(message["value"])[1]
