"""What the user is told when their input is at fault."""

from collections.abc import Iterable
from difflib import get_close_matches


class ObligorError(ValueError):
    """A mistake that the user can mend. The message says what is wrong, where, and what to do.

    Examples
    --------
    >>> from obligor import models
    >>> models.Lasso(fold=5)
    Traceback (most recent call last):
    obligor.errors.ObligorError: Lasso has no setting 'fold'. Did you mean 'folds'?
    """


class ObligorWarning(UserWarning):
    """Something that a fit left out or could not settle."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the names that are valid here, or nothing.

    It never offers the name that was just refused, nor a pattern, which names nothing.
    """
    options = (option for option in known if option != name and "*" not in option)
    by_lower_case = {option.lower(): option for option in options}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
