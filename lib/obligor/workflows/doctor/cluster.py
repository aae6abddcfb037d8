"""What the executors can do, found by having the engine itself do it."""

import pickle
from contextlib import suppress
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.core.libraries import Environment, examine_environment
from obligor.core.passes import AggregateRequest, ask, total
from obligor.engine import compat
from obligor.engine.collective import allows_barrier
from obligor.engine.session import translate_spark_errors
from obligor.engine.table import SparkTable, open_table
from obligor.errors import ObligorError
from obligor.workflows.doctor.findings import Finding, judge_libraries

_SAME_ENVIRONMENT = (
    "Give every worker the driver's Python and packages: install obligor on each, or ship a packed "
    "environment with --archives and name its Python in PYSPARK_PYTHON."
)


def describe_spark(spark: SparkSession) -> Finding:
    master = compat.setting(spark, "spark.master", "a hidden master")
    facts = [f"Spark {spark.version} on {'Spark Connect' if compat.is_connect(spark) else master}"]
    with suppress(*compat.SPARK_FAILURES):  # A shared cluster allows no reflection.
        java = spark.sql("SELECT reflect('java.lang.System', 'getProperty', 'java.version')")
        facts.append(f"Java {java.collect()[0][0]}")
    facts.append(f"task slots: {compat.task_slots(spark)}")
    return Finding("ok", ", ".join(facts))


def check_workers(spark: SparkSession) -> Finding:
    # Without Arrow, so that a worker whose pyarrow is broken can say so.
    @F.udf(returnType="binary", useArrow=False)
    def examined(_: int) -> bytes:
        return pickle.dumps(examine_environment())

    tasks = compat.task_slots(spark)
    try:
        with translate_spark_errors("Python fails on the workers"):
            rows = spark.range(0, tasks, 1, tasks).select(examined("id")).collect()
    except ObligorError as failure:
        return Finding("failed", f"{failure}\n{_SAME_ENVIRONMENT}")
    return compare_environments(examine_environment(), [pickle.loads(row[0]) for row in rows])


def compare_environments(driver: Environment, workers: list[Environment]) -> Finding:
    differences = {}
    for worker in workers:
        if worker.broken:
            return judge_libraries(worker)
        for name, version in driver.versions.items():
            theirs = worker.versions.get(name, "absent")
            if theirs != version:
                differences[name] = f"{name} is {version} on the driver and {theirs} on a worker."
    if not differences:
        return Finding("ok", "They have the driver's Python and libraries.")
    # Tasks run obligor's functions by name, so another version of it would run other code.
    detail = "\n".join([*differences.values(), _SAME_ENVIRONMENT])
    return Finding("failed" if "obligor" in differences else "warning", detail)


def check_caching(frame: DataFrame) -> Finding:
    try:
        frame.persist().count()
    except compat.SPARK_FAILURES:
        return Finding(
            "warning",
            "It is refused, as on serverless compute. Jobs work, but an estimator may read its "
            "DataFrame again in each pass.",
        )
    frame.unpersist()
    return Finding("ok", "Spark keeps what it is asked to cache.")


def _way_to_the_rows(frame: DataFrame) -> str:
    with open_table(frame, ["id"], "spark") as table:
        assert isinstance(table, SparkTable)
        counted = table.run(total(len))
    if counted != frame.count():
        raise ObligorError(f"Tasks saw {counted} rows of {frame.count()}.")
    return table.way


def check_reading(written: DataFrame) -> Finding:
    if _way_to_the_rows(written) == "files":
        return Finding("ok", "Tasks read the output folder's files directly.")
    return Finding(
        "warning",
        "Tasks cannot open the output folder's files, so rows pass through Spark once for each "
        "fit. A folder that every machine mounts is quicker.",
    )


def check_spilling(frame: DataFrame) -> Finding:
    if _way_to_the_rows(frame) == "spilled":
        return Finding("ok", "Tasks keep blocks of rows on the executors' disks between passes.")
    return Finding(
        "warning",
        "Rows pass through Spark in every pass, which is several times slower. Tasks need room "
        "in spark.local.dir, and spark.io.encryption.enabled off.",
    )


def _add_up_jointly(rows: int | None) -> Any:
    from xgboost import collective

    return collective.allreduce(np.array([1, rows or 0]), collective.Op.SUM).tolist()


def check_meeting(frame: DataFrame) -> Finding:
    with open_table(frame, ["id"], "spark") as table:
        sums = table.run(ask(AggregateRequest(len, jointly=_add_up_jointly)))
    if sums is None:
        return Finding(
            "warning",
            "The workers cannot reach each other, so large tables' trees grow on a sample on the "
            "driver. Allow TCP between the executors, on any port.",
        )
    workers, rows = sums
    how = "in" if allows_barrier(frame.sparkSession) else "without"
    return Finding("ok", f"Workers that met {how} a barrier stage: {workers}, with {rows:,} rows.")
