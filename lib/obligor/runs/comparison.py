"""Two runs side by side, without Spark."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from obligor.runs.folder import Run

_NOT_FIGURES = ("tables", "seconds", "dropped", "summary", "run", "notes", "inputs", "selected")
_WIDEST_COLUMN = 40
"""One long path should not push every other line off the screen."""
_SIGNIFICANT = 0.05
"""The customary level, which also matches the 95% intervals."""
_FIGURES = {"auc": "AUC", "wpe_20": "WPE-20"}
"""The figures of a job's first test. For each, higher is better."""
_TITLES = {
    "tests": "Paired tests of the second less the first, with 95% intervals",
    "swap_sets": "Swap sets, as shares of the rows: swapped in by the second, and out by it",
    "differences": "The second's scores less the first's, with percentiles",
}


def flattened(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Each value within nested mappings, under its dotted name."""
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flattened(item, f"{name}.{key}".lstrip("."))
    else:
        yield name, value


def side_by_side(first: Run, second: Run) -> dict[str, Any]:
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


def _shown(value: object, digits: int = 6) -> str:
    if isinstance(value, float):  # A large one would otherwise get an exponent.
        return f"{value:,.{digits}g}" if abs(value) < 10 ** (digits - 1) else f"{value:,.2f}"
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
    if paired := compared.get("paired"):
        lines += ["", paired["summary"]]
        for name, title in _TITLES.items():
            lines += ["", title, *_table(paired[name])] if paired[name] else []
        lines += ["", *paired["notes"]] if paired["rows"] and paired["notes"] else []
    return "\n".join(lines)


def _table(records: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """A column for each record, since they are few and have many figures."""
    rows = [[name, *(_shown(record[name], 4) for record in records)] for name in records[0]]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def paired_summary(basis: str, paired: Mapping[str, Any]) -> str:
    opening = f"There are {paired['rows']:,} {basis}."
    if not paired["tests"]:
        return f"{opening} None has an outcome, so neither run can be called better."
    test = paired["tests"][0]
    if test["p_value"] is None:
        return f"{opening} Their outcomes are too few, or too alike, for a test."
    verdict = "That is within chance"
    if test["p_value"] < _SIGNIFICANT:
        verdict = f"The {'second' if test['difference'] > 0 else 'first'} is better"
    return (
        f"{opening} On the {paired['rows_with_outcome']:,} with outcomes, the "
        f"{_FIGURES[test['figure']]} is {test['first']:.3f} for the first and {test['second']:.3f} "
        f"for the second. {verdict} (p = {test['p_value']:.2g})."
    )
