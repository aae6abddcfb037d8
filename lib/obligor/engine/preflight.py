"""Tries at the start of a job the writes that would otherwise fail at its end."""

from pathlib import Path

from pyspark.sql import SparkSession

from obligor.core.paths import StoragePath, children, remove, spark_address
from obligor.engine import compat
from obligor.engine.session import translate_spark_errors
from obligor.errors import ObligorError

_SHARED_PLACES = (
    "Choose an address such as hdfs:/... or s3a://..., a volume, or a folder that every machine "
    "mounts at the same path."
)


def check_scratch(spark: SparkSession, scratch: StoragePath, delta: bool = False) -> None:
    """Refuses a folder that the results would not reach, or not outlast the job in.

    In local mode on a local disk, making `scratch` has proved all that, and this costs nothing.
    """
    if isinstance(scratch, Path) and _goes_with_the_driver(spark, scratch):
        raise ObligorError(
            f"{scratch.parent} is in the driver's working folder, which cluster deploy mode "
            f"deletes when the job ends. {_SHARED_PLACES}"
        )
    if isinstance(scratch, Path) and compat.is_local(spark):
        return
    trial = scratch / "trial"
    tasks = compat.task_slots(spark)
    with translate_spark_errors(f"The executors cannot write in {scratch.parent}"):
        spark.range(0, tasks, 1, tasks).write.parquet(spark_address(trial / "parquet"))
    # An executor that lacks the folder makes one on its own disk, and reports success.
    arrived = children(trial / "parquet") if (trial / "parquet").is_dir() else []
    if sum(file.name.startswith("part-") for file in arrived) < tasks:
        raise ObligorError(
            f"The executors do not see the folder that this machine has at {scratch.parent}. "
            f"{_SHARED_PLACES}"
        )
    if delta:
        with translate_spark_errors(f"Delta cannot be written in {scratch.parent}"):
            spark.range(0, 1, 1, 1).write.format("delta").save(spark_address(trial / "delta"))
    remove(trial)


def _goes_with_the_driver(spark: SparkSession, folder: Path) -> bool:
    is_deployed = compat.setting(spark, "spark.submit.deployMode") == "cluster"
    # Under Spark Connect the setting is the server's. A container may start in the root folder.
    if not is_deployed or compat.is_connect(spark) or Path.cwd() == Path(folder.anchor):
        return False
    return folder.is_relative_to(Path.cwd())
