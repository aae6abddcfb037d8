# Runs on the simulated tables beside it. `truth` has each account's hidden risk and real outcome.
# Of each source's attributes, those whose number ends in 0 carry signal; the rest are noise.
job: bad_account
data: {path: accounts}
key: account_id
snapshot: snapshot
joins:
  - {path: bureau, as_of: pulled, lag_months: 1, max_age_months: 6}
  - {path: purchases}
  - {path: digital}
histories:
  - path: statements
    date: statement_date
    columns:
      utilisation: balance / credit_limit
      payment_ratio: payment / balance
      cash_advance: cash_advance
      days_late: days_past_due
label: {days_past_due: days_past_due, charged_off: charged_off}
split: {out_of_time_from: 2025-03-31}
features: [product, bureau_*, purchases_*, digital_*]
treatments:
  special_codes: {bureau_*: [-9], purchases_*: [-9], digital_*: [-9]}
selection:
  caps: {bureau: 50, purchases: 25, digital: 25, statements: 25}
benchmark: old_score
protected: [sex, age]
reasons:
  utilisation_*: Balance is high against the credit limit
  payment_ratio_*: Payments are low against the balance
  days_late_*: Late payments on this account
  cash_advance_*: Use of cash advances
  bureau_*: Credit file
  purchases_*: Pattern of purchases
  digital_*: Use of online servicing
output: runs
