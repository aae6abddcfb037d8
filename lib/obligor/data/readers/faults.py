"""Gathers the faults of several files or sources, so that one run names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from obligor.errors import ObligorError

_MOST_SHOWN = 20  # About a screenful. A folder of broken files would otherwise fill the log.


class Faults:
    """A block that ends with one error for all the faults noted within it."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def __enter__(self) -> "Faults":
        return self

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        if failure or not self.messages:
            return
        messages = list(dict.fromkeys(self.messages))
        if len(messages) > _MOST_SHOWN:
            messages[_MOST_SHOWN:] = [f"There are {len(messages) - _MOST_SHOWN:,} more."]
        raise ObligorError("\n".join(messages))

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A refusal ends this inner block alone."""
        try:
            yield
        except ObligorError as refusal:
            self.messages.append(str(refusal))
