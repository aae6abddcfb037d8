"""Two runs side by side, without Spark."""

from collections.abc import Iterator, Mapping
from typing import Any

from obligor.runs.folder import Run

_NOT_COMPARED = ("tables", "seconds", "dropped", "summary", "run", "notes")


def flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(each, Mapping) for each in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from flattened(each, f"{name}.{key}".lstrip("."))
    else:
        yield name, value


def compare(first: Run, second: Run) -> dict[str, Any]:
    """Every figure of both, and those inputs, columns and settings that differ."""

    def side_by_side(values: list[Any], differing: bool) -> dict[str, list[Any]]:
        left, right = (dict(flattened(each)) for each in values)
        pairs = {name: [left.get(name), right.get(name)] for name in left | right}
        return {name: pair for name, pair in pairs.items() if not differing or pair[0] != pair[1]}

    runs, apart = (first, second), (*_NOT_COMPARED, "inputs", "selected")
    before, after = (each.results.get("selected", []) for each in runs)
    return {
        "runs": [str(each.path) for each in runs],
        "figures": side_by_side(
            [
                {name: value for name, value in each.results.items() if name not in apart}
                for each in runs
            ],
            False,
        ),
        "inputs": side_by_side([each.results["inputs"] for each in runs], True),
        "settings": side_by_side([each.config for each in runs], True),
        "columns": {
            "only in the first": [name for name in before if name not in after],
            "only in the second": [name for name in after if name not in before],
        },
    }


def as_text(compared: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        return (
            f"{value:,.6g}"
            if isinstance(value, float) and abs(value) < 1e5
            else "-"
            if value is None
            else str(value)
        )

    lines = [
        f"{which}: {path}"
        for which, path in zip(("First", "Second"), compared["runs"], strict=True)
    ]
    for section in ("figures", "inputs", "settings"):
        rows = [(name, *map(shown, pair)) for name, pair in compared[section].items()]
        widths = [min(max((len(row[at]) for row in rows), default=0), 40) for at in (0, 1)]
        lines += ["", section.capitalize() + ("" if rows else ": the same")]
        lines += [
            f"  {name:{widths[0]}}  {left:{widths[1]}}  {right}" for name, left, right in rows
        ]
    lines += [
        f"Columns {where}: {', '.join(names)}"
        for where, names in compared["columns"].items()
        if names
    ]
    return "\n".join(lines)
