"""What drives the model: each column's contribution and shape, and each source's lift."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.calibration import Calibration
from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.learners.points import PointsScale, PointsTable
from obligor.algorithms.learners.trees import fit_trees
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.algorithms.preprocessing.design import Design, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.blocks import Draw, uniform
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.data.population import DEVELOPMENT, HASH, TARGET, TEST
from obligor.settings.learners import BoostedTreesSettings
from obligor.workflows.bad_account.evaluation import reading
from obligor.workflows.common.trainer import WEIGHT, ModelTrainer

_SHAPE_ROWS, _SHAPES, _LEAST_BIN_ROWS = 20_000, 12, 20
_PROBE = BoostedTreesSettings(max_depth=4, learning_rate=0.15, max_rows=100_000)


def explain(
    work: ModelTrainer,
    profile: DataProfile,
    ensemble: Ensemble,
    calibration: Calibration,
    source_of: Mapping[str, str],
) -> dict[str, pd.DataFrame]:
    share = _SHAPE_ROWS / work.population.samples["scorable"][TEST]

    def some(rows: ColumnBatch) -> ColumnBatch:
        return rows.take(uniform(rows.integer(HASH).view(np.uint64), Draw.SAMPLE, 0) < share)

    fits = {
        "shapes": work.on((TEST,), through(some, _shapes(ensemble, calibration))),
        "lift": _source_lift(work, profile, ensemble.treatments.raw, source_of),
    }
    done = work.table.run(together(fits))
    top, shapes = done["shapes"]
    return {
        "top_variables": top.assign(source=top["column"].map(source_of)),
        "shapes": shapes,
        "source_lift": done["lift"],
    }


def _shapes(ensemble: Ensemble, calibration: Calibration) -> Fit[tuple[pd.DataFrame, pd.DataFrame]]:
    bins, names = ensemble.treatments.bins, ensemble.treatments.inputs.names

    def sums(rows: ColumnBatch) -> dict[str, np.ndarray]:
        weight, chance = rows.number(WEIGHT), calibration.probability(ensemble.predict(rows)[1][0])
        shares = dict(zip(names, calibration.slope * ensemble.contributions(rows).T, strict=True))
        return {
            name: np.array(
                [np.bincount(index, minlength=len(bins.labels[name]))]
                + [
                    np.bincount(index, weight * each, len(bins.labels[name]))
                    for each in (1, rows.number(TARGET), chance, shares[name], np.abs(shares[name]))
                ]
            )
            for name, index in bins.index(rows)
        }

    found = yield from total(sums)
    top = pd.DataFrame(
        {
            "column": list(found),
            "mean_contribution": [each[5].sum() / each[1].sum() for each in found.values()],
        }
    )
    top = top.sort_values("mean_contribution", ascending=False, kind="stable", ignore_index=True)
    shapes = []
    for name in top["column"][:_SHAPES]:
        shown = found[name][0] >= _LEAST_BIN_ROWS
        rows, weight, *weighted, _ = found[name][:, shown]
        means = dict(zip(("bad_rate", "mean_pd", "contribution"), weighted / weight, strict=True))
        shapes.append(
            pd.DataFrame(
                {"column": name, "bin": np.array(bins.labels[name])[shown], "rows": rows, **means}
            )
        )
    return top, pd.concat(shapes)


def _source_lift(
    work: ModelTrainer, profile: DataProfile, raw: Design, source_of: Mapping[str, str]
) -> Fit[pd.DataFrame]:
    """One algorithm with all sources, without each and with each alone, so only the data varies."""
    owners = [source_of[sources(term)[0]] for term in raw.terms]
    names = list(dict.fromkeys(owners))
    if len(names) < 2:
        return pd.DataFrame()
    everything = frozenset(names)
    subsets = list(
        dict.fromkeys(
            [
                everything,
                *(everything - {name} for name in names),
                *(frozenset([name]) for name in names),
            ]
        )
    )
    designs = [
        Design(tuple(term for term, owner in zip(raw.terms, owners, strict=True) if owner in each))
        for each in subsets
    ]
    fits = {
        at: through(partial(profile.block, each), fit_trees(profile.shape(each, True), _PROBE))
        for at, each in enumerate(designs)
    }
    probes = yield from work.on((DEVELOPMENT,), together(fits))
    columns = [f"_obligor_probe_{at}" for at in probes]

    def scores(rows: ColumnBatch) -> ColumnBatch:
        return rows.with_numbers(
            **{columns[at]: probe.predict(designs[at].matrix(rows)) for at, probe in probes.items()}
        )

    ranked = yield from work.on(
        (TEST,), through(scores, rank_scores(reading(*columns), len(columns)))
    )
    lifts = []
    for name in names:
        without = subsets.index(everything - {name})
        gain, alone = ranked.difference(0, without), ranked.each[subsets.index(frozenset([name]))]
        lifts.append(
            (
                name,
                alone.auc,
                ranked.each[without].auc,
                ranked.each[0].auc,
                gain.value,
                gain.p_value,
            )
        )
    return pd.DataFrame(
        lifts, columns=["source", "auc_alone", "auc_without", "auc_with", "lift", "p_value"]
    )


def with_final_points(
    ensemble: Ensemble, calibrations: Sequence[Calibration], scale: PointsScale
) -> Ensemble:
    """For the report: folds in each global table's calibration, so that it adds up to `score`."""
    by_name = {
        option.name: each
        for option, each in zip(ensemble.global_options, calibrations, strict=True)
    }
    members = []
    for member in ensemble.members:
        if isinstance(model := member.model, PointsTable):
            line = by_name[member.name] if member.segment is None else Calibration(0, 1)
            values = tuple(line.slope * each for each in model.log_odds)
            model = replace(
                model,
                intercept=line.intercept + line.slope * model.intercept,
                log_odds=values,
                scale=scale,
            )
        members.append(replace(member, model=model))
    return replace(ensemble, members=tuple(members))
