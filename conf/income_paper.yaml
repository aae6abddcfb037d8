# The published recipe of Equifax's Consumer IncomeView: four segments from low income to high,
# with a LASSO, two 10-5 networks and MARS.
# `make example-income_paper` simulates the tables and runs it.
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
    mortgage_months: [-1]
    auto_payment: [-1]
    months_since_late: [999]
features: [
  oldest_trade_months, average_trade_months, newest_trade_months, open_trades, closed_trades,
  cards, retail_cards, revolving_limit, revolving_balance, revolving_available, utilisation,
  highest_card_limit, mortgage_balance, mortgage_payment, mortgage_months, home_equity_limit,
  auto_balance, auto_payment, student_balance, personal_loan_balance, inquiries_6m, inquiries_24m,
  late_30_24m, late_90_24m, months_since_late, collections, bankruptcy, credit_score, housing, region,
  card_spend_3m, payment_ratio_3m, peak_balance_3m, balance_slope_3m, limit_increases_3m,
  card_spend_6m, payment_ratio_6m, peak_balance_6m, balance_slope_6m, limit_increases_6m,
  card_spend_12m, payment_ratio_12m, peak_balance_12m, balance_slope_12m, limit_increases_12m,
  card_spend_24m, payment_ratio_24m, peak_balance_24m, balance_slope_24m, limit_increases_24m,
]
model:
  learners: [lasso, mlp, mlp, mars]
  candidates: [linear]   # the global model that the report sets beside it
output: ../demo/paper-runs
