# Bad accounts from nothing but monthly statuses: the statements are the main table too.
#
# Source: credit_record.csv of "Credit Card Approval Prediction", by rikdifos on Kaggle (CC0).
# Layout: gzip it unchanged, as demo/card_status_history.csv.gz. Its columns are ID, MONTHS_BALANCE
#   (0 is now, and -1 last month) and STATUS. Status 0 is 1 to 29 days late, 1 to 5 are each 30 days
#   more, C is paid off and X is no loan.
# Then: make example-bad_account_card_status
job: bad_account
data: ../demo/card_status_history.csv.gz
key: ID
snapshot: {date: MONTHS_BALANCE, at: [-42, -39, -36, -33, -30, -27, -24, -12]}
histories:
  - path: ../demo/card_status_history.csv.gz
    date: MONTHS_BALANCE
    columns:
      months_late: CASE WHEN STATUS IN ('C', 'X') THEN 0 ELSE CAST(STATUS AS INT) END
      owing: STATUS NOT IN ('C', 'X')
      paid_off: STATUS = 'C'
label:
  days_past_due: CASE WHEN STATUS IN ('C', 'X') THEN 0 ELSE 30 * CAST(STATUS AS INT) + 1 END
split: {out_of_time_from: -12, test: 0.4}
output: ../demo/card-runs
