"""A file or folder: a `Path`, or an address such as s3a://... on one of Spark's file systems."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias


def is_address(path: str) -> bool:
    """True of `s3a://...` or `dbfs:/...`, which only Spark can open."""
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+]+:/", path))


@dataclass(frozen=True, order=True)
class Remote:
    """As much of `Path` as obligor needs, through the running session's Hadoop file systems."""

    address: str

    def __str__(self) -> str:
        return self.address

    def __truediv__(self, name: str) -> "Remote":
        return Remote(f"{self.address}/{name}")

    @property
    def name(self) -> str:
        return posixpath.basename(self.address)

    @property
    def parent(self) -> "Remote":
        return Remote(posixpath.dirname(self.address))

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.address)[1]

    def _opened(self) -> AbstractContextManager[tuple[Any, Any, Any]]:
        from obligor.engine.compat import hadoop_file  # A local path must not wait for Spark.

        return hadoop_file(self.address)

    def exists(self) -> bool:
        with self._opened() as (system, path, _):
            return system.exists(path)

    def is_dir(self) -> bool:
        with self._opened() as (system, path, _):
            return system.exists(path) and system.getFileStatus(path).isDirectory()

    def iterdir(self) -> list["Remote"]:
        with self._opened() as (system, path, _):
            return [self / each.getPath().getName() for each in system.listStatus(path)]

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        with self._opened() as (system, path, _):
            system.mkdirs(path)

    def rename(self, target: Any) -> "Remote":
        """On object storage this copies, one file after another."""
        with self._opened() as (system, path, apache):
            if not system.rename(path, apache.hadoop.fs.Path(str(target))):
                raise OSError(f"{self} could not be moved to {target}.")
        return target

    def remove(self) -> None:
        with self._opened() as (system, path, _):
            system.delete(path, True)

    def read_text(self, encoding: str) -> str:
        with self._opened() as (system, path, apache):
            stream = system.open(path)
            content = apache.commons.io.IOUtils.toByteArray(stream)
            stream.close()
        return content.decode(encoding)

    def write_bytes(self, content: bytes) -> None:
        with self._opened() as (system, path, _):
            stream = system.create(path, True)
            stream.write(bytearray(content))
            stream.close()

    def write_text(self, text: str, encoding: str) -> None:
        self.write_bytes(text.encode(encoding))

    def download(self, local: Path) -> None:
        with self._opened() as (system, path, apache):
            system.copyToLocalFile(False, path, apache.hadoop.fs.Path(local.as_uri()), True)

    def upload(self, local: Path) -> None:
        with self._opened() as (system, path, apache):
            system.copyFromLocalFile(False, True, apache.hadoop.fs.Path(local.as_uri()), path)


StoragePath: TypeAlias = Path | Remote


def storage_path(path: Any) -> StoragePath:
    text = str(getattr(path, "path", path))  # A run stands for its folder.
    return Remote(text.rstrip("/")) if is_address(text) else Path(text).expanduser().resolve()


def on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def spark_address(path: object) -> str:
    """A path as Spark must be given it. A bare one would be looked for on HDFS, as under YARN."""
    text = str(path)
    if is_address(text):
        return text
    text = os.path.abspath(text)
    if on_databricks():
        if text.startswith("/Volumes/"):
            return text
        if text.startswith("/dbfs/"):
            return f"dbfs:{text.removeprefix('/dbfs')}"
    return f"file:{text}"


def children(folder: StoragePath) -> list[StoragePath]:
    return list(folder.iterdir())  # type: ignore[arg-type]


def remove(path: StoragePath) -> None:
    if isinstance(path, Remote):
        path.remove()
    elif path.is_file():
        path.unlink(missing_ok=True)
    else:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def staged(target: StoragePath) -> Iterator[Path]:
    """A local path to write, which then becomes `target`."""
    if isinstance(target, Path):
        yield target
        return
    with TemporaryDirectory() as folder:
        yield Path(folder) / target.name
        target.upload(Path(folder) / target.name)


@contextmanager
def fetched(source: StoragePath) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with TemporaryDirectory() as folder:
        source.download(Path(folder) / source.name)
        yield Path(folder) / source.name
