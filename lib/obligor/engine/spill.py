"""Blocks of rows kept on the executors' disks, so that later passes only map them into memory."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pyarrow as pa

from obligor.engine.compat import executor_folder
from obligor.engine.tasks import RowsUnreachable

SPILLED_SCHEMA = "path string"


def spill(blocks: Iterable[pa.Table]) -> Iterator[pa.RecordBatch]:
    """Writes each block, and gives its path. One that cannot be written has none."""
    folder = executor_folder()
    for block in blocks:
        path = folder / f"obligor-{uuid4().hex}.arrow" if folder else None
        written = path is not None and _write(block, path)
        yield pa.record_batch([pa.array([str(path) if written else None], pa.string())], ["path"])
        if not written:
            return


def _write(block: pa.Table, path: Path) -> bool:
    try:
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, block.schema) as writer:
            writer.write_table(block.combine_chunks())
    except OSError:  # A full or read-only disk.
        with suppress(OSError):
            path.unlink()
        return False
    return True


def _paths(batches: Iterable[pa.RecordBatch]) -> list[str]:
    return [path for batch in batches for path in batch["path"].to_pylist()]


def read_spilled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    for path in _paths(batches):
        try:
            mapped = pa.memory_map(path or "")
        except OSError:  # It is on another machine, or was never written.
            raise RowsUnreachable from None
        yield pa.ipc.open_stream(mapped).read_all()


def delete_spilled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for path in filter(None, _paths(batches)):
        Path(path).unlink(missing_ok=True)
    return iter(())
