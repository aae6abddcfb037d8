"""Searches among subsets of terms. All minimise one `Criterion`, and keep a trace."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from obligor.algorithms.selection.subsets import (
    Criterion,
    enter,
    flip,
    neighbours,
    value_after,
    values_of,
)
from obligor.algorithms.solvers.compiled import compiled
from obligor.settings.selection import SearchSettings

_GAIN = 1e-7  # A smaller change in the objective is rounding.


@dataclass
class BestSubset:
    subset: np.ndarray
    value: float = np.inf
    tried: int = 0
    trace: list[tuple[int, float, float]] = field(default_factory=list)
    """Subsets tried so far, the present value and the best."""

    def note(self, subset: np.ndarray, value: float, tried: int) -> bool:
        better = value < self.value - _GAIN
        if better:
            self.subset = subset.copy()
            self.value = value
        self.tried += tried
        self.trace.append((self.tried, value, self.value))
        return better


def climb(
    criterion: Criterion, start: np.ndarray, record: BestSubset, only: bool | None = None
) -> list[tuple[int, float]]:
    """Moves while that gains: `only` adding, if true, or dropping. Returns moves and gains."""
    swept, inside = enter(criterion, start)
    value = value_after(criterion, swept, inside, -1)
    moves = []
    record.note(inside, value, 1)
    while len(inside):
        values = neighbours(criterion, swept, inside)
        if only is not None:
            values[inside == only] = np.inf
        term = int(values.argmin())
        if values[term] >= value - _GAIN:
            break
        flip(swept, inside, term)
        moves.append((term, value - values[term]))
        value = values[term]
        record.note(inside, value, int(np.isfinite(values).sum()))
    return moves


def _nothing(criterion: Criterion) -> np.ndarray:
    return np.zeros(len(criterion.forced), bool)


def forward(criterion: Criterion, settings: SearchSettings) -> BestSubset:
    record = BestSubset(_nothing(criterion))
    climb(criterion, _nothing(criterion), record, only=True)
    return record


def backward(criterion: Criterion, settings: SearchSettings) -> BestSubset:
    record = BestSubset(_nothing(criterion))
    climb(criterion, ~_nothing(criterion), record, only=False)
    return record


def stepwise(criterion: Criterion, settings: SearchSettings) -> BestSubset:
    record = BestSubset(_nothing(criterion))
    random = np.random.default_rng(settings.seed)
    for share in [0, 1, *[0.5] * settings.starts][: settings.starts]:
        climb(criterion, random.random(len(criterion.forced)) < share, record)
    return record


def tabu(criterion: Criterion, settings: SearchSettings) -> BestSubset:
    """Always moves, by the mildest descent if it must. A tabu move needs to beat the best so far.

    When that best has stood for a while, the search restarts: in turn near it, to intensify, and
    from the terms that it has seldom held, to diversify.
    """
    size = len(criterion.forced)
    random = np.random.default_rng(settings.seed)
    tenure = settings.tabu_tenure or max(int(np.sqrt(size)), 1)
    record = BestSubset(_nothing(criterion))
    held = np.zeros(size)
    tabu_until = np.zeros(size, int)
    swept, inside = enter(criterion, record.subset)
    record.note(inside, value_after(criterion, swept, inside, -1), 1)
    stale = restarts = 0
    for move in range(1, settings.tabu_moves + 1 if size else 0):
        values = neighbours(criterion, swept, inside)
        allowed = np.where((tabu_until < move) | (values < record.value - _GAIN), values, np.inf)
        term = int(allowed.argmin())
        stale += 1
        if np.isfinite(allowed[term]):
            flip(swept, inside, term)
            tabu_until[term] = move + tenure + random.integers(2)
            held += inside
            if record.note(inside, values[term], int(np.isfinite(values).sum())):
                stale = 0
        if stale > 10 + 4 * tenure:
            restarts += 1
            stale = 0
            if restarts % 2:
                start = record.subset ^ (random.random(size) < 3 / size)
            else:
                start = random.random(size) < (1 - held / move) * min(0.7, 30 / size)
                start |= record.subset & (random.random(size) < 0.5)
            swept, inside = enter(criterion, start)
            record.note(inside, value_after(criterion, swept, inside, -1), 1)
            tabu_until[:] = 0
    return record


@compiled
def _stage(
    criterion: Criterion, start: np.ndarray, terms: np.ndarray, allowances: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Takes each move that costs less than its allowance. Gives the last subset and the best."""
    swept, inside = enter(criterion, start)
    value = least = value_after(criterion, swept, inside, -1)
    best = inside.copy()
    for step in range(len(terms)):
        proposed = value_after(criterion, swept, inside, terms[step])
        if proposed - value < allowances[step]:
            flip(swept, inside, terms[step])
            value = proposed
            if value < least:
                best = inside.copy()
                least = value
    return inside, value, best, least


