"""The list of jobs, and what each hands back."""

from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from typing import Any

from obligor.errors import ObligorError, suggest

_CONFIGS = {
    "income": "income.IncomeConfig",
    "bad_account": "bad_account.BadAccountConfig",
    "lifetime": "lifetime.LifetimeConfig",
    "offer": "offer.OfferConfig",
    "selection": "selection_job.SelectionConfig",
}


@dataclass(frozen=True)
class Job:
    """Imports a job's parts only when they are needed: most commands need no Spark."""

    name: str

    @property
    def config(self) -> Any:
        module, name = _CONFIGS[self.name].split(".")
        return getattr(import_module(f"obligor.settings.{module}"), name)

    @property
    def example(self) -> str:
        return (files(f"obligor.workflows.{self.name}") / "example.yaml").read_text("utf-8")

    def part(self, module: str) -> Any:
        return import_module(f"obligor.workflows.{self.name}.{module}")

    @property
    def report(self) -> Any:
        return import_module(f"obligor.report.{self.name}")


def find_job(name: Any) -> Job:
    if not isinstance(name, str) or name.lower() not in _CONFIGS:
        raise ObligorError(
            f"{name!r} is not a job.{suggest(str(name), _CONFIGS)} The jobs are: "
            f"{', '.join(_CONFIGS)}."
        )
    return Job(name.lower())


@dataclass(frozen=True)
class Outcome:
    model: Any
    results: dict[str, Any]
    """With `summary`, a sentence."""
    tables: dict[str, Any]
    assembled: Any = None
    """The sources, if the job has a model that scores."""
