import struct
from datetime import datetime

import pyarrow.parquet as pq
import pytest

from obligor.data.readers.listing import format_of_files, local_files
from obligor.data.readers.local_files import open_typed
from obligor.errors import ObligorError
from obligor.settings.sources import Source

PAGE = 2048
WINDOWS_1252 = 62


def block(size, start, *fields):
    """So many bytes, with each field packed at its offset."""
    content = bytearray(start.ljust(size, b"\0"))
    for offset, layout, *values in fields:
        struct.pack_into(f"<{layout}", content, offset, *values)
    return bytes(content)


def data_set(rows):
    """A 32-bit SAS file with the columns amount, opened (a date) and home, of 8 bytes each."""
    from pandas.io.sas.sas_constants import magic

    text = bytes(40) + b"amount  opened  home    DATE"
    names = [(12 + 8 * at, "3H", 0, 40 + 8 * at, size) for at, size in enumerate([6, 6, 4])]
    kinds = [(12 + 12 * at, "IIHB", 8 * at, 8, 0, kind) for at, kind in enumerate([1, 1, 2])]
    subheaders = [
        block(480, b"\xf7" * 4, (20, "II", 24, len(rows)), (36, "I", 3)),
        block(12, b"\xf6" * 4, (4, "I", 3)),
        block(80, b"\xfd\xff\xff\xff" + text, (4, "H", len(text))),
        block(44, b"\xff" * 4, *names),
        block(56, b"\xfc\xff\xff\xff", *kinds),
        *(block(52, b"\xfe\xfb\xff\xff", (34, "3H", 0, 64, size)) for size in (0, 4, 0)),
    ]
    fields = [(16, "3H", 0, len(subheaders), len(subheaders))]
    offset = 200
    for number, subheader in enumerate(subheaders):
        fields.append((24 + 12 * number, "II", offset, len(subheader)))
        fields.append((offset, f"{len(subheader)}s", subheader))
        offset += len(subheader)
    cells = [(24 + 24 * number, "dd8s", *row) for number, row in enumerate(rows)]
    return (
        block(1024, magic, (37, "B", 1), (70, "B", WINDOWS_1252), (196, "II", 1024, PAGE))
        + block(PAGE, b"", *fields)
        + block(PAGE, b"", (16, "2H", 256, len(rows)), *cells)
    )


def read(path):
    source = Source(path=path)
    files = local_files(source.path)
    typed = open_typed(source, format_of_files(source, files), files)
    typed.copy(typed.names, path.parent / "cells.parquet")
    return typed, pq.read_table(path.parent / "cells.parquet").to_pydict()


def test_numbers_dates_and_text_in_the_files_own_encoding(tmp_path):
    content = data_set([(float("nan"), -1, b" " * 8), (1200.5, 366, "Zoë €".encode("cp1252"))])
    (tmp_path / "loans.sas7bdat").write_bytes(content)
    typed, cells = read(tmp_path / "loans.sas7bdat")
    assert (typed.names, typed.rows) == (["amount", "opened", "home"], 2)
    days = [datetime(1959, 12, 31), datetime(1961, 1, 1)]  # SAS counts from 1960, a leap year.
    assert cells == {"c0": [None, 1200.5], "c1": days, "c2": [None, "Zoë €"]}

    (tmp_path / "loans.sas7bdat").write_bytes(content[:-100])
    with pytest.raises(ObligorError, match="not a whole SAS data set"):
        read(tmp_path / "loans.sas7bdat")
