# No job here names another. Each waits for the jobs that write the files it reads.
#
#   torc run examples/yaml/files_and_data.yaml
name: files_and_data
description: Write numbers, sum their powers in parallel, and report

variables:
  out: powers

parameters:
  power: "1:3"

user_data:
  - name: how_many
    data: 10

files:
  - name: numbers
    path: "{out}/numbers.txt"
  - name: sum_{power}
    path: "{out}/sum_{power}.txt"
    use_parameters: [power]
  - name: report
    path: "{out}/report.txt"

jobs:
  - name: write_numbers
    command: mkdir -p {out} && seq ${user_data.input.how_many} > ${files.output.numbers}

  - name: add_up_{power}
    command: >-
      awk '{ total += $1 ^ {power} } END { print total }' ${files.input.numbers}
      > ${files.output.sum_{power}}
    use_parameters: [power]

  - name: write_report
    command: cat {out}/sum_*.txt | tee ${files.output.report}
    input_file_regexes: ["^sum_"]
