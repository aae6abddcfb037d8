"""The offer job."""

from obligor.workflows.job import Job, JobParts
from obligor.workflows.offer.config import OfferConfig


def _load_parts() -> JobParts[OfferConfig]:
    from obligor.workflows.offer import monitor, report, simulate, steps

    return JobParts(steps.train, report.page, simulate.SIMULATION, monitor)


JOB = Job("offer", OfferConfig, _load_parts)
