# Runs on the simulated panel beside it, which has the months of up to 1,250,000 loans.
job: lifetime
data: {path: panel}
key: loan_id
snapshot: month
features: [bureau_score, utilisation, inquiries, product, days_past_due]
treatments: {categorical: [days_past_due]}
status: status
dates: {origination: originated}
loan: {amount: amount, rate: rate, term: term, balance: balance}
lgd: 0.85
default_lag: 4
pool: product
macro:
  history: economy.csv
  scenarios: scenarios.csv
  columns: [unemployment]
  weights: {base: 0.6, adverse: 0.25, benign: 0.15}
output: panel-runs
