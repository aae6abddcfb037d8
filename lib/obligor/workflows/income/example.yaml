# Income estimation. Paths start from this file's folder.
# `obligor check income.yaml` lists any mistakes, and `obligor run income.yaml` runs it.
job: income
data: {path: people.csv}       # Delta, Parquet or CSV; or {table: catalog.schema.name}
key: id                        # rows that share a key stay in one sample
target: annual_income
features: [revol_bal, open_acc, home_ownership]   # never a ratio with income in it
output: runs/income            # or {path: ..., format: parquet}

# joins:                       # further tables, one row for each key
#   - {path: bureau.parquet, how: inner}
#   - {table: credit.trended, key: {id: consumer_id}}

# derive:                      # Spark SQL; list a derived column under features to use it
#   revol_limit: revol_bal / revol_util

# exclude:                     # counted in the report's waterfall
#   retired: status = 'retired'
#   not validated: annual_income > 1500000

# unscorable:                  # these rows get a reason and no estimate, in scoring too
#   thin file: open_acc = 0

# split: {date: observed, out_of_time_from: 2026-01-01}   # else 15% of keys are the test

# treatments:
#   special_codes: {revol_bal: [-1, 999999]}
#   categorical: [branch_code]

# benchmark: old_estimate      # an older model's column, for lift
# target_transform: box_cox    # the default is log

# model:
#   candidates: [lasso, mlp, {learner: mars, degree: 1}, boosted_trees, spark_gbt]
#   learners: [lasso, mlp, mlp, mars]   # fixes each segment's learner

# refit: true                  # train the chosen model again on all labelled rows
