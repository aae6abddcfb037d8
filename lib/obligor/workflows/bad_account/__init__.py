"""Bad-account scoring."""

from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.job import Job, JobParts


def _load_parts() -> JobParts[BadAccountConfig]:
    from obligor.workflows.bad_account import monitor, report, simulate, steps

    return JobParts(steps.train, report.page, simulate.SIMULATION, monitor)


JOB = Job("bad_account", BadAccountConfig, _load_parts)
