"""Consumer-credit modelling on Apache Spark.

`run` carries out a job from its config, and `score`, `monitor` and `load_model` use what it saved.
The packages `models`, `features`, `selection` and `metrics` have the jobs' parts, as `pyspark.ml`
stages and functions. `datasets` has a small table to try them on.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Imported on first use, so that `obligor show` and Spark's workers start quickly.
_HOMES = {
    "run": "obligor.workflows.common.training",
    "score": "obligor.workflows.common.scoring",
    "monitor": "obligor.workflows.common.monitoring",
    "compare": "obligor.workflows.common.comparing",
    "load_model": "obligor.workflows.common.local_model",
    "export_sql": "obligor.workflows.common.export",
    "export_pmml": "obligor.workflows.common.export",
    "explain": "obligor.workflows.common.explanation",
    "edit": "obligor.workflows.bad_account.editing",
    "simulate": "obligor.workflows.common.simulation",
    "doctor": "obligor.workflows.doctor",
    "load_run": "obligor.runs.folder",
    "Run": "obligor.runs.folder",
    "start_spark": "obligor.engine.session",
    "ObligorError": "obligor.errors",
}
_MODULES = ("datasets", "errors", "features", "metrics", "models", "selection")

if TYPE_CHECKING:  # The same names, for editors and type checkers.
    from obligor.engine.session import start_spark as start_spark
    from obligor.errors import ObligorError as ObligorError
    from obligor.runs.folder import Run as Run
    from obligor.runs.folder import load_run as load_run
    from obligor.workflows.bad_account.editing import edit as edit
    from obligor.workflows.common.comparing import compare as compare
    from obligor.workflows.common.explanation import explain as explain
    from obligor.workflows.common.export import export_pmml as export_pmml
    from obligor.workflows.common.export import export_sql as export_sql
    from obligor.workflows.common.local_model import load_model as load_model
    from obligor.workflows.common.monitoring import monitor as monitor
    from obligor.workflows.common.scoring import score as score
    from obligor.workflows.common.simulation import simulate as simulate
    from obligor.workflows.common.training import run as run
    from obligor.workflows.doctor import doctor as doctor
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        if name in _MODULES:
            return import_module(f"obligor.{name}")
        raise AttributeError(f"module 'obligor' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*_HOMES, *_MODULES, *(name for name in globals() if name.startswith("__"))]
