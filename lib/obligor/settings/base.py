"""The base of every settings class, and how its mistakes are worded."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, TypeVar, get_args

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
        local = {name: None for name, field in type(self).model_fields.items() if field.exclude}
        return state | {"__dict__": state["__dict__"] | local}

    def idle_settings(self) -> dict[str, str]:
        """The paths of those that nothing would read, each with why. They must keep defaults."""
        return {}

    def unobeyed(self, prefix: str = "") -> Iterator[str]:
        """A sentence for each idle setting that was changed, here or in a section within."""
        for path, why in self.idle_settings().items():
            if self.is_changed(path):
                yield f"`{prefix}{path}` would have no effect {why}."
        for name, value in self:
            for section in value if isinstance(value, tuple) else [value]:
                if isinstance(section, Settings):
                    yield from section.unobeyed(f"{prefix}{name}.")

    def is_changed(self, path: str) -> bool:
        """By value, since a run's config.yaml states every default and must be fit to run again."""
        name, _, rest = path.partition(".")
        value = dict(self)[name]
        if rest:
            return value is not None and value.is_changed(rest)
        return value != type(self).model_fields[name].default


S = TypeVar("S", bound=Settings)


def validated(kind: type[S], values: Mapping[str, Any], owner: str, context: Any = None) -> S:
    """Builds the settings, or raises one error that lists every mistake."""
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as failure:
        mistakes = [_worded(kind, error) for error in failure.errors()]
        raise listed(owner, list(dict.fromkeys(mistakes))) from None


def listed(owner: str, mistakes: list[str]) -> ObligorError:
    if len(mistakes) == 1:
        return ObligorError(f"{owner}: {mistakes[0]}")
    return ObligorError("\n  - ".join([f"{owner} has {len(mistakes)} mistakes:", *mistakes]))


def _worded(kind: type[Settings], error: ErrorDetails) -> str:
    where = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
    if error["type"] == "extra_forbidden":
        *section, name = error["loc"]
        return f"{where}: no such setting.{suggest(str(name), _names_in(kind, section))}"
    if error["type"] == "missing":
        return f"{where}: this setting is required."
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
        return f"{where}: {cause}" if where else cause
    given = error["input"]
    shown = f" (got {given!r})" if isinstance(given, str | int | float) else ""
    return f"{where}: {error['msg']}{shown}."


def settings_within(annotation: object) -> Iterator[type[Settings]]:
    """The settings classes that a field holds, alone or in a tuple, dict or union."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for argument in get_args(annotation):
        yield from settings_within(argument)


def _names_in(kind: type[Settings], section: Sequence[str | int]) -> list[str]:
    """The settings of a nested section. Its path also has list positions and dict keys."""
    for part in map(str, section):
        if part in kind.model_fields:
            kind = next(settings_within(kind.model_fields[part].annotation), kind)
    return [field.alias or name for name, field in kind.model_fields.items()]


def matches(name: str, patterns: Iterable[str]) -> bool:
    """In any letter case, where `*` stands for any text."""
    return any(
        re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), name, re.IGNORECASE)
        for pattern in patterns
    )


def require_matches(setting: str, patterns: Iterable[str], names: Sequence[str], noun: str) -> None:
    for pattern in patterns:
        if not any(matches(name, [pattern]) for name in names):
            raise ObligorError(
                f"{setting}: no {noun} matches {pattern!r}.{suggest(pattern, names)}"
            )
