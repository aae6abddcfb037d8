"""`obligor doctor`. This part needs no library, since it must report those that are broken."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obligor.core.libraries import examine_environment
from obligor.workflows.doctor.findings import Diagnosis, Finding, judge_libraries

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def doctor(
    conf: str | Path | Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
    output: str | Path | None = None,
) -> Diagnosis:
    """Runs a tiny job, and says which versions, paths and permissions work, and what to set.

    Parameters
    ----------
    conf : str, Path or dict, optional
        A config, whose sources, output, catalog table and MLflow settings are tried too.
    spark : SparkSession, optional
        If unset, the active session, or one that is started and stopped for this call.
    output : str or Path, optional
        The folder to try. If unset, the config's output, or else the working folder.

    Returns
    -------
    Diagnosis
        It prints as a table. `ok` is false if anything failed, and `findings` has each subject's
        `status` and `detail`.

    Examples
    --------
    >>> import obligor
    >>> obligor.doctor(output="runs").findings["Output folder"].status  # doctest: +SKIP
    'ok'
    """
    diagnosis = Diagnosis()
    if not diagnosis.examine("Driver", lambda: judge_libraries(examine_environment())):
        return diagnosis
    if not find_spec("pyspark"):
        advice = 'There is no pyspark. Use spark-submit, or run: pip install "obligor[local]"'
        diagnosis.findings["Spark"] = Finding("failed", advice)
        return diagnosis
    from obligor.workflows.doctor.examination import examine

    examine(diagnosis, conf, spark, output)
    return diagnosis
