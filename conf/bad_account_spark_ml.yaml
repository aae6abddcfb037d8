# Spark ML's own multilayer perceptron as the champion, with its logistic regression to beat.
# `make example-bad_account_spark_ml` simulates the tables and runs it.
job: bad_account
data: {path: ../demo/cards/accounts}
key: account_id
snapshot: snapshot
histories:
  - path: ../demo/cards/statements
    date: statement_date
    statistics: [mean, max]
    columns:
      utilisation: balance / credit_limit
      payment_ratio: payment / balance
      days_late: days_past_due
label: {days_past_due: days_past_due, charged_off: charged_off}
split: {out_of_time_from: 2025-03-31}
features: [product]
model:
  learners: [{learner: spark_mlp, layers: [10, 5], maxIter: 40}]
  candidates: [spark_logistic]
reasons:
  utilisation_*: Balance is high against the credit limit
  payment_ratio_*: Payments are low against the balance
  days_late_*: Late payments on this account
  product: Type of card
output: ../demo/cards-spark-ml-runs
