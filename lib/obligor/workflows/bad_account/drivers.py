"""What drives the model: each column's contribution and shape, and each source's lift."""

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
from obligor.core.passes import Fit, through, together, total
from obligor.data.population import TARGET
from obligor.data.samples import DEVELOPMENT, TEST, drawn_share
from obligor.settings.learners import BoostedTreesSettings
from obligor.workflows.bad_account.evaluation import reading
from obligor.workflows.common.trainer import WEIGHT, ModelTrainer

_SHAPE_ROWS = 20_000
"""Contributions are slow to work out, and this many fix their means."""
_SHAPES = 12
"""Four rows of three charts."""
_LEAST_BIN_ROWS = 20
"""A smaller bin's figures could point to a borrower, and are only noise."""
_PROBE = BoostedTreesSettings(max_depth=4, learning_rate=0.15, max_rows=100_000)
"""Quick, since it is fitted twice for each source."""


def explain(
    trainer: ModelTrainer,
    profile: DataProfile,
    ensemble: Ensemble,
    calibration: Calibration,
    source_of: Mapping[str, str],
) -> dict[str, pd.DataFrame]:
    drawn = partial(drawn_share, _SHAPE_ROWS / trainer.population.scorable_rows(TEST))
    fits: dict[str, Fit] = {
        "shapes": trainer.on((TEST,), through(drawn, _shapes(ensemble, calibration))),
        "lift": _source_lift(trainer, profile, ensemble.treatments.raw, source_of),
    }
    done = trainer.table.run(together(fits))
    top, shapes = done["shapes"]
    return {
        "top_variables": top.assign(source=top["column"].map(source_of)),
        "shapes": shapes,
        "source_lift": done["lift"],
    }


def _shapes(ensemble: Ensemble, calibration: Calibration) -> Fit[tuple[pd.DataFrame, pd.DataFrame]]:
    """The columns by mean absolute contribution, and the leading ones' figures by bin."""
    bins = ensemble.treatments.bins
    names = ensemble.treatments.inputs.names

    def sums(rows: ColumnBatch) -> dict[str, dict[str, np.ndarray]]:
        weight = rows.number(WEIGHT)
        _, (log_odds,) = ensemble.predict(rows)
        contributions = calibration.slope * ensemble.contributions(rows).T
        terms = {
            "rows": np.ones(len(rows)),
            "weight": weight,
            "bad_rate": weight * rows.number(TARGET),
            "mean_pd": weight * calibration.probability(log_odds),
        }
        by_column = {}
        for name, index in bins.index(rows):
            own = weight * contributions[names.index(name)]
            by_column[name] = {
                term: np.bincount(index, values, len(bins.labels[name]))
                for term, values in (terms | {"contribution": own, "size": np.abs(own)}).items()
            }
        return by_column

    summed = yield from total(sums)
    sizes = [by_bin["size"].sum() / by_bin["weight"].sum() for by_bin in summed.values()]
    top = pd.DataFrame({"column": list(summed), "mean_contribution": sizes})
    top = top.sort_values("mean_contribution", ascending=False, kind="stable", ignore_index=True)
    shapes = pd.concat(
        pd.DataFrame({"column": name, "bin": bins.labels[name], **summed[name]})
        for name in top["column"][:_SHAPES]
    )
    shapes = shapes[shapes["rows"] >= _LEAST_BIN_ROWS].reset_index(drop=True)
    means = shapes[["bad_rate", "mean_pd", "contribution"]].div(shapes["weight"], axis=0)
    return top, shapes[["column", "bin", "rows"]].join(means)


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
    probes = yield from trainer.on((DEVELOPMENT,), together(fits))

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