def annealing(criterion: Criterion, settings: SearchSettings) -> BestSubset:
    """The temperature falls from three times a term's price to a fiftieth of it."""
    size = len(criterion.forced)
    random = np.random.default_rng(settings.seed)
    record = BestSubset(_nothing(criterion))
    subset = _nothing(criterion)
    price = max(np.median(criterion.prices), 2.0) if size else 1.0
    lengths = 1.1 ** np.arange(settings.annealing_stages)
    # A k-fold value costs about a thousand times as much as one that is read off.
    steps = settings.annealing_steps // (10 if len(criterion.held_out) else 1) * bool(size)
    lengths = np.ceil(lengths / lengths.sum() * steps).astype(int)
    temperatures = price * np.geomspace(3, 0.02, len(lengths))
    for temperature, length in zip(temperatures, lengths, strict=True):
        terms = random.integers(size or 1, size=length)
        allowances = temperature * random.exponential(size=length)
        subset, value, best, least = _stage(criterion, subset, terms, allowances)
        record.note(best, least, length)
        record.trace[-1] = (record.tried, value, record.value)
    return record


def genetic(criterion: Criterion, settings: SearchSettings) -> BestSubset:
    """Fitness is rank. Children of two-point crossover and mutation replace the least fit."""
    size = len(criterion.forced)
    count = settings.population
    random = np.random.default_rng(settings.seed)
    record = BestSubset(_nothing(criterion))
    births = max(round(settings.generation_gap * count), 1)
    mutation = settings.mutation or 1 / max(size, 2)
    population = random.random((count, size)) < random.uniform(
        0, min(1, 80 / (size or 1)), (count, 1)
    )
    values = values_of(criterion, population)
    for _ in range(settings.generations):
        # Copies rank last, or one subset would soon fill the population.
        copy = np.ones(count, bool)
        copy[np.unique(values.round(7), return_index=True)[1]] = False
        order = np.lexsort((values, copy))
        population = population[order]
        values = values[order]
        record.note(population[0], values[0], births)
        if settings.parents == "tournament":
            parents = random.integers(count, size=(2, 2, births)).min(axis=0)
        else:
            fitness = np.arange(count, 0, -1)
            parents = random.choice(count, (2, births), p=fitness / fitness.sum())
        ends = np.sort(random.integers(size + 1, size=(2, births, 1)), axis=0)
        crossed = (np.arange(size) >= ends[0]) & (np.arange(size) < ends[1])
        children = np.where(crossed, *population[parents]) ^ (
            random.random((births, size)) < mutation
        )
        values[-births:] = values_of(criterion, children)
        population[-births:] = children
    record.note(population[values.argmin()], values.min(), births)
    return record


SEARCHES: dict[str, Callable[[Criterion, SearchSettings], BestSubset]] = {
    method.__name__: method for method in (forward, backward, stepwise, tabu, annealing, genetic)
}
