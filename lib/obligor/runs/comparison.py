"""Two runs side by side, without Spark."""

from collections.abc import Iterator, Mapping
from typing import Any

from obligor.runs.folder import Run

_NOT_FIGURES = ("tables", "seconds", "dropped", "summary", "run", "notes", "inputs", "selected")
_WIDEST_COLUMN = 40
"""One long path should not push every other line off the screen."""


def flattened(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Each value within nested mappings, under its dotted name."""
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flattened(item, f"{name}.{key}".lstrip("."))
    else:
        yield name, value


def compare(first: Run, second: Run) -> dict[str, Any]:
    """Every figure of both, and those inputs, columns and settings that differ."""
    before = first.results.get("selected", [])
    after = second.results.get("selected", [])
    return {
        "runs": [str(first.path), str(second.path)],
        "figures": _pairs(_figures(first), _figures(second)),
        "inputs": _differences(first.results["inputs"], second.results["inputs"]),
        "settings": _differences(first.config, second.config),
        "columns": {
            "only in the first": [name for name in before if name not in after],
            "only in the second": [name for name in after if name not in before],
        },
    }


def _figures(run: Run) -> dict[str, object]:
    return {name: value for name, value in run.results.items() if name not in _NOT_FIGURES}


def _pairs(first: object, second: object) -> dict[str, list[object]]:
    left = dict(flattened(first))
    right = dict(flattened(second))
    return {name: [left.get(name), right.get(name)] for name in left | right}


def _differences(first: object, second: object) -> dict[str, list[object]]:
    return {name: [old, new] for name, (old, new) in _pairs(first, second).items() if old != new}


def _shown(value: object) -> str:
    if isinstance(value, float) and abs(value) < 1e5:  # Larger ones would get an exponent.
        return f"{value:,.6g}"
    return "-" if value is None else str(value)


def as_text(compared: Mapping[str, Any]) -> str:
    lines = ["First: {}\nSecond: {}".format(*compared["runs"])]
    for section in ("figures", "inputs", "settings"):
        rows = [(name, *map(_shown, pair)) for name, pair in compared[section].items()]
        widths = [min(max(map(len, cells)), _WIDEST_COLUMN) for cells in zip(*rows, strict=True)]
        lines += ["", section.capitalize() + ("" if rows else ": the same")]
        lines += [f"  {name:{widths[0]}}  {old:{widths[1]}}  {new}" for name, old, new in rows]
    for where, names in compared["columns"].items():
        if names:
            lines.append(f"Columns {where}: {', '.join(names)}")
    return "\n".join(lines)
