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
from obligor.settings.docstrings import accepted_type

HEAD = """\
# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal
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


def constructor(stage: type[Stage]) -> str:
    names = {name: name for name in stage._fields} | stage._spark_names
    arguments = [
        f"{spelling}: {accepted_type(stage._fields[name].annotation)} = ..."
        for spelling, name in names.items()
    ]
    return wrapped("    def __init__(", ["self", "*", *arguments], ") -> None: ...")


def stub(package: ModuleType) -> str:
    imports = defaultdict(list)
    classes = []
    for name in package.__all__:
        public = getattr(package, name)
        alias = name
        if isinstance(public, type) and not issubclass(public, FittedStage):
            alias = f"_{name}"
            classes += ["", f"class {name}({alias}):", constructor(public)]
        imports[public.__module__].append(f"{name} as {alias}")
    lines = [wrapped(f"from {module} import (", names, ")") for module, names in imports.items()]
    return "\n".join([HEAD, *lines, *classes]) + "\n"


def stubs() -> dict[Path, str]:
    packages = (models, features, selection, metrics)
    return {Path(package.__file__).with_suffix(".pyi"): stub(package) for package in packages}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, "utf-8")
