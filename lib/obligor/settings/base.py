"""The base of every settings class, and how its mistakes are worded."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from obligor.errors import ObligorError, suggest

Share = Annotated[float, Field(gt=0, lt=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    def __getstate__(self) -> dict[Any, Any]:
        """A kernel may carry settings to the workers, but no DataFrame or estimator can go."""
        state = super().__getstate__()
        local = {name: None for name, each in type(self).model_fields.items() if each.exclude}
        return state | {"__dict__": state["__dict__"] | local}


S = TypeVar("S", bound=Settings)


def validated(kind: type[S], values: Mapping[str, Any], owner: str, context: Any = None) -> S:
    """Builds the settings, or raises one error that lists every mistake."""
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as failure:
        mistakes = [_worded(error) for error in failure.errors()]
        raise listed(owner, list(dict.fromkeys(mistakes))) from None


def listed(owner: str, mistakes: list[str]) -> ObligorError:
    if len(mistakes) == 1:
        return ObligorError(f"{owner}: {mistakes[0]}")
    return ObligorError("\n  - ".join([f"{owner} has {len(mistakes)} mistakes:", *mistakes]))


def _worded(error: ErrorDetails) -> str:
    where = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
    if error["type"] == "extra_forbidden":
        return f"{where}: no such setting.{suggest(str(error['loc'][-1]), _names(Settings))}"
    if error["type"] == "missing":
        return f"{where}: this setting is required."
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
        return f"{where}: {cause}" if where else cause
    given = error["input"]
    shown = f" (got {given!r})" if isinstance(given, str | int | float) else ""
    return f"{where}: {error['msg']}{shown}."


def _names(kind: type[Settings]) -> set[str]:
    return set(kind.model_fields).union(*map(_names, kind.__subclasses__()))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """In any letter case, where `*` stands for any text."""
    return any(
        re.fullmatch(re.escape(each).replace(r"\*", ".*"), name, re.IGNORECASE) for each in patterns
    )
