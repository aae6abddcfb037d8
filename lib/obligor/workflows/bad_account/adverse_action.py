"""A run's reasons: their wording, what they are ranked against, and how often each is given."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.learners.points import PointsTable
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.reasons import Reasons
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, through, together, total
from obligor.data.samples import DEVELOPMENT, TEST, drawn_share
from obligor.report.layout import listing
from obligor.settings.base import matches
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.model import BadAccountModel
from obligor.workflows.common.trainer import WEIGHT, ModelTrainer

_ROWS = 20_000
"""Contributions are slow to work out, and this many fix a reference and a frequency."""
_NEAR_SHARE = 0.05
"""The rows that are taken to be at or slightly above the cut-off, in Regulation B's words."""


def likely_codes(ensemble: Ensemble) -> dict[str, list[float]]:
    raw = ensemble.treatments.inputs.numbers
    codes: dict[str, set[float]] = {}
    for member in ensemble.members:
        if isinstance(member.model, PointsTable):
            for name, own in member.model.likely_codes.items():
                codes.setdefault(name, set()).update(own)
    return {name: sorted(own) for name, own in codes.items() if name in raw}


def worded(config: BadAccountConfig, profile: DataProfile, ensemble: Ensemble) -> Reasons:
    special = {name: set(codes) for name, codes in profile.special.items()}
    for member in ensemble.members:
        if isinstance(member.model, PointsTable):
            for bins in (bins for each in member.model.characteristics for bins in each.bins):
                special.get(bins.column, set()).update(bins.codes)
    numbers = {name: sorted(codes) for name, codes in special.items()}
    features = numbers | dict.fromkeys(profile.levels)
    return Reasons.of(config.reasons, config.adverse_action, features)


def _sampled(trainer: ModelTrainer, sample: int, fit: Fit[Any]) -> Any:
    drawn = partial(drawn_share, _ROWS / trainer.population.scorable_rows(sample))
    return trainer.table.run(trainer.on((sample,), through(drawn, fit)))


def _reference(model: BadAccountModel, kind: str) -> Fit[np.ndarray]:
    if kind == "maximum" and model.scorecard:
        return model.scorecard.most_points()

    def gather(rows: ColumnBatch) -> Stack:
        return Stack(model.pd_and_score(rows)["score"], rows.number(WEIGHT), model.merits(rows))

    scores, weights, merits = (yield from total(gather)).arrays()
    if kind == "maximum":
        return merits.max(axis=0)
    ordered = np.sort(scores)
    near = max(int(_NEAR_SHARE * len(scores)), 1)
    first = min(int(np.searchsorted(ordered, model.cut_off or 0)), len(scores) - near)
    is_near = (scores >= ordered[first]) & (scores <= ordered[first + near - 1])
    return np.average(merits[is_near], axis=0, weights=weights[is_near])


def with_references(
    model: BadAccountModel, trainer: ModelTrainer, config: BadAccountConfig
) -> BadAccountModel:
    kind = config.adverse_action.reference
    if kind == "mean":
        return model
    models = enumerate([model, *model.challengers()])
    fits = together({index: _reference(own, kind) for index, own in models})
    champion, *challengers = _sampled(trainer, DEVELOPMENT, fits).values()
    return replace(model, reference=champion, challenger_references=tuple(challengers))


def frequencies(model: BadAccountModel, trainer: ModelTrainer) -> pd.DataFrame:
    """Among the test rows that the cut-off declines, or among all where there is none."""
    reasons = model.reasons

    def count(rows: ColumnBatch) -> tuple[float, np.ndarray]:
        if model.cut_off is not None:
            rows = rows.take(model.pd_and_score(rows)["score"] < model.cut_off)
        weight = rows.number(WEIGHT)
        ranked = reasons.ranked(rows, model.columns, model.shortfalls(rows)) + 1
        by_rank = [np.bincount(own, weight, len(reasons.texts) + 1)[1:] for own in ranked]
        return weight.sum(), np.array(by_rank)

    weight, by_rank = _sampled(trainer, TEST, total(count))
    shares = by_rank / (weight or np.nan)
    possible = {rule.target for name in model.columns for rule in reasons.rules(name)}
    stated = {reasons.by_column[name] for name in model.columns}
    table = pd.DataFrame(
        {
            "reason": reasons.texts[index],
            "code": reasons.codes.get(reasons.texts[index]),
            "first": shares[0, index],
            "given": shares[:, index].sum(),
        }
        for index in sorted(possible)
        if index in stated or by_rank[:, index].any()
    )
    return table.sort_values("given", ascending=False, kind="stable", ignore_index=True)


def review(model: BadAccountModel, config: BadAccountConfig) -> dict[str, Any]:
    """The results that say what the modeller has yet to declare or to word."""
    codes = likely_codes(model.ensemble)
    unworded = [name for name in dict.fromkeys(model.columns) if not matches(name, config.reasons)]
    findings = []
    if codes:
        named = [
            f"{name} ({', '.join(f'{code:.15g}' for code in own)})" for name, own in codes.items()
        ]
        findings.append(
            f"Some values of {listing(named)} look like special codes. Points tables give them "
            "bins of their own; other learners take them as amounts until they are declared under "
            "treatments.special_codes."
        )
    if unworded and (config.reasons or config.cut_off is not None):
        findings.append(
            f"No wording is given for {listing(unworded)}, so an applicant would be told a "
            "column's name. Add it under `reasons`."
        )
    return {"likely_codes": codes, "columns_without_wording": unworded, "findings": findings}
