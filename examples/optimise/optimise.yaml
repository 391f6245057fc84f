# Find the cheapest thickness of a wall's insulation. Each round spawns simulations for the machine
# that has the solver, and the orchestrator of the next round.
#
#   cd examples/optimise
#   torc run --label solver --persistent &   # the daemon on that machine
#   torc run optimise.yaml
#   cat results/best.json
name: optimise

dynamic_jobs:
  max_iterations: 10

resource_requirements:
  - name: simulation
    num_cpus: 1
    memory: 256m
    runtime: PT1M

jobs:
  - name: orchestrate_0
    command: python orchestrate.py
