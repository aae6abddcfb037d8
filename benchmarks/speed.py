"""Times obligor beside its peers in one run, from uncached Parquet, on a warm JVM.

python benchmarks/speed.py [CASE ...] [--shapes long wide real] [--data FOLDER] [--chart FILE]
"""

import argparse
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

from pyspark.ml.regression import LinearRegression

import classification
import lifetimes
import obligor
import regression
import treatments
import whole_job
from harness import Bench
from obligor import metrics, models
from results import Results
from shapes import LOANS, long_shape, real_shape, wide_shape

MODULES = (regression, classification, lifetimes, treatments, whole_job)
CASES = {case.__name__: case for module in MODULES for case in module.CASES}
# On the wide table the other peers need many minutes each.
SHAPES = {
    "long": set(CASES),
    "wide": {"lasso", "logistic", "boosting", "capping"},
    "real": set(CASES) - {"cox_exact_times", "income_job"},
}


def warm_up(bench: Bench) -> None:
    """Compiles both sides' code and starts the Python workers."""
    table, columns = bench.table(), {"features_col": bench.shape.features, "execution": "spark"}
    bench.fit_spark_ml(LinearRegression())
    for estimator in (
        models.Lasso(),
        models.MARS(max_terms=5),
        models.CoxPH(),
        models.SurvivalForest(trees=2, oob_rows=0),
        models.Scorecard(label_col="bad"),
        models.RandomForest(trees=2),
    ):
        estimator.setParams(**columns).fit(table)
    metrics.harrell_concordance(table, score_col="label")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the long table")
    parser.add_argument("--data", type=Path, default=Path("demo"), help=f"a folder with {LOANS}")
    parser.add_argument("--folder", type=Path, help="keeps the tables and timings here")
    parser.add_argument("--chart", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    makers = {
        "long": lambda: long_shape(given.rows),
        "wide": wide_shape,
        "real": lambda: real_shape(given.data),
    }
    with tempfile.TemporaryDirectory() as temporary:
        folder, spark = (given.folder or Path(temporary)).resolve(), obligor.start_spark(False)
        folder.mkdir(parents=True, exist_ok=True)
        results = Results(folder / "timings.json")
        warm_up(Bench(spark, folder, long_shape(250_000), results, ExitStack()))
        for name in given.shapes:
            if name == "real" and not (given.data / LOANS).exists():
                print(f"The real table was not timed: {given.data} has no {LOANS}.")
                continue
            with ExitStack() as closing:
                bench = Bench(spark, folder, makers[name](), results, closing)
                for case in (each for each in given.cases if each in SHAPES[name]):
                    CASES[case](bench)
    print(f"\n{results.markdown()}")
    if given.chart:
        results.draw(given.chart)


if __name__ == "__main__":
    main()
