"""The regressors beside their peers."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.ml.regression import LinearRegression
from sklearn.neural_network import MLPRegressor

from harness import FEATURES, Bench
from obligor import models

_EARTH_ROWS = 100_000  # earth needs more than an hour for 2 million.


def mse(bench: Bench, predictions: np.ndarray) -> str:
    return f"MSE {np.mean((predictions - bench.test['label']) ** 2):.4f}"


def ours(bench: Bench, work: str, estimator: object, rows: int) -> None:
    estimator.setParams(features_col=FEATURES)
    bench.time(
        work,
        "obligor",
        rows,
        lambda: estimator.fit(bench.table(rows)),
        lambda model: mse(bench, model.predict(bench.test)),
    )


def lasso(bench: Bench) -> None:
    work = "LASSO"
    ours(bench, work, models.Lasso(), bench.rows)
    bench.time(
        work,
        "Spark ML, one penalty",
        bench.rows,
        lambda: bench.fit_spark_ml(LinearRegression(elasticNetParam=1, regParam=1e-3), bench.rows),
        lambda model: mse(
            bench, model.intercept + bench.test[FEATURES] @ model.coefficients.toArray()
        ),
    )


def mars(bench: Bench) -> None:
    work, rows = "MARS, degree 2, 41 terms", min(_EARTH_ROWS, bench.rows)
    for size in (bench.rows, rows):
        ours(bench, work, models.MARS(max_terms=41), size)
    if not shutil.which("Rscript"):
        print("R is missing, so earth was not timed: apt-get install r-cran-earth")
        return
    for name, table in (("train", pd.read_parquet(bench.path(rows))), ("test", bench.test)):
        table[[*FEATURES, "label"]].to_numpy().tofile(bench.folder / name)
    script = Path(__file__).with_name("earth.R").resolve()
    seconds, error = subprocess.check_output(["Rscript", script], cwd=bench.folder).split()
    bench.record(work, "R earth, in memory", rows, float(seconds), f"MSE {float(error):.4f}")


def mlp(bench: Bench) -> None:
    def peer() -> MLPRegressor:
        rows = pd.read_parquet(bench.path(bench.rows))
        network = MLPRegressor(
            hidden_layer_sizes=(10, 5),
            activation="tanh",
            batch_size=1024,
            early_stopping=True,
            random_state=0,
        )
        return network.fit(rows[FEATURES].to_numpy(np.float32), rows["label"].to_numpy(np.float32))

    work = "MLP 10-5"
    ours(bench, work, models.MLPRegressor(), bench.rows)
    test = bench.test[FEATURES].to_numpy(np.float32)
    bench.time(
        work,
        "scikit-learn, one start",
        bench.rows,
        peer,
        lambda model: mse(bench, model.predict(test)),
    )


CASES = {"lasso": lasso, "mars": mars, "mlp": mlp}
