"""Runs the selection funnel inside a job, on the rows that the job may learn from."""

from collections.abc import Callable

import pandas as pd

from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.selection.funnel import Selection, run_funnel
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.core.progress import Steps
from obligor.data.population import HASH, Population
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig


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
    found = yield from profile_data(roles, config.treatments.special_codes)
    levels = common_levels(found, config.treatments)
    return (yield from run_funnel(found, levels, config.selection, sources_of(population, config)))


def select_features(
    population: Population,
    config: JobConfig,
    steps: Steps,
    view: Callable[[ColumnBatch], ColumnBatch],
    *roles: str | None,
) -> tuple[Population, dict[str, pd.DataFrame], tuple[str, ...]]:
    """With the selected features only, the funnel's tables and its notes.

    `view` gives the rows to learn from, and `roles` names their label, weight and offset.
    """
    if config.selection is None or len(population.features) < config.selection.from_columns:
        return population, {}, ()
    with (
        steps("Selecting the columns"),
        open_table(population.frame, population.fitting_columns, config.execution) as table,
    ):
        selection = table.run(through(view, funnel_of(population, config, *roles)))  # type: ignore[arg-type]
    kept = [*selection.selected, *config.implied_features()]
    if not kept:
        raise ObligorError(
            "No column beats the placebos. Check the target, or set `selection: false`."
        )
    shown = ("columns", "filters", "searches")
    tables = {
        f"selection_{name}": each for name, each in selection.tables().items() if name in shown
    }
    return population.only(kept), tables, selection.notes
