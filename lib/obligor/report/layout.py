"""The parts of a report page. All text is escaped by the template."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, TypeAlias

import jinja2
import pandas as pd

Format: TypeAlias = Callable[[Any], str]
Columns: TypeAlias = dict[str, tuple[str, Format]]
"""The heading and format of each column that a table shows."""
PERCENT: Format = "{:.1%}".format
RATE: Format = "{:.2%}".format
CHANGE: Format = "{:+.1%}".format
WHOLE: Format = "{:,.0f}".format
THREE: Format = "{:.3f}".format
FIVE: Format = "{:.5f}".format


def general(value: float) -> str:
    return WHOLE(value) if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def p_value(value: float) -> str:
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def words(name: str) -> str:
    return (
        name.replace("out_of_time", "out-of-time").replace("in_time", "in-time").replace("_", " ")
    )


def shown(value: Any, form: Format) -> str:
    return "\N{EN DASH}" if pd.isna(value) else form(value)


@dataclass(frozen=True)
class Element:
    kind: str
    text: str = ""
    content: Any = None


Section: TypeAlias = list[Element | str]


def heading(text: str) -> Element:
    return Element("heading", text)


def code(text: str) -> Element:
    return Element("code", text)


def bullets(items: Sequence[str]) -> Element:
    return Element("list", content=items)


def folded(title: str, *parts: Element | str) -> Element:
    return Element("folded", title, parts)


def table(frame: pd.DataFrame, columns: Mapping[str, tuple[str, Format]]) -> Element:
    """`columns` gives the heading and format of each column to show. Absent ones are skipped."""
    present = {
        name: (title, form, form not in (str, words))
        for name, (title, form) in columns.items()
        if name in frame and frame[name].notna().any()
    }
    rows = [[(title, is_number) for title, _, is_number in present.values()]]
    rows += [
        [(shown(row[name], form), is_number) for name, (_, form, is_number) in present.items()]
        for row in frame.to_dict("records")
    ]
    return Element("table", content=rows)


def reasons(by_column: Mapping[str, str], title: str) -> Element:
    frame = pd.DataFrame({"column": list(by_column), "reason": list(by_column.values())})
    return table(frame, {"column": ("Column", str), "reason": (title, str)})


def render(
    title: str,
    results: Mapping[str, Any],
    tiles: Mapping[str, str],
    sections: Mapping[str, Section],
) -> str:
    if leaks := results.get("leak_evidence"):
        advice = (
            "These columns seem to hold what was learned only after the outcome. They were kept. "
            "Where several act together, some may be innocent. Put each that was not known at "
            "the time under `drop`, and run again."
        )
        sections = {"Likely leaks": [advice, reasons(leaks, "Evidence")], **sections}
    page = (files("obligor.report") / "page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(page)
    subtitle = (
        f"Run {results['run']} (UTC), obligor {results['obligor_version']}, Spark "
        f"{results['spark_version']}"
    )
    filled = {name: section for name, section in sections.items() if section}
    return template.render(
        title=title, subtitle=subtitle, lead=results["summary"], tiles=tiles, sections=filled
    )
