"""The list of jobs."""

from typing import Any

from obligor.errors import ObligorError, suggest
from obligor.workflows import bad_account, income, lifetime, offer, selection
from obligor.workflows.job import Job

_JOBS: list[Job[Any]] = [income.JOB, bad_account.JOB, lifetime.JOB, offer.JOB, selection.JOB]
JOBS = {job.name: job for job in _JOBS}


def find_job(name: object) -> Job[Any]:
    if not isinstance(name, str) or name.lower() not in JOBS:
        raise ObligorError(
            f"{name!r} is not a job.{suggest(str(name), JOBS)} The jobs are: {', '.join(JOBS)}."
        )
    return JOBS[name.lower()]
