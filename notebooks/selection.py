# Databricks notebook source
# MAGIC %md
# MAGIC # Feature selection
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook simulates 20 true columns among noise, and runs the funnel on them.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/selection")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

import obligor

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "selection.yaml"
if not conf.exists():
    obligor.simulate("selection", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

display(run.tables["columns"])
display(spark.read.parquet(str(folder / "accounts")).select(*run.results["selected"]))
