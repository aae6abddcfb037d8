"""Runs the selection funnel inside a job, on the rows that the job may learn from."""

from collections.abc import Callable

import pandas as pd

from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.selection.funnel import Selection, run_funnel
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.core.progress import Steps
from obligor.data.population import HASH, Population, keep_features
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.settings.base import matches
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig
from obligor.workflows.common.leaks import with_leaks


def sources_of(population: Population, config: JobConfig) -> dict[str, str]:
    """A derived column counts under the first table, after the main one, that it reads."""
    supplied = population.assembled.supplied_by
    table_of = {name.lower(): title for title, names in supplied.items() for name in names}

    def source(name: str) -> str:
        tables = (table_of.get(each.lower()) for each in trace([name], config.derive)[0])
        group = config.selection.group_of(name) if config.selection else None
        return group or next(filter(None, tables), "main table")

    return {name: source(name) for name in population.features}


def funnel_of(
    population: Population,
    config: JobConfig,
    label: str,
    weight: str | None = None,
    offset: str | None = None,
) -> Fit[Selection]:
    assert config.selection
    roles = Roles(population.numbers, population.texts, label, weight, HASH, offset)
    profile = yield from profile_data(roles, config.treatments.special_codes)
    levels = common_levels(profile, config.treatments)
    # A pattern may match only identifiers, which have gone by now.
    bar = [pattern for pattern in config.selection.bar if not _is_spent(pattern, population)]
    settings = config.selection.model_copy(update={"bar": tuple(bar)})
    return (yield from run_funnel(profile, levels, settings, sources_of(population, config)))


def _is_spent(pattern: str, population: Population) -> bool:
    return not any(matches(name, [pattern]) for name in population.features)


def select_features(
    population: Population,
    config: JobConfig,
    steps: Steps,
    view: Callable[[ColumnBatch], ColumnBatch],
    label: str,
    weight: str | None = None,
    offset: str | None = None,
) -> tuple[Population, dict[str, pd.DataFrame], tuple[str, ...]]:
    """With the likely leaks and only the selected features; the funnel's tables and notes.

    `view` gives the rows to learn from, with the columns `label`, `weight` and `offset`.
    """
    with steps("Looking for leaks"):
        population = with_leaks(population, config, view, label)
    if config.selection is None or len(population.features) < config.selection.from_columns:
        return keep_features(population, config.unbarred(population.features), config), {}, ()
    with (
        steps("Selecting the columns"),
        open_table(population.frame, population.fitting_columns, config.execution) as table,
    ):
        selection = table.run(through(view, funnel_of(population, config, label, weight, offset)))
    kept = [*selection.selected, *config.implied_features()]
    if not kept:
        raise ObligorError(
            "No column beats the placebos. Check the target, or set `selection: false`."
        )
    shown = ("columns", "filters", "searches")
    tables = {
        f"selection_{name}": each for name, each in selection.tables().items() if name in shown
    }
    return keep_features(population, kept, config), tables, selection.notes
