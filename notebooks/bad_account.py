# Databricks notebook source
# MAGIC %md
# MAGIC # Bad-account scoring
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook trains on simulated statements, edits the scorecard, explains a score, and
# MAGIC scores.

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

# MAGIC %md
# MAGIC ## Train, and read the report
# MAGIC For your own data, pass a dict in place of `conf`. A source may be a DataFrame, or
# MAGIC `{"table": "catalog.schema.name"}`.

# COMMAND ----------

run = obligor.run(conf, spark=spark)
displayHTML(run.report.read_text(encoding="utf-8"))

# COMMAND ----------

# MAGIC %md
# MAGIC Every candidate is kept with the run, so the scorecard can replace the champion. This table
# MAGIC shows what that would cost.

# COMMAND ----------

display(run.tables["challengers"])
print(obligor.export_sql(run, table="main.default.accounts", challenger="scorecard")[:2000])

# COMMAND ----------

# MAGIC %md
# MAGIC ## Edit the scorecard
# MAGIC The rows are read once, and each change refits in memory. Start with the strongest
# MAGIC characteristic.

# COMMAND ----------

editor = obligor.edit(run, spark=spark)
column = editor.table.groupby("column")["iv"].sum().idxmax()
display(editor.bins(column))
display(editor.plot(column))

# COMMAND ----------

# MAGIC %md
# MAGIC Each change prints what it does to the AUC. Try a shape that may turn once, and take it
# MAGIC back.

# COMMAND ----------

print(editor.edit(column, monotone="peak"))
print(editor.undo())

# COMMAND ----------

# MAGIC %md
# MAGIC Keep at most 12 characteristics that are clearly significant, in whole points.

# COMMAND ----------

print(editor.set(max_p_value=0.01, max_characteristics=12, round=True))
display(editor.table)
print(editor.yaml())  # obligor.run(editor.config(), spark=spark) trains and saves it.

# COMMAND ----------

# MAGIC %md
# MAGIC ## Score, and explain the riskiest account

# COMMAND ----------

accounts = spark.read.parquet(str(folder / "accounts"))
print(obligor.score(run, accounts, folder / "scores", spark=spark))
scores = spark.read.format("delta").load(str(folder / "scores"))
riskiest = scores.orderBy("pd", ascending=False).first()["account_id"]
explanation = obligor.explain(run, accounts, riskiest, spark=spark)
print(explanation["pd"], explanation["reasons"])
display(scores)
