# Lifetime losses of 2,171 of Ally's securitised auto loans of 2017, which have credit scores.
#
# Source: clean_data/aart2171_2017.csv of github.com/jackson-lautier/credit-risk-convergence. Jackson
#   Lautier took them from SEC filings, and states no licence.
# Layout: gzip it as demo/auto_ally_2017_monthly.csv.gz. A loan is seen from age Y to age Xc, in
#   months. D is 1 if it defaulted, and R if it was repaid.
# Then: make example-lifetime_auto_ally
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
