"""Uses the caller's Spark session as it is, or starts one sized to the machine."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from obligor.core.machine import memory_bytes
from obligor.core.paths import on_databricks
from obligor.engine import compat
from obligor.engine.delta_jars import WAYS_OUT, delta_jars
from obligor.errors import ObligorError

_DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_DELTA_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
_PYTHON_FILES = "spark.submit.pyFiles"
_AWS_BUNDLES = ("software.amazon.awssdk_bundle-", "com.amazonaws_aws-java-sdk-bundle-")


@contextmanager
def session_for(
    given: SparkSession | None, delta: bool, small: bool = False
) -> Iterator[SparkSession]:
    """A session for one job. Only a session that is started here is stopped afterwards."""
    spark = given
    with suppress(PySparkException):  # Unlike getActiveSession, this sees other threads' sessions.
        spark = spark or SparkSession.active()
    if spark is None and (
        on_databricks() or "SPARK_REMOTE" in os.environ or compat.context_is_running()
    ):
        spark = SparkSession.builder.getOrCreate()
    if spark is not None:
        if delta and not has_delta(spark):
            raise ObligorError(f"This Spark session was started without Delta. {WAYS_OUT}")
        yield spark
        return
    spark = start_spark(delta, small)
    with suppress(ImportError):  # From 4.0, pyspark logs each failed query's stack trace as JSON.
        from pyspark.logger import PySparkLogger

        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            PySparkLogger.getLogger(name).disabled = True
    try:
        yield spark
    finally:
        spark.stop()


def has_delta(spark: SparkSession) -> bool:
    """A session may hide its extensions, or have Delta built in. Its parser then tells."""
    if on_databricks() or _DELTA_EXTENSION in compat.setting(spark, "spark.sql.extensions"):
        return True
    try:
        spark.sql("DESCRIBE HISTORY obligor_no_such_table LIMIT 1")
    except compat.SPARK_FAILURES as refusal:
        return "PARSE_SYNTAX_ERROR" not in str(refusal)
    return True


def start_spark(delta: bool = True, small: bool = False, **settings: str) -> SparkSession:
    """Starts Spark in local mode, or with the master and settings that spark-submit was given.

    Parameters
    ----------
    delta : bool, default True
        Lets the session read and write Delta tables.
    small : bool, default False
        For small data. The JVM then does without its slow optimising compiler.
    **settings : str
        Spark's own settings, which take the place of those chosen for this machine.

    Returns
    -------
    SparkSession
        The running session, if there already is one.

    Examples
    --------
    >>> import obligor
    >>> obligor.start_spark(delta=False).range(3).count()
    3
    """
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if not submitted and not compat.jvm_has_started():
        _launch_jvm(small)
    compat.start_jvm()
    conf = SparkConf().setAll(list(settings.items()))
    conf.setIfMissing("spark.master", "local[*]").setIfMissing("spark.log.level", "ERROR")
    local = conf.get("spark.master", "").split("[")[0] == "local"
    # The JVM interprets a generated method that is longer than this, as a wide join's are.
    conf.setIfMissing("spark.sql.codegen.hugeMethodLimit", "8000")
    # Otherwise each column expression asks Python for its line number, and tells the JVM.
    conf.setIfMissing("spark.python.sql.dataFrameDebugging.enabled", "false")
    for limit in ("MMAP", "TRIM"):  # Otherwise glibc gives back each block's pages, and refaults.
        conf.setIfMissing(f"spark.executorEnv.MALLOC_{limit}_THRESHOLD_", str(400 << 20))
    if local:
        conf.setIfMissing("spark.pyspark.python", sys.executable)
        for name, value in _local_settings().items():
            conf.setIfMissing(name, value)
    if delta:
        _add_delta(conf, ship=not local)
    conf.set(_PYTHON_FILES, _without_aws_bundle(conf.get(_PYTHON_FILES, "")))
    spark = SparkSession.builder.appName("obligor").config(conf=conf).getOrCreate()
    if local and not conf.contains("spark.pyspark.driver.python"):
        spark.sparkContext.pythonExec = sys.executable  # Workers need this environment's packages.
    return spark


def _without_aws_bundle(python_files: str) -> str:
    """Spark puts every jar of `--packages` on Python's path, in case it holds Python.

    This one holds none, and each new Python worker would spend seconds listing its classes.
    """
    files = python_files.split(",")
    return ",".join(file for file in files if not os.path.basename(file).startswith(_AWS_BUNDLES))


def _local_settings() -> dict[str, str]:
    cores = compat.jvm_cores()
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(16 * cores),
        # Joins then hash a partition that is small enough, in place of sorting its wide rows.
        "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "256m",
        "spark.task.maxDirectResultSize": "120m",
        "spark.databricks.delta.snapshotPartitions": "1",
        # Over loopback TCP, a task that streams large batches both ways can block for ever.
        "spark.python.unix.domain.socket.enabled": str(os.name == "posix").lower(),
    }


def _launch_jvm(small: bool = False) -> None:
    if not shutil.which("java") and not os.environ.get("JAVA_HOME"):
        mac = sys.platform == "darwin"
        install = (
            "brew install --cask temurin@17" if mac else "sudo apt-get install default-jre-headless"
        )
        raise ObligorError(f"Spark needs Java 17 or 21, and none was found. Run: {install}")
    heap = max(memory_bytes() // 4 >> 20, 1024)  # The rest is for Python and the file cache.
    conf = SparkConf(loadDefaults=False)
    conf.set("spark.driver.memory", os.environ.get("SPARK_DRIVER_MEMORY", f"{heap}m"))
    conf.set(
        "spark.driver.extraJavaOptions",
        "-XX:+UseParallelGC" + " -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m" * small,
    )
    # The JVM keeps the standard error that it starts with, and Spark writes a great deal there.
    named_log = os.environ.get("OBLIGOR_SPARK_LOG")
    with open(named_log, "w+") if named_log else tempfile.TemporaryFile("w+") as spark_log:
        ours = os.dup(2)
        os.dup2(spark_log.fileno(), 2)
        try:
            compat.start_jvm(conf)
        except (PySparkException, RuntimeError):
            spark_log.seek(0)
            said = spark_log.read().strip()[-600:]
            raise ObligorError(
                f"Spark did not start; it needs Java 17 or 21. It said: {said}"
            ) from None
        finally:
            os.dup2(ours, 2)
            os.close(ours)


def _add_delta(conf: SparkConf, ship: bool) -> None:
    if not compat.jvm_has_class(_DELTA_EXTENSION):
        jars = delta_jars()
        compat.add_jars_to_jvm(jars)
        if ship:
            addresses = [conf.get("spark.jars"), *(jar.as_uri() for jar in jars)]
            conf.set("spark.jars", ",".join(filter(None, addresses)))
    extensions = conf.get("spark.sql.extensions", "")
    if _DELTA_EXTENSION not in extensions:
        conf.set("spark.sql.extensions", f"{extensions},{_DELTA_EXTENSION}".lstrip(","))
    conf.setIfMissing("spark.sql.catalog.spark_catalog", _DELTA_CATALOG)


@contextmanager
def translate_spark_errors(where: str) -> Iterator[None]:
    """Turns a failure inside Spark into its root cause, without the stack traces."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as failure:
        lines = [line.strip() for line in str(failure).splitlines() if line.strip()]
        ours = [line for line in lines if line.startswith("obligor.errors.ObligorError: ")]
        causes = [line for line in lines if line.startswith(("Caused by: ", ": "))]
        if ours or (isinstance(failure, Py4JJavaError) and causes):
            cause = (ours or causes)[-1].split(": ", 1)[1]
        else:
            cause = lines[-1] if "Python worker" in lines[0] else lines[0]
        raise ObligorError(f"{where}: {cause.split(' SQLSTATE')[0][:600]}") from failure
