"""Writes docs/settings.md from the settings classes: `make docs`."""

import json
from pathlib import Path

from pydantic_core import to_jsonable_python

from obligor.settings import (
    columns,
    features,
    histories,
    job,
    learners,
    segments,
    selection,
    sources,
    survival,
)
from obligor.settings.base import Settings
from obligor.settings.registry import LEARNERS
from obligor.workflows.bad_account import config as bad_account
from obligor.workflows.income import config as income
from obligor.workflows.lifetime import config as lifetime
from obligor.workflows.offer import config as offer
from obligor.workflows.selection import config as selection_job

# A heading, its class, and the class whose keys another heading has already listed.
SECTIONS: list[tuple[str, type[Settings], type[Settings]]] = [
    ("Every job", job.JobConfig, Settings),
    ("`data`", sources.Source, Settings),
    ("`joins`: the keys of `data`, and", sources.Join, sources.Source),
    ("`snapshot`", histories.Snapshot, Settings),
    ("`histories`: the keys of `data`, and", histories.History, sources.Source),
    ("`wide_history`", histories.WideHistory, Settings),
    ("`split`", job.Split, Settings),
    ("`treatments`", features.TreatmentSettings, Settings),
    ("`output`", sources.Output, Settings),
    ("`mlflow`", job.Tracking, Settings),
    ("`selection`, and `Funnel`", selection.FunnelSettings, Settings),
    ("`selection.filters`", selection.Filter, Settings),
    ("The income job", income.IncomeConfig, job.JobConfig),
    ("`model`, for income", segments.CompetitionSettings, Settings),
    ("The bad-account job", bad_account.BadAccountConfig, job.JobConfig),
    ("`label`", histories.Label, Settings),
    ("`points`", learners.PointsSettings, Settings),
    ("`model`, for bad accounts", segments.ClassifierCompetitionSettings, Settings),
    ("The lifetime job", lifetime.LifetimeConfig, job.JobConfig),
    ("`loan`", lifetime.LoanSettings, Settings),
    ("`statuses`", lifetime.StatusLabels, Settings),
    ("`dates`", lifetime.DateColumns, Settings),
    ("`macro`", lifetime.MacroSettings, Settings),
    ("`costs`", lifetime.Costs, Settings),
    ("`backtest`", lifetime.BacktestSettings, Settings),
    ("`overlays`", lifetime.Overlay, Settings),
    ("The offer job", offer.OfferConfig, job.JobConfig),
    ("`offer`", offer.OfferColumns, Settings),
    ("`stages`", offer.OfferStages, Settings),
    ("`applications`", offer.ApplicationSettings, Settings),
    ("`grid`", offer.GridSettings, Settings),
    ("`limits`", offer.LimitSettings, Settings),
    ("The selection job", selection_job.SelectionConfig, job.JobConfig),
    *(
        (f"Learner `{name}`", kind, Settings)
        for name, kind in (
            {each.name: each.settings for each in LEARNERS} | lifetime.ForecasterCandidate.own
        ).items()
    ),
    ("Every learner's estimator", columns.PredictorColumns, Settings),
    ("Every classifier", columns.ClassOutputs, Settings),
    ("`LogisticRegression`", columns.LogisticColumns, columns.ClassifierColumns),
    ("`BoostedTrees` and `RandomForest`", columns.TreeColumns, columns.ClassifierColumns),
    ("`Scorecard` and `BoostedScorecard`", columns.PointsColumns, columns.ClassifierColumns),
    ("Every survival estimator", survival.SurvivalColumns, columns.CodedColumns),
    ("`CoxPH` and `FineGray`", survival.CoxColumns, survival.SurvivalColumns),
    ("`MonthlyHazards` and `BoostedHazards`", survival.HazardColumns, survival.SurvivalColumns),
    ("`KaplanMeier`", survival.CurveSettings, Settings),
    ("Every selector", columns.SelectorColumns, columns.CodedColumns),
    ("`SubsetSelector`", selection.SubsetSettings, Settings),
    ("`PenalisedSelector`", selection.PenaltySettings, Settings),
]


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
    for title, kind, listed in SECTIONS:
        if table := rows(kind, listed):
            lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *table]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), "utf-8")
