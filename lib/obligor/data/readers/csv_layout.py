"""Opens a CSV file as text, and finds its header and separator by the job's column names."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO

from obligor.data.readers.listing import is_hidden
from obligor.errors import ObligorError
from obligor.settings.sources import Source

SEPARATORS = ",;\t|"
CHUNK = 1 << 22  # Characters read at a time: few calls, and little memory.
_LINES_SEARCHED = 50  # More than any title block, and quick to parse with every separator.
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_FIGURE = re.compile(r"[-+$]?\d[\d.,/:% -]*")
_UNIT = re.compile(r"[$€£%]|usd|eur|gbp|days|months|years|[(\[]\D+[)\]]", re.IGNORECASE)


def name_key(name: str) -> str:
    """Column names match whatever their letter case and surrounding spaces."""
    return name.strip().lower()


def column_index(names: Sequence[str], name: str, label: str) -> int:
    """Where the one column of this name stands."""
    key = name_key(name)
    indices = [index for index, candidate in enumerate(names) if name_key(candidate) == key]
    if not indices:
        raise ObligorError(f"{label} has no column {name!r}, which the other files have.")
    if len(indices) > 1:
        raise ObligorError(
            f"{label} has {len(indices)} columns called {name!r}. Rename or drop one."
        )
    return indices[0]


@dataclass(frozen=True)
class TextFile:
    """A local file of text, compressed or not, or one member of a zip archive."""

    path: Path
    label: str
    """What messages call it: the user's file, of which `path` may be a copy."""
    encoding: str = "utf-8"
    partitions: dict[str, str | None] = field(default_factory=dict)
    member: str | None = None

    @contextmanager
    def opened(self, errors: str = "strict") -> Iterator[IO[str]]:
        """Every kind of line ending comes as a line feed."""
        with ExitStack() as stack:
            try:
                yield io.TextIOWrapper(self._bytes(stack), self.encoding, errors)
            except UnicodeError:
                raise self.wrong_encoding() from None
            except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as failure:
                raise ObligorError(f"{self.label} cannot be read: {failure}.") from None

    def _bytes(self, stack: ExitStack) -> IO[bytes]:
        if self.member:
            archive = stack.enter_context(zipfile.ZipFile(self.path))
            return stack.enter_context(archive.open(self.member))
        if compression := _COMPRESSIONS.get(self.path.suffix.lower()):
            import pyarrow as pa

            return stack.enter_context(pa.input_stream(str(self.path), compression))
        return stack.enter_context(self.path.open("rb"))

    def wrong_encoding(self) -> ObligorError:
        return ObligorError(
            f"{self.label} is not {self.encoding} text. Save it as UTF-8, or set the source's "
            "`encoding`, such as cp1252 or utf-16."
        )


def zip_members(path: Path, label: str) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [member.filename for member in archive.infolist() if member.file_size]
    except zipfile.BadZipFile:
        raise ObligorError(f"{label} is not a whole zip archive.") from None
    members = sorted(name for name in names if not any(map(is_hidden, name.split("/"))))
    if not members:
        raise ObligorError(f"{label} is empty.")
    return members


@dataclass(frozen=True)
class CsvLayout:
    """How one file's lines divide into columns."""

    file: TextFile
    separator: str
    fields: list[str]
    """The names of a line's fields."""
    title_lines: int = 0
    """Those above the header."""
    header_lines: int = 0

    @property
    def lines_above(self) -> int:
        """How many stand above the first row."""
        return self.title_lines + self.header_lines

    @property
    def names(self) -> list[str]:
        """The fields, and then any further columns that the file's folders give."""
        own = set(map(name_key, self.fields))
        return self.fields + [name for name in self.file.partitions if name_key(name) not in own]

    def matching(self, names: Collection[str]) -> int:
        return len(set(map(name_key, self.fields)) & set(map(name_key, names)) - {""})

    def holds_figures(self) -> bool:
        """Whether this line is a row of data, and so no header or title."""
        return 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in self.fields) > len(self.fields)

    def holds_units(self) -> bool:
        """Whether this line continues the header, as `,$,%,(months)` does."""
        cells = [cell for cell in self.fields if cell not in ("", "-")]
        return len(self.fields) > 1 and bool(cells) and all(map(_UNIT.fullmatch, cells))


def find_layout(file: TextFile, source: Source, wanted: Collection[str]) -> CsvLayout:
    """The header is the line that holds most of the `wanted` names, unless the source states it."""
    with file.opened() as text:
        lines = [line.removeprefix("\ufeff") for line in islice(text, _LINES_SEARCHED)]
    if "\0" in "".join(lines[:1]):  # UTF-16 without its mark, or no text at all.
        raise file.wrong_encoding()
    separators = source.separator or SEPARATORS
    if source.inherits("separator"):
        separators += SEPARATORS
    candidates = list(_readings(file, lines, separators))
    if not candidates:
        raise ObligorError(f"{file.label} is empty.")
    names = source.header or wanted
    best = max(
        candidates, key=lambda line: (line.matching(names), len(line.fields), -line.title_lines)
    )
    if source.header and 2 * best.matching(names) <= len(best.fields):
        return _stated_layout(candidates, source.header)
    if not best.matching(names) and best.holds_figures():
        raise ObligorError(
            f"{file.label} has no header with the job's columns in its first {_LINES_SEARCHED} "
            "lines. List its columns under the source's `header`."
        )
    for line in (line for line in candidates if line.separator == best.separator):
        is_above = line.title_lines < best.title_lines
        if is_above and len(line.fields) == len(best.fields) and line.holds_figures():
            raise ObligorError(
                f"{file.label}: line {line.title_lines + 1} holds data, but stands above the "
                f"header on line {best.title_lines + 1}. Move or remove it."
            )
        if line.title_lines == best.lines_above and line.holds_units():
            return replace(best, header_lines=best.header_lines + 1)
    return best


def _readings(file: TextFile, lines: list[str], separators: str) -> Iterator[CsvLayout]:
    """Each line that holds something, taken for the header, with each separator."""
    for number in range(len(lines)):
        for separator in separators:
            reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # A field too long to be a name.
                fields = [name.strip() for name in next(reader)]
                if any(fields):
                    yield CsvLayout(file, separator, fields, number, reader.line_num)


def _stated_layout(lines: Sequence[CsvLayout], header: Sequence[str]) -> CsvLayout:
    """For a file without a header: the separator is the one that gives a field for each name."""
    whole = [line for line in lines if len(line.fields) >= len(header)]
    widest = max(lines, key=lambda line: len(line.fields))
    separators = [line.separator for line in whole if not any(line.fields[len(header) :])]
    if not separators:
        raise ObligorError(
            f"{widest.file.label} has {len(widest.fields)} fields on a line, but `header` lists "
            f"{len(header)} names. Correct the source's `header`, or set its `separator`."
        )
    return CsvLayout(widest.file, max(separators, key=separators.count), list(header))
