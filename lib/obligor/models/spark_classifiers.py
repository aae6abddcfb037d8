"""Fits Spark ML's classifiers and turns them into plain data, which gives them reasons and SQL."""

from itertools import groupby, pairwise
from typing import Any

import numpy as np
from pyspark.ml import Estimator, classification
from pyspark.ml.feature import StandardScaler
from pyspark.sql import DataFrame

from obligor.algorithms.learners.fitted import Fitted, LinearFit
from obligor.algorithms.learners.forest import Forest, Node
from obligor.algorithms.learners.mlp import Perceptron
from obligor.algorithms.learners.network import Network
from obligor.algorithms.learners.trees import Trees
from obligor.algorithms.solvers.moments import reciprocal
from obligor.core.paths import StoragePath, spark_address
from obligor.engine.frames import literal_path
from obligor.errors import ObligorError

_SCALED = "_obligor_scaled"
_TREES = (classification.GBTClassifier, classification.RandomForestClassifier)


def check_classifier(estimator: Estimator, name: str, weighted: bool) -> None:
    known = (
        *_TREES,
        classification.LogisticRegression,
        classification.MultilayerPerceptronClassifier,
    )
    if not isinstance(estimator, known):
        raise ObligorError(
            f"{name}: of Spark ML's classifiers, only logistic, MLP, GBT and forest can give "
            "reasons."
        )
    if weighted and not estimator.hasParam("weightCol"):
        raise ObligorError(f"{name}: Spark ML's network takes no weights. Use the learner `mlp`.")


def fit_classifier(
    estimator: Any, rows: DataFrame, names: tuple[str, ...], scratch: StoragePath
) -> Fitted:
    """`estimator` has its column Params set. A network's `layers` are its hidden ones."""
    if isinstance(estimator, _TREES):
        return _trees(estimator.fit(rows), rows, names, scratch)
    scaler = StandardScaler(
        inputCol=estimator.getFeaturesCol(), outputCol=_SCALED, withMean=True
    ).fit(rows)
    centre = scaler.mean.toArray()
    if isinstance(estimator, classification.LogisticRegression):
        line = estimator.setFamily("binomial").fit(rows)
        return LinearFit(
            names=names, intercept=line.intercept, slopes=line.coefficients.toArray(), centre=centre
        )
    sizes = [len(names), *estimator.getLayers(), 2]
    model = estimator.setLayers(sizes).setFeaturesCol(_SCALED).fit(scaler.transform(rows))
    return Perceptron(
        names=names,
        centre=centre,
        scale=reciprocal(scaler.std.toArray()),
        network=Network((*sizes[:-1], 1), "tanh"),
        parameters=_as_tanh(model.weights.toArray(), sizes)[None],
        level=0.0,
        stretch=1.0,
        start_errors=np.full(1, np.nan),
        start_epochs=np.array([estimator.getMaxIter()]),
    )


def _as_tanh(flat: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Spark has a softmax on sigmoid units, and sigmoid(z) = (tanh(z / 2) + 1) / 2."""
    layers = []
    for depth, (inputs, units) in enumerate(pairwise(sizes)):
        weights, biases, flat = np.split(flat, [inputs * units, (inputs + 1) * units])
        weights = weights.reshape(inputs, units).T
        if depth:
            biases = biases + weights.sum(axis=1) / 2
            weights = weights / 2
        layer = np.column_stack([weights, biases])
        layers.append(layer[1] - layer[0] if depth == len(sizes) - 2 else layer.ravel() / 2)
    return np.concatenate(layers)


def _trees(model: Any, rows: DataFrame, names: tuple[str, ...], scratch: StoragePath) -> Trees:
    """From the saved form, the only public one that has a forest's class counts."""
    model.write().overwrite().save(spark_address(scratch))
    saved = sorted(
        rows.sparkSession.read.parquet(literal_path(scratch / "data")).collect(),
        key=lambda row: (row.treeID, row.nodeData.id),
    )
    boosted = isinstance(model, classification.GBTClassificationModel)
    weights = model.treeWeights

    def node(tree: int, data: Any) -> Node:
        if data.leftChild >= 0:
            # Spark's test is <=, and ours is <.
            cut = np.nextafter(data.split.leftCategoriesOrThreshold[0], np.inf)
            return Node(
                0.0, data.rawCount, data.leftChild, data.rightChild, data.split.featureIndex, cut
            )
        if boosted:  # Its margin is half the log odds.
            return Node(2 * weights[tree] * data.prediction, data.rawCount)
        return Node(
            sum(data.impurityStats[1:]) / sum(data.impurityStats) / len(weights), data.rawCount
        )

    trees = [[node(*row) for row in nodes] for _, nodes in groupby(saved, lambda row: row.treeID)]
    gains = model.featureImportances.toArray()
    return Trees(
        names=names, forest=Forest.of(0.0, trees), gains=gains, gives_probability=not boosted
    )
