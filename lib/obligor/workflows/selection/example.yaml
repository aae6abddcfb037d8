# Feature selection. Paths start from this file's folder.
# `obligor check selection.yaml` lists any mistakes, and `obligor run selection.yaml` runs it.
job: selection
data: {path: accounts.csv}     # Delta, Parquet or CSV; or {table: catalog.schema.name}
key: id
target: bad                    # 0/1 or an amount
features: ["*"]                # every other column; or a list, with patterns such as bureau_*
output: runs/selection

# weight: exposure
# offset: old_log_odds         # select what adds to an existing model
# selection:
#   family: tweedie            # or gaussian, binomial, poisson, gamma
#   force: [utilisation]
#   bar: [zip_*]
#   date: opened               # columns that drift over time fall
#   objective: bic             # or ebic, aic, kfold
#   filters:
#     - boosted
#     - {method: tree, criterion: twoing, rows: "product = 'card'"}
#     - {method: ks, above: 0, columns: [bureau_*]}
#   searches: [stepwise, tabu, lasso]
