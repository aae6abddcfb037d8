# LendingClub's loans of 2007 to 2011, all of which have ended. The term is 36 or 60 months.
job: offer
data: ../demo/lendingclub_2007_2011.csv.gz
exclude: {outside the credit policy: "loan_status LIKE 'Does not meet%'"}
derive: {bad: loan_status = 'Charged Off'}
target: bad
features: [annual_inc, dti, delinq_2yrs, inq_last_6mths, open_acc, pub_rec, revol_bal, revol_util,
  total_acc, home_ownership, purpose]
offer: {amount: loan_amnt, term: term, rate: int_rate}
limits: {max_pd: 0.25, max_payment_to_income: 0.12, income: annual_inc}
costs: {funding_rate: 0.03}
output: ../demo/offer-runs
