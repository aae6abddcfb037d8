# LendingClub's loans of 2007 to 2011, cut back to what was known in December 2012.
# The file has no date of charge-off, so that is taken as five months after the last payment.
#
# Source: data/LendingClubData_2007.rda to _2011.rda of github.com/kuhnrl30/LendingClubData, by
#   Ryan Kuhn. The package is under the MIT licence, but LendingClub's own terms are unclear.
# Layout: stack the five years, 42,535 loans, and save them as a gzipped CSV file with LendingClub's
#   column names, at demo/lendingclub_2007_2011.csv.gz. Rates are fractions, or have a % sign.
# Then: make example-lifetime_lending_club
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
