# Databricks notebook source
# MAGIC %md
# MAGIC # Bad-account scoring
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook simulates monthly statements, trains on them, shows the report, and scores.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/bad_account")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

import obligor

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "bad_account.yaml"
if not conf.exists():
    obligor.simulate("bad_account", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

# MAGIC %md
# MAGIC Every candidate is kept with the run, so the scorecard can replace the champion.

# COMMAND ----------

display(run.tables["challengers"])
print(obligor.export_sql(run, table="main.default.accounts", challenger="scorecard")[:2000])

# COMMAND ----------

# MAGIC %md
# MAGIC Edit that scorecard. The rows are read once, and each change refits in memory.

# COMMAND ----------

editor = obligor.edit(run, spark=spark)
column = editor.table.groupby("column")["iv"].sum().idxmax()
display(editor.plot(column))

# COMMAND ----------

print(editor.edit(column, monotone="peak"))
print(editor.set(max_p_value=0.01, max_characteristics=12, round=True))
print(editor.yaml())  # obligor.run(editor.config(), spark=spark) trains and saves it.

# COMMAND ----------

accounts = spark.read.parquet(str(folder / "accounts"))
print(obligor.score(run, accounts, folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
