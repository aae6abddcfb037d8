"""The tables that describe a population and a segmented model, for any supervised job."""

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.competition import Ensemble, Member
from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.lasso import LassoPath
from obligor.algorithms.metrics.stability import StabilityBins
from obligor.data.population import Population


def population_tables(population: Population) -> dict[str, pd.DataFrame]:
    return {
        "waterfall": population.waterfall,
        "joins": population.joins,
        "samples": population.samples,
        "schema": pd.DataFrame(population.assembled.schema.described()),
    }


def baseline_table(bins: StabilityBins, counts: dict[str, np.ndarray] | None) -> pd.DataFrame:
    """The weighted rows in each bin of each column, by which `obligor monitor` measures drift."""
    rows = [
        (name, label, round(count))
        for name, each in (counts or {}).items()
        for label, count in zip(bins.labels[name], each, strict=True)
    ]
    return pd.DataFrame(rows, columns=["column", "bin", "rows"])


def model_tables(population: Population, ensemble: Ensemble) -> dict[str, pd.DataFrame]:
    """Covers the members in use and every global candidate."""
    used = ensemble.in_use()
    shown = [
        (place, member)
        for place, member in enumerate(ensemble.members)
        if place in used or member.segment is None
    ]
    members = pd.DataFrame(
        {
            "member": _title(member),
            "treated": member.is_treated,
            "in_use": place in used,
            **_describe(member.model),
        }
        for place, member in shown
    )
    terms = [
        member.model.summary().reset_index().assign(member=_title(member))
        for _, member in shown
        if member.model and member.model.has_terms
    ]
    paths = [
        _path(each.model).assign(member=_title(each))
        for _, each in shown
        if isinstance(each.model, LassoPath)
    ]
    return population_tables(population) | {
        "variables": ensemble.treatments.summary(),
        "segments": ensemble.summary(),
        "candidates": ensemble.competition(),
        "complexity": _complexity(ensemble),
        "ratios": pd.DataFrame(
            [(ratio.name, ratio.over_placebo) for ratio in ensemble.treatments.ratios],
            columns=["ratio", "over_placebo"],
        ),
        "members": members,
        "member_terms": pd.concat(terms, ignore_index=True) if terms else pd.DataFrame(),
        "lasso_paths": pd.concat(paths, ignore_index=True) if paths else pd.DataFrame(),
    }


def _complexity(ensemble: Ensemble) -> pd.DataFrame:
    """The global options, from the simplest."""
    options = ensemble.global_options
    return pd.DataFrame(
        {
            "model": option.name,
            "members": len(option.weights),
            "recipe": ensemble.recipe(option).replace("global ", ""),
            "error": option.error,
            "noise": option.noise,
            "chosen": option is options[0],
        }
        for option in sorted(
            options, key=lambda own: (len(own.weights), own.complexity, -own.error)
        )
    )


def _title(member: Member) -> str:
    return (
        member.label if member.segment is None else f"{member.name}, segment {member.segment + 1}"
    )


def _describe(model: Fitted | None) -> dict[str, object]:
    return model.describe() if model else {"description": "Fitted by Spark ML"}


def _path(model: LassoPath, terms: int = 8, step: int = 3) -> pd.DataFrame:
    """The standardised paths of the first terms to enter."""
    path = pd.DataFrame(
        model.path * model.spread, pd.Index(model.penalties, name="penalty"), model.names
    )
    first = path[model.entry_order()[:terms]][::step]
    return first.melt(var_name="term", value_name="standardised", ignore_index=False).reset_index()
