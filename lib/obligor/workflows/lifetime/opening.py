"""Finds the run whose allowance opens this one, and never takes a trial for it."""

from obligor.core.paths import storage_path
from obligor.errors import ObligorError
from obligor.runs.folder import Run, finished_runs, load_run
from obligor.workflows.lifetime.config import LifetimeConfig


def opening_run(config: LifetimeConfig, as_of: float | None) -> Run | None:
    if config.previous:
        return _named_run(config.previous, config, as_of)
    if not config.key:
        return None
    return _latest_booked(finished_runs(storage_path(config.output.path)), config, as_of)


def _latest_booked(runs: list[Run], config: LifetimeConfig, as_of: float | None) -> Run | None:
    """That of the latest earlier date. If several disagree, only the user knows the booked one."""
    earlier = [
        run
        for run in runs
        if run.results.get("key") == list(config.key)
        and not run.results.get("what_if")
        and run.results.get("as_of_month") is not None
        and as_of is not None
        and run.results["as_of_month"] < as_of
    ]
    if not earlier:
        return None
    month = max(run.results["as_of_month"] for run in earlier)
    latest = [run for run in earlier if run.results["as_of_month"] == month]
    if len({run.results["allowance"] for run in latest}) > 1:
        listed = "".join(f"\n  {run.path}: {run.results['allowance']:,.2f}" for run in latest)
        raise ObligorError(
            f"previous: the runs as of {latest[0].results['as_of']} have different allowances. Set "
            f"`previous` to the one that was booked, and give trials `what_if: true`.{listed}"
        )
    return latest[-1]


def _named_run(location: str, config: LifetimeConfig, as_of: float | None) -> Run:
    runs = finished_runs(storage_path(location))
    run = _latest_booked(runs, config, as_of) or load_run(location)
    same_key = config.key and run.results.get("key") == list(config.key)
    if run.results["job"] != "lifetime" or not same_key:
        raise ObligorError(f"previous: {run.path} is not a lifetime run with this `key`.")
    if run.results.get("what_if") and not config.what_if:
        raise ObligorError(f"previous: {run.path} is a what-if run. Name the one that was booked.")
    then = run.results["as_of_month"]
    if then is not None and as_of is not None and then > as_of:
        raise ObligorError(f"previous: {run.path} is as of a later date, {run.results['as_of']}.")
    return run
