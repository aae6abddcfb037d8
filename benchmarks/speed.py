"""Times obligor beside its peers in one run, from uncached Parquet, on a warm JVM.

python benchmarks/speed.py [--rows N] [CASE ...]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

from pyspark.ml.regression import LinearRegression

import classification
import obligor
import regression
import survival
from harness import FEATURES, Bench, print_heading
from obligor import metrics, models

CASES = regression.CASES | classification.CASES | survival.CASES


def warm_up(bench: Bench) -> None:
    """Compiles both sides' code and starts the Python workers."""
    rows = 20_000
    bench.fit_spark_ml(LinearRegression(elasticNetParam=1, regParam=1e-3), rows)
    for kind in (models.Lasso, models.MARS):
        kind(features_col=FEATURES, execution="spark").fit(bench.table(rows))
    models.CoxPH(features_col=FEATURES, execution="spark").fit(bench.table(rows * 15))
    metrics.harrell_concordance(bench.table(rows * 15), score_col="label")
    models.SurvivalForest(features_col=FEATURES, trees=2, execution="spark").fit(
        bench.table(rows * 15)
    )
    for kind in (models.LogisticRegression, models.Scorecard, models.RandomForest):
        kind(**classification.COLUMNS, execution="spark").fit(bench.table(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=2_000_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(obligor.start_spark(delta=False), Path(folder), arguments.rows)
        warm_up(bench)
        print_heading()
        for name in arguments.cases:
            CASES[name](bench)


if __name__ == "__main__":
    main()
