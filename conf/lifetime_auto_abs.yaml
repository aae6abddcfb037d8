# Securitised auto loans (Lautier, Pozdnyakov and Yan, 2024), each first seen at age cur.age.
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
