"""A block of numeric rows, and sampling that does not depend on how rows are partitioned."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from obligor.core.passes import Stack

_CACHE_CELLS = 100_000  # 800 KB, which fits a core's second-level cache.


class Draw(IntEnum):
    """Draws for different purposes are independent of each other."""

    SAMPLE = 1
    FOLD = 2
    EARLY_STOPPING = 3
    VALIDATION = 4
    PLACEBO = 5
    OUTCOME = 6
    OUT_OF_FOLD = 7


def scramble(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: every input bit affects every output bit."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def uniform(keys: np.ndarray, draw: Draw, seed: int) -> np.ndarray:
    """A number in [0, 1) for each key, the same wherever the row is."""
    salt = scramble(np.array([(int(draw) << 32) + seed], np.uint64))
    return (scramble(keys ^ salt) >> np.uint64(11)) * 2.0**-53


def in_sample(keys: np.ndarray, share: float, seed: int = 0) -> np.ndarray:
    """Whether each key is drawn. A smaller share of the same seed lies within a larger one."""
    return uniform(keys, Draw.SAMPLE, seed) < share


def cached_rows(width: int) -> int:
    """Few enough for a working copy to stay in the processor's cache, unless it is wide."""
    return max(_CACHE_CELLS // max(width, 1), 2048, 4 * width)


@dataclass(frozen=True)
class Block:
    """`x` is rows by columns, in column-major order. Equal keys share every random draw."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    key: np.ndarray
    offset: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Added to a linear score. Zero if not given."""

    def __post_init__(self) -> None:
        if not len(self.offset):
            object.__setattr__(self, "offset", np.broadcast_to(np.float32(0), len(self.y)))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Block":
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        x = np.take(self.x.T, index, axis=1).T
        return Block(x, self.y[index], self.weight[index], self.key[index], self.offset[index])

    def with_x(self, x: np.ndarray) -> "Block":
        return replace(self, x=x)

    def uniform(self, draw: Draw, seed: int) -> np.ndarray:
        return uniform(self.key, draw, seed)

    def folds(self, count: int, seed: int) -> np.ndarray:
        return (self.uniform(Draw.FOLD, seed) * count).astype(np.int16)

    def slices(self, rows: int) -> Iterator["Block"]:
        for start in range(0, len(self), rows):
            part = slice(start, start + rows)
            arrays = (self.x, self.y, self.weight, self.key, self.offset)
            yield Block(*(array[part] for array in arrays))

    def cached_slices(self) -> Iterator["Block"]:
        return self.slices(cached_rows(self.x.shape[1] + 1))

    def stacked(self) -> Stack:
        return Stack(self.x, self.y, self.weight, self.key, self.offset)

    @staticmethod
    def unstack(stack: Stack) -> "Block":
        """The stacked rows in an order that depends on their content alone."""
        block = Block(*stack.arrays())
        order = np.argsort(block.key)
        if (np.diff(block.key[order]) == 0).any():
            content = np.zeros(len(block), np.uint64)
            for column in (*block.x.T, block.y, block.weight):
                content = scramble(content ^ np.nan_to_num(column.astype(float)).view(np.uint64))
            order = np.lexsort((content, block.key))
        return block.take(order)


class DeferredBlock(Block):
    """Makes `x` when it is first read, so that drawing a sample costs only the sample's rows."""

    make_x: Callable[[np.ndarray | None], np.ndarray]

    @staticmethod
    def of(make_x: Callable[[np.ndarray | None], np.ndarray], *others: np.ndarray) -> Block:
        """`make_x` takes the rows' numbers, or None for all."""
        block = DeferredBlock(np.zeros(0), *others)
        del vars(block)["x"]
        vars(block)["make_x"] = make_x
        return block

    @cached_property
    def x(self) -> np.ndarray:  # type: ignore[override]
        return self.make_x(None)

    def drawn(self, rows: np.ndarray) -> Block:
        if "x" in vars(self):
            return self.take(rows)
        index = np.flatnonzero(rows)
        others = (self.y, self.weight, self.key, self.offset)
        return Block(self.make_x(index), *(array[index] for array in others))


def thin(share: float, seed: int, block: Block) -> Block:
    if share >= 1:
        return block
    take = block.drawn if isinstance(block, DeferredBlock) else block.take
    return take(in_sample(block.key, share, seed))
