"""The choice among fitted candidates: the simplest whose held-out error is within noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.optimize import nnls

from obligor.algorithms.ensemble.competition import GLOBAL, Ensemble, Option
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, total
from obligor.errors import ObligorError
from obligor.settings.segments import Candidate, CompetitionSettings

E = TypeVar("E", bound=Ensemble)
BLEND = "blend"
_PAIR = "blend of two"
_BLEND_FOLDS = 5  # A blend is judged on a fifth of the rows by weights from the rest.
_SHARE_SPREAD = 0.12  # Of the prior about equal shares, which a few thousand rows outweigh.
_LEAST_GAIN = 0.001  # Of the error. On millions of rows, gains that nobody would notice are clear.
_SEGMENT_ERRORS = 2  # The best of a segment's several models beats one standard error by luck.


def choose(
    profile: DataProfile,
    ensemble: E,
    candidates: Mapping[int, Candidate],
    settings: CompetitionSettings,
) -> Fit[E]:
    """Among these members, by squared error on this fit's rows, which they must not have seen."""
    shared, *own = (
        [index for index in candidates if ensemble.members[index].segment == segment]
        for segment in (None, *range(len(ensemble.segments.leaves)))
    )

    def error_products(columns: ColumnBatch) -> np.ndarray:
        size = len(ensemble.members) + 1
        products = np.zeros((len(own), _BLEND_FOLDS, size, size))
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

    overall = _Contest(products.sum(axis=0), candidates)
    entered = overall.with_noise(overall.options(shared, settings.blend))
    winner = _simplest(entered)
    ranked = sorted(entered, key=lambda option: (option is not winner, option.error))
    options = []
    chosen = []
    for indices, by_fold in zip(own, products, strict=True):
        contest = _Contest(by_fold, candidates)
        baseline = replace(winner, name=GLOBAL, error=contest.error(winner.weights), noise=0.0)
        rivals = contest.options(indices, settings.blend)
        better = [rival for rival in rivals if contest.is_clearly_better(rival, baseline)]
        options.append((baseline, *rivals))
        if settings.learners:
            chosen.append(rivals[0])
        else:
            chosen.append(_simplest(contest.with_noise(better)) if better else baseline)
    return replace(
        ensemble, chosen=tuple(chosen), options=tuple(options), global_options=tuple(ranked)
    )


def _error(option: Option) -> float:
    return option.error


def _simplest(options: Sequence[Option]) -> Option:
    least = min(option.error for option in options)
    close = (option for option in options if option.error <= least + option.noise)
    return min(close, key=lambda option: (len(option.weights), option.complexity, option.error))


@dataclass(frozen=True)
class _Contest:
    products: np.ndarray
    """Of the members' errors: folds by members by members, with the rows' weight in the corner."""
    candidates: Mapping[int, Candidate]

    @property
    def _weight(self) -> float:
        return self.products[:, -1, -1].sum() or np.nan

    def _vector(self, weights: Mapping[int, float]) -> np.ndarray:
        return np.array([weights.get(index, 0.0) for index in range(self.products.shape[1])])

    def _mean_square(self, vector: np.ndarray) -> float:
        return max(vector @ self.products.sum(axis=0) @ vector, 0) / self._weight

    def error(self, weights: Mapping[int, float]) -> float:
        return self._mean_square(self._vector(weights))

    def _option(self, name: str, members: list[int]) -> Option:
        """Each fold is judged by weights learned on the others, or a blend would always win."""
        everything = self.products.sum(axis=0)
        grid = np.ix_(members, members)
        squares = 0.0
        for judged in self.products:
            shares = blend_shares((everything - judged)[grid], (everything - judged)[-1, -1])
            squares += shares @ judged[grid] @ shares
        shares = blend_shares(everything[grid], everything[-1, -1])
        weights = {index: share for index, share in zip(members, shares, strict=True) if share}
        complexity = sum(self.candidates[index].complexity for index in weights)
        return Option(name, weights, squares / self._weight, complexity)

    def options(self, members: list[int], blend: bool) -> list[Option]:
        """Each member alone, the best blend that grows from the best of them, and a simpler pair.

        A blend stops at three members: a validator must review each, and a fourth adds little.
        """
        singles = [self._option(self.candidates[index].name, [index]) for index in members]
        if not blend or len(members) < 2:
            return singles

        def with_one_more(option: Option, name: str) -> list[Option]:
            others = (index for index in members if index not in option.weights)
            return [self._option(name, [*option.weights, index]) for index in others]

        pairs = with_one_more(min(singles, key=_error), BLEND)
        best = min(pairs, key=_error)
        best = min([best, *with_one_more(best, BLEND)], key=_error)
        real = [pair for pair in pairs if len(pair.weights) == 2]
        simpler = [replace(_simplest(self.with_noise(real)), name=_PAIR)] if real else []
        return [*singles, *(own for own in simpler if own.weights != best.weights), best]

    def _noise(self, first: Option, second: Option, errors: float = 1) -> float:
        """So many standard errors of the gap between two options' errors on the same rows."""
        least = min(first.error, second.error)
        apart = self._mean_square(self._vector(first.weights) - self._vector(second.weights))
        return max(errors * np.sqrt(4 * abs(least) * apart / self._weight), _LEAST_GAIN * least)

    def with_noise(self, options: Sequence[Option]) -> list[Option]:
        best = min(options, key=_error)
        return [replace(option, noise=self._noise(option, best)) for option in options]

    def is_clearly_better(self, rival: Option, baseline: Option) -> bool:
        return baseline.error - rival.error > self._noise(rival, baseline, _SEGMENT_ERRORS)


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
