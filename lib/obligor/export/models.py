"""A segmented model as SQL. Each member writes its own score."""

from functools import cache

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.solvers.losses import log_odds_sql
from obligor.core.sql import cases, probability, weighted
from obligor.errors import ObligorError
from obligor.export.terms import RawColumns


def ensemble_sql(columns: RawColumns, ensemble: Ensemble) -> tuple[str, str]:
    """The columns that hold each row's segment, from 1, and what `ensemble.predict` gives."""
    query = columns.query
    scores = {}
    inputs = cache(lambda reads: columns.matrix(ensemble.design(reads)))
    for index in ensemble.in_use():
        member = ensemble.members[index]
        if member.model is None:
            raise ObligorError(
                f"{member.name} is a Spark ML regressor, which cannot be written as SQL."
            )
        score = member.model.sql(query, inputs(member.reads))
        (scores[index],) = query.add([probability(score) if ensemble.binary else score])
    rules = [
        " AND ".join(map(columns.condition, leaf)) or "TRUE" for leaf in ensemble.segments.leaves
    ]
    (segment,) = query.add([cases([(rule, str(number)) for number, rule in enumerate(rules, 1)])])
    blends = [
        weighted(0, option.weights.values(), map(scores.__getitem__, option.weights))
        for option in ensemble.chosen
    ]
    blend = cases([(f"{segment} = {number}", sql) for number, sql in enumerate(blends, 1)])
    return segment, query.add([log_odds_sql(query, blend) if ensemble.binary else blend])[0]
