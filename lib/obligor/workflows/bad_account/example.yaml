# Bad-account scoring. Paths start from this file's folder.
# `obligor check bad_account.yaml` lists any mistakes, and `obligor run bad_account.yaml` runs it.
job: bad_account
data: {path: accounts.csv}     # Delta, Parquet or CSV; or {table: catalog.schema.name}
key: id                        # rows that share a key stay in one sample
target: bad                    # 1 = bad; or build it with `label`, below
features: [utilisation, inquiries, product]   # patterns such as bureau_* work too
output: runs/bad_account       # or {path: ..., format: parquet}

# snapshot: snapshot_date      # when each row is seen; nothing later becomes a feature
# joins:
#   - {path: bureau, as_of: pulled, lag_months: 1}
# histories:                   # one row for each key and month
#   - path: statements
#     date: statement_date
#     columns: {utilisation: balance / credit_limit, days_late: days_past_due}
#     windows: [3, 6, 12]
# label: {days_past_due: days_past_due, charged_off: status = 'CO', months: 12, bad_from: 90}
# split: {out_of_time_from: 2025-03-31}   # earlier labels that mature after this are purged

# wide_history:                # statements side by side, newest first
#   columns: {balance: [balance_1, balance_2, balance_3]}

# benchmark: old_score         # for paired tests and swap sets
# protected: [sex, age]        # refused as features; outcomes are compared by group
#                              # or: {sex: {control: male}, age: {cuts: [62]}}
# vintage: opened              # a column of dates, for results by vintage
# profit: {gain: 150, loss: 1200}   # on a good and on a bad account, for the score bands
# about: {name: Card application scorecard, owner: Retail risk, purpose: New accounts}
# population_bad_rate: 0.03    # if goods were sampled; or name a `weight` column

# model:
#   candidates:
#     - {learner: scorecard, cuts: {utilisation: [0.3, 0.6, 0.9]}}
#     - {learner: boosted_trees, monotone: {utilisation: 1}}
#     - spark_gbt

# points: {base_score: 600, base_odds: 50, pdo: 20, round: true}
# cut_off: 620                 # scores then come with a decision
# bins_from: runs/last_year    # keeps that run's bins for the columns not edited here
# reasons:
#   utilisation*:
#     code: R1
#     text: Balance is high against the credit limit
#     bins: {missing: {code: R2, text: No revolving accounts}}
# adverse_action: {reference: mean, inquiries: [inquiries]}
