# Databricks notebook source
# MAGIC %md
# MAGIC # Lifetime loss and the CECL allowance
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook simulates a book of loans, sets its allowance, and scores the open loans.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/lifetime")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

import obligor

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "lifetime.yaml"
if not conf.exists():
    obligor.simulate("lifetime", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

display(run.tables["allowance"])
display(run.tables["backtest"])

# COMMAND ----------

loans = spark.read.parquet(str(folder / "loans")).where("status = 'Current'")
print(obligor.score(run, loans, folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
