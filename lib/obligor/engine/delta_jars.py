"""Fetches the jars of the installed delta-spark once, into the user's cache."""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import pyspark

from obligor.core.progress import log
from obligor.engine.compat import spark_home
from obligor.errors import ObligorError

_REQUIREMENT = '"delta-spark==3.3.*"' if pyspark.__version__.startswith("3.") else "delta-spark"
WAYS_OUT = f"""The ways out:
  - to do without Delta, read Parquet or CSV and set `output: {{path: ..., format: parquet}}`;
  - to fetch its jars, run `pip install {_REQUIREMENT}` on a machine that reaches
    Maven Central, or set DEFAULT_ARTIFACT_REPOSITORY to your mirror;
  - to use jars that you have, set OBLIGOR_DELTA_JARS to their folder;
  - in a session of your own, add the jars and set spark.sql.extensions and
    spark.sql.catalog.spark_catalog as Delta's manual says, or use obligor.start_spark()."""


def delta_jars() -> list[Path]:
    given = os.environ.get("OBLIGOR_DELTA_JARS")
    folder = Path(given) if given else _fetched()
    jars = sorted(folder.resolve().glob("*.jar"))
    if not jars:
        raise ObligorError(f"There are no Delta jars in {folder}. {WAYS_OUT}")
    return jars


def _fetched() -> Path:
    try:
        release = version("delta-spark")
    except PackageNotFoundError:
        raise ObligorError(f"The package delta-spark is not installed. {WAYS_OUT}") from None
    spark = ".".join(pyspark.__version__.split(".")[:2])
    name = "delta-spark_2.12" if spark.startswith("3.") else f"delta-spark_{spark}_2.13"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "obligor"
    folder = cache / f"{name}-{release}"
    if not folder.exists():
        artifact = f"io.delta:{name}:{release}"
        log.info("Fetching %s (once)", artifact)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            if not _resolve(artifact, Path(work)):
                raise ObligorError(f"Delta's jars ({artifact}) could not be fetched. {WAYS_OUT}")
            if not folder.exists():  # Another process may have finished first.
                (Path(work) / "jars").rename(folder)
    return folder


def _resolve(artifact: str, work: Path) -> bool:
    """Has Spark's own resolver put the jars in `work`/jars, by submitting an empty program."""
    (work / "nothing.py").touch()
    submit = Path(spark_home()) / "bin" / "spark-submit"
    options = ["--master", "local", "--packages", artifact, "--conf", f"spark.jars.ivy={work}"]
    subprocess.run([submit, *options, "nothing.py"], cwd=work, capture_output=True, check=False)
    return any((work / "jars").glob("*delta-spark*.jar"))


def main() -> None:
    """For set-up scripts: fetches the jars now, or exits with the ways out."""
    try:
        delta_jars()
    except ObligorError as failure:
        sys.exit(str(failure))
