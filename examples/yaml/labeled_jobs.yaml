# Four simulations for any ordinary runner, then two steps that need particular machines.
#
#   torc create examples/yaml/labeled_jobs.yaml     # prints the workflow's ID
#   torc run ID --label windows,gpu --persistent &  # takes convert and render
#   torc run ID                                     # takes the simulations
#
# The commands mean the same to bash and to cmd, so one machine can play both parts.
name: labeled_jobs
description: Simulate anywhere, convert on Windows, render on Windows with a GPU

resource_requirements:
  - name: light
    num_cpus: 1
    memory: 256m
    runtime: 1m

jobs:
  - name: simulate_{case}
    command: echo simulated case {case}
    resource_requirements: light
    parameters:
      case: "1:4"

  - name: convert
    command: echo converted four cases
    resource_requirements: light
    labels: [windows]
    depends_on_regexes: ["^simulate_"]

  - name: render
    command: echo rendered the report
    resource_requirements: light
    labels: [windows, gpu]
    depends_on: [convert]
