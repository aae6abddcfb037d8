"""What every job puts on its report's first page: its samples, and findings about its data."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from obligor.algorithms.metrics.stability import SHIFTED
from obligor.data.population import Population
from obligor.report.layout import listing, words
from obligor.settings.job import JobConfig

_MANY_DUPLICATES = 0.01
"""A smaller share of rows is a coincidence of the columns read, and has only a note."""
_POOR_MATCH = 0.5
"""Below this match rate, a joined table says nothing about most rows."""
_MANY_UNSCORABLE = 0.1
"""Above this share, the figures leave out enough rows to mislead about the whole book."""


def with_first_page(
    results: dict[str, Any],
    tables: Mapping[str, pd.DataFrame],
    population: Population,
    config: JobConfig,
) -> dict[str, Any]:
    """A job's own `findings` and `samples`, if it gives any, are kept."""
    findings = [
        *_leaks(population),
        *results.get("findings", ()),
        *_data(population),
        *_shifts(tables, config),
    ]
    samples = population.samples.to_dict("records")
    if "samples" not in tables:  # The job learns from every row.
        counts = population.samples[["rows", "scorable"]].sum()
        samples = [{"sample": "all rows", **counts.to_dict()}]
    return {"samples": samples} | results | {"about": config.about, "findings": findings}


def _leaks(population: Population) -> Iterator[str]:
    if population.leaks:
        yield f"Likely leak in {listing(list(population.leaks))}: see the evidence below."


def _data(population: Population) -> Iterator[str]:
    rows = population.samples["rows"].sum()
    if population.duplicate_rows > _MANY_DUPLICATES * rows:
        yield f"{population.duplicate_rows:,} rows are exact duplicates of another, and were kept."
    for join in population.joins.to_dict("records"):
        if join["match_rate"] < _POOR_MATCH:
            yield f"Only {join['match_rate']:.1%} of rows have a match in {join['source']}."
    unscorable = 1 - population.samples["scorable"].sum() / rows
    if unscorable > _MANY_UNSCORABLE:
        yield f"{unscorable:.1%} of rows cannot be scored, and no measure of accuracy covers them."


def _shifts(tables: Mapping[str, pd.DataFrame], config: JobConfig) -> Iterator[str]:
    *_, test = config.split.samples
    if "stability" in tables and f"psi_{test}" in (stability := tables["stability"]):
        shifted = stability[stability[f"psi_{test}"] > SHIFTED]
        if "top_variables" in tables:  # A column that the champion ignores cannot hurt it.
            used = tables["top_variables"].query("mean_contribution > 0")["column"]
            shifted = shifted[shifted["column"].isin(used)]
        if len(shifted):
            yield (
                f"The PSI from the development to the {words(test)} sample is above {SHIFTED} "
                f"for {listing(list(shifted['column']))}."
            )
