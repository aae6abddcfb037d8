"""Each column by itself on development rows: likely leaks, and selection against placebos."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from obligor.data.population import DEVELOPMENT
from obligor.errors import ObligorError, suggest
from obligor.maths.binning import evidence, fine_bins, lone_auc
from obligor.maths.importance import FINE_BINS, select_by_placebos
from obligor.maths.passes import Fit, through
from obligor.maths.treatments import common_levels
from obligor.settings.bad_account import BadAccountConfig
from obligor.settings.base import matches
from obligor.settings.expressions import trace
from obligor.workflows.development import Development

_MAIN = "main table"


@dataclass(frozen=True)
class Screened:
    selected: list[str]
    leaks: list[str]
    source_of: dict[str, str]
    tables: dict[str, pd.DataFrame]
    notes: tuple[str, ...]


def _sources(work: Development, config: BadAccountConfig) -> dict[str, str]:
    """A derived column counts under the first table, after the main one, that it reads."""
    supplied = work.population.assembled.supplied_by
    table_of = {name.lower(): title for title, names in supplied.items() for name in names}

    def source(name: str) -> str:
        tables = (table_of.get(each.lower()) for each in trace([name], config.derive)[0])
        return (config.selection and config.selection.group_of(name)) or next(
            filter(None, tables), _MAIN
        )

    return {name: source(name) for name in work.population.features}


def screen(work: Development, config: BadAccountConfig) -> Screened:
    found, source_of, settings = (
        work.survey((DEVELOPMENT,)),
        _sources(work, config),
        config.selection,
    )
    for name in (settings.caps.keys() if settings else set()) - set(source_of.values()):
        raise ObligorError(
            f"selection.caps: there is no source {name!r}.{suggest(name, source_of.values())}"
        )
    for pattern in config.reasons:
        if not any(matches(name, [pattern]) for name in source_of):
            raise ObligorError(
                f"reasons: no feature matches {pattern!r}.{suggest(pattern, source_of)}"
            )
    coded = found.coded(common_levels(found, config.treatments))
    shape = found.shape(coded, binary=True)

    def fit() -> Fit[tuple]:
        bins, counts = yield from fine_bins(shape, FINE_BINS)
        if settings is None or len(bins) < settings.from_columns:
            return counts, None
        return counts, (yield from select_by_placebos(shape, bins, counts, source_of, settings))

    counts, selection = work.table.run(
        work.on((DEVELOPMENT,), through(partial(found.block, coded), fit()))
    )
    table = pd.DataFrame(
        {"column": coded.names, "source": [source_of[name] for name in coded.names], "fate": "kept"}
    )
    if selection:
        table = selection.summary()
        if not selection.selected:
            raise ObligorError(
                "No column beats the placebos. Check the target, or set `selection: false`."
            )
    alone = {
        name: (lone_auc(each), evidence(each)[1].sum())
        for name, each in zip(coded.names, counts, strict=True)
    }
    table[["auc_alone", "iv"]] = [alone[name] for name in table["column"]]
    table = table if selection else table.sort_values("auc_alone", ascending=False)
    return Screened(
        selection.selected if selection else list(coded.names),
        table.loc[table["auc_alone"] > config.leak_auc, "column"].tolist(),
        source_of,
        {"selection": table},
        selection.notes if selection else (),
    )
