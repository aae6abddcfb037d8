"""Where a job's tables are read from and written to."""

import glob
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from obligor.core.grammar import checked_date_format
from obligor.core.paths import Remote, is_address
from obligor.settings.base import Settings

FORMULA_START = r"^([=@\t\r]|[+-].*[^0-9.])"
"""Text that a spreadsheet would run as a formula. In CSV output it gets an apostrophe in front."""
_LAYOUT = {"header", "separator"}
"""Not the encoding: UTF-8 text that was read in training's cp1252 would be garbled unseen."""

FileFormat: TypeAlias = Literal["delta", "parquet", "csv", "excel", "sas"]


def _from_config_folder(path: str, info: ValidationInfo) -> str:
    path = re.sub("^file:(//)?", "", path)  # Spark gets the scheme back, from `spark_address`.
    if is_address(path):
        if re.search(r"//[^/]*:[^/]*@|\?", path):  # It would be copied into every run and message.
            raise ValueError(
                "an address must not hold a password or a signature. Give those to Spark's "
                "settings."
            )
        return path
    folder = (info.context or {}).get("folder", Path())
    local = Path(path).expanduser()
    if isinstance(folder, Remote) and not local.is_absolute():
        scheme, slashes, rest = re.split("(:/+)", f"{folder}/{path}", maxsplit=1)
        return scheme + slashes + posixpath.normpath(rest)
    return str((local if local.is_absolute() else folder / local).resolve())


def _existing(path: str) -> str:
    if not is_address(path) and not Path(path).exists() and not glob.glob(path):
        raise ValueError(f"there is no file or folder {path}.")
    return path


def _text_codec(name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"Python knows no encoding {name!r}. Windows' usual is cp1252.") from None
    return name


def _one_character(separator: str) -> str:
    separator = {"tab": "\t", r"\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError("give one character other than a quote, or `tab`.")
    return separator


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


def _split_at_commas(names: object) -> object:
    """As a command's `--set header=a,b` gives them."""
    return re.split(r"\s*,\s*", names.strip("[ ]")) if isinstance(names, str) else names


Location = Annotated[str, BeforeValidator(str), AfterValidator(_from_config_folder)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


def _is_frame(value: object) -> bool:
    """Told by its class's attributes, since settings import neither Spark nor pandas."""
    return hasattr(type(value), "columns")


class Source(Settings):
    """A table. A plain string is its path, and from Python it may be a DataFrame."""

    path: Annotated[Location, AfterValidator(_existing)] | None = None
    """A Delta table, or a file, folder or pattern of Parquet, CSV, Excel or SAS files."""
    table: str | None = None
    """A catalog table, as `catalog.schema.name`."""
    frame: Any = Field(None, exclude=True)
    """A Spark or pandas DataFrame."""
    format: FileFormat | None = None
    """If unset, taken from the files."""
    version: int | None = Field(None, ge=0)
    """The Delta version to read. If unset, the latest when the run starts."""
    sheet: str | None = None
    """Of an Excel workbook that has several."""
    header: Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)] = ()
    """The column names of a CSV file or a sheet that has none."""
    separator: Annotated[str, AfterValidator(_one_character)] | None = None
    """Between a CSV file's fields. Needed unless it is a comma, semicolon, tab or bar."""
    encoding: Annotated[str, AfterValidator(_text_codec)] = "utf-8"
    """Of a CSV file, by any name that Python knows. A SAS file's overrides the one it names."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers held as text. Needed only where the numbers leave it open."""
    text: Names = ()
    """Columns that stay text, however much they look like numbers or dates."""
    date_format: Annotated[str, AfterValidator(checked_date_format)] | None = None
    """Such as `%d/%m/%Y`, or for counts `sas`, `sas_datetime`, `excel`, `unix` or `months`."""
    century_from: int | None = Field(None, ge=1800, le=2100)
    """The earliest year that a two-digit year can mean. Needed only where that is left open."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: object) -> object:
        if _is_frame(given):
            return {"frame": given}
        if isinstance(given, dict) and True in given:  # YAML reads a bare `on` as true.
            raise ValueError("a join's columns go under `key`, not `on`.")
        return {"path": given} if isinstance(given, str | Path) else given

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(given is not None for given in (self.path, self.table, self.frame)) != 1:
            raise ValueError("give either `path` or `table`.")
        if self.frame is not None and not _is_frame(self.frame):
            raise ValueError("`frame` must be a DataFrame.")
        if self.version is not None and self.frame is not None:
            raise ValueError("only a Delta table has a `version`.")
        return self

    @property
    def label(self) -> str:
        return self.path or self.table or "the DataFrame"

    def layout(self) -> dict[str, Any]:
        """The stated settings that a scoring file of the same form needs too."""
        return self.model_dump(include=_LAYOUT, exclude_defaults=True)

    def with_layout(self, layout: Mapping[str, Any]) -> Self:
        """With another source's `layout` where this one states nothing. It stays unstated."""
        unstated = (layout.keys() & _LAYOUT) - self.model_fields_set
        source = self.model_copy(update={name: layout[name] for name in unstated})
        source.model_fields_set.difference_update(unstated)
        return source

    def inherits(self, setting: str) -> bool:
        """Whether this setting came `with_layout`, so that a file of another form may differ."""
        return setting in self.layout() and setting not in self.model_fields_set


def _key_pairs(key: object) -> object:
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
        file_name = Path(self.path or "").name.split(".")[0]
        return self.name or file_name or self.table or "frame"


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
    def _shorthand(cls, given: object) -> object:
        return {"path": given} if isinstance(given, str | Path) else given


class Tracking(Settings):
    """Where MLflow logs a run. Its server is set by MLFLOW_TRACKING_URI."""

    experiment: str | None = None
    """If unset, the current one."""
    registered_model: str | None = None
    """Registers the model under this name."""
