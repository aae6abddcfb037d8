# Databricks notebook source
# MAGIC %md
# MAGIC # Income estimation
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook trains on simulated tables, builds a pipeline by hand, compares two runs, and
# MAGIC scores.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/income")
dbutils.widgets.text("rows", "200000")

# COMMAND ----------

from pathlib import Path

from pyspark.ml import Pipeline
from pyspark.sql import functions as F

import obligor
from obligor import features, metrics, models

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "income.yaml"
if not conf.exists():
    obligor.simulate("income", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Train, and read the report
# MAGIC For your own data, pass a dict in place of `conf`. A source may be a DataFrame, or
# MAGIC `{"table": "catalog.schema.name"}`.

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

# MAGIC %md
# MAGIC Each of the report's tables is a pandas frame. Where is the model weakest?

# COMMAND ----------

tested = run.tables["metrics"].query("sample == 'out_of_time'")
display(tested[["segment", "rows", "wpe_20", "interval_coverage"]].sort_values("wpe_20"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Try an idea in a pipeline
# MAGIC The job's parts are `pyspark.ml` stages. How far would four columns and a LASSO go?

# COMMAND ----------

payroll = spark.read.parquet(str(folder / "payroll"))
people = (
    payroll.where("annual_income > 0")
    .join(spark.read.parquet(str(folder / "bureau")), "person_id", "inner")
    .withColumn("log_income", F.log("annual_income"))
)
columns = ["revolving_limit", "mortgage_balance", "oldest_trade_months", "housing"]
treatments = features.Treatments(features_col=columns, label_col="log_income")
lasso = models.Lasso(features_col="treated", label_col="log_income")
pipeline = Pipeline(stages=[treatments, lasso]).fit(people.where("observed < '2026-01-01'"))
display(pipeline.stages[-1].plot())

# COMMAND ----------

later = pipeline.transform(people.where("observed >= '2026-01-01'"))
by_hand = metrics.wpe(later.withColumn("prediction", F.exp("prediction")), "annual_income")
by_job = run.results["metrics"]["out_of_time"]["wpe_20"]
print(f"WPE-20 is {by_hand:.1%} with four columns, and {by_job:.1%} for the job.")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Compare two runs
# MAGIC A challenger is the same config with a few settings changed. Both are tested on the same
# MAGIC rows.

# COMMAND ----------

changes = ["model={candidates: [linear], first_layer: 1, second_layer: 1}", "output=plain-runs"]
plain = obligor.run(conf, spark=spark, overrides=changes)
print(obligor.compare(run, plain, spark=spark)["paired"]["summary"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## Score
# MAGIC The keys are enough, since the tables that training joined are joined again.

# COMMAND ----------

print(obligor.score(run, payroll.select("person_id"), folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
