# Databricks notebook source
# MAGIC %md
# MAGIC # Offers of amount, term and rate
# MAGIC Install obligor's wheel on the cluster, and set `folder` to a volume that you can write to.
# MAGIC The notebook prices simulated applications, reads the rate card, and picks offers by its own
# MAGIC rule.

# COMMAND ----------

dbutils.widgets.text("folder", "/Volumes/main/default/obligor/offer")
dbutils.widgets.text("rows", "100000")

# COMMAND ----------

from pathlib import Path

from pyspark.sql import functions as F

import obligor

folder = Path(dbutils.widgets.get("folder"))
conf = folder / "offer.yaml"
if not conf.exists():
    obligor.simulate("offer", folder, rows=int(dbutils.widgets.get("rows")), spark=spark)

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
# MAGIC ## The rate card, and what a higher hurdle would cost
# MAGIC The first table has the highest personal PD that each rate serves, on a loan of 36 months.
# MAGIC The second shows volume and profit if every offer had to earn more.

# COMMAND ----------

card = run.tables["rate_card"].query("term == 36")
display(card.pivot(index="amount", columns="rate", values="pd_to").reset_index())
display(run.tables["hurdles"])

# COMMAND ----------

# MAGIC %md
# MAGIC ## Pick offers by a rule of your own
# MAGIC With `grid=True`, each applicant has a row for every offer. Here they get the lowest monthly
# MAGIC payment on 8,000 among the offers that the job would allow.

# COMMAND ----------

applications = spark.read.parquet(str(folder / "applications"))
obligor.score(run, applications.limit(200), folder / "grid.parquet", spark=spark, grid=True)
allowed = spark.read.parquet(str(folder / "grid.parquet")).where(
    "offer_amount = 8000 AND supported AND on_card AND within_limits AND expected_profit > 0"
)
offer = F.struct("payment", "offer_term", "offer_rate", "expected_profit")
cheapest = allowed.groupBy("application_id").agg(F.min(offer).alias("offer"))
display(cheapest.select("application_id", "offer.*"))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Or take the job's choice
# MAGIC The columns that start with `best_` are the offer. An applicant who gets none has reasons.

# COMMAND ----------

print(obligor.score(run, applications, folder / "scores", spark=spark))
display(spark.read.format("delta").load(str(folder / "scores")))
