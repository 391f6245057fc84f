# One job for each row of loans.csv, then one that gathers their results in payments/all.txt.
#
#   torc run examples/yaml/csv_sweep.yaml
name: csv_sweep
description: Work out the monthly payment of each loan in a table

jobs:
  - name: payment_{loan}
    parameters_file: loans.csv
    command: |
      mkdir -p payments
      awk 'BEGIN {
        rate = {rate} / 12
        printf "{loan} %.2f\n", {amount} * rate / (1 - (1 + rate) ^ (-12 * {years}))
      }' > payments/{loan}.payment

  - name: gather
    command: sort payments/*.payment | tee payments/all.txt
    depends_on_regexes: ["^payment_"]
