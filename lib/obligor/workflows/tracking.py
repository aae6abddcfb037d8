"""Logs a finished run to MLflow. The model is the run's own JSON, loaded by `_load_pyfunc`."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING

from obligor import __version__
from obligor.core.progress import log
from obligor.errors import ObligorError
from obligor.runs.comparison import flattened
from obligor.runs.folder import MODEL, REPORT, RESULTS, Run
from obligor.settings.job import Tracking
from obligor.workflows.common.local_model import LocalModel, load_model

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

_LONGEST_PARAMETER = 500
_LONGEST_KEY = 250
"""The limits of MLflow's stores."""


def require_mlflow() -> ModuleType:
    try:
        import mlflow
    except ModuleNotFoundError:
        raise ObligorError('`mlflow` in a config needs: pip install "obligor[mlflow]"') from None
    return mlflow


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name).strip(". ")[:_LONGEST_KEY]


def log_run(run: Run, settings: Tracking) -> str:
    """Returns MLflow's id of the run."""
    mlflow = require_mlflow()
    if settings.experiment:
        mlflow.set_experiment(settings.experiment)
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
        mlflow.start_run(run_name=name, nested=bool(mlflow.active_run())) as tracked,
        TemporaryDirectory() as folder,
    ):
        mlflow.log_params(parameters)
        mlflow.log_metrics(figures)
        mlflow.log_text((run.path / REPORT).read_text("utf-8"), REPORT)
        try:
            model = load_model(run)
        except ObligorError as cannot:
            log.warning("No model was logged to MLflow. %s", cannot)
            return tracked.info.run_id
        copy = Path(folder) / "run"
        (copy / MODEL).mkdir(parents=True)
        for part in (RESULTS, f"{MODEL}/model.json"):  # Not the scores, which are borrowers' rows.
            (copy / part).write_text((run.path / part).read_text("utf-8"), "utf-8")
        mlflow.pyfunc.log_model(
            MODEL,
            loader_module=__name__,
            data_path=str(copy),
            signature=_signature(model),
            pip_requirements=[f"obligor=={__version__}", "pyspark"],
            registered_model_name=settings.registered_model,
        )
        return tracked.info.run_id


def _signature(model: LocalModel) -> "ModelSignature":
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    def input_type(name: str, kind: str) -> str | AnyType:
        """MLflow converts what it has a type for: it would guess at 03/04/2020, and drop a zone."""
        column = model.model.preparation.schema.get(name)
        if column and column.has_several_spellings:
            return AnyType()
        return "double" if kind == "number" else "string"

    inputs = [ColSpec(input_type(name, kind), name) for name, kind in model.inputs.items()]
    outputs = [
        ColSpec("double" if kind.simpleString() == "int" else kind.simpleString(), name)
        for name, kind in model.model.outputs.items()
    ]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _load_pyfunc(path: str) -> LocalModel:
    return load_model(path)
