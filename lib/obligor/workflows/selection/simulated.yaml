# Runs on the simulated table beside it. Columns x000 to x019 matter, and the rest do not.
job: selection
data: {path: accounts}
key: account_id
target: bad
features: [x*]
output: runs
