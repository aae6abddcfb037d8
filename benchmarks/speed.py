"""Times obligor beside its peers in one run, from uncached tables, on a warm JVM.

python benchmarks/speed.py [CASE ...] [--tables delta s3 ...] [--data FOLDER] [--chart FILE]
"""

import argparse
import sys
import tempfile
import warnings
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

from pyspark.ml.regression import LinearRegression

import classification
import lifetimes
import platforms
import regression
import treatments
import whole_job
from harness import Bench
from obligor import metrics, models
from platforms import Setup
from results import Results
from shapes import LOANS, long_shape, real_shape, wide_shape

MODULES = (regression, classification, lifetimes, treatments, whole_job)
CASES = {case.__name__: case for module in MODULES for case in module.CASES}
_FITS = ("lasso", "logistic", "boosting")
_SLOW_PEERS = ("mars", "mlp_classifier", "survival_forest", "capping")
SETUPS = {
    "delta": Setup("long", platforms.filtered_delta, tuple(set(CASES) - set(_SLOW_PEERS))),
    "parquet": Setup("long", platforms.whole_files, _SLOW_PEERS),
    "derived": Setup("long", platforms.with_derived_column, _FITS, spark_peers_only=True),
    "connect": Setup("long", platforms.whole_files, _FITS, lambda _: platforms.connect(), True),
    "s3": Setup("long", platforms.on_s3, _FITS, platforms.s3, True),
    "dynamic": Setup(
        "long", platforms.filtered_delta, ("boosting",), lambda _: platforms.dynamic_allocation()
    ),
    "wide": Setup("wide", platforms.whole_files, ("logistic",), spark_peers_only=True),
    "real": Setup(
        "real", platforms.whole_files, tuple(set(CASES) - {"cox_exact_times", "income_job"})
    ),
}


def warm_up(bench: Bench, cases: list[str]) -> None:
    """Compiles both sides' code and starts the Python workers."""
    table, columns = bench.table(), {"features_col": bench.shape.features, "execution": "spark"}
    bench.fit_spark_ml(LinearRegression())
    estimators = [models.Lasso(), models.RandomForest(trees=2)]
    if set(cases) - set(_FITS):
        estimators += [
            models.MARS(max_terms=5),
            models.CoxPH(),
            models.SurvivalForest(trees=2, oob_rows=0),
            models.Scorecard(label_col="bad"),
        ]
        metrics.harrell_concordance(table, score_col="label")
    for estimator in estimators:
        estimator.setParams(**columns).fit(table)


def time_setup(name: str, given: argparse.Namespace, folder: Path) -> None:
    setup, results = SETUPS[name], Results(folder / "timings.json")
    cases = [case for case in given.cases if case in (setup.cases or CASES)]
    makers = {
        "long": lambda: long_shape(given.rows),
        "wide": wide_shape,
        "real": lambda: real_shape(given.data),
    }
    if name == "real" and not (given.data / LOANS).exists():
        print(f"The real table was not timed: {given.data} has no {LOANS}.")
    elif cases:
        with setup.session(folder) as spark, ExitStack() as closing:
            bench = Bench(spark, folder, name, setup, long_shape(250_000), results, closing)
            warm_up(bench, cases)
            bench = Bench(spark, folder, name, setup, makers[setup.shape](), results, closing)
            for case in cases:
                CASES[case](bench)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    usual = [name for name in SETUPS if name != "parquet"]
    parser.add_argument("--tables", nargs="*", choices=SETUPS, default=usual)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the long table")
    parser.add_argument("--data", type=Path, default=Path("demo"), help=f"a folder with {LOANS}")
    parser.add_argument("--folder", type=Path, help="keeps the tables here, and reuses them")
    parser.add_argument("--chart", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.folder or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "timings.json").unlink(missing_ok=True)
        for name in given.tables:  # A process has one JVM, and each setup needs its own.
            process = get_context("spawn").Process(target=time_setup, args=(name, given, folder))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"The {name} table failed.")
        results = Results(folder / "timings.json")
    print(f"\n{results.markdown()}")
    if given.chart:
        results.draw(given.chart)


warnings.simplefilter("ignore")
if __name__ == "__main__":
    main()
