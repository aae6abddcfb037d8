# Databricks notebook source
# MAGIC %md
# MAGIC # Feature selection
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook finds 20 true columns among simulated noise, and then selects inside a
# MAGIC pipeline.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/selection")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

from pyspark.ml import Pipeline

import obligor
from obligor import metrics, models, selection

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "selection.yaml"
if not conf.exists():
    obligor.simulate("selection", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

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
# MAGIC ## Ask why each column stayed or fell
# MAGIC `chosen_share` is how often resamples choose a column. A low one means that it may be luck.

# COMMAND ----------

columns = run.tables["columns"]
display(columns.query("selected").sort_values("chosen_share")[["column", "chosen_share"]])
display(columns.query("not selected")[["column", "step", "reason"]])

# COMMAND ----------

# MAGIC %md
# MAGIC ## Select inside a pipeline
# MAGIC A selector is a `pyspark.ml` stage. It sees only the rows that the pipeline is fitted on, so
# MAGIC the AUC on the others is honest. This one searches the columns as they are, without the
# MAGIC funnel's transforms and interactions.

# COMMAND ----------

accounts = spark.read.parquet(str(folder / "accounts"))
selector = selection.SubsetSelector(features_col=sorted(columns["column"]), label_col="bad")
logistic = models.LogisticRegression(features_col="treated", label_col="bad")
pipeline = Pipeline(stages=[selector, logistic]).fit(accounts.where("account_id % 5 > 0"))
auc = metrics.auc(pipeline.transform(accounts.where("account_id % 5 = 0")), "bad")
print(f"The AUC is {auc:.3f}, and that of the funnel's model is {run.results['test']['auc']:.3f}.")
display(pipeline.stages[-1].plot())

# COMMAND ----------

# MAGIC %md
# MAGIC ## Keep the selected columns

# COMMAND ----------

display(accounts.select(*run.results["selected"]))
