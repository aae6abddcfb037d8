"""The search for ratios and differences of columns, such as balance over limit.

A first model gives each column a shape of its own. Each candidate is then cut into bins, and its
gain is how much of that model's residuals the bins explain. A placebo is the same search on
residuals with random signs, so its best gain is what luck gives among so many candidates.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from obligor.algorithms.preprocessing.bins import bin_codes, find_cuts
from obligor.algorithms.preprocessing.codes import likely_codes
from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.compiled import MISSING_BIN, add_series
from obligor.core.blocks import Block, Draw
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit

_SAMPLE_ROWS = 50_000  # A ratio that so many rows do not show is not worth a validator's time.
_CUT_ROWS = 4_000  # These place a bin's edge to within a percentile.
_SHAPED_COLUMNS = 40  # The strongest. Shapes for many more would fit the noise.
_SHAPE_BINS = 20
_MOST_STEPS = 120  # Each refits one column's shape.
_BIN_PRICE = 2  # AIC's.
_PAIRED_COLUMNS = 20  # The strongest amounts, whose 190 pairs are tried.
_CANDIDATE_BINS = 8  # Each further bin adds as much to luck's gain as to a real one.
_PRIOR_ROWS = 20  # A bin's effect is shrunk as if it had this many more rows without any.
_PLACEBOS = 19  # Luck alone beats them all one time in twenty.
_FEWEST_VALUES = 20  # A column with no more is a grade or a small count, not an amount.
_LIKE_SPREADS = 5  # Beyond this factor, a difference is nearly its wider column again.
_SELDOM_ZERO = 0.9  # Of two columns that are above zero so often, either can divide.
_MONEY = 500  # A column whose top twentieth is above this is taken for money.
_UNRELATED_BAR = 3  # Times the placebos' gain, for a pair that no modeller would have tried.


def search_ratios(
    profile: DataProfile, binary: bool, most: int, barred: Collection[str], seed: int
) -> Fit[tuple[Ratio, ...]]:
    """In their order of entry. The `barred` columns are in none."""
    if not most or len(profile.numbers.keys() - set(barred)) < 2:
        return ()
    design = profile.coded(common_levels(profile))
    terms = [
        replace(term, special=profile.special[term.column]) if isinstance(term, Number) else term
        for term in design.terms
    ]
    rows = yield from profile.sample(replace(design, terms=tuple(terms)), _SAMPLE_ROWS, seed)
    rows = replace(rows, weight=rows.weight / rows.weight.mean())
    residuals, strongest = _first_model(rows, binary)
    amounts = [
        index
        for index in strongest
        if isinstance(terms[index], Number)
        and terms[index].name not in barred
        and _is_amount(rows.x[:, index])
    ]
    values = {terms[index].name: rows.x[:, index] for index in sorted(amounts[:_PAIRED_COLUMNS])}
    taken = set(map(str.lower, design.names))
    candidates = [own for own in _candidates(values, profile) if own.name.lower() not in taken]
    if not candidates or not residuals.curvature.any():
        return ()
    return _forward(candidates, ColumnBatch.of(values), residuals, rows, most, seed)


class _Residuals:
    """Those of a model to which one set of bins after another adds its effects."""

    def __init__(self, rows: Block, binary: bool) -> None:
        self._rows = rows
        self._binary = binary
        mean = np.average(rows.y, weights=rows.weight)
        self._add(np.full(len(rows), losses.log_odds(mean) if binary else mean))

    def _add(self, scores: np.ndarray) -> None:
        self.scores = scores
        loss = losses.logistic if self._binary else losses.squared
        _, slope, curvature = loss(scores, self._rows.y)
        self.slope = slope * self._rows.weight
        self.curvature = curvature * self._rows.weight

    @property
    def dispersion(self) -> float:
        """What one bin gains by luck, on average."""
        return float(self.slope @ self.slope / self.curvature.sum()) or 1.0

    def _sums(self, codes: np.ndarray, slopes: Sequence[np.ndarray]) -> np.ndarray:
        """Columns by bins by series: each of the slopes, and then the shrunk curvature."""
        sums = np.zeros((len(codes), MISSING_BIN + 1, len(slopes) + 1))
        add_series(codes, np.column_stack([*slopes, self.curvature]), sums)
        sums = sums[:, [*range(_SHAPE_BINS), MISSING_BIN]]
        sums[..., -1] += _PRIOR_ROWS * self.curvature.mean()
        return sums

    def gains(self, codes: np.ndarray, signs: Sequence[np.ndarray | int] = (1,)) -> np.ndarray:
        """Columns by `signs`: the fall in deviance that each column's bins would bring."""
        sums = self._sums(codes, [self.slope * sign for sign in signs])
        return (sums[..., :-1] ** 2 / sums[..., -1:]).sum(axis=1)

    def rescale(self) -> None:
        """One Newton step on all the effects together, which log odds need as they gain terms."""
        centred = self.scores - np.average(self.scores, weights=self.curvature)
        step = self.slope @ centred / (self.curvature @ centred**2 or 1)
        self._add(self.scores - np.clip(step, -0.5, 0.5) * centred)

    def absorb(self, codes: np.ndarray) -> None:
        """One Newton step on a column's bins."""
        slope, curvature = self._sums(codes[None], [self.slope])[0].T
        step = np.clip(slope / curvature, -1, 1) if self._binary else slope / curvature
        self._add(self.scores - step[np.minimum(codes, _SHAPE_BINS)])


