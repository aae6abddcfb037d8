"""Has tasks work in step inside an XGBoost communicator, so that trees grow on all the rows.

Where Spark allows it, a barrier stage starts the tasks together. Elsewhere, as under dynamic
allocation and on Spark Connect, ordinary tasks meet at a tracker that an earlier task left waiting.
"""

import json
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import BarrierTaskContext, TaskContext
from pyspark.sql import SparkSession

from obligor.core.passes import AggregateRequest, sum_kernels
from obligor.core.progress import log
from obligor.engine import compat
from obligor.engine.tasks import (
    FAILED,
    MESSAGE_SCHEMA,
    Message,
    RowsUnreachable,
    Work,
    pack,
    receive,
)

_ATTEMPTS = 3
"""Spark retries no last stage that is a barrier, and a lone task that it retries has no peers."""
MEETING_SECONDS = 60
"""How long ordinary tasks wait for each other, in case another job has taken a slot."""


def answer_jointly(work: Work, request: AggregateRequest) -> Any:
    """None if the workers cannot work together, as where they cannot reach each other."""
    spark = work.carrier.sparkSession
    has_barrier = allows_barrier(spark)
    for attempt in range(_ATTEMPTS):
        workers = compat.task_slots(spark)
        try:
            if has_barrier:
                return _run_in_step(work, request, workers, None)
            workers = max(workers >> attempt, 1)  # Fewer may find their slots at once.
            return _run_in_step(work, request, workers, _waiting_tracker(spark, workers))
        except compat.SPARK_FAILURES:
            if has_barrier and attempt == _ATTEMPTS - 1:
                raise
            log.info("  the workers' joint fit failed")
    return None


def allows_barrier(spark: SparkSession) -> bool:
    """Spark Connect does not show its slots exactly, and a barrier waits ten minutes for one."""
    dynamic = compat.setting(spark, "spark.dynamicAllocation.enabled").lower() == "true"
    return not dynamic and not compat.is_connect(spark)


def _start_tracker(host: str, workers: int, timeout: int = 0) -> dict[str, Any]:
    """In a task, since workers may not be able to reach the driver's ports."""
    from xgboost import RabitTracker

    tracker = RabitTracker(workers, socket.gethostbyname(host), sortby="task", timeout=timeout)
    tracker.start()

    def serve() -> None:
        with suppress(ValueError):  # The tasks report that they did not meet.
            tracker.wait_for()

    Thread(target=serve, daemon=True).start()
    return tracker.worker_args()


def _waiting_tracker(spark: SparkSession, workers: int) -> dict[str, Any]:
    """Its thread outlives its task, since Spark keeps a Python worker for the next."""
    is_local = compat.setting(spark, "spark.master").startswith("local")
    timeout = MEETING_SECONDS

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        list(batches)  # Spark ends a worker that leaves its input unread.
        host = "127.0.0.1" if is_local else compat.executor_host()
        yield pack([Message(0, None, _start_tracker(host, workers, timeout))])

    (message,) = receive(spark.range(0, 1, 1, 1).mapInArrow(task, MESSAGE_SCHEMA))
    return message.value


def _run_in_step(
    work: Work, request: AggregateRequest, workers: int, tracker: dict[str, Any] | None
) -> Any:
    """Without a `tracker`, in a barrier stage whose first task starts one."""
    read = work.read
    jointly = request.jointly
    assert jointly

    def own_sum(batches: Iterator[pa.RecordBatch]) -> Any:
        try:
            return sum_kernels([request], read(batches))[0]
        except RowsUnreachable as failure:
            return failure

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from xgboost import collective, config_context

        context: Any = TaskContext.get()
        if tracker and context.attemptNumber():
            raise RuntimeError("This task's peers have gone on without it.")
        rank = context.partitionId()
        with ThreadPoolExecutor(1) as pool, config_context(verbosity=0):
            reading = pool.submit(own_sum, batches)  # Meanwhile: a barrier polls once a second.
            address = tracker or _meet_at_barrier(BarrierTaskContext.get())
            with collective.CommunicatorContext(dmlc_task_id=str(rank), **address):
                own = reading.result()
                is_lost = np.array([isinstance(own, RowsUnreachable)], np.int32)
                if collective.allreduce(is_lost, collective.Op.MAX)[0]:
                    message = Message(FAILED, RowsUnreachable())
                else:
                    message = Message(0, None, jointly(own))
        if rank == 0:
            yield pack([message])

    carrier = work.carrier.repartition(workers)
    (message,) = receive(carrier.mapInArrow(task, MESSAGE_SCHEMA, barrier=tracker is None))
    return message.value


def _meet_at_barrier(context: BarrierTaskContext) -> dict[str, Any]:
    tasks = context.getTaskInfos()
    address = {}
    if context.partitionId() == 0:
        host = tasks[0].address.rpartition(":")[0] or tasks[0].address
        address = _start_tracker(host, len(tasks))
    return json.loads(context.allGather(json.dumps(address))[0])
