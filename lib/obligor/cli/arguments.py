"""The arguments and options that several commands take."""

from enum import StrEnum
from typing import Annotated

import typer

from obligor.errors import ObligorError
from obligor.workflows.registry import JOB_NAMES

Conf = Annotated[str, typer.Argument(metavar="CONF", help="A job's YAML config.")]
RunFolder = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, or an output folder for its latest run.")
]
JobName = Annotated[str, typer.Argument(metavar="JOB", help=f"One of: {', '.join(JOB_NAMES)}.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replaces a setting, as in split.seed=1."),
]
Challenger = Annotated[
    str | None,
    typer.Option("--model", help="A candidate of a bad-account run, in place of its champion."),
]
Rows = Annotated[str, typer.Argument(metavar="INPUT", help="Raw rows: a path, or table:NAME.")]
Sources = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=PATH", help="Reads a joined table from another place."),
]
InputOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="A setting of INPUT, as in date_format=%d/%m/%Y."
    ),
]
Month = Annotated[str | None, typer.Option(help="The month of these rows, as in 2026-03.")]


class ExportFormat(StrEnum):
    SQL = "sql"
    PMML = "pmml"


class TableFormat(StrEnum):
    PARQUET = "parquet"
    DELTA = "delta"


def input_source(data: str, options: list[str] | None) -> dict[str, str]:
    source = {"table": data.removeprefix("table:")} if data.startswith("table:") else {"path": data}
    return source | named_values("--set", options)


def named_values(option: str, given: list[str] | None) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise ObligorError(f"{option} takes name=value, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or ())
