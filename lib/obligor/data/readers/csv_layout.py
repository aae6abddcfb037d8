"""Finds a CSV file's header and separator by the column names that the job is looking for."""

import csv
import gzip
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from obligor.errors import ObligorError

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 50


def name_key(name: str) -> str:
    """Column names match whatever their letter case and surrounding spaces."""
    return name.strip().lower()


@dataclass(frozen=True)
class CsvLayout:
    path: Path
    separator: str
    lines_to_skip: int
    """Any title, and the header itself."""
    names: list[str]


def find_layout(path: Path, encoding: str, wanted: Collection[str]) -> CsvLayout:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding.replace("utf-8", "utf-8-sig")) as file:
            lines = list(islice(file, _LINES_SEARCHED))
    except UnicodeError:
        raise ObligorError(
            f"{path} is not {encoding} text. Save it as UTF-8, or set the source's `encoding`."
        ) from None
    except (OSError, EOFError) as failure:
        raise ObligorError(f"{path} cannot be read: {failure}.") from None
    keys = set(map(name_key, wanted))
    layouts = [
        CsvLayout(path, separator, number, [name.strip() for name in names])
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
        for names in csv.reader(
            [line.replace("\0", "")[: csv.field_size_limit()]],
            delimiter=separator,
            skipinitialspace=True,
        )
        if any(map(str.strip, names))
    ]
    if not layouts:
        raise ObligorError(f"{path} is empty.")
    return max(
        layouts,
        key=lambda each: (
            len(keys & set(map(name_key, each.names))),
            len(each.names),
            -each.lines_to_skip,
        ),
    )
