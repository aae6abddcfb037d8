"""The offer job, step by step."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession

from obligor.algorithms.reasons import Reasons
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.core.reserved import LABEL
from obligor.data.population import TEST, SampleFilter, prepare
from obligor.data.samples import drawn_share
from obligor.data.scoring_inputs import REASON, ScoringInputs
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.lending import rejects
from obligor.lending.offer_money import FlatHazard, LearnedHazards, MoneyModel
from obligor.lending.offer_outcomes import Realised, with_history
from obligor.workflows.common.exhibits import baseline_table, population_tables
from obligor.workflows.common.funnel import select_features
from obligor.workflows.common.scored_rows import write_scores
from obligor.workflows.job import TrainingResult
from obligor.workflows.offer import evaluation, pricing_report, profit
from obligor.workflows.offer.config import OfferConfig
from obligor.workflows.offer.declines import with_policy_reasons
from obligor.workflows.offer.fitting import TRAINING, OfferFits, OfferTrainer
from obligor.workflows.offer.labelling import label_rows
from obligor.workflows.offer.model import RISK, OfferModel
from obligor.workflows.offer.outcomes import BookedLoans
from obligor.workflows.offer.policy import (
    CARD_ROWS,
    Policy,
    check_lifetime_inputs,
    fit_policy,
    lifetime_hazards,
)

_SUMMARY = (
    "On {rows:,.0f} test loans, the {recipe} model's AUC is {auc:.3f}, and mean PD is "
    "{mean_pd:.2%} against a bad rate of {bad_rate:.2%}. {offered:.1%} of applicants get an offer."
)


def train(
    spark: SparkSession, config: OfferConfig, steps: Steps, built: StoragePath, scratch: StoragePath
) -> TrainingResult:
    lifetime = lifetime_hazards(config)
    with steps("Reading, joining and sampling"):
        population = prepare(spark, config, partial(label_rows, config), scratch)
    population, tables, notes = select_features(population, config, steps, _learned, LABEL)
    if lifetime:
        check_lifetime_inputs(lifetime, population)

    read = [*config.identifiers(), *population.fitting_columns, *config.limits.columns(), REASON]
    with open_table(population.frame, read, config.execution) as table:
        with steps("Fitting the stages"):
            fitter = OfferTrainer(config, population, TRAINING)
            fitted = table.run(fitter.fit())
        with steps("Setting the rates"):
            policy = table.run(fit_policy(fitter, fitted, lifetime))
            model = _model(fitter, fitted, policy)
        with steps("Measuring and pricing"):
            tested = population.scorable_rows(TEST)
            share = evaluation.JUDGED_ROWS / tested
            measuring = through(partial(drawn_share, share), _measure(fitter, fitted, policy))
            tables |= table.run(through(SampleFilter((TEST,)), measuring))
            tables |= evaluation.responses(fitted, fitter.correction)
            counts = table.run(through(SampleFilter(TRAINING), total(fitted.treatments.bins.count)))
        with steps("Writing the scores"):
            schema = pa.schema(dict.fromkeys(RISK, pa.float64()) | {"supported": pa.bool_()})
            risk = partial(_own_risk, model)
            write_scores(population.frame, read, risk, schema, config, scratch, built / "scores")
        tables |= population_tables(population) | {
            "rate_card": policy.card_table,
            "support": evaluation.support_map(fitted.support),
            "variables": fitted.treatments.summary(),
            "terms": model.staged.first.summary().reset_index(),
            "baseline": baseline_table(fitted.treatments.bins, counts),
        }
        if config.refit:
            with steps("Refitting on all rows"):
                fitter = replace(fitter, parts=(*TRAINING, TEST))
                refitted = table.run(fitter.fit())
                saved_policy = table.run(fit_policy(fitter, refitted, lifetime))
                model = _model(fitter, refitted, saved_policy)
                tables["saved_rate_card"] = saved_policy.card_table

    figures = tables["recipes"].set_index("model").loc[config.stages.chosen].to_dict()
    if not figures:
        label = config.data.label
        raise ObligorError(f"{label}: the test sample has no booked loan. Check `split`.")
    if share < 1:
        judged = evaluation.JUDGED_ROWS
        notes += (f"The test figures are from a sample of about {judged:,} of {tested:,} rows.",)
    if config.outcomes:
        notes += _unfollowed(tables["profit"], figures["rows"])
    without_overlap = evaluation.without_overlap(tables["overlap"]) if fitted.policy else None
    pricing = _pricing_results(policy, tables["hurdles"])
    span = f"within {config.outcome_months} months" if config.outcome_months else "over its life"
    results = {
        "definition": f"The PD is the {config.stages.chosen} model's probability that a loan goes "
        f"bad {span}, by the column {config.target}.",
        "summary": _SUMMARY.format(
            recipe=config.stages.chosen, offered=pricing["offered"], **figures
        ),
        "metrics": {config.split.samples[TEST]: figures},
        "test_sample": config.split.samples[TEST],
        "recipe": config.stages.chosen,
        "correction": fitter.correction,
        "has_take_up": policy.pricer.take_up is not None,
        "has_declined": bool(fitted.policy and fitted.policy.approval),
        "pricing": pricing,
        "declined_without_overlap": without_overlap,
        "lgd": _lgd(policy.pricer.money),
        "offers": len(model.pricer.grid),
        "selected": population.features,
        "refit": config.refit,
        "notes": [*notes, *fitted.treatments.notes, *model.staged.notes],
        "inputs": population.assembled.inputs,
    }
    results["findings"] = list(pricing_report.findings(results, tables))
    return TrainingResult(model, results, tables, population)


def _learned(rows: ColumnBatch) -> ColumnBatch:
    return rejects.booked(SampleFilter(TRAINING)(rows))


def _unfollowed(back_test: pd.DataFrame, test_loans: float) -> tuple[str, ...]:
    left_out = test_loans - (back_test["loans"].iloc[-1] if len(back_test) else test_loans)
    note = (
        f"{left_out:,.0f} test loans have no status or no month on the book, and are left out of "
        "realised profit. Such training loans are left out of the hazards."
    )
    return (note,) if left_out else ()


def _lgd(money: MoneyModel) -> float:
    return money.lgd if isinstance(money, FlatHazard) else money.forecast.mean_lgd or 0.0


def _pricing_results(policy: Policy, hurdles: pd.DataFrame) -> dict[str, Any]:
    money = policy.pricer.money
    assert policy.pricer.card
    hurdle = policy.pricer.card.hurdle_rate
    chosen = hurdles.set_index("hurdle_rate").loc[hurdle]
    return {
        "rule": policy.rule,
        "hurdle_rate": hurdle,
        "timing": {FlatHazard: "unknown", LearnedHazards: "learned"}.get(type(money), "lifetime"),
        "interest_shortfall": money.interest_shortfall if isinstance(money, LearnedHazards) else 0,
        "offered": chosen["offered"],
        "mean_rate": chosen["mean_rate"],
    }


def _model(fitter: OfferTrainer, fitted: OfferFits, policy: Policy) -> OfferModel:
    config = fitter.config
    population = fitter.population
    names = tuple(config.offer.names())
    needed = [*population.features, *names, *config.limits.columns()]
    codes = config.treatments.special_codes
    special = {name: codes.get(name, ()) for name in population.numbers}
    reasons = Reasons.of(
        config.reasons, config.adverse_action, special | dict.fromkeys(population.texts)
    )
    return OfferModel(
        preparation=ScoringInputs.of(config, population.assembled, needed),
        treatments=fitted.treatments,
        names=names,
        rate_unit=config.offer.rate_unit,
        staged=fitted.recipes[config.stages.chosen],
        pricer=policy.pricer,
        reasons=with_policy_reasons(reasons),
    )


def _back_test(policy: Policy, lag: int) -> Fit[pd.DataFrame]:
    pricer = policy.pricer
    money = pricer.money
    assert not isinstance(money, FlatHazard)
    realised = Realised(money, replace(money.forecast.rules, lag=lag), _lgd(money))
    comparing = through(partial(with_history, lag), profit.forecast_and_realised(pricer, realised))
    return through(BookedLoans(pricer.risk, policy.last_month), comparing)


def _measure(
    fitter: OfferTrainer, fitted: OfferFits, policy: Policy
) -> Fit[dict[str, pd.DataFrame]]:
    config = fitter.config
    fewer = partial(drawn_share, CARD_ROWS / fitter.population.scorable_rows(TEST))
    fits: dict[str, Fit[Any]] = {
        "recipes": through(rejects.booked, evaluation.judge(fitted.recipes)),
        "choices": profit.choices(policy.pricer),
        "repricing": through(fewer, through(rejects.booked, profit.repricing(policy.pricer))),
        "hurdles": through(fewer, profit.by_hurdle(policy.pricer, policy.cards)),
    }
    if config.outcomes:
        fits["profit"] = _back_test(policy, config.outcomes.lag)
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
