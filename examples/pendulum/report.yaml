name: report
files:
  - {name: answer, path: gravity.txt}

jobs:
  - name: announce
    command: echo "We measured $(cat ${files.input.answer})"
    labels: [office]
