"""Consumer-credit modelling on Apache Spark."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `obligor show` and Spark's workers start quickly.
_HOMES = {
    "run": "obligor.workflows.common.training",
    "score": "obligor.workflows.common.scoring",
    "monitor": "obligor.workflows.common.monitoring",
    "load_model": "obligor.workflows.common.local_model",
    "export_sql": "obligor.workflows.common.export",
    "simulate": "obligor.workflows.common.simulation",
    "load_run": "obligor.runs.folder",
    "Run": "obligor.runs.folder",
    "start_spark": "obligor.engine.session",
    "ObligorError": "obligor.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'obligor' has no attribute {name!r}")
