"""The regressors beside their peers."""

from functools import partial

import numpy as np
from h2o.estimators import H2OGeneralizedLinearEstimator
from pyspark.ml.regression import LinearRegression
from sklearn.neural_network import MLPRegressor

from harness import Bench
from obligor import models
from peers import elsewhere


def mse(bench: Bench, predictions: np.ndarray) -> str:
    return f"MSE {np.mean((predictions - bench.shape.test['label'].to_numpy()) ** 2):.4f}"


def lasso(bench: Bench) -> None:
    work, quality = "LASSO, 100 penalties and 10 folds", partial(mse, bench)
    bench.time_ours(work, models.Lasso(), quality)
    one = LinearRegression(elasticNetParam=1, regParam=1e-3)
    bench.time_spark_ml(work, "Spark ML, one penalty", quality, one)
    path = H2OGeneralizedLinearEstimator(family="gaussian", alpha=1, lambda_search=True)
    bench.time_h2o(work, "H2O, the path without folds", quality, path, "label")


def mars(bench: Bench) -> None:
    work, shape, quality = "MARS, degree 2, 41 terms", bench.shape, partial(mse, bench)
    for rows in {shape.rows, shape.slow_rows}:
        bench.time_ours(work, models.MARS(max_terms=41), quality, rows)
    rows = bench.in_memory(shape.slow_rows)
    matrices = shape.matrix(rows), rows[["label"]].to_numpy(), shape.matrix(shape.test)
    seconds, predictions = elsewhere("earth.R", bench.folder, *matrices)
    bench.record(work, "R earth", seconds, quality(predictions), shape.slow_rows)


def mlp(bench: Bench) -> None:
    work, shape, rows = "MLP regressor, 10-5", bench.shape, bench.in_memory()
    bench.time_ours(work, models.MLPRegressor(), partial(mse, bench))
    x, y = shape.matrix(rows).astype(np.float32, order="C"), rows["label"].to_numpy(np.float32)
    peer = MLPRegressor(
        hidden_layer_sizes=(10, 5),
        activation="tanh",
        batch_size=min(len(x) // 100, 1024),
        early_stopping=True,
        random_state=0,
    )
    bench.time(
        work,
        "scikit-learn, one start",
        lambda: peer.fit(x, y),
        lambda model: mse(bench, model.predict(shape.matrix(shape.test))),
    )


CASES = (lasso, mars, mlp)
