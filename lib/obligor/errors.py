"""What the user is told when their input is at fault."""

from collections.abc import Iterable
from difflib import get_close_matches


class ObligorError(ValueError):
    """A mistake that the user can mend. The message says what is wrong, where, and what to do."""


class ObligorWarning(UserWarning):
    """Something that a fit left out or could not settle."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
