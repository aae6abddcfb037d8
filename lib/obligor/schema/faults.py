"""Values that fit no reading of their column."""

from collections.abc import Callable, Mapping, Sequence

from obligor.schema.census import RawColumn, Spelling, rows_of

MOSTLY = 0.8
"""A column with this share of numbers or dates is one of them, with mistakes in it."""
_LONGEST_QUOTE = 40


class ValueFault(Exception):
    """Its message finishes "column 'x' ..."."""


def is_mostly(filled: Sequence[Spelling], reads: Callable[[Spelling], object]) -> bool:
    return rows_of(filter(reads, filled)) >= MOSTLY * rows_of(filled)


def fitting(
    column: RawColumn,
    filled: Sequence[Spelling],
    readings: Mapping[str, Callable[[Spelling], object]],
    kind: str,
) -> list[str]:
    """The names of the readings that fit every value. It is a fault if none does."""
    unread = {
        name: [value for value in filled if not reads(value)] for name, reads in readings.items()
    }
    if fewest := min(unread.values(), key=rows_of):
        example = min(value.example for value in fewest)[:_LONGEST_QUOTE]
        is_free = not column.kind and not column.is_time
        advice = ", or list the column under the source's `text`" if is_free else ""
        fault = f"{rows_of(filled):,} values that are not {kind}s"
        if len(fewest) < len(filled):
            fault = f"{rows_of(fewest):,} of {fault} in the form of the rest"
        raise ValueFault(f"has {fault}, such as {example!r}. Correct them{advice}.")
    return [name for name, values in unread.items() if not values]
