"""From the fitted risk models to the pricer: its money, its take-up, its grid and its card."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logit

from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.learners.stages import Stage, Staged
from obligor.algorithms.preprocessing.design import Design
from obligor.core.passes import Fit, through
from obligor.data.loan_terms import per_unit
from obligor.data.population import TEST, Population, SampleFilter
from obligor.data.samples import drawn_share
from obligor.errors import ObligorError
from obligor.lending.book import RATE
from obligor.lending.cash_flows import CashRules
from obligor.lending.offer_money import FlatHazard, LifetimeHazards, MoneyModel
from obligor.lending.offer_outcomes import fit_hazards
from obligor.lending.pricing import OfferLimits, Pricer, RateCard
from obligor.lending.rate_card import fit_cards
from obligor.runs.folder import load_run
from obligor.workflows.lifetime import JOB as LIFETIME_JOB
from obligor.workflows.offer.config import USUAL_GRID, USUAL_HURDLE, USUAL_LGD, OfferConfig
from obligor.workflows.offer.fitting import OfferFits, OfferTrainer
from obligor.workflows.offer.outcomes import BookedLoans, last_month

CARD_ROWS = 20_000  # About twenty applicants for each step of the card.
_OTHER_HURDLES = (0.0, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1)  # From break-even to a payday lender's.
_GRID_ENDS = (0.002, 0.99)
"""The quantiles that a default grid spans. It starts low, or small requests would be declined."""


@dataclass(frozen=True)
class Policy:
    pricer: Pricer
    rule: str
    """What the rates rest on: `hurdle`, `withdrawn` applications, or a stated `elasticity`."""
    card_table: pd.DataFrame
    cards: tuple[RateCard, ...]
    """For each hurdle that the report shows."""
    last_month: float


def _with_costs(config: OfferConfig, rules: CashRules) -> CashRules:
    rules = replace(rules, **(config.costs.model_dump() if config.costs else {}))
    return replace(rules, servicing=rules.servicing - config.fees.monthly)


def lifetime_hazards(config: OfferConfig) -> LifetimeHazards | None:
    if not config.lifetime:
        return None
    run = load_run(config.lifetime)
    if run.results["job"] != "lifetime":
        raise ObligorError(f"lifetime: {run.path} is a run of the {run.results['job']} job.")
    lifetime = LIFETIME_JOB.read_model(run)
    columns = lifetime.columns
    forecast = replace(lifetime.forecast, rules=_with_costs(config, lifetime.forecast.rules))
    if config.lgd is not None or forecast.lgd is None:
        forecast = replace(forecast, lgd=USUAL_LGD if config.lgd is None else config.lgd)
    parts = {
        columns.amount: ("amount", 1.0),
        columns.term: ("term", 1.0),
        columns.rate: ("rate", per_unit(columns.rate_unit)),
    }
    offer_features = {name: part for name, part in parts.items() if name}
    return LifetimeHazards(
        forecast, lifetime.scenarios, lifetime.as_of or 0.0, offer_features, columns.segment
    )


def check_lifetime_inputs(money: LifetimeHazards, population: Population) -> None:
    needed = money.forecast.raw_columns()
    needed |= set(filter(None, [money.segment]))
    if missing := ", ".join(sorted(needed - {*money.own_names, *population.features})):
        raise ObligorError(f"lifetime: that run also needs {missing}. Add them to `features`.")


def grid_of(config: OfferConfig, offers: np.ndarray) -> np.ndarray:
    """Every combination, in rising order. `offers` is the booked amounts, terms and rates."""
    axes = []
    for stated, values, count in zip(config.grid.axes, offers, USUAL_GRID, strict=True):
        distinct = np.unique(values)
        if len(distinct) > count:
            distinct = np.quantile(values, np.linspace(*_GRID_ENDS, count), method="nearest")
        axes.append(stated or distinct)
    amounts, terms, rates = axes
    if not config.grid.rates and len(np.unique(offers[-1])) > len(rates):
        rates = np.linspace(rates[0], rates[-1], len(rates)).round(4)  # A card has even notches.
    return np.array(list(product(*map(np.unique, (amounts, np.ceil(terms), rates)))), float)


def stated_take_up(elasticity: float, take_up: float, rate: float) -> Staged:
    """The logistic curve that has this take-up and this elasticity at this rate."""
    slope = -elasticity / (rate * (1 - take_up))
    level = LinearFit(names=(), intercept=logit(take_up), slopes=np.zeros(0), centre=np.zeros(0))
    return Staged(Design(()), level, (Stage(RATE, rate, rate, -slope * rate, slope),))


def _take_up(config: OfferConfig, fitted: OfferFits) -> tuple[str, Staged | None]:
    """With the rule that it allows."""
    pricing = config.pricing
    rates = fitted.offers[-1]
    if pricing.elasticity:
        usual_rate = float(np.median(rates[rates > 0]))
        return "elasticity", stated_take_up(pricing.elasticity, pricing.take_up, usual_rate)
    if fitted.take_up is None:
        return "hurdle", None
    return "withdrawn" if fitted.take_up.falls_with(RATE, rates) else "hurdle", fitted.take_up.model


def _money(trainer: OfferTrainer, risk: Staged, month: float) -> Fit[MoneyModel]:
    config = trainer.config
    lgd = USUAL_LGD if config.lgd is None else config.lgd
    outcomes = config.outcomes
    if not outcomes:
        return FlatHazard(_with_costs(config, CashRules()), lgd, config.outcome_months)
    rules = _with_costs(config, CashRules(outcomes.lag))
    loans = BookedLoans(risk, month, hides_test_period=TEST not in trainer.parts)
    fitting = fit_hazards(rules, config.lgd if outcomes.recovered else lgd)
    return (yield from through(SampleFilter(trainer.parts), through(loans, fitting)))


def fit_policy(
    trainer: OfferTrainer, fitted: OfferFits, lifetime: LifetimeHazards | None
) -> Fit[Policy]:
    config = trainer.config
    month = (yield from last_month()) if config.outcomes else np.nan
    rule, take_up = _take_up(config, fitted)
    outcome = fitted.recipes[config.stages.chosen]
    risk = fitted.recipes["joint"]
    pricer = Pricer(
        personal=outcome,
        risk=risk,
        take_up=take_up,
        support=fitted.support,
        money=lifetime or (yield from _money(trainer, risk, month)),
        limits=OfferLimits(**config.limits.model_dump()),
        grid=grid_of(config, fitted.offers),
        outcome=outcome,
        fee_share=config.fees.share,
        fixed_fee=config.fees.fixed,
    )
    hurdle = config.pricing.hurdle_rate
    if hurdle is None:
        hurdle = USUAL_HURDLE if rule == "hurdle" else 0.0
    applicants = sum(map(trainer.population.scorable_rows, trainer.parts))
    fitting = fit_cards(pricer, sorted({hurdle, *_OTHER_HURDLES}), rule != "hurdle")
    fitting = through(partial(drawn_share, CARD_ROWS / applicants), fitting)
    cards = yield from through(SampleFilter(trainer.parts), fitting)
    every_card = tuple(fitted_card.card for fitted_card in cards.values())
    chosen = cards[hurdle]
    return Policy(replace(pricer, card=chosen.card), rule, chosen.table, every_card, month)
