"""Which files a source's path stands for, and in which format. Needs no Spark."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from obligor.core.paths import is_address, storage_path
from obligor.errors import ObligorError
from obligor.settings.sources import FileFormat, Source

_NAMES: dict[FileFormat, str] = {
    "csv": r"\.(csv|tsv|psv|txt|dat|data|gz|bz2|zst|zstd|zip)$",
    "excel": r"\.xls[xm]?$",
    "sas": r"\.sas7bdat$",
    "parquet": r"\.(parquet|parq|pq)$",
}
_WILDCARD = re.compile(r"[*?\[{]")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TRANSACTION = re.compile(r"-tid-(\d+)-")  # In the name of each file that Databricks writes.
_SMALL_BYTES = 20_000_000  # Below this, the JVM's start-up outweighs its work.


@dataclass(frozen=True, order=True)
class DataFile:
    """One file of a source, as it was when listed."""

    path: str
    size: int
    modified_ns: int
    folders: tuple[str, ...] = ()
    """Those between the source's own folder and the file."""
    copy: str | None = None
    """Where a remote file was downloaded to."""

    @property
    def local(self) -> str:
        return self.copy or self.path

    def is_unchanged(self) -> bool:
        if not os.path.exists(self.path):
            return False
        status = os.stat(self.path)
        return status.st_size == self.size and status.st_mtime_ns == self.modified_ns

    @property
    def partitions(self) -> dict[str, str | None]:
        """The columns that Hive's folder names give, as in `year=2024`."""
        pairs = (folder.split("=", 1) for folder in self.folders if "=" in folder)
        return {
            unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs
        }


def is_pattern(path: str) -> bool:
    return bool(_WILDCARD.search(path)) and not Path(path).exists()


def fixed_part(path: str) -> str:
    """The folder in which a pattern starts, or else the path itself."""
    if not is_pattern(path):
        return path.rstrip("/")
    return "/".join(takewhile(lambda name: not _WILDCARD.search(name), path.split("/")))


def is_hidden(name: str) -> bool:
    """As Spark has it, and the lock file of a workbook that is open."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def local_files(path: str) -> list[DataFile]:
    """The data files of a file, folder or pattern, at any depth and in the order of their paths."""
    root = Path(fixed_part(path))
    files = []
    for file in _matched_files(path):
        status = file.stat()
        folders = file.relative_to(root).parts[:-1]
        files.append(DataFile(str(file), status.st_size, status.st_mtime_ns, folders))
    refuse_delta_files(root.as_posix(), files, os.path.isdir)
    return with_rows(path, committed(files))


def _matched_files(path: str) -> Iterator[Path]:
    if is_pattern(path):
        matches = map(Path, glob.glob(path))
    elif os.path.isdir(path):
        matches = map(Path, os.scandir(path))
    else:
        yield Path(path)
        return
    for match in matches:
        if not is_hidden(match.name):
            yield from _matched_files(str(match))


def with_rows(path: str, files: Sequence[DataFile]) -> list[DataFile]:
    """Sorted, and without the files of no bytes that Spark writes for empty partitions."""
    filled = sorted(file for file in files if file.size)
    if not filled:
        raise ObligorError(f"{path} is empty: it holds no data files.")
    return filled


def refuse_delta_files(root: str, files: Iterable[DataFile], exists: Callable[[str], bool]) -> None:
    """Looks for a Delta log in every folder above the files, except in partition folders."""
    paths = {root, *("/".join((root, *file.folders)) for file in files)}
    folders = {path[: slash.start()] for path in paths for slash in re.finditer("/", f"{path}/")}
    for folder in sorted(folders):
        is_scheme = folder.rstrip("/").endswith(":")
        is_partition = "=" in folder.rpartition("/")[2]
        if not is_scheme and not is_partition and exists(f"{folder}/_delta_log"):
            raise ObligorError(
                f"{folder} is a Delta table. Read it whole and as Delta: its files hold deleted "
                "rows. `exclude` can then leave out partitions."
            )


def committed(files: Sequence[DataFile]) -> list[DataFile]:
    """Without the files of Databricks' unfinished writes, and those that a write has replaced."""
    stale: set[str] = set()
    written = [file.path for file in files if _TRANSACTION.search(Path(file.path).name)]
    for folder in {path.rpartition("/")[0] for path in written}:
        names = [child.name for child in storage_path(folder).iterdir()]
        added: set[str] = set()
        for name in filter(re.compile(r"_committed_\d+").fullmatch, names):
            commit = json.loads((storage_path(folder) / name).read_text("utf-8"))
            added.update(commit["added"])
            stale.update(f"{folder}/{removed}" for removed in commit["removed"])
        for name in set(names) - added:
            write = _TRANSACTION.search(name)
            if write and (f"_started_{write[1]}" in names or f"_committed_{write[1]}" in names):
                stale.add(f"{folder}/{name}")
    return [file for file in files if file.path not in stale]


def format_by_name(path: str) -> FileFormat | None:
    return next((kind for kind, name in _NAMES.items() if re.search(name, path, re.I)), None)


def format_of_files(source: Source, files: Sequence[DataFile]) -> FileFormat:
    """The stated format, or else the one that all the files have."""
    if source.version is not None:
        raise ObligorError(f"{source.path} is not Delta, and only a Delta table has a `version`.")
    if source.format:
        return source.format
    examples = {_format_of_file(file.path, source): file.path for file in reversed(files)}
    if len(examples) > 1:
        raise ObligorError(
            f"{source.path} holds files of several formats: {' and '.join(examples.values())}. "
            "Choose one kind with a pattern, such as *.parquet."
        )
    return next(iter(examples))


def _format_of_file(path: str, source: Source) -> FileFormat:
    named = format_by_name(path)
    if named == "parquet" or is_address(path):
        return named or "parquet"
    with open(path, "rb") as file:
        if file.read(4) == b"PAR1":
            return "parquet"
    if not named and not source.header and not source.separator:
        raise ObligorError(f"{path} is not Parquet. If it is CSV, set `format: csv`.")
    return named or "csv"


def is_delta(source: Source) -> bool:
    """Whether the path is a Delta table, or an address that only Spark can show not to be one."""
    if source.path is None:
        return False
    if source.format:
        return source.format == "delta"
    if is_address(source.path):
        return format_by_name(source.path.rstrip("/")) is None
    return Path(source.path, "_delta_log").is_dir()


def is_small(source: Source) -> bool:
    """Whether the source is known to be so small that Spark should start as quickly as it can."""
    if source.path is None or is_address(source.path):
        return False
    return sum(file.stat().st_size for file in _matched_files(source.path)) < _SMALL_BYTES
