# Databricks notebook source
# MAGIC %md
# MAGIC # Offers of amount, term and rate
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook simulates filtered applicants, models their risk, and prices their offers.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/offer")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

import obligor

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "offer.yaml"
if not conf.exists():
    obligor.simulate("offer", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

applications = spark.read.parquet(str(folder / "applications"))
print(obligor.score(run, applications, folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
