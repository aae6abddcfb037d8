# Lifetime loss and the CECL allowance. Paths start from this file's folder.
# `obligor check lifetime.yaml` lists any mistakes, and `obligor run lifetime.yaml` runs it.
job: lifetime
data: {path: loans.csv}        # Delta, Parquet or CSV; or {table: catalog.schema.name}
key: id
features: [bureau_score, product]   # as known when the loan was first seen
duration: age                  # months, when the loan ended or was last seen
status: status                 # 0 open, 1 charged off, 2 paid off, 3 sold
loan: {amount: amount, rate: rate, term: term}   # add `balance` if you have it
lgd: 0.9                       # or a column; or `recoveries`, with loan.recovered
default_lag: 4                 # months from the last payment to charge-off
output: runs/lifetime

# statuses: {open: [Current, Late*], charged_off: [Charged Off, Default], paid_off: [Fully Paid]}
# dates: {origination: issued}   # for back-tests and vintages; add `end` in place of `duration`
# as_of: 2026-12                 # rerun with next month's for a roll-forward
# entry: age_when_bought         # for loans first seen after origination
# snapshot: month                # if the table has one row for each loan and month
# period: quarter                # if its rows, or `duration`, move in quarters

# model_from: runs/approved      # measure with that run's model, and fit nothing
# what_if: true                  # never the next quarter's opening balance
# roll_rates: {30: 0.2, 60: 0.5, 90: 0.9}   # with loan.days_past_due

# model: boosted_hazards         # or logistic_hazards, cox, fine_gray, survival_forest
# lgd: {realised: lgd_so_far, features: [product]}   # in place of a number: learn it
# segment: product               # a model for each value
# macro:
#   history: economy.csv
#   scenarios: scenarios.csv
#   columns: [unemployment]
#   weights: {base: 0.6, adverse: 0.4}
# overlays:
#   - {name: Flood, reason: Losses not yet in the data, share: 0.05, pool: auto}
