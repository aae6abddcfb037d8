"""The selection job."""

from obligor.workflows.job import Job, JobParts
from obligor.workflows.selection.config import SelectionConfig


def _load_parts() -> JobParts[SelectionConfig]:
    from obligor.workflows.selection import report, simulate, steps

    return JobParts(steps.train, report.page, simulate.SIMULATION)


JOB = Job("selection", SelectionConfig, _load_parts)
