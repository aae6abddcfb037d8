"""Out-of-fold scores, by which a small table's models are chosen with no rows held back."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from obligor.algorithms.ensemble.choice import choose
from obligor.algorithms.ensemble.competition import (
    Ensemble,
    Member,
    count_by_segment,
    fit_members,
    member_fits,
)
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

    def _folds(self, rows: ColumnBatch) -> np.ndarray:
        return fold_of(self.profile.row_keys(rows), len(self.by_fold), self.seed)

    def rows_of(
        self, is_wanted: Callable[[np.ndarray], np.ndarray], rows: ColumnBatch
    ) -> ColumnBatch:
        return rows.take(is_wanted(self._folds(rows)))

    def member_scores(self, indices: Iterable[int], columns: ColumnBatch) -> dict[int, np.ndarray]:
        scores = {index: np.empty(len(columns)) for index in indices}
        folds = self._folds(columns)
        for fold in np.unique(folds):
            inside = folds == fold
            own = self.by_fold[fold].member_scores(scores, columns.take(inside))
            for index in scores:
                scores[index][inside] = own[index]
        return scores

    def fitted(
        self, entries: Sequence[tuple[int, int]], candidates: Mapping[int, Candidate]
    ) -> Fit["OutOfFold"]:
        """With a model for each of these folds and members."""
        views = {fold: partial(self.rows_of, partial(operator.ne, fold)) for fold, _ in entries}
        rows = yield from together(
            {
                fold: through(views[fold], count_by_segment(self.profile, self.segments))
                for fold in views
            }
        )
        every = {fold: member_fits(self.profile, self, candidates, rows[fold]) for fold in views}
        fits = {(fold, index): through(views[fold], every[fold][index]) for fold, index in entries}
        by_fold = list(self.by_fold)
        for (fold, index), model in (yield from together(fits, threaded=True)).items():
            by_fold[fold] = by_fold[fold].with_models({index: model})
        return replace(self, by_fold=tuple(by_fold))


def compete_on_folds(
    profile: DataProfile,
    ensemble: Ensemble,
    candidates: Mapping[int, Candidate],
    settings: CompetitionSettings,
    folds: int,
) -> Fit[tuple[Ensemble, Ensemble]]:
    """The ensemble that was fitted on all these rows, and its twin that scores them out of fold.

    A segment's members go on past the first fold only if one of its options leads there, and are
    fitted on all the rows only if they are chosen.
    """
    members = ensemble.members
    shared = {index: own for index, own in candidates.items() if members[index].segment is None}
    ensemble = yield from fit_members(profile, ensemble, shared)
    tuned = {index: _for_folds(own, ensemble.members[index]) for index, own in candidates.items()}
    plain = {field.name: getattr(ensemble, field.name) for field in fields(Ensemble)}
    twin = OutOfFold(**plain, profile=profile, seed=settings.seed, by_fold=(ensemble,) * folds)

    entries = [
        (fold, index) for fold in range(folds) for index in tuned if index in shared or not fold
    ]
    twin = yield from twin.fitted(entries, tuned)
    trial = twin
    racing = dict(shared)
    if len(shared) < len(candidates):
        first_fold = partial(twin.rows_of, lambda fold: fold == 0)
        trial = yield from through(first_fold, choose(profile, twin, candidates, settings))
        for segment, (baseline, *rivals) in enumerate(trial.options):
            if settings.learners or not all(own.error >= baseline.error for own in rivals):
                racing |= {i: own for i, own in candidates.items() if members[i].segment == segment}
        entries = [(fold, index) for fold in range(1, folds) for index in racing.keys() - shared]
        twin = yield from twin.fitted(entries, tuned)

    twin = yield from choose(profile, twin, racing, settings)
    options = tuple(
        max(own, tried, key=len)
        for own, tried in zip(twin.options, trial.options or twin.options, strict=True)
    )
    ensemble = replace(
        ensemble, chosen=twin.chosen, options=options, global_options=twin.global_options
    )
    unfitted = {index: candidates[index] for index in ensemble.in_use() if index not in shared}
    return (yield from fit_members(profile, ensemble, unfitted)), twin


def _for_folds(candidate: Candidate, member: Member) -> Candidate:
    """The folds take over what the member tuned on all the rows, such as its number of trees."""
    candidate = candidate.in_folds or candidate
    settings = candidate.settings.model_copy(update=member.model.tuned if member.model else {})
    return candidate.model_copy(update={"settings": settings})
