# Runs on the simulated tape beside it; lifetime_panel.yaml runs on the same loans' months.
# `truth` has each open loan's real expected loss under the base scenario.
job: lifetime
data: {path: loans}
key: loan_id
features: [bureau_score, utilisation, inquiries, product]
duration: age
status: status
dates: {origination: originated}
as_of: 2026-12
loan: {amount: amount, rate: rate, term: term, recovered: recovered}
lgd: recoveries
default_lag: 4
pool: product
macro:
  history: economy.csv
  scenarios: scenarios.csv
  columns: [unemployment]
  weights: {base: 0.6, adverse: 0.25, benign: 0.15}
costs: {servicing: 3, funding_rate: 0.04}
output: runs
