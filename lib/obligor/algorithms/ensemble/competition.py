"""A segmented model: candidates for all rows and for each segment, and those that were chosen."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.algorithms.ensemble.segments import Segments, within
from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.ratio_search import search_ratios
from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.solvers.losses import log_odds
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.registry import Reads, columns_read
from obligor.settings.segments import Candidate, CompetitionSettings, SparkLearner

GLOBAL = "global model"


@stored("member")
@dataclass(frozen=True)
class Member:
    """One fitted candidate. One that Spark ML fitted has no `model`; its scores are in `column`."""

    name: str
    segment: int | None
    reads: Reads = "treated"
    model: Fitted | None = None
    shares_sample: bool = False
    """Where it samples rows, it takes only its segment's part of the global model's sample."""

    @property
    def label(self) -> str:
        return f"global {self.name}" if self.segment is None else self.name

    @property
    def is_treated(self) -> bool:
        """Whether it reads columns that were filled, capped and pruned."""
        return self.reads in ("treated", "marked")

    @property
    def column(self) -> str:
        name = self.name.encode().hex()
        return f"_obligor_{name}_{'global' if self.segment is None else self.segment}"


@stored("option")
@dataclass(frozen=True)
class Option:
    """A weighted average of members, by their indices, with its error on validation rows."""

    name: str
    weights: dict[int, float]
    error: float
    complexity: int = 0
    """The sum of its members'."""
    noise: float = 0.0
    """By how much its error may be above the best option's, and still count as equal."""


@stored("ensemble")
@dataclass(frozen=True, eq=False)
class Ensemble:
    treatments: FittedTreatments
    segments: Segments
    members: tuple[Member, ...]
    binary: bool
    """Members give log odds, and it is their probabilities that are blended and judged."""
    chosen: tuple[Option, ...] = ()
    """For each segment."""
    options: tuple[tuple[Option, ...], ...] = ()
    """All that competed in each segment."""
    global_options: tuple[Option, ...] = ()
    """The chosen one first, and then by error."""

    def design(self, reads: Reads) -> Design:
        return self.treatments.design(reads)

    def with_models(self, models: Mapping[int, Fitted]) -> "Ensemble":
        members = list(self.members)
        for index, model in models.items():
            members[index] = replace(members[index], model=model)
        return replace(self, members=tuple(members))

    def member_scores(self, indices: Iterable[int], columns: ColumnBatch) -> dict[int, np.ndarray]:
        """On the scale on which they are blended."""
        matrix = cache(lambda reads: self.design(reads).matrix(columns))
        scores = {}
        for index in indices:
            member = self.members[index]
            if member.model:
                score = member.model.predict(matrix(member.reads))
            else:
                score = columns.number(member.column)
            scores[index] = expit(score) if self.binary else score
        return scores

    def by_segment(self, columns: ColumnBatch) -> Iterator[tuple[int, np.ndarray, ColumnBatch]]:
        for segment, leaf in enumerate(self.segments.leaves):
            inside = within(leaf, columns)
            if inside.any():
                yield segment, inside, columns.take(inside)

    def predict(
        self, columns: ColumnBatch, also: Sequence[Option] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's segment, from 0, and a row of scores, then one for each further option."""
        segments = np.zeros(len(columns), np.int32)
        scores = np.zeros((1 + len(also), len(columns)))
        for segment, inside, rows in self.by_segment(columns):
            options = (self.chosen[segment], *also)
            needed = {index for option in options for index in option.weights}
            own = self.member_scores(needed, rows)
            segments[inside] = segment
            for score, option in zip(scores, options, strict=True):
                score[inside] = sum(own[index] * share for index, share in option.weights.items())
        return segments, log_odds(scores) if self.binary else scores

    def contributions(self, columns: ColumnBatch) -> np.ndarray:
        """Rows by raw columns: the members' own contributions, averaged by their blend weights."""
        names = self.treatments.inputs.names
        summed = np.zeros((len(columns), len(names)))
        for segment, inside, rows in self.by_segment(columns):
            for index, share in self.chosen[segment].weights.items():
                member = self.members[index]
                design = self.design(member.reads)
                if member.model:
                    by_term = member.model.contributions(design.matrix(rows))
                    summed[inside] += by_term @ design.ownership(names) * share
        return summed

    def in_use(self) -> list[int]:
        return sorted({index for option in self.chosen for index in option.weights})

    def notes(self) -> list[str]:
        used = [self.members[index] for index in self.in_use()]
        notes = list(self.treatments.notes) if any(member.is_treated for member in used) else []
        notes += self.segments.notes
        for member in used:
            where = "" if member.segment is None else f" in segment {member.segment + 1}"
            if member.model:
                notes += [f"{member.label}{where}: {note}" for note in member.model.notes]
        return notes

    def recipe(self, option: Option) -> str:
        members = sorted(option.weights, key=lambda index: -option.weights[index])
        if len(members) == 1:
            return self.members[members[0]].label
        parts = (f"{option.weights[index]:.2f} {self.members[index].label}" for index in members)
        return " + ".join(parts)

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "segment": np.arange(len(self.chosen)) + 1,
                "rule": self.segments.rules(),
                "development_rows": self.segments.rows,
                "share": np.divide(self.segments.rows, sum(self.segments.rows)),
                "choice": [option.name for option in self.chosen],
                "model": list(map(self.recipe, self.chosen)),
            }
        )

    def competition(self) -> pd.DataFrame:
        """Every option's mean squared error on validation rows."""
        contests = [("all", self.global_options, self.global_options[0])]
        contests += zip(map(str, itertools.count(1)), self.options, self.chosen, strict=False)
        rows = [
            (segment, option.name, option.error, option.name == winner.name)
            for segment, options, winner in contests
            for option in options
        ]
        return pd.DataFrame(rows, columns=["segment", "candidate", "error", "chosen"])


