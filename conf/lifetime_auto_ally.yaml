# Ally's securitised auto loans of 2017 (Jackson Lautier, from SEC filings), first seen at age Y.
job: lifetime
data: ../demo/auto_ally_2017_monthly.csv.gz
key: assetNumber
features: [obligorCreditScore, paymentToIncomePercentage, coObligorIndicator]
derive: {outcome: D + 2 * R, entered: Y - 1}
duration: Xc
entry: entered
status: outcome
loan: {amount: originalLoanAmount, rate: originalInterestRatePercentage, term: originalLoanTerm}
default_lag: 3
lgd: 0.5
output: ../demo/ally-runs
