"""A local Spark Connect server, with caching and barrier stages denied as on serverless."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import os, sys, warnings
from pathlib import Path
os.environ["PYSPARK_PYTHON"] = sys.executable
warnings.simplefilter("ignore")
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.connect.dataframe import DataFrame
import obligor
from helpers import JOBS, borrowers, small_job
from obligor import metrics, models
from obligor.algorithms.learners import trees

def denied(*arguments, **options):
    raise PySparkException("[NOT_SUPPORTED_WITH_SERVERLESS]")

for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
    setattr(DataFrame, name, denied)
mapped = DataFrame.mapInArrow
DataFrame.mapInArrow = lambda *given, barrier=False: denied() if barrier else mapped(*given)
trees.DRIVER_ROWS = 1000  # So that trees would ask for a barrier stage.

spark = (
    SparkSession.builder.remote("local[2]").config("spark.sql.shuffle.partitions", 2)
    .config("spark.ui.enabled", False).config("spark.connect.grpc.binding.address", "127.0.0.1")
    .getOrCreate()
)
rows, features = spark.createDataFrame(borrowers(1500)), ["balance", "age", "home"]
lasso = models.Lasso(features_col=features, label_col="income")
there, here = lasso.fit(rows, {lasso.execution: "spark"}), lasso.fit(rows)
assert abs(there.coefficients["age"] - here.coefficients["age"]) < 1e-6
for _ in range(2):
    there.write().overwrite().save("model")
assert metrics.concordance(models.LassoModel.load("model").transform(rows), "income").value > 0.6

for job in JOBS:
    config, data = small_job(job, Path(job).resolve())
    run = obligor.run(config | {"execution": "spark"}, spark)
    if job != "selection":
        assert obligor.score(run, config["data"], f"{job}.csv", spark)["scored"] == len(data)
        assert not obligor.monitor(run, config["data"], spark)["alerts"]
try:
    obligor.run(config | {"output": "delta-runs"}, spark)
except obligor.ObligorError as refused:
    print(refused)
"""


def test_estimators_and_every_job(tmp_path):
    program = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n{PROGRAM}"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert "without Delta" in done.stdout, done.stderr[-3000:]
