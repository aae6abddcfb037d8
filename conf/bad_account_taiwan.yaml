# Bad accounts from six monthly statements side by side, and a ready-made target.
#
# Source: "Default of Credit Card Clients", by I-Cheng Yeh (2009), in the UCI Machine Learning
#   Repository: doi.org/10.24432/C55S3H (CC BY 4.0).
# Layout: save its sheet of 30,000 accounts as CSV, and gzip that as demo/taiwan_card_default.csv.gz.
#   Rename the last column to DEFAULT. Both header rows may stay.
# Then: make example-bad_account_taiwan
job: bad_account
data: ../demo/taiwan_card_default.csv.gz
key: ID
target: DEFAULT
features: [LIMIT_BAL, PAY_*, BILL_AMT*]
wide_history:
  statistics: [mean, max, slope]
  columns:
    months_late: [PAY_0, PAY_2, PAY_3, PAY_4, PAY_5, PAY_6]
    utilisation: [
      BILL_AMT1 / LIMIT_BAL, BILL_AMT2 / LIMIT_BAL, BILL_AMT3 / LIMIT_BAL,
      BILL_AMT4 / LIMIT_BAL, BILL_AMT5 / LIMIT_BAL, BILL_AMT6 / LIMIT_BAL,
    ]
    paid: [PAY_AMT1, PAY_AMT2, PAY_AMT3, PAY_AMT4, PAY_AMT5, PAY_AMT6]
protected:
  SEX:
  AGE: {cuts: [25, 62], control: 25 to under 62}
  MARRIAGE:
reasons:
  PAY_AMT*: Payments are small
  paid_*: Payments are small
  PAY_*: Payments have been late
  months_late_*: Payments have been late
  BILL_AMT*: Size of the balance
  utilisation_*: Balance against the credit limit
  LIMIT_BAL: The credit limit is low
output: ../demo/taiwan-runs
