name: submitted
slurm_schedulers:
  - {name: work, account: wind, walltime: "02:00:00"}
actions:
  - {trigger_type: on_workflow_start, action_type: schedule_nodes, scheduler: work, scheduler_type: slurm}
jobs:
  - {name: on_a_node, command: sh note && echo $SLURM_JOB_ID}
