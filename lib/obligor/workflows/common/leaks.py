"""Looks for likely leaks among a job's features, and puts what is found in the run's results."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from obligor.algorithms.selection.leaks import find_leaks
from obligor.core.columns import ColumnBatch
from obligor.core.passes import through
from obligor.core.progress import log
from obligor.data.population import Population
from obligor.data.samples import DEVELOPMENT, gather
from obligor.engine.table import open_table
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig

_SAMPLE_ROWS = 30_000
"""At a bad rate of 1% the held-out part still has 90 bads, and a probe takes under a second."""
_FEW_LATE = 0.01
"""A smaller share of dates after the snapshot is more likely to be mistakes of entry."""
_NAMED_IN_HEADLINE = 5


def with_leaks(
    population: Population,
    config: JobConfig,
    view: Callable[[ColumnBatch], ColumnBatch],
    label: str,
) -> Population:
    """`view` gives the rows to learn from, with their `label`. Barred columns cannot leak."""
    allowed = population.only(config.unbarred(population.features))
    if not allowed.features:
        return population
    flags = list(population.late_flags.values())
    rows = population.scorable_rows(DEVELOPMENT)
    gathering = gather([*allowed.numbers, label, *flags], allowed.texts, rows, _SAMPLE_ROWS)
    with open_table(allowed.frame, [*allowed.fitting_columns, *flags], config.execution) as table:
        sample = table.run(through(view, gathering))

    leaks = find_leaks(sample[allowed.features], sample[label].to_numpy(float), config.leak_auc)
    for name in allowed.features:
        for source in trace([name], config.derive)[0]:
            flag = population.late_flags.get(source.lower())
            if flag and (share := sample[flag].mean()) > _FEW_LATE:
                leaks[name] = f"{share:.0%} of {source}'s dates are after {config.decision_date()}"
    for name, evidence in leaks.items():
        log.warning("Likely leak: %s: %s", name, evidence)
    return replace(population, leaks=leaks)


def with_findings(results: dict[str, Any], population: Population) -> dict[str, Any]:
    """A job's results with what every job reports of its data. A likely leak opens the summary."""
    leaks = list(population.leaks)
    summary = results["summary"]
    notes = list(results["notes"])
    if population.duplicate_rows:
        notes.append(
            f"{population.duplicate_rows:,} rows are exact duplicates of another, in every column "
            "that the job reads. They were kept: remove them if the table was loaded twice."
        )
    if leaks:
        named = ", ".join(leaks[:_NAMED_IN_HEADLINE])
        if len(leaks) > _NAMED_IN_HEADLINE:
            named += f" and {len(leaks) - _NAMED_IN_HEADLINE} more"
        summary = f"Likely leak in {named}: check before you trust these figures. {summary}"
    return results | {
        "summary": summary,
        "notes": notes,
        "likely_leaks": leaks,
        "leak_evidence": population.leaks,
        "identifiers_left_out": population.identifiers,
        "duplicate_rows": population.duplicate_rows,
    }
