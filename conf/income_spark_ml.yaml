# Spark ML's own LASSO, GBT and random forest as the four segments' models, from low income to high.
# `make example-income_spark_ml` simulates the tables and runs it.
job: income
data: {path: ../demo/simulated/payroll}
key: person_id
joins:
  - {path: ../demo/simulated/bureau, how: inner}
  - {path: ../demo/simulated/trended}
target: annual_income
benchmark: old_estimate
exclude:
  not in work: status IN ('inactive', 'retired')
  no payroll history: status = 'new'
  deceased: deceased
  income not validated: annual_income > 1500000
unscorable:
  inquiry only: inquiry_only
split: {date: observed, out_of_time_from: 2026-01-01}
treatments:
  special_codes:
    mortgage_payment: [-1]
    auto_payment: [-1]
features: [
  oldest_trade_months, open_trades, revolving_limit, utilisation, mortgage_payment, auto_payment,
  student_balance, bankruptcy, credit_score, housing, region, card_spend_12m,
]
model:
  learners:
    - spark_lasso
    - {learner: spark_gbt, maxIter: 30, maxDepth: 4}
    - {learner: spark_random_forest, numTrees: 30, maxDepth: 8}
    - {learner: spark_gbt, maxIter: 30, maxDepth: 4}
  candidates: [spark_lasso]   # the global model that the report sets beside them
output: ../demo/income-spark-ml-runs
