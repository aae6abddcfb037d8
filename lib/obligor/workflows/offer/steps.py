"""The offer job, step by step."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession

from obligor.algorithms.preprocessing.design import sources
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.data.loan_terms import per_unit
from obligor.data.population import TEST, Population, SampleFilter, prepare
from obligor.data.samples import drawn_share
from obligor.data.scoring_inputs import REASON, ScoringInputs
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.lending import rejects
from obligor.lending.cash_flows import CashRules
from obligor.lending.pricing import FlatHazard, LifetimeHazards, OfferLimits, Pricer
from obligor.runs.folder import load_run
from obligor.workflows.common.exhibits import baseline_table, population_tables
from obligor.workflows.common.funnel import select_features
from obligor.workflows.common.scored_rows import write_scores
from obligor.workflows.job import TrainingResult
from obligor.workflows.lifetime import JOB as LIFETIME_JOB
from obligor.workflows.offer import evaluation
from obligor.workflows.offer.config import USUAL_LGD, OfferConfig
from obligor.workflows.offer.fitting import TRAINING, OfferFits, OfferTrainer, grid_of
from obligor.workflows.offer.labelling import label_rows
from obligor.workflows.offer.model import RISK, OfferModel

_SUMMARY = (
    "On {rows:,.0f} test loans, the {recipe} model's AUC is {auc:.3f}, and mean PD is "
    "{mean_pd:.2%} against a bad rate of {bad_rate:.2%}."
)


def train(
    spark: SparkSession, config: OfferConfig, steps: Steps, built: StoragePath, scratch: StoragePath
) -> TrainingResult:
    money = _money(config)
    with steps("Reading, joining and sampling"):
        population = prepare(spark, config, partial(label_rows, config), scratch)
    population, tables, notes = select_features(population, config, steps, _learned, rejects.LABEL)
    if isinstance(money, LifetimeHazards):
        _check_lifetime_inputs(money, population)

    read = [*config.identifiers(), *population.fitting_columns, *config.limits.columns(), REASON]
    with open_table(population.frame, read, config.execution) as table:
        with steps("Fitting the stages"):
            fitter = OfferTrainer(config, population, TRAINING)
            fitted = table.run(fitter.fit())
            model = _model(fitter, fitted, money)
        with steps("Measuring and pricing"):
            tested = int(population.samples["scorable"][TEST])
            share = evaluation.JUDGED_ROWS / tested
            measuring = through(partial(drawn_share, share), _measure(fitted, model, config))
            tables |= table.run(through(SampleFilter((TEST,)), measuring))
            tables |= evaluation.responses(fitted, fitter.correction)
            counts = table.run(through(SampleFilter(TRAINING), total(fitted.treatments.bins.count)))
        with steps("Writing the scores"):
            schema = pa.schema(dict.fromkeys(RISK, pa.float64()) | {"supported": pa.bool_()})
            risk = partial(_own_risk, model)
            write_scores(population.frame, read, risk, schema, config, scratch, built / "scores")
        tables |= population_tables(population) | {
            "support": evaluation.support_map(fitted.support),
            "variables": fitted.treatments.summary(),
            "terms": model.staged.first.summary().reset_index(),
            "baseline": baseline_table(fitted.treatments.bins, counts),
        }
        if config.refit:
            with steps("Refitting on all rows"):
                fitter = replace(fitter, parts=(*TRAINING, TEST))
                model = _model(fitter, table.run(fitter.fit()), money)

    figures = tables["recipes"].set_index("model").loc[config.stages.chosen].to_dict()
    if not figures:
        label = config.data.label
        raise ObligorError(f"{label}: the test sample has no booked loan. Check `split`.")
    if share < 1:
        judged = evaluation.JUDGED_ROWS
        notes += (f"The test figures are from a sample of about {judged:,} of {tested:,} rows.",)
    without_overlap = evaluation.without_overlap(tables["overlap"]) if fitted.policy else None
    results = {
        "summary": _SUMMARY.format(recipe=config.stages.chosen, **figures),
        "metrics": {config.split.samples[TEST]: figures},
        "test_sample": config.split.samples[TEST],
        "recipe": config.stages.chosen,
        "correction": fitter.correction,
        "has_take_up": model.pricer.take_up is not None,
        "declined_without_overlap": without_overlap,
        "lgd": money.lgd if isinstance(money, FlatHazard) else money.forecast.lgd,
        "offers": len(model.pricer.grid),
        "selected": population.features,
        "refit": config.refit,
        "notes": [*notes, *fitted.treatments.notes, *model.staged.notes],
        "inputs": population.assembled.inputs,
    }
    return TrainingResult(model, results, tables, population)


def _learned(rows: ColumnBatch) -> ColumnBatch:
    return rejects.booked(SampleFilter(TRAINING)(rows))


def _money(config: OfferConfig) -> FlatHazard | LifetimeHazards:
    costs = config.costs.model_dump() if config.costs else {}
    lgd = USUAL_LGD if config.lgd is None else config.lgd
    if not config.lifetime:
        return FlatHazard(CashRules(**costs), lgd, config.outcome_months)
    run = load_run(config.lifetime)
    if run.results["job"] != "lifetime":
        raise ObligorError(f"lifetime: {run.path} is a run of the {run.results['job']} job.")
    lifetime = LIFETIME_JOB.read_model(run)
    columns = lifetime.columns
    forecast = replace(lifetime.forecast, rules=replace(lifetime.forecast.rules, **costs))
    if config.lgd is not None or forecast.lgd is None:
        forecast = replace(forecast, lgd=lgd)
    parts = {
        columns.amount: ("amount", 1.0),
        columns.term: ("term", 1.0),
        columns.rate: ("rate", per_unit(columns.rate_unit)),
    }
    offer_features = {name: part for name, part in parts.items() if name}
    return LifetimeHazards(
        forecast, lifetime.scenarios, lifetime.as_of or 0.0, offer_features, columns.segment
    )


def _check_lifetime_inputs(money: LifetimeHazards, population: Population) -> None:
    needed = {name for term in money.forecast.design.terms for name in sources(term)}
    needed |= set(filter(None, [money.segment]))
    if missing := ", ".join(sorted(needed - {*money.own_names, *population.features})):
        raise ObligorError(f"lifetime: that run also needs {missing}. Add them to `features`.")


def _model(
    fitter: OfferTrainer, fitted: OfferFits, money: FlatHazard | LifetimeHazards
) -> OfferModel:
    config = fitter.config
    population = fitter.population
    staged = fitted.recipes[config.stages.chosen]
    pricer = Pricer(
        personal=fitted.recipes["personal features alone"],
        risk=fitted.recipes["joint"],
        take_up=fitted.policy.take_up if fitted.policy else None,
        support=fitted.support,
        money=money,
        limits=OfferLimits(**config.limits.model_dump()),
        grid=grid_of(config, fitted.offers),
        outcome=staged,
    )
    names = tuple(config.offer.names())
    needed = [*population.features, *names, *config.limits.columns()]
    preparation = ScoringInputs.of(config, population.assembled, needed)
    return OfferModel(preparation, fitted.treatments, names, config.offer.rate_unit, staged, pricer)


def _measure(
    fitted: OfferFits, model: OfferModel, config: OfferConfig
) -> Fit[dict[str, pd.DataFrame]]:
    fits: dict[str, Fit[Any]] = {
        "recipes": through(rejects.booked, evaluation.judge(fitted.recipes)),
        "choices": evaluation.choices(model.pricer),
    }
    if fitted.policy and config.applications:
        has_truth = bool(config.applications.true_outcome)
        fits["corrected"] = evaluation.corrections(fitted, fitted.policy, has_truth)
    tables = yield from together(fits)
    return tables.pop("corrected", {}) | tables


def _own_risk(model: OfferModel, rows: ColumnBatch) -> dict[str, pa.Array]:
    """Of each row's own offer, and missing for an unscorable row."""
    unscorable = ~rows.text(REASON).among([""])
    return {
        name: pa.array(values, mask=unscorable | np.isnan(values))
        for name, values in model.risk(rows).items()
    }
