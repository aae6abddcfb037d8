# Lending Club's loans of 2007 to 2011, with bureau fields only. `dti` has income in it.
job: income
data: lendingclub_2007_2011.csv.gz
target: annual_inc
derive:
  file_age: months_between(issue_d, earliest_cr_line)
features: [
  file_age, delinq_2yrs, inq_last_6mths, mths_since_last_delinq, mths_since_last_record, open_acc,
  pub_rec, pub_rec_bankruptcies, revol_bal, revol_util, total_acc,
]
split: {date: issue_d, out_of_time_from: 2011-07-01}
output: runs