def _binned(values: np.ndarray, bins: int) -> np.ndarray:
    seen = values[:_CUT_ROWS]
    return bin_codes(values[:, None], [find_cuts(seen, np.ones(len(seen)), bins)])[:, 0]


def _first_model(rows: Block, binary: bool) -> tuple[_Residuals, list[int]]:
    """An additive model's residuals, and its columns from the strongest down."""
    residuals = _Residuals(rows, binary)
    codes = np.array([_binned(values, _SHAPE_BINS) for values in rows.x.T])
    strongest = np.argsort(-residuals.gains(codes)[:, 0], kind="stable")[:_SHAPED_COLUMNS].tolist()
    codes = codes[strongest]
    bins = np.array([len(np.unique(own)) for own in codes])
    for _ in range(_MOST_STEPS):
        gains = residuals.gains(codes)[:, 0] / residuals.dispersion - _BIN_PRICE * bins
        if gains.max() <= 0:
            break
        residuals.absorb(codes[gains.argmax()])
        residuals.rescale()
    return residuals, strongest


def _is_amount(values: np.ndarray) -> bool:
    """A code that nobody declared must not enter arithmetic."""
    return len(np.unique(values[~np.isnan(values)])) > _FEWEST_VALUES and not likely_codes(values)


def _candidates(values: dict[str, np.ndarray], profile: DataProfile) -> Iterator[Ratio]:
    """The divisor is the column that is more often above zero, or else the larger."""
    positive = {
        name: min(np.mean(own[~np.isnan(own)] > 0), _SELDOM_ZERO) for name, own in values.items()
    }
    size = {name: np.nanmean(np.abs(own)) for name, own in values.items()}
    spread = {name: np.nanstd(own) for name, own in values.items()}
    is_signed = {name: np.mean(own < 0) > np.mean(own > 0) / 10 for name, own in values.items()}
    for pair in combinations(values, 2):
        left, right = sorted(pair, key=lambda name: (positive[name], size[name]))
        if not is_signed[right]:
            yield Ratio.of(left, "/", right, profile.special)
        if 1 / _LIKE_SPREADS < spread[left] / spread[right] < _LIKE_SPREADS:
            yield Ratio.of(right, "-", left, profile.special)


def _are_related(names: Sequence[str], columns: ColumnBatch) -> bool:
    """Both are money, or their names have a word in common."""
    first, second = (set(re.findall(r"[^\W\d_]{3,}", name.lower())) for name in names)
    is_money = (np.mean(columns.number(name) > _MONEY) > 0.05 for name in names)
    return bool(first & second) or all(is_money)


def _forward(
    candidates: Sequence[Ratio],
    columns: ColumnBatch,
    residuals: _Residuals,
    rows: Block,
    most: int,
    seed: int,
) -> tuple[Ratio, ...]:
    """The first must beat every placebo. That shows a signal, so the rest need only beat most."""
    codes = np.array([_binned(own.values(columns), _CANDIDATE_BINS) for own in candidates])
    # By key, so that one borrower's rows turn together.
    draws = (rows.uniform(Draw.PLACEBO, seed * _PLACEBOS + draw) for draw in range(_PLACEBOS))
    placebos = residuals.gains(codes, [np.sign(draw - 0.5) for draw in draws]).max(axis=0)
    usual = float(np.median(placebos))
    chosen: list[Ratio] = []
    pairs = np.array([frozenset(own.columns) for own in candidates])
    credit = np.array(
        [1 if _are_related(own.columns, columns) else 1 / _UNRELATED_BAR for own in candidates]
    )
    while len(chosen) < most and usual > 0:
        gains = residuals.gains(codes)[:, 0]
        best = int((gains * credit).argmax())
        if gains[best] * credit[best] <= (usual if chosen else placebos.max()):
            break
        chosen.append(replace(candidates[best], over_placebo=float(gains[best] / usual)))
        credit[pairs == pairs[best]] = 0
        residuals.absorb(codes[best])
    return tuple(chosen)
