# Uses nearly every key, so that each is stored.
name: held
description: "Größe 100% {tidy}"
project: wind
metadata: {grant: 7, sites: [a, b]}
env: {SHARED: workflow, OVERLAID: workflow}
use_pending_failed: true
compute_node_wait_for_new_jobs_seconds: 45
dynamic_jobs: {max_iterations: 9}
execution_config: {timeout_exit_code: 99, stdio: {mode: combined}}
files:
  - {name: source, path: source.txt}
  - {name: copy, path: held/copy.txt}
user_data:
  - {name: options, data: {rate: 0.25, big: 9007199254740993}}
  - {name: scratch, data: [1], is_ephemeral: true}
resource_requirements:
  - {name: small, num_cpus: 1, memory: 256m, runtime: 10m, limits: {licence: 1}}
failure_handlers:
  - name: again
    rules:
      - {exit_codes: [75], max_retries: 2, delay: 0.01, backoff: 3, recovery_script: "true"}
      - {exit_codes: [9]}
slurm_defaults: {mail-type: FAIL}
slurm_schedulers:
  - {name: work, account: wind, partition: batch, walltime: "02:00:00", mem: 8G}
actions:
  - {trigger_type: on_workflow_complete, action_type: run_commands, commands: [touch held-is-over]}
jobs:
  - name: copy
    command: sh note && mkdir -p held && cp ${files.input.source} ${files.output.copy}
    resource_requirements: small
    scheduler: work
    priority: 3
    timeout: 5m
    on_runner_lost: hold
  - name: retry
    command: sh note && test $TORC_ATTEMPT_ID = 2 || exit 75
    failure_handler: again
    input_user_data: [options]
    tags: [{std.ResourceTag: {cores: 2, memory: 1G}}]
  - name: context
    invocation_script: env WRAPPED=yes
    command: sh -c 'sh ../note; echo $SHARED $OVERLAID $WRAPPED > context.txt'
    env: {OVERLAID: job}
    workdir: held
    input_files: [copy]
    cancel_on_blocking_job_failure: false
    stdio: {mode: separate}
