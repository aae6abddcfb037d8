"""Income estimation."""

from obligor.workflows.income.config import IncomeConfig
from obligor.workflows.job import Job, JobParts


def _load_parts() -> JobParts[IncomeConfig]:
    from obligor.workflows.income import monitor, report, simulate, steps

    return JobParts(steps.train, report.page, simulate.SIMULATION, monitor)


JOB = Job("income", IncomeConfig, _load_parts)
