"""The list of jobs. It imports none of them, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from obligor.errors import ObligorError, suggest

if TYPE_CHECKING:
    from obligor.workflows.job import Job

JOB_NAMES = ("income", "bad_account", "lifetime", "offer", "selection")
"""Each is a package beside this module, with its `JOB`."""


def find_job(name: object) -> "Job[Any]":
    if not isinstance(name, str) or name.lower() not in JOB_NAMES:
        raise ObligorError(
            f"{name!r} is not a job.{suggest(str(name), JOB_NAMES)} "
            f"The jobs are: {', '.join(JOB_NAMES)}."
        )
    return import_module(f"obligor.workflows.{name.lower()}").JOB
