# Databricks notebook source
# MAGIC %md
# MAGIC # Income estimation
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook simulates raw tables, trains on them, shows the report, and scores.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/income")
dbutils.widgets.text("rows", "200000")

# COMMAND ----------

from pathlib import Path

import obligor

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "income.yaml"
if not conf.exists():
    obligor.simulate("income", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

# COMMAND ----------

# MAGIC %md
# MAGIC For your own data, pass a dict in place of `conf`. A source may be a DataFrame, or
# MAGIC `{"table": "catalog.schema.name"}`.

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

display(run.tables["metrics"])

# COMMAND ----------

people = spark.read.parquet(str(folder / "payroll")).select("person_id")
print(obligor.score(run, people, folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
