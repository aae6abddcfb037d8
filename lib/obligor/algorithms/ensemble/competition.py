"""A segmented model: candidates for all rows and for each segment, and the choice among them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import expit

from obligor.algorithms.ensemble.segments import Segments, within
from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.solvers.losses import log_odds
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.registry import Reads, columns_read
from obligor.settings.segments import Candidate, CompetitionSettings, SparkLearner

_BLEND_FOLDS = 5  # A blend is judged on a fifth of the rows by weights from the rest.
_SHARE_SPREAD = 0.12  # Of the prior about equal shares, which a few thousand rows outweigh.
GLOBAL = "global model"
_BLEND = "blend"


@stored("member")
@dataclass(frozen=True)
class Member:
    """One fitted candidate. One that Spark ML fitted has no `model`; its scores are in `column`."""

    name: str
    segment: int | None
    reads: Reads = "treated"
    model: Fitted | None = None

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
    """Best first."""

    def design(self, reads: Reads) -> Design:
        return self.treatments.design(reads)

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
        entries += itertools.product(range(count), settings.candidates)
    members = tuple(
        Member(candidate.name, segment, columns_read(candidate.settings))
        for segment, candidate in entries
    )
    candidates = {index: candidate for index, (_, candidate) in enumerate(entries)}
    return Ensemble(treatments, segments, members, settings.binary), candidates


def fit_members(
    profile: DataProfile, ensemble: Ensemble, candidates: dict[int, Candidate]
) -> Fit[Ensemble]:
    """Fits the members at these indices, in the same passes. Spark ML's are left as they are."""

    def count_rows(columns: ColumnBatch) -> np.ndarray:
        columns = profile.roles.usable(columns)
        return np.array([within(leaf, columns).sum() for leaf in ensemble.segments.leaves])

    rows = yield from total(count_rows)
    # One view for each segment and design, so that candidates share the work of making them.
    segment_view = cache(lambda segment: partial(ensemble.segments.rows_of, segment))
    design_view = cache(lambda reads: partial(profile.block, ensemble.design(reads)))
    fits = {}
    for index, candidate in candidates.items():
        member = ensemble.members[index]
        if not isinstance(candidate.settings, SparkLearner):
            schema = profile.shape(ensemble.design(member.reads), ensemble.binary)
            if member.segment is not None:
                schema = replace(schema, rows=int(rows[member.segment]))
            fit = through(design_view(member.reads), fit_learner(schema, candidate.settings))
            if member.segment is not None:
                fit = through(segment_view(member.segment), fit)
            fits[index] = fit
    members = list(ensemble.members)
    for index, model in (yield from together(fits, threaded=True)).items():
        members[index] = replace(members[index], model=model)
    return replace(ensemble, members=tuple(members))


def choose(
    profile: DataProfile, ensemble: Ensemble, settings: CompetitionSettings
) -> Fit[Ensemble]:
    """Gives each segment the option of least squared error on the rows that this runs on."""
    count = len(ensemble.segments.leaves)
    shared, *own = (
        [index for index, member in enumerate(ensemble.members) if member.segment == segment]
        for segment in (None, *range(count))
    )

    def error_products(columns: ColumnBatch) -> np.ndarray:
        """Segments by folds by members by members, with the rows' weight in the last corner."""
        size = len(ensemble.members) + 1
        products = np.zeros((count, _BLEND_FOLDS, size, size))
        for segment, _, part in ensemble.by_segment(profile.roles.usable(columns)):
            rows = profile.block(Design(()), part)
            errors = np.zeros((size, len(part)))
            for index, scores in ensemble.member_scores(shared + own[segment], part).items():
                errors[index] = scores - rows.y
            errors[-1] = 1
            fold = rows.folds(_BLEND_FOLDS, settings.seed)
            for number in range(_BLEND_FOLDS):
                inside = errors[:, fold == number]
                products[segment, number] = inside * rows.weight[fold == number] @ inside.T
        return products

    products = yield from total(error_products)
    if products is None or not products[:, :, -1, -1].sum():
        raise ObligorError("There are no validation rows on which to choose a model.")

    def contest(singles: list[int], blended: list[int], by_fold: np.ndarray) -> list[_Entrant]:
        entrants = [_Entrant(ensemble.members[index].name, [index], by_fold) for index in singles]
        if settings.blend and len(blended) > 1:
            entrants.append(_Entrant(_BLEND, blended, by_fold))
        return entrants

    everyone = products.sum(axis=0)
    overall = contest(shared, shared, everyone)
    overall.sort(key=lambda entrant: entrant.option(everyone).error)
    blend = next((entrant for entrant in overall if entrant.name == _BLEND), overall[0])
    if _within_noise(overall[0].option(everyone), blend.option(everyone), everyone.sum(axis=0)):
        overall.sort(key=lambda entrant: entrant is not blend)
    options = []
    chosen = []
    for indices, by_fold in zip(own, products, strict=True):
        rivals = [replace(overall[0].option(by_fold), name=GLOBAL)]
        blended = indices + shared if indices and not settings.learners else []
        rivals += [entrant.option(by_fold) for entrant in contest(indices, blended, by_fold)]
        options.append(tuple(rivals))
        chosen.append(
            rivals[1] if settings.learners else min(rivals, key=lambda rival: rival.error)
        )
    shared_options = tuple(entrant.option(everyone) for entrant in overall)
    ensemble = replace(ensemble, options=tuple(options), global_options=shared_options)
    return replace(ensemble, chosen=tuple(chosen))


def _within_noise(best: Option, other: Option, error_products: np.ndarray) -> bool:
    """Within one standard error. The luckiest of many candidates soon trails their blend."""
    members = range(len(error_products))
    gap = np.array([best.weights.get(index, 0) - other.weights.get(index, 0) for index in members])
    variance = 4 * best.error * (gap @ error_products @ gap) / error_products[-1, -1] ** 2
    return (other.error - best.error) ** 2 <= variance


@dataclass(frozen=True)
class _Entrant:
    name: str
    members: list[int]
    learned_on: np.ndarray

    def option(self, judged_on: np.ndarray) -> Option:
        """Each fold is judged by weights learned on the others, or a blend would always win."""
        everything = self.learned_on.sum(axis=0)
        grid = np.ix_(self.members, self.members)
        squares = 0.0
        for learned, judged in zip(self.learned_on, judged_on, strict=True):
            shares = blend_shares((everything - learned)[grid], (everything - learned)[-1, -1])
            squares += shares @ judged[grid] @ shares
        weight = judged_on[:, -1, -1].sum()
        shares = blend_shares(everything[grid], everything[-1, -1])
        weights = {index: share for index, share in zip(self.members, shares, strict=True) if share}
        return Option(self.name, weights, squares / weight if weight else np.nan)


def blend_shares(error_products: np.ndarray, rows: float, least: float = 0.02) -> np.ndarray:
    """The non-negative shares, summing to 1, of least squared error. Tiny ones are dropped."""
    size = len(error_products)
    # A normal prior about equal shares: with few rows, least squares alone chases noise.
    ridge = 1 / (_SHARE_SPREAD**2 * max(rows, 1))
    scaled = error_products / (np.trace(error_products) / size or 1) + ridge * np.eye(size)
    root = np.linalg.cholesky(scaled).T
    target = np.append(np.zeros(size), 1)
    shares, _ = nnls(np.vstack([root, np.ones(size)]), target, maxiter=100 * size)
    shares[shares < min(least * shares.sum(), shares.max())] = 0
    return shares / shares.sum()
