# LendingClub's loans of 2007 to 2011, cut back to what was known in December 2012.
# The file has no date of charge-off, so that is taken as five months after the last payment.
job: lifetime
data: ../demo/lendingclub_2007_2011.csv.gz
exclude: {outside the credit policy: "loan_status LIKE 'Does not meet%'"}
features: [annual_inc, inq_last_6mths, revol_util, pub_rec, purpose]
status: loan_status
dates: {origination: issue_d, last_payment: last_pymnt_d}
as_of: 2012-12
derive: {unpaid: funded_amnt - total_rec_prncp}
loan: {amount: funded_amnt, rate: int_rate, term: term, charged_off: unpaid}
default_lag: 5
lgd: 0.9
pool: grade
output: ../demo/lending-club-runs
