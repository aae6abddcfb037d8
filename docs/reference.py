"""Writes docs/settings.md from the settings classes: `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_jsonable_python

from obligor.lending.registry import FORECASTERS
from obligor.settings import columns, selection, survival
from obligor.settings.base import Settings, settings_within
from obligor.settings.job import JobConfig
from obligor.settings.registry import LEARNERS
from obligor.settings.segments import Candidate
from obligor.settings.sources import Source
from obligor.workflows.registry import JOB_NAMES, find_job


class Section(NamedTuple):
    heading: str
    kind: type[Settings]
    listed: type[Settings] = Settings
    """The class whose keys another heading has already listed."""


ESTIMATORS = [
    Section("Every learner's estimator", columns.PredictorColumns),
    Section("Every classifier", columns.ClassOutputs),
    Section("`LogisticRegression`", columns.LogisticColumns, columns.ClassifierColumns),
    Section("`BoostedTrees` and `RandomForest`", columns.TreeColumns, columns.ClassifierColumns),
    Section("`Scorecard` and `BoostedScorecard`", columns.PointsColumns, columns.ClassifierColumns),
    Section("Every survival estimator", survival.SurvivalColumns, columns.CodedColumns),
    Section("`CoxPH` and `FineGray`", survival.CoxColumns, survival.SurvivalColumns),
    Section(
        "`MonthlyHazards` and `BoostedHazards`", survival.HazardColumns, survival.SurvivalColumns
    ),
    Section("`KaplanMeier`", survival.CurveSettings),
    Section("Every selector", columns.SelectorColumns, columns.CodedColumns),
    Section("`SubsetSelector`", selection.SubsetSettings),
    Section("`PenalisedSelector`", selection.PenaltySettings),
]


def nested(kind: type[Settings], prefix: str, seen: set[type], job: str = "") -> Iterator[Section]:
    """A section for each settings class that these keys hold, unless it has one already."""
    for name, field in kind.model_fields.items():
        for inner in settings_within(field.annotation):
            if inner in seen or issubclass(inner, Candidate):  # Learners have their own sections.
                continue
            seen.add(inner)
            heading = f"`{prefix}{name}`" + (f", in the {job} job" if job else "")
            if inner is not Source and issubclass(inner, Source):
                yield Section(f"{heading}: the keys of `data`, and", inner, Source)
            else:
                yield Section(heading, inner)
            yield from nested(inner, f"{prefix}{name}.", seen, job)


def sections() -> Iterator[Section]:
    seen: set[type] = set()
    yield Section("Every job", JobConfig)
    yield from nested(JobConfig, "", seen)
    for job in map(find_job, JOB_NAMES):
        title = job.name.replace("_", "-")
        yield Section(f"The {title} job", job.config, JobConfig)
        yield from nested(job.config, "", seen, title)
    for learner in LEARNERS:
        yield Section(f"Learner `{learner.name}`", learner.settings)
    for name, forecaster in FORECASTERS.items():
        yield Section(f"Learner `{name}`", forecaster.settings)
    yield from ESTIMATORS


def rows(kind: type[Settings], listed: type[Settings]) -> list[str]:
    lines = []
    for name, field in kind.model_fields.items():
        if name in listed.model_fields:
            continue
        default = "required"
        if not field.is_required():
            value = field.get_default(call_default_factory=True)
            nested = isinstance(value, Settings)
            default = "see below" if nested else f"`{json.dumps(to_jsonable_python(value))}`"
        lines.append(f"| `{name}` | {default} | {' '.join((field.description or '').split())} |")
    return lines


def page() -> str:
    lines = [
        "# Settings",
        "",
        "Made from the code by `make docs`. A learner's settings are also its estimator's Params.",
    ]
    for title, kind, listed in sections():
        if table := rows(kind, listed):
            lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *table]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), "utf-8")
