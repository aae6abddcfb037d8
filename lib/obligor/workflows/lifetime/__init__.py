"""The lifetime job."""

from obligor.workflows.job import Job, JobParts
from obligor.workflows.lifetime.config import LifetimeConfig


def _load_parts() -> JobParts[LifetimeConfig]:
    from obligor.workflows.lifetime import monitor, report, simulate, steps

    return JobParts(steps.train, report.page, simulate.SIMULATION, monitor)


JOB = Job("lifetime", LifetimeConfig, _load_parts)
