"""The command line. Each command imports what it needs, so that those without Spark are quick."""

import json
from pathlib import Path
from typing import Annotated

import typer

from obligor import __version__
from obligor.cli.arguments import (
    Challenger,
    Conf,
    ExportFormat,
    InputOptions,
    JobName,
    Month,
    Overrides,
    Rows,
    RunFolder,
    Sources,
    TableFormat,
    input_source,
    named_values,
)
from obligor.cli.console import as_command, spark_if_remote
from obligor.errors import ObligorError
from obligor.workflows.registry import find_job

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

ALERT_EXIT_CODE = 3
"""A scheduler can tell it from a mistake, which gives 1, and from wrong usage, which gives 2."""


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Consumer-credit modelling on Apache Spark."""


@app.command()
def run(conf: Conf, overrides: Overrides = None) -> None:
    """Prepare, train, validate, and write a new run under the config's output."""
    with as_command():
        from obligor.workflows.common import training

        finished = training.run(conf, overrides=overrides or ())
        typer.echo(finished.results["summary"])
        typer.echo(f"Run:    {finished.path}\nReport: {finished.report}")


@app.command()
def score(
    run: RunFolder,
    data: Rows,
    output: Annotated[
        str,
        typer.Argument(
            metavar="OUTPUT", help="table:NAME; Parquet or CSV by its suffix; else Delta."
        ),
    ],
    source: Sources = None,
    options: InputOptions = None,
    challenger: Challenger = None,
    month: Month = None,
    grid: Annotated[
        bool, typer.Option("--grid", help="For offers: a row for every applicant and offer.")
    ] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Score a batch that fails the checks, and record that.")
    ] = False,
) -> None:
    """Score raw rows with a run's model, and print the counts as JSON."""
    with as_command():
        from obligor.workflows.common import scoring

        rows = input_source(data, options)
        sources = named_values("--source", source)
        counts = scoring.score(run, rows, output, None, sources, challenger, month, grid, accept)
        typer.echo(json.dumps(counts, indent=1))


@app.command()
def monitor(
    run: RunFolder,
    data: Rows,
    month: Month = None,
    limit: Annotated[float, typer.Option(min=0, help="A PSI above this is an alert.")] = 0.25,
    output: Annotated[str | None, typer.Option(help="The history's folder.")] = None,
    source: Sources = None,
    options: InputOptions = None,
) -> None:
    """Print drift, and accuracy where outcomes are known, as JSON, and add them to a history."""
    with as_command():
        from obligor.workflows.common import monitoring

        rows = input_source(data, options)
        sources = named_values("--source", source)
        results = monitoring.monitor(run, rows, None, month, limit, sources, output)
        typer.echo(json.dumps(results, indent=1))
    if results["alerts"]:
        typer.echo(f"Alerts: {', '.join(results['alerts'])}.", err=True)
        for name, message in results["alert_messages"].items():
            typer.echo(f"  {name}: {message}", err=True)
        raise typer.Exit(ALERT_EXIT_CODE)


@app.command()
def compare(
    first: RunFolder,
    second: RunFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    data: Annotated[
        str | None,
        typer.Option(metavar="INPUT", help="New rows to compare on: a path, or table:NAME."),
    ] = None,
    source: Sources = None,
    options: InputOptions = None,
    paired: Annotated[bool, typer.Option(help="Compare on common rows too, with Spark.")] = True,
) -> None:
    """Set two runs side by side, and test them on rows that neither trained on."""
    with as_command():
        from obligor.runs import comparison
        from obligor.workflows.common import comparing

        if options and not data:
            raise ObligorError("--set goes with new rows. Name those with --data.")
        rows = None if data is None else input_source(data, options)
        compared = comparing.compare(
            first, second, rows, None, named_values("--source", source), paired
        )
        typer.echo(json.dumps(compared, indent=1) if as_json else comparison.as_text(compared))


