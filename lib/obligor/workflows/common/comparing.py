"""`obligor compare`. Only the pairing of rows needs Spark, so that is imported on first use."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obligor.core.paths import Remote, storage_path
from obligor.errors import ObligorError
from obligor.runs.comparison import side_by_side
from obligor.runs.folder import SCORES, Run, load_run

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def compare(
    first: str | Path | Run,
    second: str | Path | Run,
    data: Any = None,
    spark: "SparkSession | None" = None,
    sources: Mapping[str, Any] = {},
    paired: bool = True,
) -> dict[str, Any]:
    """Sets two runs side by side, and tests one against the other on rows that neither trained on.

    Parameters
    ----------
    first : str, Path or Run
        A run, its folder, or the folder whose latest run is meant.
    second : str, Path or Run
        The run to test against it, such as a challenger.
    data : str, Path, dict or DataFrame, optional
        New rows for both to score: a source, as in a config. If unset, the runs' own test rows.
    spark : SparkSession, optional
        If unset, the active session, or one that is started and stopped for this call.
    sources : dict, optional
        By name, joined tables or histories to read with `data` in place of training's.
    paired : bool, default True
        If false, only the saved figures are compared, which needs no Spark.

    Returns
    -------
    dict
        Both runs' `figures`, and the `inputs`, `settings` and `columns` that differ. `paired` has
        the common `rows`, their `tests`, `swap_sets` and `differences`, each the second run's less
        the first's, and `notes`, which say why if there are no such rows.

    Examples
    --------
    With the run that the example of `obligor.run` makes, against itself:

    >>> import obligor
    >>> obligor.compare("runs/cards", "runs/cards")["paired"]["tests"][0]["difference"]
    0.0
    """
    if data is None and sources:
        raise ObligorError("--source goes with new rows. Name those with --data.")
    if data is not None and not paired:
        raise ObligorError("--data names rows to pair, so it cannot go with --no-paired.")
    if spark is None and any(isinstance(storage_path(run), Remote) for run in (first, second)):
        from obligor.engine.session import session_for

        with session_for(None, delta=paired) as session:  # Only Spark can read such a run.
            return compare(first, second, data, session, sources, paired)
    runs = load_run(first), load_run(second)
    compared = side_by_side(*runs)
    if not paired:
        return compared
    try:
        return compared | {"paired": _paired(*runs, data, spark, sources)}
    except (ObligorError, ModuleNotFoundError) as failure:
        if data is not None:
            raise
        why = str(failure) if isinstance(failure, ObligorError) else f"It needs Spark: {failure}."
        nothing = {"rows": 0, "tests": [], "swap_sets": [], "differences": []}
        summary = f"The runs were not compared on common rows. {why}"
        return compared | {"paired": {"summary": summary, **nothing, "notes": [why]}}


def _paired(
    first: Run, second: Run, data: Any, spark: "SparkSession | None", sources: Mapping[str, Any]
) -> dict[str, Any]:
    """What can be told without Spark is refused before it starts."""
    job = first.results["job"]
    if job != second.results["job"]:
        raise ObligorError(f"One is of the {job} job, and one of {second.results['job']}.")
    if job == "selection":
        raise ObligorError("A selection run gives no scores.")
    for run in (first, second):
        if data is None and not (run.path / SCORES).exists():
            raise ObligorError(f"The scores of {run.path} are gone. Name new rows with --data.")
    from obligor.workflows.common.pairing import compare_on_rows

    return compare_on_rows(first, second, data, spark, sources)
