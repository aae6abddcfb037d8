"""What a learner is told about its rows, and the sample of them that the driver may hold."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from obligor.algorithms.preprocessing.design import Term
from obligor.core.blocks import Block, thin
from obligor.core.passes import AggregateRequest, Fit, Stack, ask
from obligor.errors import ObligorError

# A sample held by the driver has at most this many cells (96 MB), however wide the table.
SAMPLE_CELLS = 12_000_000


@dataclass(frozen=True)
class TrainingSchema:
    """What a learner is told about its rows before it starts."""

    names: tuple[str, ...]
    rows: int
    binary: bool = False
    """The label is 0 or 1, and the learner predicts log odds."""
    terms: tuple[Term, ...] = ()
    special: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """For learners that bin raw columns: what each column is, and its special codes."""
    sample_part: float = 1.0
    """Of each sample that a learner asks for. Segments that compete share one between them."""

    def sample_note(self, what: str, rows: int) -> tuple[str, ...]:
        """A note for validators, unless these are all the rows."""
        return (f"{what} a sample of {rows:,} of {self.rows:,} rows.",) if rows < self.rows else ()


def sample_share(wanted: int, columns: int, rows: int) -> float:
    return min(wanted, SAMPLE_CELLS // max(columns, 1)) / rows


def sample(schema: TrainingSchema, wanted: int, seed: int, kind: Any = Block) -> Fit[Any]:
    """About `wanted` rows chosen by key, or all rows if there are no more than that."""
    share = sample_share(wanted, len(schema.names), schema.rows) * schema.sample_part
    kernel = partial(_sampled, share, seed)
    stack = yield from ask(AggregateRequest(kernel, sample=(share, seed), gathers=True))
    block = kind.unstack(stack)
    if not len(block):
        raise ObligorError("The key has too few distinct values to draw a sample of the rows.")
    return block


def _sampled(share: float, seed: int, block: Block) -> Stack:
    return thin(share, seed, block).stacked()
