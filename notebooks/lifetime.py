# Databricks notebook source
# MAGIC %md
# MAGIC # Lifetime loss and the CECL allowance
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook sets the allowance of a simulated book, tries a what-if, draws curves, and
# MAGIC scores.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/lifetime")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

import obligor
from obligor import models

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "lifetime.yaml"
if not conf.exists():
    obligor.simulate("lifetime", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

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
# MAGIC Here are the allowance by pool, the loss under each scenario, and how past forecasts would
# MAGIC have done.

# COMMAND ----------

display(run.tables["allowance"])
display(run.tables["scenarios"])
display(run.tables["backtest"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## A what-if
# MAGIC What if the adverse scenario were the likeliest? `model_from` keeps the model, so nothing is
# MAGIC fitted, and `what_if` keeps the run out of the books. The roll-forward shows where the
# MAGIC difference comes from.

# COMMAND ----------

changes = [
    f"model_from={run.path}",
    f"previous={run.path}",
    "what_if=true",
    "macro.weights={base: 0.3, adverse: 0.6, benign: 0.1}",
    "output=what-ifs",
]
what_if = obligor.run(conf, spark=spark, overrides=changes)
display(what_if.tables["roll_forward"].query("amount != 0"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Look at the loans yourself
# MAGIC The survival estimators are `pyspark.ml` stages, and read a loan's status in words.

# COMMAND ----------

loans = spark.read.parquet(str(folder / "loans"))
curves = models.KaplanMeier(duration_col="age", event_col="status", group_col="product").fit(loans)
display(curves.plot())

# COMMAND ----------

# MAGIC %md
# MAGIC ## Score the open loans

# COMMAND ----------

print(obligor.score(run, loans.where("status = 'Current'"), folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
