"""Writes the stubs from which editors and type checkers learn each stage's arguments: `make docs`.

A stage takes its arguments from its settings classes when it is defined, which no checker follows.
"""

import textwrap
from collections import defaultdict
from pathlib import Path
from types import ModuleType

from obligor import features, metrics, models, selection
from obligor.engine.fitted_stage import FittedStage
from obligor.engine.stage import Stage
from obligor.settings.base import Settings
from obligor.settings.docstrings import accepted_type

HEAD = """\
# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack
from pyspark.ml.param import Params"""
UNBROKEN = "\N{NO-BREAK SPACE}"


def wrapped(opening: str, items: list[str], closing: str) -> str:
    text = ", ".join(item.replace(" ", UNBROKEN) for item in items)
    lines = textwrap.fill(
        opening + text + closing.replace(" ", UNBROKEN),
        100,
        subsequent_indent=" " * 8,
        break_long_words=False,
    )
    return lines.replace(UNBROKEN, " ")


def arguments(stage: type[Stage], settings: type[Settings]) -> dict[str, str]:
    """The type of each of these settings, by its own name and by Spark's."""
    fields = settings.model_fields
    names = {name: name for name in fields} | stage._spark_names
    return {
        spelling: accepted_type(fields[name].annotation)
        for spelling, name in names.items()
        if name in fields
    }


def stub(package: ModuleType) -> str:
    imports = defaultdict(list)
    shared = {}
    classes = []
    for name in package.__all__:
        public = getattr(package, name)
        is_built = isinstance(public, type) and not issubclass(public, FittedStage)
        imports[public.__module__].append(f"{name} as {'_' * is_built}{name}")
        if not is_built:
            continue
        own = [f"{key}: {kind} = ..." for key, kind in arguments(public, public.Settings).items()]
        parameters = ["self", "*", *own] if own else ["self"]
        if columns := arguments(public, public.Columns):
            typed = f"_{public.Columns.__name__}"
            items = [f"{key!r}: {kind}" for key, kind in columns.items()]
            shared[typed] = wrapped(f"{typed} = TypedDict({typed!r}, {{", items, "}, total=False)")
            parameters.append(f"**columns: Unpack[{typed}]")
        constructor = wrapped("    def __init__(", parameters, ") -> None: ...")
        classes += ["", f"class {name}(_{name}):", constructor]
    lines = [wrapped(f"from {module} import (", names, ")") for module, names in imports.items()]
    return "\n".join([HEAD, *lines, "", *shared.values(), *classes]) + "\n"


def stubs() -> dict[Path, str]:
    packages = (models, features, selection, metrics)
    return {Path(package.__file__).with_suffix(".pyi"): stub(package) for package in packages}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, "utf-8")