@app.command()
def export(
    run: RunFolder,
    to: Annotated[ExportFormat, typer.Option()] = ExportFormat.SQL,
    dialect: Annotated[str, typer.Option(help="spark or duckdb.")] = "spark",
    table: Annotated[str, typer.Option(help="The table that the query reads.")] = "input",
    challenger: Challenger = None,
) -> None:
    """Print a run's treatments and model as one SQL query, or its points as PMML."""
    with as_command(), spark_if_remote(run):
        from obligor.workflows.common.export import export_pmml, export_sql

        if to == ExportFormat.SQL:
            typer.echo(export_sql(run, dialect, table, challenger))
        elif (dialect, table) == ("spark", "input"):
            typer.echo(export_pmml(run, challenger).encode())  # UTF-8, whatever the terminal's.
        else:
            raise ObligorError("--dialect and --table are for SQL, and mean nothing to PMML.")


@app.command()
def explain(
    run: RunFolder,
    data: Rows,
    key: Annotated[
        list[str],
        typer.Option(help="The row's key: once for each of its columns, or a row number."),
    ],
    source: Sources = None,
    options: InputOptions = None,
    challenger: Challenger = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
) -> None:
    """Print one row's values, its bins or contributions, and its reasons."""
    with as_command():
        from obligor.workflows.common import explanation

        rows = input_source(data, options)
        explained = explanation.explain(
            run, rows, key, None, named_values("--source", source), challenger
        )
        typer.echo(json.dumps(explained, indent=1) if as_json else explanation.as_text(explained))


@app.command()
def show(run: RunFolder) -> None:
    """Print a run's results as JSON."""
    with as_command(), spark_if_remote(run):
        from obligor.runs.folder import load_run

        results = load_run(run).results
    typer.echo(json.dumps(results, indent=1))


@app.command()
def check(conf: Conf, overrides: Overrides = None) -> None:
    """List every mistake in a config, without starting Spark."""
    with as_command(), spark_if_remote(conf):
        from obligor.workflows.common.config import check_columns, load_config

        seen = check_columns(load_config(conf, overrides or ()))
        typer.echo(
            f"{conf} is valid." + ("" if seen else " Its columns can be checked only in Spark.")
        )


@app.command()
def doctor(
    conf: Annotated[
        str | None,
        typer.Argument(metavar="[CONF]", help="A config, whose sources and outputs are tried too."),
    ] = None,
    output: Annotated[
        str | None, typer.Option(help="The folder to try. If unset, the config's or this one.")
    ] = None,
) -> None:
    """Run a tiny job here or on a cluster, and say what works and what to set."""
    with as_command():
        from obligor.workflows.doctor import doctor

        diagnosis = doctor(conf, output=output)
        typer.echo(diagnosis)
    if not diagnosis.ok:
        raise typer.Exit(1)


@app.command()
def init(job: JobName, folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a commented example config."""
    with as_command():
        chosen = find_job(job)
        path = folder / f"{chosen.name}.yaml"
        if path.exists():
            raise ObligorError(f"{path} exists already. Remove it or choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(chosen.read_file("example.yaml"), "utf-8")
        typer.echo(f"Wrote {path}. Point it at your data, then: obligor run {path}")


@app.command()
def simulate(
    job: JobName,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    rows: Annotated[int, typer.Option(min=1, help="Rows of the main table.")] = 100_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    table_format: Annotated[TableFormat, typer.Option("--format")] = TableFormat.PARQUET,
    columns: Annotated[
        int | None,
        typer.Option(min=30, max=4000, help="Attributes, for bad_account and selection."),
    ] = None,
) -> None:
    """Write raw tables with known truth, and a config that runs on them."""
    with as_command():
        from obligor.workflows.common import simulation

        config = simulation.simulate(job, folder, rows, seed, table_format.value, columns=columns)
        typer.echo(f"Wrote {config} and its tables. Next: obligor run {config}")


def task() -> None:
    """The command line for a Databricks wheel task, which must return rather than exit."""
    if code := app(standalone_mode=False):
        raise RuntimeError(f"obligor ended with code {code}: see its output.")
