"""What drives the model: its columns, and each source's lift."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.calibration import Calibration
from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.learners.trees import fit_trees
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.algorithms.preprocessing.design import Design, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together
from obligor.data.population import TARGET
from obligor.data.samples import TEST
from obligor.settings.learners import BoostedTreesSettings
from obligor.workflows.bad_account.evaluation import reading
from obligor.workflows.common.drivers import find_drivers
from obligor.workflows.common.trainer import WEIGHT, ModelTrainer

_PROBE = BoostedTreesSettings(max_depth=4, learning_rate=0.15, max_rows=100_000)
"""Quick, since it is fitted twice for each source."""


def explain(
    trainer: ModelTrainer,
    profile: DataProfile,
    ensemble: Ensemble,
    calibration: Calibration,
    source_of: Mapping[str, str],
) -> dict[str, pd.DataFrame]:
    def figures(rows: ColumnBatch, log_odds: np.ndarray) -> dict[str, np.ndarray]:
        return {"bad_rate": rows.number(TARGET), "mean_pd": calibration.probability(log_odds)}

    tested = trainer.population.scorable_rows(TEST)
    drivers = find_drivers(ensemble, tested, figures, WEIGHT, calibration.slope)
    fits: dict[str, Fit] = {
        "drivers": trainer.on((TEST,), drivers),
        "lift": _source_lift(trainer, profile, ensemble.treatments.raw.without_ratios(), source_of),
    }
    done = trainer.table.run(together(fits))
    top = done["drivers"]["top_variables"]
    return done["drivers"] | {
        "top_variables": top.assign(source=top["column"].map(source_of)),
        "source_lift": done["lift"],
    }


def _source_lift(
    trainer: ModelTrainer, profile: DataProfile, raw: Design, source_of: Mapping[str, str]
) -> Fit[pd.DataFrame]:
    """One algorithm with all sources, without each and with each alone, so only the data varies."""
    owners = {term.name: source_of[sources(term)[0]] for term in raw.terms}
    names = list(dict.fromkeys(owners.values()))
    if len(names) < 2:
        return pd.DataFrame()
    everything = frozenset(names)
    alone = {name: frozenset([name]) for name in names}
    without = {name: everything - {name} for name in names}
    subsets = list(dict.fromkeys([everything, *without.values(), *alone.values()]))
    designs = {
        f"_obligor_probe_{number}": raw.select([term for term in owners if owners[term] in subset])
        for number, subset in enumerate(subsets)
    }
    fits = {
        column: through(
            partial(profile.block, design), fit_trees(profile.shape(design, True), _PROBE)
        )
        for column, design in designs.items()
    }
    probes = yield from trainer.on(trainer.fitted_parts, together(fits))

    def scored(rows: ColumnBatch) -> ColumnBatch:
        scores = {name: probe.predict(designs[name].matrix(rows)) for name, probe in probes.items()}
        return rows.with_numbers(**scores)

    ranking = through(scored, rank_scores(reading(*probes), len(probes)))
    ranked = yield from trainer.on((TEST,), ranking)
    auc = {subset: ranking.auc for subset, ranking in zip(subsets, ranked.each, strict=True)}
    gains = {name: ranked.difference(0, subsets.index(without[name])) for name in names}
    return pd.DataFrame(
        {
            "source": name,
            "auc_alone": auc[alone[name]],
            "auc_without": auc[without[name]],
            "auc_with": auc[everything],
            "lift": gain.value,
            "p_value": gain.p_value,
        }
        for name, gain in gains.items()
    )
