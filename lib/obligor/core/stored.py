"""Fitted models as plain JSON. Loading builds only the registered dataclasses and runs no code."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from obligor.errors import ObligorError

FORMAT_VERSION = 2

C = TypeVar("C", bound=type)
Migration: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]
_MIGRATIONS: dict[str, Migration] = {}
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str, from_format_1: Migration | None = None) -> Callable[[C], C]:
    """Registers a dataclass under a tag. The tag and field names are part of the saved format.

    A field that is added needs only a default. For any other change, `from_format_1` turns the
    decoded fields of an older file into today's.
    """
    if from_format_1:
        _MIGRATIONS[tag] = from_format_1

    def register(kind: C) -> C:
        _CLASSES[tag] = kind
        _TAGS[kind] = tag
        return kind

    return register


def check_format(version: Any, what: str) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise ObligorError(
            f"{what} has format version {version}, and this obligor reads up to "
            f"{FORMAT_VERSION}. Upgrade obligor."
        )


def encode(value: Any) -> Any:
    if is_dataclass(value):
        state = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"$": _TAGS[type(value)], **state}
    if isinstance(value, np.ndarray):
        items = value.ravel().tolist()
        if value.dtype.kind not in "biuf" or not np.isfinite(value).all():
            items = encode(items)
        return {"$": "array", "type": value.dtype.name, "shape": value.shape, "items": items}
    if isinstance(value, dict):
        return {"$": "map", "items": encode(list(value.items()))}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, np.generic):
        return encode(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return {"$": "float", "text": str(value)}
    return value


def decode(value: Any, version: int = FORMAT_VERSION) -> Any:
    """The inverse of `encode`, with every sequence as a tuple."""
    if isinstance(value, list):
        is_plain = set(map(type, value)).isdisjoint([list, dict])  # As a forest's long arrays are.
        return tuple(value if is_plain else (decode(item, version) for item in value))
    if not isinstance(value, dict):
        return value
    state = {name: decode(item, version) for name, item in value.items()}
    match tag := state.pop("$"):
        case "array":
            return np.array(state["items"], state["type"]).reshape(state["shape"])
        case "map":
            return dict(state["items"])
        case "float":
            return float(state["text"])
    if version == 1 and tag in _MIGRATIONS:
        state = _MIGRATIONS[tag](state)
    return _CLASSES[tag](**state)
