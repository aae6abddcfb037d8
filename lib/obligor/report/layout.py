"""The parts of a report page. All text is escaped by the template."""

import re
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
_MOST_COLUMNS = 13
"""More would not fit a printed page, so a wider table is continued below."""
_MOST_NAMED = 8
"""A sentence that names more is no longer read."""


def general(value: float) -> str:
    return WHOLE(value) if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def p_value(value: float) -> str:
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def words(name: str) -> str:
    hyphened = re.sub("out_of_time|out_of_fold|in_time", lambda own: own[0].replace("_", "-"), name)
    return hyphened.replace("_", " ")


def listing(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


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
    starts = range(1, max(len(present), 2), _MOST_COLUMNS - 1)
    pieces = [
        [row[:1] + row[start : start + _MOST_COLUMNS - 1] for row in rows] for start in starts
    ]
    return Element("table", content=pieces)


def reasons(by_column: Mapping[str, str], title: str) -> Element:
    frame = pd.DataFrame({"column": list(by_column), "reason": list(by_column.values())})
    return table(frame, {"column": ("Column", str), "reason": (title, str)})


_SAMPLES: Columns = {
    "sample": ("Sample", words),
    "period": ("Dated", str),
    "rows": ("Rows", WHOLE),
    "scorable": ("Scorable", WHOLE),
    "bads": ("Bads", WHOLE),
    "bad_rate": ("Bad rate", RATE),
}


def _first_page(results: Mapping[str, Any]) -> Section:
    parts: Section = []
    if "definition" in results:
        parts += [heading("What is predicted"), results["definition"]]
    if samples := [sample for sample in results.get("samples", ()) if sample["rows"]]:
        parts += [heading("Samples"), table(pd.DataFrame(samples), _SAMPLES)]
        if results.get("folds"):
            parts.append("The model was fitted on the first two together, and judged out of fold.")
    if "findings" in results:
        parts.append(heading("Findings that need attention"))
        findings = results["findings"]
        parts.append(
            Element("findings", content=findings) if findings else "The run's checks raised none."
        )
    return parts


def _with_code(text: str) -> str:
    """In escaped text, sets the name of a setting, which stands between backticks, as code."""
    return re.sub(r"(?<!\w)`([a-z_.]+)`", r"<code>\1</code>", str(text))


def render(
    title: str,
    results: Mapping[str, Any],
    tiles: Mapping[str, str],
    sections: Mapping[str, Section],
) -> str:
    """The first page is from `results`: `about`, `definition`, `samples` and `findings`."""
    if leaks := results.get("leak_evidence"):
        advice = (
            "These columns seem to hold what was learned only after the outcome. They were kept. "
            "Where several act together, some may be innocent. Put each that was not known at "
            "the time under `drop`, and run again."
        )
        sections = {"Likely leaks": [advice, reasons(leaks, "Evidence")], **sections}
    page = (files("obligor.report") / "page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True)
    environment.filters["with_code"] = _with_code
    template = environment.from_string(page)
    subtitle = (
        f"Run {results['run']} (UTC), obligor {results['obligor_version']}, Spark "
        f"{results['spark_version']}"
    )
    filled = {name: section for name, section in sections.items() if section}
    return template.render(
        title=title,
        subtitle=subtitle,
        about=results.get("about", {}),
        lead=results["summary"],
        tiles=tiles,
        first_page=_first_page(results),
        sections=filled,
    )
