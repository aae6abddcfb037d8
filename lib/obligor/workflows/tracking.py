"""Logs a finished run to MLflow. The model is the run's own JSON, loaded by `_load_pyfunc`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING

from obligor.core.libraries import installed_versions
from obligor.core.progress import log
from obligor.errors import ObligorError
from obligor.runs.comparison import flattened
from obligor.runs.folder import MODEL, REPORT, RESULTS, Run
from obligor.settings.sources import Tracking
from obligor.workflows.common.local_model import LocalModel, load_model

if TYPE_CHECKING:
    from mlflow import ActiveRun
    from mlflow.models import ModelSignature

_LONGEST_PARAMETER = 500
_LONGEST_KEY = 250
"""The limits of MLflow's stores."""
_INSTALL = 'pip install "obligor[mlflow]"'


@contextmanager
def _mlflow(consequence: str) -> Iterator[ModuleType]:
    try:
        import mlflow
    except ModuleNotFoundError:
        raise ObligorError(f"`mlflow` in a config needs: {_INSTALL}") from None
    try:
        yield mlflow
    except ObligorError:
        raise
    except Exception as failure:  # Each kind of store has errors of its own.
        cause = " ".join(str(failure).split())[:400]
        raise ObligorError(f"{consequence} MLflow said: {cause}") from failure


def _start_run(mlflow: ModuleType, settings: Tracking, name: str) -> "ActiveRun":
    """The caller's own active experiment stays as it is."""
    experiment_id = None
    if settings.experiment:
        is_workspace = mlflow.get_tracking_uri().startswith("databricks")
        if is_workspace and not settings.experiment.startswith("/"):
            raise ObligorError(
                "mlflow.experiment: on Databricks this is a path in the workspace, such as "
                f"/Users/you@example.com/{settings.experiment}."
            )
        known = mlflow.get_experiment_by_name(settings.experiment)
        experiment_id = (
            known.experiment_id if known else mlflow.create_experiment(settings.experiment)
        )
    return mlflow.start_run(
        experiment_id=experiment_id, run_name=name, nested=bool(mlflow.active_run())
    )


def check_tracking(settings: Tracking) -> None:
    """Logs a file in a run that it then deletes, so that no training is lost to a wrong setting."""
    advice = (
        "Nothing can be logged to MLflow. Set MLFLOW_TRACKING_URI to a server that you may write "
        f"to, or for a local store run: {_INSTALL}."
    )
    with _mlflow(advice) as mlflow:
        with _start_run(mlflow, settings, "obligor trial") as trial:
            mlflow.log_text("", "trial.txt")
        with suppress(mlflow.MlflowException):  # Those who may log may not always delete.
            mlflow.delete_run(trial.info.run_id)
    if not settings.registered_model:
        return
    with _mlflow("mlflow.registered_model: no model can be registered under this name.") as mlflow:
        registry = mlflow.MlflowClient()
        try:
            registry.get_registered_model(settings.registered_model)
        except mlflow.MlflowException:
            registry.create_registered_model(settings.registered_model)


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name).strip(". ")[:_LONGEST_KEY]


def log_run(run: Run, settings: Tracking) -> str:
    """Returns MLflow's id of the run."""
    results = {name: value for name, value in run.results.items() if name != "tables"}
    figures = {
        _key(name): value for name, value in flattened(results) if isinstance(value, int | float)
    }
    parameters = {
        _key(name): str(value)[:_LONGEST_PARAMETER]
        for name, value in flattened(run.config)
        if value is not None
    }
    name = f"{results['job']} {results['run']}"
    with (
        _mlflow(f"The run is saved in {run.path}, but it could not be logged.") as mlflow,
        _start_run(mlflow, settings, name) as tracked,
    ):
        mlflow.log_params(parameters)
        mlflow.log_metrics(figures)
        mlflow.log_text((run.path / REPORT).read_text("utf-8"), REPORT)
        _log_model(mlflow, run, settings)
        return tracked.info.run_id


def _log_model(mlflow: ModuleType, run: Run, settings: Tracking) -> None:
    """With a copy of obligor itself, so that serving needs no package index to have it."""
    try:
        model = load_model(run)
    except ObligorError as cannot:
        log.warning("No model was logged to MLflow. %s", cannot)
        return
    pinned = [f"{package}=={version}" for package, version in installed_versions().items()]
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "run"
        (copy / MODEL).mkdir(parents=True)
        for part in (RESULTS, f"{MODEL}/model.json"):  # Not the scores, which are borrowers' rows.
            (copy / part).write_text((run.path / part).read_text("utf-8"), "utf-8")
        code = Path(folder) / "obligor"
        _copy_package(files("obligor"), code)
        mlflow.pyfunc.log_model(
            MODEL,
            loader_module=__name__,
            data_path=str(copy),
            code_paths=[str(code)],
            signature=_signature(model),
            pip_requirements=[*pinned, "pyspark"],
            registered_model_name=settings.registered_model,
        )


def _copy_package(source: Traversable, target: Path) -> None:
    """It may lie in a zip file, which `copytree` cannot read."""
    if source.is_file():
        target.write_bytes(source.read_bytes())
    elif source.name != "__pycache__":
        target.mkdir()
        for child in source.iterdir():
            _copy_package(child, target / child.name)


def _signature(model: LocalModel) -> "ModelSignature":
    """The inputs' types are left open, since the model's schema reads them.

    MLflow would refuse whole numbers for a double, guess at 03/04/2020, and drop a time's zone.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    inputs = [ColSpec(AnyType(), name) for name in model.inputs]
    outputs = [
        ColSpec("double" if kind.simpleString() == "int" else kind.simpleString(), name)
        for name, kind in model.model.outputs.items()
    ]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _load_pyfunc(path: str) -> LocalModel:
    return load_model(path)
