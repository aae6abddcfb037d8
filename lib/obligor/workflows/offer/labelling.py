"""Each application's fate, offer and outcome."""

from functools import partial

from pyspark.sql import functions as F

from obligor.data import loan_terms
from obligor.data.assembly import Assembled
from obligor.data.labels import Labelling, coded_labels, purge_rule, ready_made
from obligor.lending.rejects import BOOKED, FATE
from obligor.workflows.offer.config import OfferConfig
from obligor.workflows.offer.model import as_offer
from obligor.workflows.offer.outcomes import outcome_columns

TRUTH = "_obligor_truth"


def policy_column(index: int) -> str:
    return f"_obligor_policy_{index}"


def label_rows(config: OfferConfig, assembled: Assembled) -> Labelling:
    frame = assembled.frame
    applications = config.applications
    offer = config.offer
    outcome = ready_made(config.target)
    fate = F.lit(float(BOOKED))
    exclusions = []
    refusals = {}
    number = partial(loan_terms.number, frame)
    carried = as_offer(number, offer.names(), offer.rate_unit)
    features = set(map(str.lower, config.features))
    carried |= {
        name: number(name) for name in config.limits.columns() if name.lower() not in features
    }
    if applications:
        labels = dict(
            enumerate([applications.booked, applications.withdrawn, applications.declined])
        )
        fate, blank = coded_labels(applications.status, labels)
        exclusions.append((f"missing {applications.status}", blank))
        unlisted = f"have a {applications.status!r} that `applications` does not list. Add it there"
        refusals[unlisted] = fate.isNull() & ~blank
        carried |= {
            policy_column(index): number(name)
            for index, name in enumerate(applications.filtered_on)
        }
        if applications.true_outcome:
            carried[TRUTH] = ready_made(applications.true_outcome).target
    is_loan = fate == BOOKED
    exclusions += [(name, is_loan & rule) for name, rule in outcome.exclusions]
    no_offer = F.greatest(*(number(name).isNull() for name in offer.names()))
    exclusions.append(("booked, with no amount, term or rate", is_loan & no_offer))
    if config.outcome_months:
        exclusions += purge_rule(assembled, config.split, config.outcome_months)
    if config.outcomes:
        endings, faulty = outcome_columns(config, frame)
        carried |= endings
        refusals |= {text: is_loan & rule for text, rule in faulty.items()}
    read = loan_terms.frame_reader(frame)
    faults = loan_terms.term_faults(read, offer.amount, offer.rate, offer.term)
    refusals |= {text: rule & ~no_offer for text, rule in loan_terms.as_refusals(faults).items()}
    refusals |= {text: is_loan & rule for text, rule in outcome.refusals.items()}
    unclear = loan_terms.unit_faults(read, offer.rate, offer.rate_unit, "offer")
    refusals |= loan_terms.as_refusals(unclear)
    return Labelling(F.when(is_loan, outcome.target), exclusions, refusals, carried | {FATE: fate})
