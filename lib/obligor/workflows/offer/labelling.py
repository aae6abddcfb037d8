"""Each application's fate, offer and outcome."""

from pyspark.sql import functions as F

from obligor.data import loan_terms
from obligor.data.assembly import Assembled
from obligor.data.labels import Labelling, coded_labels, purge_rule, ready_made
from obligor.lending.rejects import BOOKED, FATE
from obligor.workflows.offer.config import OfferConfig
from obligor.workflows.offer.model import offer_columns

TRUTH = "_obligor_truth"


def policy_column(place: int) -> str:
    return f"_obligor_policy_{place}"


def label_rows(config: OfferConfig, assembled: Assembled) -> Labelling:
    frame, known, offer = assembled.frame, config.applications, config.offer
    outcome, fate, exclusions, refusals = ready_made(config.target), F.lit(float(BOOKED)), [], {}
    carried = offer_columns(frame, tuple(offer.names()), offer.rate_unit)
    features = set(map(str.lower, config.features))
    carried |= {
        name: loan_terms.number(frame, name)
        for name in config.limits.columns()
        if name.lower() not in features
    }
    if known:
        fate, blank = coded_labels(
            known.status, dict(enumerate([known.booked, known.withdrawn, known.declined]))
        )
        exclusions.append((f"missing {known.status}", blank))
        refusals[f"have a {known.status!r} that `applications` does not list. Add it there"] = (
            fate.isNull() & ~blank
        )
        carried |= {
            policy_column(at): loan_terms.number(frame, name)
            for at, name in enumerate(known.filtered_on)
        }
        if known.true_outcome:
            carried[TRUTH] = ready_made(known.true_outcome).target
    is_loan = fate == BOOKED
    exclusions += [(name, is_loan & rule) for name, rule in outcome.exclusions]
    no_offer = F.greatest(*(loan_terms.number(frame, name).isNull() for name in offer.names()))
    exclusions.append(("booked, with no amount, term or rate", is_loan & no_offer))
    exclusions += (
        purge_rule(assembled, config.split, config.outcome_months) if config.outcome_months else []
    )
    read = loan_terms.frame_reader(frame)
    faults = loan_terms.term_faults(read, offer.amount, offer.rate, offer.term)
    refusals |= {text: rule & ~no_offer for text, rule in loan_terms.as_refusals(faults).items()}
    refusals |= {text: is_loan & rule for text, rule in outcome.refusals.items()}
    unclear = loan_terms.unit_faults(read, offer.rate, offer.rate_unit, "offer")
    refusals |= loan_terms.as_refusals(unclear)
    return Labelling(F.when(is_loan, outcome.target), exclusions, refusals, carried | {FATE: fate})
