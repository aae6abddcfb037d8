# Offers of amount, term and rate. Paths start from this file's folder.
# `obligor check offer.yaml` lists any mistakes, and `obligor run offer.yaml` runs it.
job: offer
data: {path: applications.csv} # Delta, Parquet or CSV; or {table: catalog.schema.name}
key: id
target: bad                    # 1 = bad
features: [bureau_score, income, home]   # the personal ones
offer: {amount: amount, term: term, rate: rate}
output: runs/offer

# stages: {first: scorecard, order: [amount, term, rate], signs: {rate: 1}}
# applications:                # if the table has declined and withdrawn ones too
#   status: decision
#   booked: [funded]
#   filtered_on: [old_score]
#   correction: reweighting    # or fuzzy, parcelling, none

# grid: {amounts: [5000, 10000], terms: [36, 60], rates: [0.09, 0.12, 0.15]}
# limits: {max_pd: 0.2, max_rate: 0.36, max_payment_to_income: 0.15, income: income}
# pricing: {hurdle_rate: 0.03}   # the least yearly return on the balance
# fees: {share: 0.02}
# outcomes: {status: status, duration: months_on_book}   # to learn prepayment and default timing
# reasons: {bureau_score: Credit score is too low}
# lgd: 0.9
# costs: {servicing: 3, funding_rate: 0.04}
# outcome_months: 12           # if the target has a fixed window
# lifetime: runs/lifetime      # price offers by that run's hazards
