# Lifetime losses of 58,118 securitised auto loans, which enter the data part way through their lives.
#
# Source: data/aloans.rda of the R package abslife, github.com/lcgodoy/abslife (MIT). Lautier,
#   Pozdnyakov and Yan (2024) took them from SEC filings.
# Layout: in R, load("aloans.rda"), then
#   write.csv(aloans, gzfile("demo/auto_abs_aloans.csv.gz"), row.names = FALSE)
#   A loan is seen from age Y to age Z, in months. D is 1 if it defaulted, and R if it was repaid.
# Then: make example-lifetime_auto_abs
job: lifetime
data: ../demo/auto_abs_aloans.csv.gz
features: [risk.cat, bond]
derive: {outcome: D + 2 * R, entered: Y - 1}
duration: Z
entry: entered
status: outcome
loan: {amount: orig.loan.amt, rate: orig.apr, term: orig.term}
default_lag: 3
lgd: 0.6
pool: risk.cat
output: ../demo/auto-runs
