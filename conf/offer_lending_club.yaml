# Offers on LendingClub's loans of 2007 to 2011, all of which have ended. The term is 36 or 60 months.
#
# Source: data/LendingClubData_2007.rda to _2011.rda of github.com/kuhnrl30/LendingClubData, by
#   Ryan Kuhn. The package is under the MIT licence, but LendingClub's own terms are unclear.
# Layout: stack the five years, 42,535 loans, and save them as a gzipped CSV file with LendingClub's
#   column names, at demo/lendingclub_2007_2011.csv.gz. Rates are fractions, or have a % sign.
# Then: make example-offer_lending_club
job: offer
data: ../demo/lendingclub_2007_2011.csv.gz
exclude: {outside the credit policy: "loan_status LIKE 'Does not meet%'"}
derive:
  bad: loan_status = 'Charged Off'
  unpaid: funded_amnt - total_rec_prncp
  net_recoveries: recoveries - collection_recovery_fee
  interest: total_rec_int + total_rec_late_fee
target: bad
features: [annual_inc, dti, delinq_2yrs, inq_last_6mths, open_acc, pub_rec, revol_bal, revol_util,
  total_acc, home_ownership, purpose]
offer: {amount: loan_amnt, term: term, rate: int_rate}
outcomes: # The file has no date of charge-off, so that is taken as five months after the last payment.
  status: loan_status
  dates: {origination: issue_d, last_payment: last_pymnt_d}
  default_lag: 5
  charged_off: unpaid
  recovered: net_recoveries
  interest: interest
limits: {max_pd: 0.25, max_payment_to_income: 0.12, income: annual_inc}
costs: {funding_rate: 0.03}
output: ../demo/offer-runs
