"""Where a job's tables are read from and written to."""

import glob
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from obligor.core.paths import is_address
from obligor.errors import ObligorError
from obligor.settings.base import Settings

# Text that a spreadsheet would run as a formula. In CSV output it gets an apostrophe in front.
FORMULA_START = r"^([=@\t\r]|[+-].*[^0-9.])"

_CSV_NAME = re.compile(r"\.(csv|tsv|txt)(\.gz)?$", re.IGNORECASE)


def _from_config_folder(path: str, info: ValidationInfo) -> str:
    path = re.sub("^file:(//)?", "", path)
    if is_address(path):
        if re.search(r"//[^/]*:[^/]*@|\?", path):  # It would be copied into every run and message.
            raise ValueError(
                "an address must not hold a password or a signature. Give those to Spark's "
                "settings."
            )
        return path
    return str(((info.context or {}).get("folder", Path()) / Path(path).expanduser()).resolve())


def _existing(path: str) -> str:
    if not is_address(path) and not Path(path).exists() and not glob.glob(path):
        raise ValueError(f"there is no file or folder {path}.")
    return path


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


Location = Annotated[str, BeforeValidator(str), AfterValidator(_from_config_folder)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


class Source(Settings):
    """A table. A plain string is its path, and from Python it may be a DataFrame."""

    path: Annotated[Location, AfterValidator(_existing)] | None = None
    """A Delta or Parquet folder; a Parquet, CSV or Excel file; or several CSV files."""
    table: str | None = None
    """A catalog table, as `catalog.schema.name`."""
    frame: Any = Field(None, exclude=True)
    """A Spark or pandas DataFrame."""
    format: Literal["delta", "parquet", "csv", "excel"] | None = None
    """If unset, taken from the files."""
    version: int | None = Field(None, ge=0)
    """The Delta version to read. If unset, the latest when the run starts."""
    sheet: str | None = None
    """Of an Excel workbook that has several."""
    encoding: Literal["utf-8", "utf-16", "latin-1"] = "utf-8"
    """Of a CSV file."""
    decimal: Literal[".", ","] | None = None
    """A CSV file's decimal mark. Needed only where the numbers leave it open."""
    text: Names = ()
    """Columns of a CSV file that are text, however much they look like numbers or dates."""
    date_format: str | None = None
    """A CSV file's dates, such as `%d/%m/%Y`. Needed only where the dates leave it open."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if _is_frame(given):
            return {"frame": given}
        if isinstance(given, dict) and True in given:  # YAML reads a bare `on` as true.
            raise ValueError("a join's columns go under `key`, not `on`.")
        return {"path": given} if isinstance(given, str | Path) else given

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(each is not None for each in (self.path, self.table, self.frame)) != 1:
            raise ValueError("give either `path` or `table`.")
        if self.frame is not None and not _is_frame(self.frame):
            raise ValueError("`frame` must be a DataFrame.")
        if self.version is not None and self.found_format() != "delta" and not self.table:
            raise ValueError("only a Delta table has a `version`.")
        return self

    @property
    def label(self) -> str:
        return self.path or self.table or "the DataFrame"

    def files(self) -> list[Path]:
        """The data files of a local path that is not Delta."""
        path = Path(self.path or "")
        found = path.rglob("*") if path.is_dir() else [path] if path.exists() else None
        if found is None:
            return sorted(map(Path, glob.glob(str(path))))
        return sorted(
            file
            for file in found
            if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path).parts)
        )

    @property
    def is_small(self) -> bool:
        """Known to be under 20 MB."""
        local = self.path is not None and not is_address(self.path)
        return local and sum(each.stat().st_size for each in self.files()) < 20_000_000

    def found_format(self) -> str | None:
        if self.path is None:
            return self.format
        if self.path.lower().endswith((".xlsx", ".xlsm", ".xls")):
            return self.format or "excel"
        if is_address(self.path):
            return self.format or ("csv" if _CSV_NAME.search(self.path) else _by_suffix(self.path))
        path = Path(self.path)
        table = next(
            (each for each in (path, *path.parents) if (each / "_delta_log").is_dir()), None
        )
        if table == path and self.format in (None, "delta"):
            return "delta"
        if table:
            raise ObligorError(
                f"{table} is a Delta table. Read it whole and as Delta: its files hold "
                "deleted rows."
            )
        if self.format == "delta":
            raise ObligorError(f"{path} is not a Delta table: it has no _delta_log.")
        files = self.files()
        if not files:
            raise ObligorError(f"{path} holds no data files.")
        if self.format:
            return self.format
        with files[0].open("rb") as first:
            if first.read(4) == b"PAR1":
                return "parquet"
        if not _CSV_NAME.search(files[0].name):
            raise ObligorError(f"{files[0]} is not Parquet. If it is CSV, set `format: csv`.")
        return "csv"


def _by_suffix(path: str) -> str:
    return "parquet" if path.rstrip("/").lower().endswith(".parquet") else "delta"


def _key_pairs(key: Any) -> Any:
    return {name: name for name in _listed(key)} if isinstance(key, str | list | tuple) else key


class Linked(Source):
    """A table that is tied to the main one by a key."""

    name: str | None = None
    """For reports and `score --source`. If unset, the file's or table's name."""
    key: Annotated[dict[str, str], BeforeValidator(_key_pairs)] | None = None
    """The columns to join on, or `{ours: theirs}`. If unset, the job's key."""
    prefix: str = ""
    """Put before the names of the columns that this table gives."""
    lag_months: int = Field(0, ge=0)
    """For a dated table: a row is known only this long after its date."""

    @property
    def title(self) -> str:
        return self.name or (
            Path(self.path).name.split(".")[0] if self.path else self.table or "frame"
        )


class Join(Linked):
    """A further table, with at most one row for each key, or for each key and date."""

    how: Literal["left", "inner"] = "left"
    """With `inner`, a row without a match is counted and gets no score."""
    as_of: str | None = None
    """This table's date column. Each snapshot then takes the latest row known at the time."""
    max_age_months: int | None = Field(None, ge=0)
    """With `as_of`, an older row than this is no match."""

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if not self.as_of and (self.lag_months or self.max_age_months is not None):
            raise ValueError("`lag_months` and `max_age_months` need `as_of`.")
        return self


class Output(Settings):
    """Where runs go. A plain string is its path."""

    path: Location
    """The folder that gets one folder for each run."""
    format: Literal["delta", "parquet"] = "delta"
    """Of a run's table of scores."""
    table: str | None = None
    """A catalog table that gets a copy of the latest run's scores."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | Path) else given
