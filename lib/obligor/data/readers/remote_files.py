"""Lists and fetches the files at an address.

Spark lists them, since it has the session's credentials, on Spark Connect and Databricks too.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from obligor.core.paths import Remote
from obligor.data.readers.listing import (
    DataFile,
    committed,
    fixed_part,
    refuse_delta_files,
    with_rows,
)
from obligor.errors import ObligorError


def exists(spark: SparkSession, address: str) -> bool:
    """False too where the session may not look, as above the folder that it was granted."""
    try:
        return bool(spark.read.format("binaryFile").load(address).columns)
    except (PySparkException, Py4JJavaError) as refusal:
        return "DELTA_INVALID_FORMAT" in str(refusal)  # Databricks has seen the log itself.


def remote_files(spark: SparkSession, address: str) -> list[DataFile]:
    """The data files of a file, folder or pattern, at any depth and in the order of their paths."""
    root = fixed_part(address)
    refuse_delta_files(root, [], lambda log: exists(spark, log))
    listing = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(address)
    files = []
    modified = F.unix_micros("modificationTime").alias("modified")
    for row in listing.select("path", "length", modified).collect():
        below = _without_host(row["path"]).removeprefix(_without_host(root))
        folders = tuple(below.split("/")[1:-1])
        files.append(DataFile(root + below, row["length"], row["modified"] * 1000, folders))
    refuse_delta_files(root, files, lambda log: log.startswith(root) and exists(spark, log))
    # Where only Spark can see the markers, it is Databricks' own, which has obeyed them.
    with suppress(ObligorError, OSError):
        files = committed(files)
    return with_rows(address, files)


def _without_host(address: str) -> str:
    """Spark's listing may spell the scheme and the host in its own way, but not the folders."""
    return re.sub("/+", "/", re.sub("^[^:]+:(//[^/]*)?", "", address))


def downloaded(files: Sequence[DataFile], folder: Path) -> list[DataFile]:
    copies = []
    for number, file in enumerate(files):
        copy = folder / f"{number}-{Remote(file.path).name}"
        Remote(file.path).download(copy)
        copies.append(replace(file, copy=str(copy)))
    return copies
