"""A local Spark Connect server, which denies caching, barriers and settings as serverless does."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import os, sys, warnings
from pathlib import Path
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
warnings.simplefilter("ignore")
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame
import obligor
from helpers import JOBS, borrowers, small_job
from obligor import metrics, models
from obligor.algorithms.learners import trees
from obligor.engine import table

def denied(*arguments, **options):
    raise PySparkException("[NOT_SUPPORTED_WITH_SERVERLESS]")

for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
    setattr(DataFrame, name, denied)
mapped = DataFrame.mapInArrow
DataFrame.mapInArrow = lambda *given, barrier=False: denied() if barrier else mapped(*given)
trees.DRIVER_ROWS = 1000  # So that trees grow in tasks.
get = RuntimeConf.get
# pyspark itself reads some settings, and Databricks' client is built not to need the others.
RuntimeConf.get = lambda *given: (
    denied() if sys._getframe(1).f_globals["__name__"].startswith("obligor") else get(*given)
)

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

boosting = models.BoostedTrees(features_col=features, label_col="income", trees=20, row_share=1)
there, here = (boosting.fit(rows, {boosting.execution: way}) for way in ("spark", "local"))
assert there.notes == ()
assert abs(there.predict(borrowers(99)) / here.predict(borrowers(99)) - 1).max() < 1e-4

diagnosis = obligor.doctor(spark=spark)
unwell = {name: each.status for name, each in diagnosis.findings.items() if each.status != "ok"}
assert unwell == {"Caching": "warning", "Delta": "failed", "MLflow": "skipped"}, diagnosis
assert "without a barrier stage: 2," in diagnosis.findings["Trees"].detail, diagnosis

crossing = table.SparkTable._crossing
for job in JOBS:
    config, data = small_job(job, Path(job).resolve())
    crossed = []
    table.SparkTable._crossing = lambda self: crossed.append(self._layout) or crossing(self)
    run = obligor.run(config | {"execution": "spark"}, spark)
    assert not crossed, "tasks read no scratch files directly"
    if job != "selection":
        scorable = run.results["loans"]["open"] if job == "lifetime" else len(data)
        assert obligor.score(run, config["data"], f"{job}.csv", spark)["scored"] == scorable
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
    said = [line for line in done.stderr.splitlines() if not line.startswith("\tat ")]
    assert "without Delta" in done.stdout, "\n".join(said[-40:])
