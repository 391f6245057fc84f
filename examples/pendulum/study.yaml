name: pendulum
parameters:
  cm: [25, 50, 75, 100]

files:
  - {name: "readings_{cm}", path: "readings/{cm}cm.txt", use_parameters: [cm]}
  - {name: "period_{cm}", path: "period_{cm}.txt", use_parameters: [cm]}
  - {name: answer, path: gravity.txt}

resource_requirements:
  - {name: small, num_cpus: 1, memory: 256m, runtime: 1m}

jobs:
  - name: period_{cm}
    command: python3 period.py {cm} ${files.input.readings_{cm}} > ${files.output.period_{cm}}
    use_parameters: [cm]
    resource_requirements: small

  - name: gravity
    command: python3 gravity.py period_*.txt > ${files.output.answer}
    input_file_regexes: ["^period_"]
    resource_requirements: small
