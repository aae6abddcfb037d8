"""The libraries that obligor needs, as they are installed for this process."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version

from obligor import __version__

MODULES = {
    "duckdb": "duckdb",
    "jinja2": "jinja2",
    "matplotlib": "matplotlib",
    "numba": "numba",
    "numpy": "numpy",
    "openpyxl": "openpyxl",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "pydantic": "pydantic",
    "pyyaml": "yaml",
    "rich": "rich",
    "scipy": "scipy",
    "sqlglot": "sqlglot",
    "threadpoolctl": "threadpoolctl",
    "typer": "typer",
    "xgboost": "xgboost",
    "xgboost-cpu": "xgboost",
}
"""Each package's module. A copy of obligor in a zip file has no metadata that would list them."""


def installed_versions() -> dict[str, str]:
    versions = {}
    for package in MODULES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


@dataclass(frozen=True)
class Environment:
    versions: dict[str, str]
    """Of Python, obligor and the libraries."""
    broken: dict[str, str]
    """The modules that cannot be imported, each with the reason."""


def examine_environment() -> Environment:
    broken = {}
    for module in dict.fromkeys(MODULES.values()):
        try:
            import_module(module)
        except Exception as failure:  # One that was built for another NumPy may raise anything.
            broken[module] = str(failure).strip().partition("\n")[0]
    own = {"Python": platform.python_version(), "obligor": __version__}
    return Environment(own | installed_versions(), broken)
