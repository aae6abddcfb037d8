# Runs on the simulated applications beside it. The offer's true effect on the log odds is
# 0.00002 amount + 0.012 term + 3 rate + 10 rate^2.
job: offer
data: {path: applications}
key: application_id
target: bad
features: [bureau_score, income, utilisation, inquiries, home]
offer: {amount: amount, term: term, rate: rate}
applications:
  status: status
  filtered_on: [old_score]
  true_outcome: would_be_bad
grid:
  amounts: [5000, 8000, 12000, 18000, 25000]
  terms: [24, 36, 48, 60]
  rates: [0.08, 0.11, 0.14, 0.17, 0.20]
limits: {max_pd: 0.25, max_payment_to_income: 0.12, income: income}
costs: {servicing: 3, funding_rate: 0.04}
output: runs
