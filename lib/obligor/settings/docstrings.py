"""Puts the text of settings into docstrings, so that each is described in one place."""

import inspect
import re
import textwrap
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from obligor.settings.base import Settings

_HEADING = re.compile(r"^[A-Z][A-Za-z ]+\n-{3,}$", re.MULTILINE)


def with_section(docstring: str | None, title: str, entries: Mapping[str, str]) -> str:
    """Adds a NumPy-style section before the others. `entries` has each `name : type`'s text."""
    text = inspect.cleandoc(docstring or "")
    lines = [title, "-" * len(title)]
    for entry, description in entries.items():
        lines += [entry, textwrap.indent(textwrap.fill(" ".join(description.split())), "    ")]
    first = _HEADING.search(text)
    start = first.start() if first else len(text)
    return "\n\n".join([text[:start].rstrip(), "\n".join(lines), text[start:]]).rstrip() + "\n"


def accepted_type(annotation: object) -> str:
    """What may be given for a setting of this type: a list for a tuple, a dict for a class."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        return accepted_type(arguments[0])
    if origin is Literal:
        return f"Literal{list(arguments)}"
    if origin in (Union, UnionType):
        return " | ".join(map(accepted_type, arguments))
    if origin is tuple:
        return f"Sequence[{accepted_type(arguments[0])}]" if arguments else "tuple[()]"
    if origin is dict:
        return f"Mapping[{', '.join(map(accepted_type, arguments))}]"
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return "str | Mapping[str, Any] | Params"  # A name, its settings, or an estimator.
    return "None" if annotation is NoneType else inspect.formatannotation(annotation)
