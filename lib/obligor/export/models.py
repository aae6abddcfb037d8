"""Each kind of fitted model as a SQL expression of its input columns."""

from collections.abc import Sequence
from functools import cache

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.learners.fitted import Fitted, LinearFit, Smooth
from obligor.algorithms.learners.forest import Forest
from obligor.algorithms.learners.mars import Splines
from obligor.algorithms.learners.mlp import Perceptron
from obligor.algorithms.learners.points import PointsTable
from obligor.algorithms.learners.svm import KernelMachine
from obligor.algorithms.learners.trees import Trees
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.solvers.losses import LEAST_PD
from obligor.errors import ObligorError
from obligor.export.query import Query, cases, clipped, number, probability, summed, weighted
from obligor.export.terms import RawColumns


def model_sql(query: Query, model: Fitted, x: Sequence[str]) -> str:
    """What `model.predict` gives. May add steps to the query."""
    match model:
        case LinearFit():
            return weighted(model.intercept, model.slopes, x)
        case Splines():
            hinges = [
                " * ".join(
                    f"GREATEST({sign} * ({x[column]} - {number(knot)}), 0)"
                    for column, knot, sign in term
                )
                for term in model.terms
            ]
            return weighted(model.intercept, model.slopes, hinges)
        case PointsTable():
            return _points(query, model, x)
        case Trees():
            score = _forest(query, model.forest, x)
            return _log_odds(query, score) if model.gives_chance else score
        case Perceptron():
            return _network(query, model, _standardised(query, model, x))
        case KernelMachine():
            return _kernel_machine(query, model, _standardised(query, model, x))
    raise ObligorError(f"A {type(model).__name__} cannot be written as SQL.")


def _log_odds(query: Query, probability: str) -> str:
    (held,) = query.add([clipped(probability, LEAST_PD, 1 - LEAST_PD)])
    return f"LN({held} / (1 - {held}))"


def _bin(bins: Bins, value: str) -> str:
    branches = [(f"{value} IS NULL", str(bins.size - 1))]
    if bins.levels is not None:
        return cases(
            branches
            + [(f"{value} = {level}", str(group)) for level, group in enumerate(bins.groups)]
        )
    branches += [
        (f"{value} = {number(code)}", str(at))
        for at, code in enumerate(bins.special, bins.ordinary)
    ]
    branches += [(f"{value} < {number(cut)}", str(at)) for at, cut in enumerate(bins.cuts)]
    return cases(branches, str(len(bins.cuts)))


def _points(query: Query, model: PointsTable, x: Sequence[str]) -> str:
    cells = []
    for each in model.characteristics:
        first, *second = (
            _bin(bins, x[column]) for column, bins in zip(each.columns, each.bins, strict=True)
        )
        cells.append(f"{each.bins[1].size} * {first} + {second[0]}" if second else first)
    lookups = [
        cases([(f"{cell} = {at}", number(value)) for at, value in enumerate(values)])
        for cell, values in zip(query.add(cells), model.log_odds, strict=True)
    ]
    return summed([number(model.intercept), *query.add(lookups)])


def _forest(query: Query, forest: Forest, x: Sequence[str]) -> str:
    def tree(node: int) -> str:
        if forest.is_leaf[node]:
            return number(forest.value[node])
        left, right = tree(forest.left[node]), tree(forest.left[node] + 1)
        value, cut = x[forest.column[node]], number(forest.cut[node])
        # A null fails either test, and so takes the second branch.
        if forest.missing_left[node]:
            return cases([(f"{value} >= {cut}", right)], left)
        return cases([(f"{value} < {cut}", left)], right)

    return summed([number(forest.base), *query.add(list(map(tree, forest.roots)))])


def _standardised(query: Query, model: Smooth, x: Sequence[str]) -> list[str]:
    columns = zip(x, model.centre, model.scale, strict=True)
    return query.add(
        [f"({value} - {number(centre)}) * {number(scale)}" for value, centre, scale in columns]
    )


def _network(query: Query, model: Perceptron, signals: list[str]) -> str:
    activation = "TANH({})" if model.network.activation == "tanh" else "GREATEST({}, 0)"
    *hidden, (weights, biases) = model.network.layers(model.parameters)
    for layer_weights, layer_biases in hidden:
        units = zip(layer_biases[0, :, 0], layer_weights[0], strict=True)
        signals = query.add(
            [activation.format(weighted(bias, row, signals)) for bias, row in units]
        )
    return weighted(
        model.level + model.stretch * biases[0, 0, 0], model.stretch * weights[0, 0], signals
    )


def _kernel_machine(query: Query, model: KernelMachine, z: list[str]) -> str:
    (length,) = query.add([summed([f"{each} * {each}" for each in z])])
    exponents = (
        weighted(
            -model.gamma * (point @ point), [-model.gamma, *(2 * model.gamma * point)], [length, *z]
        )
        for point in model.landmarks
    )
    return weighted(
        model.intercept, model.weights, query.add([f"EXP({each})" for each in exponents])
    )


def ensemble_sql(columns: RawColumns, ensemble: Ensemble) -> tuple[str, str]:
    """The columns that hold each row's segment, from 1, and what `ensemble.predict` gives."""
    query, scores = columns.query, {}
    inputs = cache(
        lambda reads: query.add([columns.term(term) for term in ensemble.design(reads).terms])
    )
    for place in ensemble.in_use():
        member = ensemble.members[place]
        if member.model is None:
            raise ObligorError(
                f"{member.name} is a Spark ML regressor, which cannot be written as SQL."
            )
        score = model_sql(query, member.model, inputs(member.reads))
        (scores[place],) = query.add([probability(score) if ensemble.binary else score])
    rules = [
        " AND ".join(map(columns.condition, leaf)) or "TRUE" for leaf in ensemble.segments.leaves
    ]
    (segment,) = query.add([cases([(rule, str(at)) for at, rule in enumerate(rules, 1)])])
    blends = [
        weighted(0, each.weights.values(), map(scores.__getitem__, each.weights))
        for each in ensemble.chosen
    ]
    blend = cases([(f"{segment} = {at}", each) for at, each in enumerate(blends, 1)])
    return segment, query.add([_log_odds(query, blend) if ensemble.binary else blend])[0]