def find_ratios(
    profile: DataProfile, settings: CompetitionSettings, dates: Collection[str] = ()
) -> Fit[tuple[Ratio, ...]]:
    """Those that the settings name, or else those that a search finds."""
    if not isinstance(settings.ratios, int):
        named = (Ratio.named(name, profile.special) for name in settings.ratios)
        return tuple(dict.fromkeys(named))
    barred = {*dates, *settings.constrained_columns()}
    return (
        yield from search_ratios(profile, settings.binary, settings.ratios, barred, settings.seed)
    )


def enter_candidates(
    treatments: FittedTreatments, segments: Segments, settings: CompetitionSettings
) -> tuple[Ensemble, dict[int, Candidate]]:
    """An ensemble whose members have no models yet, and the candidate at each index."""
    count = len(segments.leaves)
    entries: list[tuple[int | None, Candidate]] = [
        (None, candidate) for candidate in settings.candidates
    ]
    if settings.learners:
        if len(settings.learners) != count:
            raise ObligorError(
                f"`learners` names {len(settings.learners)} learners, but the rows allow "
                f"{count} segments. Name one for each, or lower min_rows or min_share."
            )
        entries += enumerate(settings.learners)
    elif count > 1:
        # Trees can split on a segment's rule themselves, and do better on all the rows.
        smooth = [own for own in settings.candidates if columns_read(own.settings) != "raw"]
        entries += itertools.product(range(count), smooth)
    members = tuple(
        Member(
            candidate.name,
            segment,
            columns_read(candidate.settings),
            shares_sample=not settings.learners,
        )
        for segment, candidate in entries
    )
    candidates = {index: candidate for index, (_, candidate) in enumerate(entries)}
    return Ensemble(treatments, segments, members, settings.binary), candidates


def count_by_segment(profile: DataProfile, segments: Segments) -> Fit[np.ndarray]:
    def count(columns: ColumnBatch) -> np.ndarray:
        columns = profile.roles.usable(columns)
        return np.array([within(leaf, columns).sum() for leaf in segments.leaves])

    rows = yield from total(count)
    if rows is None or not rows.all():
        raise ObligorError("There are too few distinct keys for folds. Set `folds: 0`.")
    return rows


def member_fits(
    profile: DataProfile, ensemble: Ensemble, candidates: Mapping[int, Candidate], rows: np.ndarray
) -> dict[int, Fit[Fitted]]:
    """For each of these members but Spark ML's. `rows` has the number in each segment."""
    # One view for each segment and design, so that candidates share the work of making them.
    segment_view = cache(lambda segment: partial(ensemble.segments.rows_of, segment))
    design_view = cache(lambda reads: partial(profile.block, ensemble.design(reads)))
    fits = {}
    for index, candidate in candidates.items():
        member = ensemble.members[index]
        if not isinstance(candidate.settings, SparkLearner):
            own_rows = rows.sum() if member.segment is None else rows[member.segment]
            part = own_rows / rows.sum() if member.shares_sample else 1.0
            schema = profile.shape(ensemble.design(member.reads), ensemble.binary)
            schema = replace(schema, rows=int(own_rows), sample_part=part)
            fit = through(design_view(member.reads), fit_learner(schema, candidate.settings))
            if member.segment is not None:
                fit = through(segment_view(member.segment), fit)
            fits[index] = fit
    return fits


def fit_members(
    profile: DataProfile,
    ensemble: Ensemble,
    candidates: Mapping[int, Candidate],
    same_rows: bool = True,
) -> Fit[Ensemble]:
    """Fits these members in the same passes, on the `same_rows` as the segments or on others."""
    rows = np.array(ensemble.segments.rows)
    if not same_rows:
        rows = yield from count_by_segment(profile, ensemble.segments)
    fits = member_fits(profile, ensemble, candidates, rows)
    return ensemble.with_models((yield from together(fits, threaded=True)))
