"""Out-of-fold scores, by which a small table's models are chosen with no rows held back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from obligor.algorithms.ensemble.choice import choose
from obligor.algorithms.ensemble.competition import Ensemble, fit_members
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.blocks import Draw, uniform
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together
from obligor.settings.segments import Candidate, CompetitionSettings


def fold_of(keys: np.ndarray, folds: int, seed: int) -> np.ndarray:
    return (uniform(keys, Draw.OUT_OF_FOLD, seed) * folds).astype(int)


@dataclass(frozen=True, eq=False, kw_only=True)
class OutOfFold(Ensemble):
    """Scores each training row by the members that were fitted without its fold."""

    profile: DataProfile
    seed: int
    by_fold: tuple[Ensemble, ...]

    def member_scores(self, indices: Iterable[int], columns: ColumnBatch) -> dict[int, np.ndarray]:
        scores = {index: np.empty(len(columns)) for index in indices}
        fold = fold_of(self.profile.row_keys(columns), len(self.by_fold), self.seed)
        for number in np.unique(fold):
            inside = fold == number
            for index, own in (
                self.by_fold[number].member_scores(scores, columns.take(inside)).items()
            ):
                scores[index][inside] = own
        return scores


def compete_on_folds(
    profile: DataProfile,
    ensemble: Ensemble,
    candidates: Mapping[int, Candidate],
    settings: CompetitionSettings,
    folds: int,
) -> Fit[tuple[Ensemble, Ensemble]]:
    """The ensemble that was fitted on all these rows, and its twin that scores them out of fold.

    The folds take over what each global member tuned, such as its number of trees. A segment's
    member is fitted on all the rows only if it is chosen.
    """
    members = ensemble.members
    shared = {index: own for index, own in candidates.items() if members[index].segment is None}
    ensemble = yield from fit_members(profile, ensemble, shared)
    tuned = {index: own.in_folds or own for index, own in candidates.items()}
    for index, member in enumerate(ensemble.members):
        if member.model:
            settled = tuned[index].settings.model_copy(update=member.model.tuned)
            tuned[index] = tuned[index].model_copy(update={"settings": settled})

    def without(fold: int, rows: ColumnBatch) -> ColumnBatch:
        return rows.take(fold_of(profile.row_keys(rows), folds, settings.seed) != fold)

    fits = {
        fold: through(partial(without, fold), fit_members(profile, ensemble, tuned, False))
        for fold in range(folds)
    }
    by_fold = tuple((yield from together(fits)).values())
    plain = {field.name: getattr(ensemble, field.name) for field in fields(Ensemble)}
    unchosen = OutOfFold(**plain, profile=profile, seed=settings.seed, by_fold=by_fold)
    twin = yield from choose(profile, unchosen, candidates, settings)
    ensemble = replace(
        ensemble, chosen=twin.chosen, options=twin.options, global_options=twin.global_options
    )
    unfitted = {index: candidates[index] for index in ensemble.in_use() if index not in shared}
    if unfitted:
        ensemble = yield from fit_members(profile, ensemble, unfitted)
    return ensemble, twin
